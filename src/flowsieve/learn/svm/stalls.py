"""When to give up. Effort is counted, not timed, so a fit ends the same way on any machine."""

from dataclasses import dataclass

import numpy as np

from flowsieve.learn.svm.subproblem import Subproblem

VALUES_PER_STEP = 1000
"""Kernel values that take about as long as one step of SMO."""
CHECK_INTERVAL = 3 * 10**6
"""Steps between checks of the progress: about a second's worth."""
MIN_PROGRESS = 2e-3
"""An interval is wasted unless it gains this share of the duality gap."""
MAX_CHECKS = 500
"""Ends a fit that creeps on just fast enough to pass each check."""


@dataclass
class Work:
    steps: int = 0
    evaluations: int = 0
    """Kernel values computed."""

    @property
    def effort(self) -> int:
        return self.steps + self.evaluations // VALUES_PER_STEP


class StallDetector:
    def __init__(self, work: Work) -> None:
        self.gain = 0.0
        """How far the objective has risen since the last check."""
        self._work, self._start = work, work.effort
        self._checks = self._wasted = 0

    def has_stalled(self, part: Subproblem, intercept: float) -> bool:
        """Whether clearly most intervals have been wasted."""
        spent = self._work.effort - self._start
        # On many rows, an interval lasts at least as long as computing their residuals twice.
        if (
            spent < CHECK_INTERVAL
            or spent < 2 * len(part) * np.count_nonzero(part.beta) // VALUES_PER_STEP
        ):
            return False
        self._checks += 1
        self._wasted += not self.gain > MIN_PROGRESS * part.duality_gap(intercept)
        self.gain, self._start = 0.0, self._work.effort
        return self._wasted > 1 + self._checks / 2 or self._checks >= MAX_CHECKS
