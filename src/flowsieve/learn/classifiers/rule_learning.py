"""Sequential covering: grow the best short rule, set its rows aside, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flowsieve.learn.classifiers.rules import Condition, Rule
from flowsieve.learn.selection.gain_ratio import count_classes

MAX_CUTS = 255
"""So that a bin's number fits in a byte."""
PRIOR_ROWS = 20
"""The m of the m-estimate: how far a small rule's precision is drawn towards its class's share."""


@dataclass(frozen=True)
class _Tests:
    """Every condition that a rule may have, and each row's bin in each column."""

    conditions: list[Condition]
    bins: list[np.ndarray]
    sizes: list[int]
    categorical: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, categorical: np.ndarray) -> "_Tests":
        conditions, bins, sizes = [], [], []
        for column, values in enumerate(X.T):
            points = np.unique(values) if categorical[column] else _cuts(values)
            for operator in ("=", "!=") if categorical[column] else ("<=", ">"):
                conditions += [Condition(column, operator, point) for point in points.tolist()]
            bins.append(np.searchsorted(points, values).astype(np.min_scalar_type(len(points))))
            sizes.append(len(points))
        return cls(conditions, bins, sizes, categorical)

    def count(self, rows: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
        """For each condition, how many of `rows` in each class meet it."""
        blocks, classes = [], classes[rows]
        for bins, size, categorical in zip(self.bins, self.sizes, self.categorical, strict=True):
            counts = count_classes(bins[rows], classes, size + 1, n_classes)
            meeting = (counts if categorical else counts.cumsum(axis=0))[:size]
            blocks += [meeting, counts.sum(axis=0) - meeting]
        return np.concatenate(blocks)


def _cuts(values: np.ndarray) -> np.ndarray:
    """Between neighbouring values: half at quantiles of the rows, half of the distinct values."""
    distinct, counts = np.unique(values, return_counts=True)
    below, above = distinct[:-1], distinct[1:]
    middles = below / 2 + above / 2
    cuts = np.where(middles < above, middles, below)
    if len(cuts) <= MAX_CUTS:
        return cuts
    shares = np.linspace(0, 1, MAX_CUTS // 2)
    by_row = np.searchsorted(counts.cumsum(), shares * len(values))
    by_value = (shares * len(cuts)).astype(int)
    return cuts[np.unique(np.minimum(np.concatenate([by_row, by_value]), len(cuts) - 1))]


def learn_rules(
    X: np.ndarray,
    classes: np.ndarray,
    categorical: np.ndarray,
    max_conditions: int,
    min_support: int,
) -> Iterator[Rule]:
    """Rules in order, labelled with `classes`' codes, until no rule separates what is left."""
    tests, n_classes = _Tests.of(X, categorical), int(classes.max()) + 1

    def candidates(
        label: int, rows: np.ndarray, counts: np.ndarray
    ) -> Iterator[tuple[float, Rule]]:
        """The best rule of each length for one class, with its quality."""
        prior = share = np.mean(classes[rows] == label)
        conditions: tuple[Condition, ...] = ()
        while True:
            right, covered = counts[:, label], counts.sum(axis=1)
            precision = right / np.maximum(covered, 1)
            useful = np.flatnonzero((covered >= min_support) & (precision > share))
            if not len(useful):
                return
            quality = (right + PRIOR_ROWS * prior) / (covered + PRIOR_ROWS)
            # A rule for a class that is outvoted among its own rows would only do harm.
            if len(leading := useful[counts[useful].argmax(axis=1) == label]):
                last = leading[quality[leading].argmax()]
                yield quality[last], Rule((*conditions, tests.conditions[last]), label)
            if len(conditions) + 1 == max_conditions:
                return
            # FOIL's gain keeps the rule broad, so that further conditions have rows to work on.
            step = useful[np.argmax(right[useful] * np.log(precision[useful] / share))]
            conditions, share = (*conditions, tests.conditions[step]), precision[step]
            rows = Rule(conditions[-1:], label).covers(X, rows)
            counts = tests.count(rows, classes, n_classes)

    left = np.arange(len(X))
    while True:
        counts = tests.count(left, classes, n_classes)
        labels = np.unique(classes[left]).tolist()
        found = [pair for label in labels for pair in candidates(label, left, counts)]
        if not found:
            return
        best = max(found, key=lambda pair: pair[0])[1]
        yield Rule(_tightest(best.conditions), best.label)
        left = np.setdiff1d(left, best.covers(X, left), assume_unique=True)


def _tightest(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """Without those that a later one implies, and with each column's bounds side by side."""
    kept = [
        earlier
        for position, earlier in enumerate(conditions)
        if not any(
            later.column == earlier.column and later.operator in {"=", earlier.operator} - {"!="}
            for later in conditions[position + 1 :]
        )
    ]
    return tuple(sorted(kept, key=lambda condition: (condition.column, condition.value)))
