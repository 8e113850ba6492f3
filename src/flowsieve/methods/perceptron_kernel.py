"""`perceptron-kernel`: cluster features, an ant colony, and three classifiers fused by rank."""

import math
from dataclasses import dataclass, replace

import numpy as np

from flowsieve.features.encoding import Encoding, Feature
from flowsieve.learn.classifiers.nearest_vote import NearestVote
from flowsieve.learn.classifiers.perceptron_kernel import MEMBERS, PerceptronKernelClassifier
from flowsieve.learn.cluster_features import ClusterFeatures
from flowsieve.learn.distance.cost import announce_pairs
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.selection.ant_colony import AntColonySelector
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.ranges import require_at_most, require_positive
from flowsieve.methods.search import (
    Search,
    Selection,
    kept_exhibit,
    ranking_exhibit,
)
from flowsieve.methods.svm import MAX_C, SvmSettings, announce_cost, tune
from flowsieve.records.errors import InputError
from flowsieve.runtime.progress import announce
from flowsieve.validation.result import Chart, Exhibit


@dataclass(frozen=True)
class Settings:
    clusters: int = 40
    groups: int | None = 6
    fuzziness: float = 1.3
    colony: bool = True
    ants: int = 16
    rounds: int = 25
    step: float = 0.15
    momentum: float = 0.5
    cost: float = 0.02
    search_rows: int = 8_000
    hidden: int = 20
    neighbours: int = 3
    C: float | None = None
    gamma: float | None = None
    member_share: float = 1.0

    def __post_init__(self) -> None:
        may_be_zero = ("clusters", "colony", "momentum", "cost")
        require_positive(**{name: v for name, v in vars(self).items() if name not in may_be_zero})
        require_at_most(MAX_C, C=self.C or 0)
        require_at_most(1, step=self.step, member_share=self.member_share)
        require_at_most(1000, clusters=self.clusters, ants=self.ants, rounds=self.rounds)
        require_at_most(1000, hidden=self.hidden, neighbours=self.neighbours)
        if self.momentum >= 1:
            raise InputError(f"momentum must be below 1, not {self.momentum}.")
        if self.fuzziness <= 1:
            raise InputError(f"fuzziness must be above 1, not {self.fuzziness}.")


@dataclass(frozen=True)
class Candidates:
    """The features to choose from: those that vary, then those that the clusters add."""

    encoding: Encoding
    """Of the features that vary."""
    clusters: ClusterFeatures | None

    def matrix(self, varying: np.ndarray) -> np.ndarray:
        if self.clusters is None:
            return varying
        return np.hstack([varying, self.clusters.transform(self.encoding.one_hot(varying))])

    @property
    def features(self) -> tuple[Feature, ...]:
        if self.clusters is None:
            return self.encoding.features
        memberships = (
            Feature(f"group {number}", f"membership of group {number} of the fuzzy clusters")
            for number in range(1, self.clusters.n_groups + 1)
        )
        distance = Feature("centre distance", "distance to the nearest fuzzy centre")
        return (*self.encoding.features, *memberships, distance)

    def rows(self, varying: TrainingSet) -> TrainingSet:
        return replace(
            varying, matrix=self.matrix(varying.matrix), encoding=Encoding(self.features)
        )


@dataclass(frozen=True)
class PerceptronKernelModel(Model):
    candidates: Candidates
    kept: np.ndarray
    """Positions among the candidates."""
    ensemble: PerceptronKernelClassifier

    def score(self, matrix: np.ndarray) -> Decision:
        encoding = Encoding(self.candidates.features).subset(self.kept)
        inputs = encoding.one_hot(self.candidates.matrix(matrix).take(self.kept, axis=1))
        return Decision.from_class_scores(self.ensemble.outputs(inputs))


def fit(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    features = varying_features(training)
    distinct, weights = without_copies(training.keep(features))
    notes = [
        f"Copies became weights, leaving {len(distinct):,} distinct rows of {len(training):,}. "
        f"Constant features left out: {training.matrix.shape[1] - len(features)}."
    ]
    candidates = cluster(distinct, weights, settings, seed)
    rows, kept = candidates.rows(distinct), np.arange(len(candidates.features))
    exhibits = [] if candidates.clusters is None else [decision_graph(candidates.clusters)]
    if settings.colony:
        found = select(rows, settings, seed)
        kept, exhibits, notes = found.kept, [*found.exhibits, *exhibits], [*notes, *found.notes]
    ensemble = fit_ensemble(rows.keep(kept), weights, settings, seed)

    if kept.max() < len(features):
        candidates = Candidates(distinct.encoding.subset(kept), None)
        features, kept = features[kept], np.arange(len(kept))
    else:
        notes.append("The clusters draw on every feature that varies, so the model reads them all.")
    model = PerceptronKernelModel(candidates, kept, ensemble)
    chosen = {"C": ensemble.C, "gamma": ensemble.gamma}
    return Fitted(model, features.tolist(), exhibits, notes, chosen)


def varying_features(training: TrainingSet) -> np.ndarray:
    """All of them if none varies, since the steps that follow need a column."""
    varies = np.ptp(training.matrix, axis=0) > 0
    return np.flatnonzero(varies | ~varies.any())


def without_copies(training: TrainingSet) -> tuple[TrainingSet, np.ndarray]:
    """The distinct rows, and how often each occurs."""
    first, _, weights = merge_duplicates(training.matrix, training.target)
    return training.take(first), weights


def cluster(rows: TrainingSet, weights: np.ndarray, settings: Settings, seed: int) -> Candidates:
    if not settings.clusters:
        return Candidates(rows.encoding, None)
    announce(f"Clustering {len(rows):,} distinct rows")
    clusters = ClusterFeatures.fit(
        rows.one_hot(), weights, settings.clusters, settings.groups, settings.fuzziness, seed
    )
    return Candidates(rows.encoding, clusters)


def make_colony(settings: Settings, seed: int) -> AntColonySelector:
    """Ants are judged by the ensemble's quickest member, which idle features also hurt the most."""
    return AntColonySelector(
        NearestVote(settings.neighbours),
        n_ants=settings.ants,
        n_rounds=settings.rounds,
        step=settings.step,
        momentum=settings.momentum,
        cost=settings.cost,
        random_state=seed,
    )


def select(training: TrainingSet, settings: Settings, seed: int) -> Selection:
    search = Search.of(training, settings.search_rows, seed)
    fitted, held = map(len, search.split)
    columns = settings.ants * settings.rounds * len(training.encoding.groups) // 2
    announce_pairs("Ant after ant, the colony", held, fitted, columns)
    colony = search.select(make_colony(settings, seed))
    scores, kept = colony.feature_importances_, colony.selected_
    note = "Half the feature's mean pheromone, plus a half if the best ant took it."
    exhibits = [
        ranking_exhibit(
            "Features ranked by the colony", training.encoding.names, scores, kept, note
        ),
        kept_exhibit(training, scores, kept),
        _convergence_exhibit(colony),
    ]
    return Selection(scores, kept, exhibits, [search.note])


def fit_ensemble(
    rows: TrainingSet, weights: np.ndarray, settings: Settings, seed: int
) -> PerceptronKernelClassifier:
    unset = SvmSettings("gaussian", settings.C, settings.gamma)
    tuned = tune(Search.of(rows, settings.search_rows, seed), unset)
    announce_cost(f"Fitting the ensemble's SVM on {len(rows):,} rows", tuned, len(rows))
    columns = _member_columns(rows.encoding.groups, settings.member_share, seed)
    ensemble = PerceptronKernelClassifier(
        settings.hidden, settings.neighbours, tuned.svc.C, tuned.svc.gamma, columns, seed
    )
    return ensemble.fit(rows.one_hot(), rows.target, weights)


def _member_columns(groups: np.ndarray, share: float, seed: int) -> list[list[int]]:
    """Each member's share of the shuffled features starts a third further on than the last's."""
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    starts = [len(order) * member // len(MEMBERS) for member in range(len(MEMBERS))]
    shares = (np.roll(order, -start)[: math.ceil(share * len(order))] for start in starts)
    return [np.flatnonzero(np.isin(groups, features)).tolist() for features in shares]


def _convergence_exhibit(colony: AntColonySelector) -> Exhibit:
    columns = {
        "round": list(range(1, colony.n_rounds + 1)),
        "best so far": colony.best_fitness_.tolist(),
        "mean ant": colony.mean_fitness_.tolist(),
        "features of the best": colony.best_size_.tolist(),
    }
    note = "Fitness is balanced accuracy on validation rows, less a small cost per feature."
    chart = Chart("lines", "round", ("best so far", "mean ant"))
    return Exhibit("convergence", "The colony's fitness", columns, note, chart, tabulate=False)


def decision_graph(clusters: ClusterFeatures) -> Exhibit:
    peaks = clusters.peaks
    order = np.argsort(peaks.labels_, kind="stable")
    columns = {
        "density": peaks.density_[order].tolist(),
        "distance to a denser centre": peaks.delta_[order].tolist(),
        "group": [f"group {group + 1}" for group in peaks.labels_[order]],
    }
    note = (
        f"A point per fuzzy centre. The {clusters.n_groups} that are both dense and far from any "
        "denser one each lead a group."
    )
    chart = Chart("scatter", "density", ("distance to a denser centre",), by="group")
    return Exhibit("decision_graph", "Density peaks", columns, note, chart, tabulate=False)


METHOD = Method(fit, Settings)
