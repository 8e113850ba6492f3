"""One candidate, fitted on one fold's training rows and scored on its test rows."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from flowsieve.detector.threshold import Calibration
from flowsieve.detector.training import Classes, fit_detector, held_out_normal
from flowsieve.methods.contract import (
    Decision,
    Fitted,
    Method,
    TrainingSet,
    score_in_blocks,
)
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.labels import ATTACK
from flowsieve.records.records import NORMAL, UNKNOWN, Records
from flowsieve.records.schema import Role
from flowsieve.studies.baselines import Baseline, seeded
from flowsieve.studies.candidates import Candidate
from flowsieve.studies.pipelines import features_used, is_pyod, wants_table
from flowsieve.validation.scorecard import outcomes

OUTLIER_FALSE_ALARMS = 0.01
"""An outlier detector's default budget: that of `auto`, so that the two can be compared."""
BATCH_SHARE = 0.05
"""A detector that refits on what it scores gets batches of this share of its training rows."""
PROBE_ROWS = 50
"""Scored alone and then among more, to learn whether a detector does that."""


@dataclass(frozen=True)
class Options:
    classes: Classes
    false_alarms: float | None
    seed: int


@dataclass(frozen=True)
class Trained:
    predict: Callable[[Records], tuple[np.ndarray, np.ndarray]]
    """Gives each record's score, and its verdict as a position in `classes`."""
    classes: tuple[str, ...]
    features: int
    parameters: dict[str, Any]
    warnings: list[Diagnostic]


@dataclass(frozen=True)
class Run:
    predictions: pl.DataFrame
    """The test rows' `outcomes`."""
    features: int
    parameters: dict[str, Any]
    warnings: list[Diagnostic]
    train_seconds: float
    detect_seconds: float


def run(candidate: Candidate, train: Records, test: Records, options: Options) -> Run:
    started = time.perf_counter()
    fit = _fit_method if isinstance(candidate.recipe, Method) else _fit_estimator
    try:
        trained = fit(candidate, train, options)
        fitted = time.perf_counter()
        score, verdict = trained.predict(test)
    except Exception as error:  # Other libraries refuse a parameter in ways of their own.
        if isinstance(candidate.recipe, Baseline) and not isinstance(error, InputError):
            raise InputError(f"{candidate.name} failed: {' '.join(str(error).split())}") from error
        raise
    seconds = fitted - started, time.perf_counter() - fitted
    # Figures over the remaining rows would not be comparable with the others'.
    if unscored := np.sum(~np.isfinite(score)):
        raise InputError(
            f"{candidate.name} gives no score to {unscored:,} of {len(test):,} test records, as "
            "can happen when no feature varies. Leave it out of the comparison."
        )
    unnamed = UNKNOWN if options.classes == "category" else ATTACK
    said = pl.Series([*trained.classes, unnamed]).gather(verdict)
    seen = [] if candidate.finds_outliers else train.meta["label"].drop_nulls().unique().to_list()
    predictions = outcomes(test.meta, score, said, seen)
    return Run(predictions, trained.features, trained.parameters, trained.warnings, *seconds)


def _fit_method(candidate: Candidate, train: Records, options: Options) -> Trained:
    method: Method = candidate.recipe

    def select_then_fit(rows: TrainingSet, settings: Any, seed: int) -> Fitted:
        kept = candidate.selected(rows, seed)
        fitted = method.fit(rows.keep(kept), settings, seed)
        return replace(fitted, features=kept[list(fitted.features)].tolist())

    whole = replace(method, fit=select_then_fit) if candidate.selector else method
    detector = fit_detector(
        train, candidate.name, whole, settings=candidate.parameters, **vars(options)
    )

    def predict(records: Records) -> tuple[np.ndarray, np.ndarray]:
        decision = score_in_blocks(detector.model, detector.encoding.matrix(records.table))
        return _above(decision, detector.threshold)

    training = detector.training
    features = len(detector.features)
    return Trained(predict, detector.classes, features, training.parameters, training.warnings)


def _fit_estimator(candidate: Candidate, train: Records, options: Options) -> Trained:
    """With a budget, the threshold is set on held-out normal rows; without, `predict` decides."""
    outliers, recipe, seed = candidate.finds_outliers, candidate.recipe, options.seed
    budget = options.false_alarms or (OUTLIER_FALSE_ALARMS if outliers else None)
    if budget:
        if not (is_held := held_out_normal(train, seed)).any():
            raise InputError("There are too few distinct normal records to set a threshold on.")
        train, held = train.take(~is_held), train.take(is_held)
    normal = train.take(~train.is_attack)
    # Without a selector, not even an outlier detector's scaling sees an attack.
    rows = TrainingSet.of(
        train if candidate.needs_labels else normal, options.classes == "category"
    )
    rows = rows.keep(candidate.selected(rows, seed)) if candidate.selector else rows
    if isinstance(recipe, Baseline):
        estimator = recipe.tuned(rows, seed, candidate.parameters)
        parameters = {
            name: estimator.get_params()[name] for name in recipe.grid | candidate.parameters
        }
    else:
        estimator, parameters = seeded(recipe, seed), {}

    encoding, as_table = rows.encoding, wants_table(estimator)
    columns = {f"x{at}": encoding.names[group] for at, group in enumerate(encoding.groups)}
    if as_table:
        columns = {column.name: column.name for column in train.schema.features}

    def inputs(records: Records) -> Any:
        if not as_table:
            return encoding.one_hot(encoding.matrix(records.table))
        return records.table.select(
            pl.col(each.name).cast(pl.String) if each.role == Role.CATEGORY else pl.col(each.name)
            for each in train.schema.features
        )

    warnings = []
    if outliers:
        estimator.fit(X := inputs(normal))
        score = _OutlierScorer(estimator, X, seed)
        if score.batch:
            warnings.append(
                Diagnostic("studies.refits", {"name": candidate.name, "rows": score.batch})
            )
    else:
        estimator.fit(inputs(train), rows.target)
    decision = score if outliers else lambda X: _class_decision(estimator, X)
    if budget:
        calibration = Calibration.of(decision(inputs(held)).score, held_out=True)
        threshold = calibration.threshold(budget)
        warnings += calibration.caveats(budget)

    def predict(records: Records) -> tuple[np.ndarray, np.ndarray]:
        X = inputs(records)
        return (
            _above(decision(X), threshold) if budget else (decision(X).score, estimator.predict(X))
        )

    used = features_used(estimator, columns)
    count = len(encoding.features) if used == set(columns.values()) else len(used)
    parameters |= getattr(estimator, "best_params_", {})
    classes = (NORMAL,) if outliers else rows.classes
    return Trained(predict, classes, count, parameters, warnings)


def _above(decision: Decision, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    return decision.score, np.where(decision.score > threshold, decision.attack_class, 0)


def _class_decision(estimator: Any, X: Any) -> Decision:
    """Scores from the estimator's finest output, since probabilities saturate and so tie."""
    for name in ("decision_function", "predict_joint_log_proba", "predict_proba"):
        if hasattr(estimator, name):
            return Decision.from_class_scores(np.asarray(getattr(estimator, name)(X)))
    return Decision.from_class_scores(estimator.predict(X)[:, None] == estimator.classes_)


class _OutlierScorer:
    """Scores that rise with suspicion, from a fitted outlier detector.

    Some, such as PyOD's ECOD, add the rows being scored to their training rows, so that a test file
    full of one attack makes it look usual. Those get small batches, in a shuffled order.
    """

    def __init__(self, estimator: Any, X: Any, seed: int) -> None:
        self.estimator, self.seed = estimator, seed
        alone, among = (self._scores(X[:rows]) for rows in (PROBE_ROWS, 2 * PROBE_ROWS))
        refits = not np.allclose(alone, among[: len(alone)], rtol=1e-4, atol=1e-5, equal_nan=True)
        self.batch = max(math.ceil(BATCH_SHARE * len(X)), 2) if refits else 0

    def __call__(self, X: Any) -> Decision:
        if not self.batch:
            return Decision.from_class_scores(self._scores(X))
        order, scores = np.random.default_rng(self.seed).permutation(len(X)), np.zeros(len(X))
        for rows in np.array_split(order, math.ceil(len(X) / self.batch)):
            scores[rows] = self._scores(X[rows])
        return Decision.from_class_scores(scores)

    def _scores(self, X: Any) -> np.ndarray:
        score = getattr(self.estimator, "decision_function", None) or self.estimator.score_samples
        return np.ravel(score(X)) * (1 if is_pyod(self.estimator) else -1)
