"""The default detector: boosted trees for attacks, and a profile of normal traffic for novelty.

Each part's score becomes a level: -log10 of its tail probability among normal rows that the part
was not fitted on. The score is the trees' level, plus the profile's wherever that is high.
"""

from dataclasses import dataclass

import numpy as np

from flowsieve.learn.classifiers.boosting import BoostedTrees
from flowsieve.learn.novelty.centres import Centres
from flowsieve.learn.novelty.synthetic import synthetic_outliers
from flowsieve.learn.novelty.tail import TailProbability
from flowsieve.methods.contamination import find_contamination
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.normal_profile import TcpFailures, fit_normal_profile, novelty, one_sided
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce
from flowsieve.validation.splits import Splitter, draw_rows

ONE_IN_A_HUNDRED = 2.0
"""The level that scores 0."""
NOVELTY_FROM = 2.0
"""The profile adds its level above this, so it reorders only the oddest 1% of normal rows."""
FOLDS = 4
"""For the scores of normal rows. More would take longer, and score shorter blocks of time."""
ENOUGH_PER_FOLD = 5_000
"""Normal rows. With so many, one fold sets the trees' scale, and its trees are the final ones."""
FOLD_PROFILE_ROWS, MAX_SCORED_PER_FOLD = 15_000, 25_000
"""They bound the time. A profile of fewer rows errs towards a higher threshold."""
EPISODE_SHARE, EPISODE_GAP = 0.02, 1.2
"""In a fold with an episode, this share of the rows is 3.3 times as far out as in any other."""
COMMON_COPIES = 20
"""A row with more copies will come again, so they need not stay in one fold."""
NORMAL_ROWS, ROWS_PER_ATTACK = 60_000, 10_000
"""The most that the trees are grown on. It bounds the time."""
BALANCE = 0.5
"""An attack's rows weigh their number to minus this power, so floods do not drown the rest."""
OUTLIER_SHARE, OUTLIER_WEIGHT = 0.35, 0.03
"""Synthetic outliers per normal row, and their weight: too light to outvote a labelled row."""
NAMING_ROUNDS, NAMING_ROWS = 30, 5_000
"""The trees that name attacks, and the most rows of each kind for them. They set no score."""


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
    failures: TcpFailures | None
    tail: TailProbability
    known: KnownAttacks | None
    unknown_class: int
    additive: bool = True
    """False in format 1, whose score is the higher level and three tenths of the lower."""

    def score(self, matrix: np.ndarray) -> Decision:
        score, is_named = self._scores(matrix)
        attack_class = np.full(len(matrix), self.unknown_class)
        if self.known is not None:
            attack_class[is_named] = self.known.name(matrix[is_named])
        return Decision(score, attack_class)

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self._scores(matrix)[0]

    def _scores(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also which rows are like enough to known attacks to be given to the namer."""
        novelty_level = self.tail(novelty(self.profile, self.failures, matrix))
        if self.known is None:
            return novelty_level - ONE_IN_A_HUNDRED, np.zeros(len(matrix), bool)
        odds = self.known.trees.scores(matrix)[:, 0]
        attack_level = self.known.tail(odds)
        if self.additive:
            return _combined(novelty_level, attack_level), (odds > 0) | (attack_level > 1)
        lower, higher = np.sort([novelty_level, attack_level], axis=0)
        score = higher + 0.3 * lower.clip(max=3)
        return score - ONE_IN_A_HUNDRED, (odds > 0) | (attack_level > np.maximum(novelty_level, 1))


def _combined(novelty_level: np.ndarray, attack_level: np.ndarray) -> np.ndarray:
    return attack_level + np.maximum(novelty_level - NOVELTY_FROM, 0) - ONE_IN_A_HUNDRED


def fit(training: TrainingSet, settings: AutoSettings, seed: int) -> Fitted:
    normal, attacks = np.flatnonzero(training.target <= 0), np.flatnonzero(training.target > 0)
    if not len(normal):
        raise InputError("Every record is labelled as an attack. Add some normal traffic.")
    matrix, encoding, unknown = training.matrix, training.encoding, len(training.classes)
    features, folds = range(matrix.shape[1]), _folds(training.splitter, normal, seed)
    supervised = settings.classifier and len(attacks) > 0
    if one_fold := supervised and len(folds[-1][1]) >= ENOUGH_PER_FOLD:
        folds = folds[-1:]

    announce("Profiling normal traffic")
    profile = fit_normal_profile(matrix[normal], encoding, seed)
    failures = TcpFailures.of(encoding)
    by_fold = []
    for fitting, held in folds:
        partial = fit_normal_profile(
            matrix[draw_rows(fitting, FOLD_PROFILE_ROWS, seed)], encoding, seed
        )
        by_fold.append(novelty(partial, failures, matrix[held]))
    if training.splitter.times is not None and (odd := _fold_with_episode(by_fold)) is not None:
        del folds[odd], by_fold[odd]
    novelties = np.concatenate(by_fold)
    tail = TailProbability.fit(novelties)
    if not supervised:
        model = AutoModel(profile, failures, tail, None, unknown)
        return Fitted(model, features, normal_scores=tail(novelties) - ONE_IN_A_HUNDRED)

    announce("Learning the known attacks")
    odds = []
    for fitting, held in folds:
        trees = _fit_trees(training, fitting, attacks, seed)
        odds.append(trees.scores(matrix[held])[:, 0])
    if not one_fold:
        trees = _fit_trees(training, normal, attacks, seed)
    namer, named = _fit_namer(training, normal, attacks, seed)
    known = KnownAttacks(trees, TailProbability.fit(np.concatenate(odds)), namer, named)
    return Fitted(
        AutoModel(profile, failures, tail, known, unknown),
        features,
        findings={"tree_gains": {"features": encoding.names, "gains": trees.gains.tolist()}},
        normal_scores=_combined(tail(novelties), known.tail(np.concatenate(odds))),
    )


def _folds(splitter: Splitter, rows: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Of `rows`, those to fit on and those to score, in blocks of time where there are times."""
    part = splitter.take(rows)
    is_common = np.bincount(part.bundles)[part.bundles] > COMMON_COPIES
    bundles = np.where(is_common, part.bundles.max() + 1 + np.arange(len(rows)), part.bundles)
    folds = Splitter(part.strata, bundles, part.times).folds(FOLDS, seed)
    return [
        (rows[fitting], draw_rows(rows[held], MAX_SCORED_PER_FOLD, seed))
        for fitting, held in folds
        if len(fitting) and len(held)
    ] or [(rows, rows)]


def _fold_with_episode(novelties: list[np.ndarray]) -> int | None:
    """The one block of time, if any, whose odd rows are far odder than every other block's.

    That is a single episode, such as a device starting up. The final profile has learned it, but
    its own fold's has not, so it would raise the threshold above attacks for no gain.
    """
    tops = np.array([np.quantile(each, 1 - EPISODE_SHARE) for each in novelties])
    stands_out = len(tops) == FOLDS and tops.max() - np.sort(tops)[-2] > EPISODE_GAP
    return int(tops.argmax()) if stands_out else None


def _examples(
    training: TrainingSet, normal: np.ndarray, attacks: np.ndarray, per_attack: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A matrix, classes and weights, of normal rows, attacks and outliers of the unknown class."""
    kinds, encoding = training.splitter.strata, training.encoding
    drawn = [
        draw_rows(attacks[kinds[attacks] == k], per_attack, seed) for k in np.unique(kinds[attacks])
    ]
    shares = np.concatenate([np.full(len(each), len(each) ** -BALANCE) for each in drawn])
    rows, count = np.concatenate([normal, *drawn]), 1 + int(OUTLIER_SHARE * len(normal))
    outliers = synthetic_outliers(
        training.matrix[normal], encoding.categorical, one_sided(encoding), count, seed
    )
    return (
        np.concatenate([training.matrix[rows], outliers], dtype=np.float32),
        np.r_[training.target[rows].clip(0), np.full(count, len(training.classes))],
        np.r_[np.ones(len(normal)), shares / shares.mean(), np.full(count, OUTLIER_WEIGHT)],
    )


def _fit_trees(
    training: TrainingSet, normal: np.ndarray, attacks: np.ndarray, seed: int
) -> BoostedTrees:
    normal = draw_rows(normal, NORMAL_ROWS, seed)
    matrix, classes, weights = _examples(training, normal, attacks, ROWS_PER_ATTACK, seed)
    return BoostedTrees.fit(matrix, 1 * (classes > 0), weights, training.encoding.categorical, seed)


def _fit_namer(
    training: TrainingSet, normal: np.ndarray, attacks: np.ndarray, seed: int
) -> tuple[BoostedTrees, np.ndarray]:
    """Trees that tell the known classes from each other and from the outliers."""
    normal = draw_rows(normal, NAMING_ROWS, seed)
    matrix, classes, weights = _examples(training, normal, attacks, NAMING_ROWS, seed)
    kept = classes > 0
    named, target = np.unique(classes[kept], return_inverse=True)
    categorical = training.encoding.categorical
    namer = BoostedTrees.fit(matrix[kept], target, weights[kept], categorical, seed, NAMING_ROUNDS)
    return namer, named


def _contamination(records: Records, settings: AutoSettings, seed: int) -> np.ndarray:
    return find_contamination(records, seed) if settings.set_aside else np.zeros(len(records), bool)


METHOD = Method(
    fit,
    AutoSettings,
    needs_labels=False,
    false_alarms=0.01,
    cross_fitted=True,
    contamination=_contamination,
)
