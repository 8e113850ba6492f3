"""The decision values of a fitted model, from one pass over its support vectors."""

from typing import Any

import numpy as np

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.svm.evaluator import Evaluator, Expansion
from flowsieve.learn.svm.space import BLOCK_VALUES, Formula
from flowsieve.learn.svm.table import Table
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_blocks

TRUSTED = 0.25
"""The expected rounding error that a score may have, as a share of `tol`."""
TASKS_PER_BLOCK = 8
RETREAT = 2.0**-8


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
        self._members = [np.flatnonzero(owners[first] == owner) for owner in range(len(counts))]
        self._intercepts = intercepts
        self._table = table = Table(vectors, first, formula)
        everyone, largest = np.arange(len(first)), np.abs(self._weights).max(axis=0)
        fine = table.single_is_possible and table.single.noise(everyone, largest) <= TRUSTED * tol
        self._evaluator = table.single if fine else table.double
        self._expansion = self._expansion_for(self._evaluator)

        size = TASKS_PER_BLOCK * self._evaluator.task_size(len(first))
        if isinstance(vectors, np.ndarray):
            size = min(size, BLOCK_VALUES // vectors.shape[1])
        self._block = self._evaluator.padded(1 + min(size, BLOCK_VALUES // len(intercepts)))

    def decisions(self, X: Any) -> np.ndarray:
        """For two classes a margin per row; for more, a column per class as `_tally` has it."""
        classes = len(self._members)
        out = np.zeros(X.shape[0] if classes == 2 else (X.shape[0], classes))

        def score(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):
                margins = self._sums(X, np.arange(start, stop)) + self._intercepts
            if classes == 2:
                out[start:stop] = margins[:, 0]
            else:
                _tally(margins, np.empty(classes), out[start:stop])

        map_blocks(score, X.shape[0], self._block)
        return out

    def _sums(self, X: Any, chosen: np.ndarray) -> np.ndarray:
        """A record too far out for float32 gets float64; one too far for that is drawn in."""
        sums, factor = _expand(self._evaluator, self._expansion, X, chosen), 1.0
        while factor and not np.isfinite(sums).all():
            lost, double = np.flatnonzero(~np.isfinite(sums).all(axis=1)), self._table.double
            nearer = X[chosen[lost]].astype(np.float64) * factor
            sums[lost] = _expand(double, self._expansion_for(double), nearer, np.arange(len(lost)))
            factor *= RETREAT
        return sums

    def _expansion_for(self, evaluator: Evaluator) -> Expansion:
        classes = len(self._members)
        pairs = np.zeros((classes, classes), np.int64)
        pairs[np.triu_indices(classes, 1)] = np.arange(len(self._intercepts))
        outputs = (pairs + pairs.T)[~np.eye(classes, dtype=bool)].reshape(classes, classes - 1)
        weights = [self._weights[:, members] for members in self._members]
        return evaluator.expansion(self._members, weights, outputs)


def _expand(evaluator: Evaluator, expansion: Expansion, X: Any, chosen: np.ndarray) -> np.ndarray:
    sums = np.empty((len(chosen), expansion.outputs.size // 2))
    evaluator.expand(expansion, evaluator.space.rows(X, chosen), np.arange(len(chosen)), sums)
    return sums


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
