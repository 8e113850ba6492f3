"""A few rows optimised with all of their kernel values at hand."""

import numpy as np

from flowsieve.learn.svm.evaluator import Evaluator
from flowsieve.learn.svm.interior import optimise_together
from flowsieve.learn.svm.smo import SCRATCH_LINES, optimise_pairs
from flowsieve.learn.svm.subset import Subset
from flowsieve.runtime.simd import aligned_zeros

MAX_STEPS = 40_000
"""In one round. It bounds how long Ctrl-C waits."""
ROUNDS_PER_INTERIOR = 150
"""A round is hard if fewer than this many like it would pay for one interior-point solution."""


class WorkingSet:
    """SMO, and the interior-point method once hard rounds have cost as much as that would."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._buffer = np.empty(0)
        self._hard_steps, self._pair_gain = 0, 0.0

    def optimise(self, part: Subset, target: float) -> int:
        """Move `part.beta`, leaving its residuals stale. Returns the work done, in steps."""
        count, side = len(part), self._evaluator.padded(len(part))
        if len(self._buffer) < (needed := side * (side + SCRATCH_LINES)):
            self._buffer = aligned_zeros(needed + needed // 2, self._evaluator.dtype)
        lines = self._buffer[:needed].reshape(-1, side)
        gram, scratch = lines[:side], lines[side:]
        self._evaluator.gram(part.rows, gram.ravel())

        interior_steps, spent, winning = (count + 100) ** 2, 0, False
        if self._hard_steps > interior_steps:
            if gram.dtype == np.float32:
                return 0  # It needs float64, which follows when no row moves.
            spent = interior_steps
            winning = optimise_together(gram[:count, :count], part, target) > self._pair_gain
            if not winning:
                self._hard_steps = 0
        state = part.residual, part.beta, part.low, part.high
        steps, gain = optimise_pairs(gram.ravel(), scratch, *state, target, MAX_STEPS)
        if not winning:
            # The gain is that of the latest round, scaled to the cost of one interior solution.
            self._pair_gain = gain * interior_steps / max(steps, 1)
            self._hard_steps = max(
                self._hard_steps + steps - interior_steps // ROUNDS_PER_INTERIOR, 0
            )
        return spent + steps
