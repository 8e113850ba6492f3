"""Some rows optimised with all of their kernel values, the Gram matrix, in memory."""

import math
import threading
from contextlib import ExitStack

import numpy as np

from flowsieve.learn.svm.evaluator import Evaluator, padded
from flowsieve.learn.svm.interior import optimise_together
from flowsieve.learn.svm.smo import SCRATCH_LINES, Gram, optimise_pairs, subtract_rows
from flowsieve.learn.svm.stalls import Work
from flowsieve.learn.svm.subproblem import Subproblem
from flowsieve.runtime.simd import aligned_zeros
from flowsieve.runtime.threads import stop_if_cancelled

RELAXATION, RELAXED_ROWS = 1.4, 3072
"""Among this many rows, most of them free, overshooting each step saves two steps in five."""
LAZY_SHARE = 1 / 3
"""While fewer of the rows move, computing just their lines beats computing half of all."""
MAX_STEPS = 40_000
"""In one round. It bounds how long Ctrl-C waits."""
ROUNDS_PER_INTERIOR = 150
"""A round is hard if fewer than this many like it would pay for one interior-point solution."""
CACHE_PERIOD = 256
"""Rows a multiple of this many values apart compete for the same few lines of the cache."""
MAX_BYTES = 2**30
"""Of a Gram matrix: 16,384 rows in float32."""
LARGE_BYTES = 2**28
"""Only two threads at a time hold a larger one, so that memory does not grow with the cores."""
_large_matrices = threading.BoundedSemaphore(2)


class WorkingSet:
    """SMO, and the interior-point method once hard rounds have cost as much as that would."""

    def __init__(self, evaluator: Evaluator, work: Work) -> None:
        self._evaluator, self._work = evaluator, work
        self._itemsize = np.dtype(evaluator.dtype).itemsize
        self.max_rows = math.isqrt(MAX_BYTES // self._itemsize)
        self._hard_steps, self._pair_gain, self._moved_share = 0, 0.0, 0.0
        self._turn = ExitStack()
        self.release()

    def release(self) -> None:
        """Free the matrix."""
        self._buffer = self.rows = np.empty(0)
        self._turn.close()

    def optimise(self, part: Subproblem, target: float) -> None:
        """Move `part.beta` towards a gap of `target`, and update its residuals."""
        stop_if_cancelled()
        count, side = len(part), padded(len(part), self._evaluator.lanes)
        if side % CACHE_PERIOD == 0:
            side += self._evaluator.lanes
        stored = np.array_equal(part.rows, self.rows)
        quiet = self._moved_share < LAZY_SHARE and not self._hard_steps
        lazy = quiet and not stored and self._evaluator.is_narrow and count <= RELAXED_ROWS
        gram, scratch = self._gram(part.rows, side, lazy, stored)
        interior_steps, winning = (count + 100) ** 2, False
        if self._hard_steps > interior_steps:
            if gram.lines.dtype == np.float32:
                return  # It needs float64, which follows when no row moves.
            self._work.steps += interior_steps
            winning = optimise_together(gram.lines[:count, :count], part, target) > self._pair_gain
            if not winning:
                self._hard_steps = 0
        before, state = part.beta.copy(), (part.residual, part.beta, part.low, part.high)
        relaxation = RELAXATION if count > RELAXED_ROWS else 1.0
        steps, gain = optimise_pairs(gram, scratch, *state, target, MAX_STEPS, relaxation)
        self._work.steps += steps
        if lazy:
            self._work.evaluations += count * int(gram.slots.max() + 1)
        if not winning:
            # The gain is that of the latest round, scaled to the cost of one interior solution.
            self._pair_gain = gain * interior_steps / max(steps, 1)
            excess = steps - interior_steps // ROUNDS_PER_INTERIOR
            self._hard_steps = max(self._hard_steps + excess, 0)
        # SMO's own residuals are in the matrix's precision, and have drifted with every step.
        moved, change = np.flatnonzero(part.beta != before), np.zeros(side)
        weights = (part.beta - before)[moved].astype(gram.lines.dtype)
        subtract_rows(gram.lines, gram.slots[moved], weights, change)
        self._moved_share = len(moved) / count
        part.residual += change[:count]

    def _gram(
        self, rows: np.ndarray, side: int, lazy: bool, stored: bool
    ) -> tuple[Gram, np.ndarray]:
        """The Gram matrix of `rows`, computed unless `lazy` or `stored`; and scratch space."""
        if len(self._buffer) < (needed := side * (side + SCRATCH_LINES)):
            self.release()
            if needed * self._itemsize > LARGE_BYTES:
                self._turn.enter_context(_large_matrices)
            self._buffer = aligned_zeros(needed, self._evaluator.dtype)
        evaluator = self._evaluator
        lines, scratch = np.split(self._buffer[:needed].reshape(-1, side), [side])
        slots, diagonal = np.arange(len(rows)), np.zeros(side, evaluator.dtype)
        if lazy:
            slots[:], self.rows = -1, rows[:0]
        elif not stored:
            evaluator.gram(rows, self._buffer, side)
            self._work.evaluations += math.comb(len(rows) + 1, 2)
            self.rows = rows
        diagonal[: len(rows)] = evaluator.diagonal(rows) if lazy else lines.diagonal()[: len(rows)]
        panel = evaluator.packed(rows if lazy else rows[:0], side * lazy)
        terms = evaluator.space.terms
        return Gram(lines, slots, diagonal, rows, evaluator.rows, terms, panel), scratch
