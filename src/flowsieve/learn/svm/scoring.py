"""The decision values of a fitted model, from one pass over its support vectors."""

from typing import Any

import numpy as np

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.svm.evaluator import Evaluator, padded
from flowsieve.learn.svm.kernels import Expansion
from flowsieve.learn.svm.precisions import Precisions
from flowsieve.learn.svm.space import BLOCK_VALUES, Formula
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_blocks

BLOCKS = 8
"""The most blocks in one task, which bounds a thread's copies of rows and margins."""
MAX_NOISE = 0.25
"""The expected rounding error that a score may have, as a share of `tol`."""
SHRINK = 2.0**-8
"""A record that overflows float64 is scaled by this until it does not."""


class Scorer:
    """The model alone decides the precision, so a score never depends on the batch."""

    def __init__(
        self,
        vectors: Any,
        counts: np.ndarray,
        coefficients: np.ndarray,
        intercepts: np.ndarray,
        formula: Formula,
        tol: float,
    ) -> None:
        owners = np.repeat(np.arange(len(counts)), counts)
        first, inverse, _ = merge_duplicates(vectors, owners, shuffled=True)
        self._weights = np.array([np.bincount(inverse, line) for line in coefficients])
        # Two classes make one sum, so their vectors may be arranged together.
        self._classes, groups = len(counts), len(counts) if len(counts) > 2 else 1
        self._members = [np.flatnonzero(owners[first] % groups == group) for group in range(groups)]
        self._intercepts = intercepts
        self._precisions = precisions = Precisions(vectors, first, formula)
        everyone, largest = np.arange(len(first)), np.abs(self._weights).max(axis=0)
        total = coefficients.sum() if len(counts) == 1 else 0
        fine = precisions.single_is_possible and (
            precisions.single.noise(everyone, largest, total) <= MAX_NOISE * tol
        )
        self._evaluator = precisions.single if fine else precisions.double
        self._expansion = self._expansion_for(self._evaluator)

        columns = vectors.shape[1] if isinstance(vectors, np.ndarray) else 1
        self._max_block = padded(
            1 + BLOCKS * BLOCK_VALUES // max(columns, len(intercepts)), self._evaluator.lanes
        )

    def decisions(self, X: Any) -> np.ndarray:
        """For one or two classes a margin per row; for more, the columns of `_tally`."""
        classes = self._classes
        out = np.zeros(X.shape[0] if classes <= 2 else (X.shape[0], classes))

        def score(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):
                margins = self._sums(X[start:stop]) + self._intercepts
            if classes <= 2:
                out[start:stop] = margins[:, 0]
            else:
                _tally(margins, np.empty(classes), out[start:stop])

        if X.shape[0] <= self._evaluator.lanes:  # Sharing out one panel takes longer than using it.
            score(0, X.shape[0])
        else:
            size = self._evaluator.task_size(X.shape[0], self._weights.shape[1])
            map_blocks(score, X.shape[0], min(size, self._max_block))
        return out

    def _sums(self, X: Any) -> np.ndarray:
        """A record too far out for float32 gets float64; one too far for that is drawn in."""
        sums, factor = self._expand(self._evaluator, self._expansion, X), 1.0
        while factor and not np.isfinite(sums).all():
            lost = np.flatnonzero(~np.isfinite(sums).all(axis=1))
            double = self._precisions.double
            nearer = X[lost].astype(np.float64) * factor
            sums[lost] = self._expand(double, self._expansion_for(double), nearer)
            factor *= SHRINK
        return sums

    def _expand(self, evaluator: Evaluator, expansion: Expansion, X: Any) -> np.ndarray:
        sums = np.empty((X.shape[0], len(self._intercepts)))
        evaluator.expand_matrix(expansion, X, sums)
        return sums

    def _expansion_for(self, evaluator: Evaluator) -> Expansion:
        weights = [self._weights[:, members] for members in self._members]
        return evaluator.expansion(self._members, weights, pair_numbers(len(self._members)))


def pair_numbers(classes: int) -> np.ndarray:
    """For each class, the number of its pair with each other class. A lone class has pair 0."""
    pairs = np.zeros((classes, classes), np.int64)
    pairs[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    others = ~np.eye(classes, dtype=bool) | (classes == 1)
    return (pairs + pairs.T)[others].reshape(classes, -1)


@kernel(allocates=False)
def _tally(margins: np.ndarray, totals: np.ndarray, out: np.ndarray) -> None:
    """Add each class's wins to `out`, and t / (3·(|t| + 1)) for the total t of its margins."""
    for row in range(len(out)):
        pair = 0
        for first in range(len(totals)):
            totals[first] = 0
        for first in range(len(totals)):
            for second in range(first + 1, len(totals)):
                margin = margins[row, pair]
                out[row, first] += margin > 0
                out[row, second] += margin <= 0
                totals[first] += margin
                totals[second] -= margin
                pair += 1
            total = min(max(totals[first], -1e300), 1e300)
            out[row, first] += total / (3 * (abs(total) + 1))
