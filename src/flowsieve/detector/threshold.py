"""From a false-alarm budget to a threshold, using the scores of normal records."""

import math
from dataclasses import dataclass

import numpy as np

from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError

TOLERANCE = 1.5
"""Chance alone should carry the false alarms past this many budgets in about 1 training of 40."""
TAIL_SCORES = 25
"""The highest scores, from which the tail is extrapolated when there are too few to rank."""


@dataclass(frozen=True)
class Calibration:
    scores: np.ndarray
    """Of normal records, highest first."""
    held_out: bool
    """Whether the fit never saw them. If it did, the threshold comes out too low."""

    @classmethod
    def of(cls, scores: np.ndarray, held_out: bool) -> "Calibration":
        return cls(-np.sort(-scores), held_out)

    def threshold(self, false_alarms: float) -> float:
        """A new normal record exceeds the k-th highest of n scores with chance k / (n + 1).

        That holds on average. So that it nearly holds each time, k also stays two standard
        deviations under the count that `TOLERANCE` allows: for a Poisson count of mean m, that is
        (sqrt(m) - 1) ** 2. Under m = 4 no rank is safe, and the tail is taken to be exponential.
        """
        check_budget(false_alarms)
        count = len(self.scores)
        if (allowed := TOLERANCE * false_alarms * count) < 4:
            tail = self.scores[:TAIL_SCORES]
            return float(tail[0] + (tail.mean() - tail[-1]) * math.log(4 / allowed))
        rank = min(false_alarms * (count + 1), (math.sqrt(allowed) - 1) ** 2, count)
        return float(self.scores[int(rank + 1e-9) - 1])

    def expected_rate(self, threshold: float) -> float:
        return float((np.sum(self.scores > threshold) + 1) / (len(self.scores) + 1))

    def caveats(self, false_alarms: float) -> list[Diagnostic]:
        if not self.held_out:
            return [Diagnostic("training.in_sample")]
        needed = math.ceil(4 / (TOLERANCE * false_alarms))
        values = {"false_alarms": false_alarms, "count": len(self.scores), "needed": needed}
        return [Diagnostic("training.too_few", values)] if len(self.scores) < needed else []


def check_budget(false_alarms: float) -> None:
    if not 0 < false_alarms < 1:
        raise InputError(
            f"--false-alarms is a share between 0 and 1, such as 0.01 for 1%, not {false_alarms:g}."
        )
