"""The default detector: boosted trees for known attacks, a profile of normal traffic for new ones.

Each part's score becomes a rarity among normal rows that it was not fitted on. The rarer one
counts in full, and the other adds a little.
"""

from dataclasses import dataclass

import numpy as np

from flowsieve.features.encoding import Encoding
from flowsieve.learn.classifiers.boosting import BoostedTrees
from flowsieve.learn.novelty.centres import Centres
from flowsieve.learn.novelty.profile import fit_profile
from flowsieve.learn.novelty.tail import TailProbability
from flowsieve.methods.contamination import find_suspects
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce

ONE_IN_A_HUNDRED = 2.0
"""The rarity that scores 0."""
SECOND_OPINION, ITS_LIMIT = 0.3, 3.0
SCALING_SHARE = 0.2
NEAR = 3.0
"""Distances well below this are all alike."""
COUNT_RISE = 2.0
"""More connections, hosts or ports than usual count this many times as much as fewer."""
NORMAL_ROWS, ROWS_PER_ATTACK = 100_000, 10_000
"""The most that the trees are grown on."""


@dataclass(frozen=True)
class AutoSettings:
    classifier: bool = True
    """False uses the profile alone, even where there are labelled attacks."""
    set_aside: bool = True
    """False learns every unlabelled record as normal, even those that look like attacks."""


@dataclass(frozen=True)
class KnownAttacks:
    trees: BoostedTrees
    tail: TailProbability
    namer: BoostedTrees | None
    """Tells the classes in `named` apart, where there are several."""
    named: np.ndarray

    def name(self, matrix: np.ndarray) -> np.ndarray:
        if self.namer is None:
            return np.repeat(self.named[0], len(matrix))
        scores = self.namer.scores(matrix)
        return self.named[scores.argmax(axis=1) if scores.shape[1] > 1 else 1 * (scores[:, 0] > 0)]


@dataclass(frozen=True)
class AutoModel(Model):
    profile: Centres
    tail: TailProbability
    known: KnownAttacks | None
    unknown_class: int

    def score(self, matrix: np.ndarray) -> Decision:
        novelty = self.tail(_novelty(self.profile, matrix))
        attack_class = np.full(len(matrix), self.unknown_class)
        if self.known is None:
            return Decision(novelty - ONE_IN_A_HUNDRED, attack_class)
        odds = self.known.trees.scores(matrix)[:, 0]
        likeness = self.known.tail(odds)
        recognised = np.flatnonzero((odds > 0) | (likeness > np.maximum(novelty, 1)))
        attack_class[recognised] = self.known.name(matrix[recognised])
        return Decision(_combined(novelty, likeness), attack_class)


def _combined(novelty: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    lesser = np.minimum(np.minimum(novelty, likeness), ITS_LIMIT)
    return np.maximum(novelty, likeness) + SECOND_OPINION * lesser - ONE_IN_A_HUNDRED


def fit(training: TrainingSet, settings: AutoSettings, seed: int) -> Fitted:
    normal, attacks = np.flatnonzero(training.target <= 0), np.flatnonzero(training.target > 0)
    if not len(normal):
        raise InputError("Every record is labelled as an attack. Add some normal traffic.")
    matrix, features = training.matrix, range(training.matrix.shape[1])
    folds = [(normal[a], normal[b]) for a, b in training.splitter.take(normal).folds(4, seed)]
    folds = [(a, b) for a, b in folds if len(a) and len(b)] or [(normal, normal)]
    announce("Profiling normal traffic")
    profile = _fit_profile(matrix[normal], training.encoding, seed)
    novelty = np.concatenate(
        [_novelty(_fit_profile(matrix[a], training.encoding, seed), matrix[b]) for a, b in folds]
    )
    tail = TailProbability.fit(novelty)
    if not (settings.classifier and len(attacks)):
        model = AutoModel(profile, tail, None, len(training.classes))
        return Fitted(model, features, normal_scores=tail(novelty) - ONE_IN_A_HUNDRED)

    announce("Learning the known attacks")

    def grown(kept: np.ndarray) -> TrainingSet:
        return training.take(_thinned(kept, attacks, training.splitter.strata, seed))

    odds = np.concatenate([_fit_trees(grown(a), seed).scores(matrix[b])[:, 0] for a, b in folds])
    known = _fit_known(grown(normal), odds, seed)
    gains = {"features": training.encoding.names, "gains": known.trees.gains.tolist()}
    return Fitted(
        AutoModel(profile, tail, known, len(training.classes)),
        features,
        findings={"tree_gains": gains},
        normal_scores=_combined(tail(novelty), known.tail(odds)),
    )


def _suspects(records: Records, settings: AutoSettings, seed: int) -> np.ndarray:
    suspects, unlabelled = np.zeros(len(records), bool), ~records.is_labelled
    if settings.set_aside:
        suspects[unlabelled] = find_suspects(records.take(unlabelled), seed)
    return suspects


def _fit_profile(normal: np.ndarray, encoding: Encoding, seed: int) -> Centres:
    rises = np.where([feature.unit == "count" for feature in encoding.features], COUNT_RISE, 1.0)
    return fit_profile(normal, encoding.categorical, encoding.emphasis, rises, seed)


def _novelty(profile: Centres, matrix: np.ndarray) -> np.ndarray:
    return np.log(profile.distance(matrix).astype(float) + NEAR)


def _thinned(normal: np.ndarray, attacks: np.ndarray, kinds: np.ndarray, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation
    each_kind = (attacks[kinds[attacks] == kind] for kind in np.unique(kinds[attacks]))
    kept = [shuffled(rows)[:ROWS_PER_ATTACK] for rows in each_kind]
    return np.concatenate([shuffled(normal)[:NORMAL_ROWS], *kept])


def _weights(training: TrainingSet) -> np.ndarray:
    """A kind of attack counts by the square root of its rows, so floods do not drown the rest."""
    attack, weights = training.target > 0, np.ones(len(training))
    kinds = training.splitter.strata[attack]
    shares = np.bincount(kinds)[kinds] ** -0.5
    weights[attack] = shares / shares.mean()
    return weights


def _fit_trees(training: TrainingSet, seed: int) -> BoostedTrees:
    attack, categorical = 1 * (training.target > 0), training.encoding.categorical
    return BoostedTrees.fit(training.matrix, attack, _weights(training), categorical, seed)


def _fit_known(training: TrainingSet, normal_odds: np.ndarray, seed: int) -> KnownAttacks:
    attacks = training.take(np.flatnonzero(training.target > 0))
    named, classes = np.unique(attacks.target, return_inverse=True)
    namer, categorical = None, training.encoding.categorical
    if len(named) > 1:
        namer = BoostedTrees.fit(attacks.matrix, classes, _weights(attacks), categorical, seed)
    return KnownAttacks(_fit_trees(training, seed), TailProbability.fit(normal_odds), namer, named)


METHOD = Method(
    fit,
    AutoSettings,
    needs_labels=False,
    false_alarms=0.01,
    cross_fitted=True,
    contamination=_suspects,
)
