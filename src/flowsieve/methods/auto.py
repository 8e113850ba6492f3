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
from flowsieve.learn.novelty.rarity import Rarity
from flowsieve.methods.contamination import find_suspects
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce
from flowsieve.validation.result import Chart, Exhibit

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
    rarity: Rarity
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
    rarity: Rarity
    known: KnownAttacks | None
    unknown_class: int

    def score(self, matrix: np.ndarray) -> Decision:
        score = self.rarity(_novelty(self.profile, matrix))
        attack_class = np.full(len(matrix), self.unknown_class)
        if self.known is not None:
            odds = self.known.trees.scores(matrix)[:, 0]
            likeness = self.known.rarity(odds)
            recognised = np.flatnonzero((odds > 0) | (likeness > np.maximum(score, 1)))
            attack_class[recognised] = self.known.name(matrix[recognised])
            lesser = np.minimum(np.minimum(score, likeness), ITS_LIMIT)
            score = np.maximum(score, likeness) + SECOND_OPINION * lesser
        return Decision(score - ONE_IN_A_HUNDRED, attack_class)


def fit(training: TrainingSet, settings: AutoSettings, seed: int) -> Fitted:
    normal, attacks = np.flatnonzero(training.target <= 0), np.flatnonzero(training.target > 0)
    if not len(normal):
        raise InputError("Every record is labelled as an attack. Add some normal traffic.")
    supervised = settings.classifier and len(attacks) > 0
    fitted = scaling = normal
    if supervised:  # A lone part needs no fair scale, as the threshold is set on other rows.
        kept, held = training.splitter.take(normal).holdout(SCALING_SHARE, seed)
        if len(kept) and len(held):
            fitted, scaling = normal[kept], normal[held]

    announce("Profiling normal traffic")
    profile = _fit_profile(training.matrix[fitted], training.encoding, seed)
    rarity = Rarity.fit(_novelty(profile, training.matrix[scaling]))
    known, exhibits = None, []
    if supervised:
        announce("Learning the known attacks")
        rows = training.take(_thinned(fitted, attacks, training.splitter.strata, seed))
        known = _fit_known(rows, training.matrix[scaling], seed)
        exhibits.append(_ranking(known.trees.gains, training.encoding.names))
    model = AutoModel(profile, rarity, known, len(training.classes))
    return Fitted(model, range(training.matrix.shape[1]), exhibits)


def _suspects(records: Records, settings: AutoSettings, seed: int) -> np.ndarray:
    return find_suspects(records, seed) if settings.set_aside else np.zeros(len(records), bool)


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


def _fit_known(training: TrainingSet, unseen_normal: np.ndarray, seed: int) -> KnownAttacks:
    matrix, categorical = training.matrix, training.encoding.categorical
    attack = training.target > 0
    # A kind of attack counts by the square root of its rows, so that floods do not drown the rest.
    kinds = training.splitter.strata[attack]
    shares = np.bincount(kinds)[kinds] ** -0.5
    weights = np.ones(len(training))
    weights[attack] = shares / shares.mean()
    trees = BoostedTrees.fit(matrix, 1 * attack, weights, categorical, seed)
    named, classes = np.unique(training.target[attack], return_inverse=True)
    namer = None
    if len(named) > 1:
        namer = BoostedTrees.fit(matrix[attack], classes, weights[attack], categorical, seed)
    return KnownAttacks(trees, Rarity.fit(trees.scores(unseen_normal)[:, 0]), namer, named)


def _ranking(gains: np.ndarray, names: list[str]) -> Exhibit:
    used = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
    return Exhibit(
        "ranking",
        "What tells the known attacks from normal traffic",
        {"feature": [names[at] for at in used], "score": (gains[used] / gains.sum()).tolist()},
        f"Each feature's share of the trees' gain. They use {len(used)} of {len(names)} features; "
        "the profile of normal traffic watches them all.",
        Chart("bars", "feature", ("score",)),
        percent=("score",),
    )


METHOD = Method(fit, AutoSettings, needs_labels=False, false_alarms=0.01, suspects=_suspects)
