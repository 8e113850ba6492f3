"""One scale for any score: how rarely normal rows reach it."""

from dataclasses import dataclass

import numpy as np

SHARES = np.array([0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003])
LEVELS = -np.log10(SHARES)
LEAST_STEP = 0.2
"""Knots stay this far apart per tenfold fall in the share, or tied scores would make a cliff."""
_TAIL = 2
"""The knot at which the tail begins."""


@dataclass(frozen=True)
class TailProbability:
    """Maps a score to ``-log10`` of the share of normal rows above it: 2 is one in a hundred.

    The tail is taken to go on exponentially, so scores beyond all normal ones keep their order.
    """

    knots: np.ndarray
    """The score that each of `SHARES` exceeds."""

    @classmethod
    def fit(cls, normal_scores: np.ndarray) -> "TailProbability":
        ramp = LEAST_STEP * LEVELS
        knots = np.maximum.accumulate(np.quantile(normal_scores, 1 - SHARES) - ramp) + ramp
        # A knot with under two scores above it is guessed from those before.
        last = max(_TAIL, int(np.sum(len(normal_scores) * SHARES >= 2)) - 1)
        step = (knots[last] - knots[0]) / (LEVELS[last] - LEVELS[0])
        # In a heavier tail, a few odd normal rows would seem rarer than any known attack.
        if (beyond := np.log10(len(normal_scores) + 1) - LEVELS[last]) > 0:
            step = max(step, (normal_scores.max() - knots[last]) / beyond)
        knots[last:] = knots[last] + step * (LEVELS[last:] - LEVELS[last])
        return cls(knots)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        knots = self.knots
        slope = (LEVELS[-1] - LEVELS[_TAIL]) / (knots[-1] - knots[_TAIL])
        beyond = scores - np.clip(scores, knots[0], knots[-1])
        return np.interp(scores, knots, LEVELS) + slope * beyond
