"""`perceptron-kernel`: cluster features, an ant colony, and three classifiers fused by rank."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from flowsieve.features.encoding import Encoding, Feature
from flowsieve.learn.classifiers.nearest_vote import NearestVote
from flowsieve.learn.classifiers.perceptron_kernel import MEMBERS, PerceptronKernelClassifier
from flowsieve.learn.cluster_features import ClusterFeatures
from flowsieve.learn.distance.cost import announce_pairs
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.selection.ant_colony import AntColonySelector
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.search import Search, Selection
from flowsieve.methods.settings import LARGEST, Count, Positive, Share, SmallCount
from flowsieve.methods.svm import Penalty, SvmSettings, announce_cost, tune
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.runtime.progress import announce


@dataclass(frozen=True)
class Settings:
    clusters: Annotated[int, Meta(ge=0, le=1000)] = 40
    groups: Count | None = 6
    fuzziness: Annotated[float, Meta(gt=1, le=LARGEST)] = 1.3
    colony: bool = True
    ants: SmallCount = 16
    rounds: SmallCount = 25
    step: Share = 0.15
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    cost: Annotated[float, Meta(ge=0, le=LARGEST)] = 0.02
    search_rows: Count = 8_000
    hidden: SmallCount = 20
    neighbours: SmallCount = 3
    C: Penalty | None = None
    gamma: Positive | None = None
    member_share: Share = 1.0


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
    constant = training.matrix.shape[1] - len(features)
    sizes = {"distinct": len(distinct), "rows": len(training), "constant": constant}
    notes = [Diagnostic("methods.copies", sizes)]
    candidates = cluster(distinct, weights, settings, seed)
    rows, kept = candidates.rows(distinct), np.arange(len(candidates.features))
    findings = {}
    if settings.colony:
        found = select(rows, settings, seed)
        kept, findings, notes = found.kept, found.findings, [*notes, *found.diagnostics]
    if candidates.clusters is not None:
        peaks = candidates.clusters.peaks
        findings["decision_graph"] = {
            "density": peaks.density_.tolist(),
            "distance": peaks.delta_.tolist(),
            "groups": peaks.labels_.tolist(),
        }
    ensemble = fit_ensemble(rows.keep(kept), weights, settings, seed)

    if kept.max() < len(features):
        candidates = Candidates(distinct.encoding.subset(kept), None)
        features, kept = features[kept], np.arange(len(kept))
    else:
        notes.append(Diagnostic("methods.clusters_read_all"))
    model = PerceptronKernelModel(candidates, kept, ensemble)
    chosen = {"C": ensemble.C, "gamma": ensemble.gamma}
    return Fitted(model, features.tolist(), findings, notes, chosen)


def varying_features(training: TrainingSet) -> np.ndarray:
    """The features that are not constant, or all if each one is: later steps need a column."""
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
    """Ants are scored by nearest neighbours: the quickest member, and the most hurt by noise."""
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
    convergence = {
        "best": colony.best_fitness_.tolist(),
        "mean": colony.mean_fitness_.tolist(),
        "sizes": colony.best_size_.tolist(),
    }
    return Selection.of("ant-colony", training, scores, kept, search.note, convergence=convergence)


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


METHOD = Method(fit, Settings)
