"""`ehk-svm`: rank by Relief, drop features under a hybrid-kernel SVM, and keep the best subset."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from flowsieve.learn.selection.elimination import ONE_AT_A_TIME, RankedElimination
from flowsieve.learn.selection.relief import ReliefF
from flowsieve.methods.contract import Fitted, Method, TrainingSet
from flowsieve.methods.search import Search, Selection, curve_finding
from flowsieve.methods.settings import Count, Share
from flowsieve.methods.svm import OneClassSvmModel, SvmModel, SvmSettings, Tuned, tune
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.runtime.progress import announce


@dataclass(frozen=True)
class Settings(SvmSettings):
    choice: Literal["near-best", "fastest", "best"] = "near-best"
    neighbors: Count = 1
    nu: Share = 0.1
    """Without labels, the share of training rows that the SVM may leave outside its region."""


def eliminate(search: Search, settings: Settings) -> tuple[Any, Tuned]:
    """The fitted `RankedElimination`, and the SVM that it wrapped."""
    tuned = tune(search, settings)
    rows = len(search.split[0])
    announce(f"Ranking features by Relief: {rows:,} rows, up to {rows**2:,} distances")
    ranker = ReliefF(n_neighbors=settings.neighbors)
    return search.select(RankedElimination(tuned.svm, ranker=ranker, choice=settings.choice)), tuned


def _selection(search: Search, elimination: Any) -> Selection:
    scores, kept = elimination.feature_importances_, elimination.selected_
    names, notes = search.rows.encoding.names, [search.note]
    if len(names) > ONE_AT_A_TIME:
        notes.append(Diagnostic("methods.coarse_elimination", {"above": ONE_AT_A_TIME}))
    curve = {**curve_finding(elimination, names, len(kept)), "choices": elimination.choices_}
    return Selection.of("relief", search.rows, scores, kept, *notes, curve=curve)


def select(training: TrainingSet, settings: Settings, seed: int) -> Selection:
    search = Search.of(training, settings.search_rows, seed)
    return _selection(search, eliminate(search, settings)[0])


def fit(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    if len(training.classes) == 1:
        return _fit_one_class(training, settings, seed)
    training = replace(training, target=np.maximum(training.target, 0))  # Unlabelled is normal.
    search = Search.of(training, settings.search_rows, seed)
    elimination, tuned = eliminate(search, settings)
    found = _selection(search, elimination)
    tuned = tune(search.keep(found.kept), settings, tuned.svm)
    model = SvmModel.fit(training.keep(found.kept), tuned)
    return Fitted(model, found.kept.tolist(), found.findings, found.diagnostics, tuned.chosen)


def _fit_one_class(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    """Relief and tuning both need attacks, so this keeps every feature and tunes nothing."""
    if settings.kernel not in ("hybrid", "gaussian"):
        raise InputError(
            f"kernel={settings.kernel} needs labelled attacks. Use hybrid or gaussian."
        )
    rows = training.take(training.splitter.sample(settings.search_rows, seed))
    announce(f"Fitting a one-class SVM on {len(rows):,} rows")
    model = OneClassSvmModel.fit(rows, settings, settings.nu)
    chosen = {name: getattr(model.svm, name) for name in ("gamma", "degree", "poly_gamma")}
    note = Diagnostic("methods.one_class", {"rows": len(rows), "of": len(training)})
    return Fitted(model, range(rows.matrix.shape[1]), {}, [note], chosen)


METHOD = Method(fit, Settings, needs_labels=False, unlabelled_false_alarms=0.01)
