"""`delete-one`: retrain without each feature in turn, and keep those whose loss matters."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from flowsieve.features.encoding import Encoding
from flowsieve.learn.classifiers.network import NetworkClassifier
from flowsieve.learn.selection.delete_one import DeleteOneRanking
from flowsieve.learn.selection.elimination import RankedElimination
from flowsieve.learn.selection.wrapper import Trial, usable_split
from flowsieve.methods.contract import Decision, Findings, Fitted, Method, Model, TrainingSet
from flowsieve.methods.search import Search, Selection, curve_finding
from flowsieve.methods.svm import SvmModel, SvmSettings, Tuned, against_rest, announce_cost, tune
from flowsieve.runtime.progress import announce

ALL_CLASSES = "all classes"
SEARCH_EPOCHS = 60
"""The search fits a network per feature, so each gets fewer epochs than the final one."""
STOPPING_SHARE = 0.05
"""The rows held out to stop the final network's training."""
FULL_SAMPLE_DELETIONS = 210
"""With more deletions to try (features times SVMs), the sample shrinks in proportion."""
FITS_PER_DELETION = 3
"""For the time estimate: one fit to delete a feature, and about two to add features back."""

Rankings = dict[str, DeleteOneRanking]
"""Fitted, by the name of their class."""


@dataclass(frozen=True)
class Settings(SvmSettings):
    classifier: Literal["svm", "network"] = "svm"
    keep: Literal["important", "secondary"] = "important"


@dataclass(frozen=True)
class OneAgainstRest(Model):
    """An SVM for each class, reading its own columns. Two classes need only one."""

    svms: list[SvmModel]
    columns: list[np.ndarray]

    def score(self, matrix: np.ndarray) -> Decision:
        scores = [
            svm.score(matrix.take(columns, axis=1)).score
            for svm, columns in zip(self.svms, self.columns, strict=True)
        ]
        return Decision.from_class_scores(np.column_stack(scores) if scores[1:] else scores[0])


@dataclass(frozen=True)
class OneNetwork(Model):
    encoding: Encoding
    network: NetworkClassifier

    def score(self, matrix: np.ndarray) -> Decision:
        wide = self.encoding.one_hot(matrix)
        return Decision.from_class_scores(self.network.decision_function(wide))


def search_for(training: TrainingSet, settings: Settings, seed: int) -> Search:
    models = len(_classes_with_an_svm(training.classes)) if settings.classifier == "svm" else 1
    share = min(1, FULL_SAMPLE_DELETIONS / (models * len(training.encoding.features)))
    return Search.of(training, math.ceil(share * settings.search_rows), seed)


def _classes_with_an_svm(classes: tuple[str, ...]) -> tuple[str, ...]:
    """With two classes, each against the rest is the same problem."""
    return classes if len(classes) > 2 else classes[1:]


def rank_by_svms(search: Search, tuned: Tuned, settings: Settings, **protocol: Any) -> Rankings:
    """`protocol` is passed to `DeleteOneRanking`."""
    names, rankings = _classes_with_an_svm(search.rows.classes), {}
    features = len(search.rows.encoding.features)
    for done, name in enumerate(names):
        step = f"Deleting each of {features} features: {name} SVM, {done + 1} of {len(names)}"
        announce_cost(step, tuned, tuned.rows, FITS_PER_DELETION * features)
        ranking = DeleteOneRanking(tuned.svm, keep=settings.keep, **protocol)
        rankings[name] = for_class(search, name).select(ranking)
    return rankings


def rank_by_network(search: Search, settings: Settings, seed: int, **protocol: Any) -> Rankings:
    announce(f"Deleting each of {len(search.rows.encoding.features)} features: network")
    network = NetworkClassifier(max_iter=SEARCH_EPOCHS, random_state=seed)
    ranking = DeleteOneRanking(network, rules="network", keep=settings.keep, **protocol)
    return {ALL_CLASSES: search.select(ranking)}


def network_curve(search: Search, ranking: DeleteOneRanking) -> Findings:
    """Accuracy and time as the least useful features go one after another."""
    curve = search.select(RankedElimination(ranking.estimator, ranker=ranking.feature_importances_))
    return curve_finding(curve, search.rows.encoding.names, len(ranking.selected_))


def for_class(search: Search, name: str) -> Search:
    rows = _class_against_rest(search.rows, name)
    return replace(search, rows=rows, split=usable_split(rows.target, search.split))


def _class_against_rest(rows: TrainingSet, name: str) -> TrainingSet:
    return against_rest(rows, rows.target == rows.classes.index(name))


def _selection(search: Search, rankings: Rankings) -> Selection:
    names = search.rows.encoding.names
    scores = np.max([ranking.feature_importances_ for ranking in rankings.values()], axis=0)
    kept = np.unique(np.concatenate([ranking.selected_ for ranking in rankings.values()]))
    more = {
        "deletions": deletions_finding(rankings, names),
        "subsets": subsets_finding({name: each.comparison_ for name, each in rankings.items()}),
    }
    if ALL_CLASSES in rankings:
        more["curve"] = network_curve(search, rankings[ALL_CLASSES])
    return Selection.of("delete-one", search.rows, scores, kept, search.note, **more)


def deletions_finding(rankings: Rankings, names: list[str]) -> Findings:
    """What deleting each feature did, class by class."""
    classes = {
        name: {
            "losses": ranking.feature_importances_.tolist(),
            "changes": ranking.changes_,
            "verdicts": ranking.verdicts_,
            "restored": [feature in ranking.restored_ for feature in range(len(names))],
            "trials": list(map(_figures, ranking.trials_)),
        }
        for name, ranking in rankings.items()
    }
    return {"features": names, "rules": next(iter(rankings.values())).rules, "classes": classes}


def subsets_finding(trials: dict[str, dict[str, Trial]]) -> Findings:
    """`trials` are by class, and then by the name of a subset."""
    rows = [
        {"class": name, "subset": subset, "features": len(trial.features), **_figures(trial)}
        for name, subsets in trials.items()
        for subset, trial in subsets.items()
    ]
    return {"rows": rows}


def _figures(trial: Trial) -> dict[str, float]:
    return {
        "accuracy": trial.accuracy,
        "balanced": trial.balanced_accuracy,
        "solver steps": trial.solver_steps,
        "fit seconds": trial.fit_seconds,
        "test work": trial.test_work,
        "test seconds": trial.predict_seconds,
    }


def select(training: TrainingSet, settings: Settings, seed: int) -> Selection:
    search = search_for(training, settings, seed)
    if settings.classifier == "network":
        return _selection(search, rank_by_network(search, settings, seed))
    return _selection(search, rank_by_svms(search, tune(search, settings), settings))


def fit(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    return (_fit_svms if settings.classifier == "svm" else _fit_network)(training, settings, seed)


def _fit_svms(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    search = search_for(training, settings, seed)
    tuned = tune(search, settings)
    rankings = rank_by_svms(search, tuned, settings)
    found = _selection(search, rankings)
    svms, columns, chosen = [], [], {}
    for name, ranking in rankings.items():
        own = ranking.selected_
        retuned = tune(for_class(search, name).keep(own), settings, tuned.svm)
        svms.append(SvmModel.fit(_class_against_rest(training.keep(own), name), retuned))
        columns.append(np.searchsorted(found.kept, own))
        chosen[name] = retuned.chosen
    model = OneAgainstRest(svms, columns)
    return Fitted(model, found.kept.tolist(), found.findings, found.diagnostics, {"svms": chosen})


def _fit_network(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    found = select(training, settings, seed)
    rows = training.keep(found.kept)
    announce(f"Fitting the network on {len(rows):,} rows")
    split = rows.splitter.holdout(STOPPING_SHARE, seed)
    network = NetworkClassifier(random_state=seed).fit(rows.one_hot(), rows.target, split=split)
    model = OneNetwork(rows.encoding, network)
    return Fitted(model, found.kept.tolist(), found.findings, found.diagnostics)


METHOD = Method(fit, Settings)
