"""What `compare` can run: methods, baselines, selector pairs and any scikit-learn classifier."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer

from flowsieve.detector.evaluation import judge_labelled
from flowsieve.detector.screening import Screening
from flowsieve.detector.training import Classes, fit_detector
from flowsieve.features.encoder import RecordEncoder
from flowsieve.features.encoding import Encoding
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.registry import METHODS, find_method
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.records.schema import Role
from flowsieve.studies.baselines import BASELINES, tuned_baseline
from flowsieve.studies.select import SELECTORS, run_selector, settings_for
from flowsieve.validation.scorecard import outcomes


@dataclass(frozen=True)
class Run:
    judged: pl.DataFrame
    """The test rows' `outcomes`."""
    features: int
    train_seconds: float
    detect_seconds: float


def check_contender(contender: Any) -> None:
    if isinstance(contender, str):
        _named(contender)
    elif not (isinstance(contender, BaseEstimator) and is_classifier(contender)):
        raise InputError(f"{contender!r} is neither a method's name nor a scikit-learn classifier.")


def run(contender: Any, train: Records, test: Records, classes: Classes, seed: int) -> Run:
    how = _run_method if isinstance(contender, str) else _run_classifier
    done = how(contender, train, test, classes, seed)
    # Figures over the remaining rows would not be comparable with the others'.
    if unscored := len(test) - done.judged["score"].is_not_nan().sum():
        raise InputError(
            f"{contender if isinstance(contender, str) else type(contender).__name__} gives no "
            f"score to {unscored:,} of {len(test):,} test records, as can happen when no feature "
            "varies. Leave it out of the comparison."
        )
    return done


def _run_method(name: str, train: Records, test: Records, classes: Classes, seed: int) -> Run:
    started = time.perf_counter()
    detector = fit_detector(train, name, _named(name), classes, seed=seed)
    trained = time.perf_counter()
    judged = judge_labelled(Screening(detector), [test])
    return Run(judged, len(detector.features), trained - started, time.perf_counter() - trained)


def _run_classifier(own: Any, train: Records, test: Records, classes: Classes, seed: int) -> Run:
    """Its `predict` gives the verdicts, since it may have a threshold of its own."""
    started = time.perf_counter()
    rows = TrainingSet.of(train, classes == "category")

    def inputs(records: Records) -> Any:
        if not _wants_table(own):
            return rows.encoding.one_hot(rows.encoding.matrix(records.table))
        return records.table.select(
            pl.col(each.name).cast(pl.String) if each.role == Role.CATEGORY else pl.col(each.name)
            for each in train.schema.features
        )

    fitted = _seeded(own, seed).fit(inputs(train), rows.target)
    trained = time.perf_counter()
    said = pl.Series(rows.classes).gather(fitted.predict(X := inputs(test)))
    seconds = trained - started, time.perf_counter() - trained
    seen = train.meta["label"].unique().to_list()
    judged = outcomes(test.meta, _decide(fitted, X).score, said, seen)
    return Run(judged, len(rows.encoding.features), *seconds)


def _wants_table(estimator: Any) -> bool:
    """Whether it does its own encoding, perhaps inside a search or a pipeline."""
    if isinstance(estimator, RecordEncoder | ColumnTransformer):
        return True
    first = (
        estimator.steps[0][1]
        if hasattr(estimator, "steps")
        else getattr(estimator, "estimator", None)
    )
    return first is not None and _wants_table(first)


def _seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, with `seed` wherever its owner left the randomness open."""
    fresh = clone(estimator)
    for name, value in fresh.get_params().items():
        if name.endswith("random_state") and value is None:
            fresh.set_params(**{name: seed})
        elif name.endswith("decision_function_shape"):
            # A score per class and not per pair. Its predictions stay the same.
            fresh.set_params(**{name: "ovr"})
    return fresh


def _named(name: str) -> Method:
    selector, _, classifier = name.rpartition("+")
    if (selector and selector not in SELECTORS) or classifier not in (*METHODS, *BASELINES):
        raise InputError(
            f'There is no method "{name}". Choose from {", ".join([*METHODS, *BASELINES])}, '
            f"alone or after a selector and a plus sign ({', '.join(SELECTORS)})."
        )
    if classifier in METHODS:
        method = find_method(classifier)
    else:
        method = Method(partial(_fit_baseline, classifier), _NoSettings)

    def select_then_fit(rows: TrainingSet, settings: Any, seed: int) -> Fitted:
        kept = np.sort(run_selector(selector, rows, settings_for(selector, {}), seed).kept)
        fitted = method.fit(rows.keep(kept), settings, seed)
        return replace(fitted, features=kept[list(fitted.features)].tolist())

    return replace(method, fit=select_then_fit) if selector else method


@dataclass(frozen=True)
class _NoSettings:
    pass


@dataclass(frozen=True)
class _EstimatorModel(Model):
    estimator: Any
    encoding: Encoding

    def score(self, matrix: np.ndarray) -> Decision:
        return _decide(self.estimator, self.encoding.one_hot(matrix))


def _fit_baseline(name: str, rows: TrainingSet, _: Any, seed: int) -> Fitted:
    estimator = tuned_baseline(name, rows, seed).fit(rows.one_hot(), rows.target)
    return Fitted(_EstimatorModel(estimator, rows.encoding), range(rows.matrix.shape[1]))


def _decide(estimator: Any, X: Any) -> Decision:
    """From the finest scores that the estimator has: probabilities saturate, and so tie."""
    for name in ("decision_function", "predict_joint_log_proba", "predict_proba"):
        if hasattr(estimator, name):
            return Decision.from_class_scores(np.asarray(getattr(estimator, name)(X)))
    return Decision.from_class_scores(estimator.predict(X)[:, None] == estimator.classes_)
