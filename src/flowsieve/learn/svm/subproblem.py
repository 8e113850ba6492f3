"""The dual problem on some of its rows, and how far those are from the optimum.

    maximise  y·β − βᵀKβ/2  where  Σβ is fixed  and  low ≤ β ≤ high

For two classes β = y·α and Σβ = 0; for one class y = 0. The residual r = y − Kβ is the gradient.
The gap is the largest residual among rows whose β can rise, less the smallest among those whose β
can fall. The Karush-Kuhn-Tucker (KKT) conditions hold when it is at most 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowsieve.runtime.jit import kernel


class Kkt(NamedTuple):
    gap: float
    intercept: float
    violation: np.ndarray
    """How far each row violates the KKT conditions; negative where a bound rightly holds it."""
    free: np.ndarray
    """Which rows are at neither bound."""
    worst_pair: list[int]
    """The two rows that make the gap."""


@dataclass
class Subproblem:
    rows: np.ndarray
    beta: np.ndarray
    residual: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: np.ndarray) -> "Subproblem":
        return Subproblem(*(values[places] for values in vars(self).values()))

    def kkt(self) -> Kkt:
        (up, down), free = np.empty((2, len(self))), np.empty(len(self), bool)
        total = _slopes(self.beta, self.residual, self.low, self.high, up, down, free)
        worst = [int(up.argmax()), int(down.argmax())]
        top, bottom = float(up[worst[0]]), -float(down[worst[1]])
        count = np.count_nonzero(free)
        intercept = total / count if count else (top + bottom) / 2
        if not np.isfinite(intercept):  # No row can rise, or none can fall.
            intercept = next((end for end in (top, bottom) if np.isfinite(end)), 0.0)
        up -= intercept
        down += intercept
        return Kkt(top - bottom, intercept, np.maximum(up, down, out=up), free, worst)

    def duality_gap(self, intercept: float) -> float:
        """The most that the objective can still gain on these rows."""
        slope = self.residual - intercept
        return float((slope * (np.where(slope > 0, self.high, self.low) - self.beta)).sum())


@kernel(fastmath={"reassoc"}, allocates=False)
def _slopes(
    beta: np.ndarray,
    residual: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    free: np.ndarray,
) -> float:
    """The gain from raising and from lowering each β, or −∞. Returns the free residuals' sum."""
    total = 0.0
    for k in range(len(beta)):
        rises, falls, slope = beta[k] < high[k], beta[k] > low[k], residual[k]
        up[k] = slope if rises else -np.inf
        down[k] = -slope if falls else -np.inf
        free[k] = rises & falls
        total += slope if rises & falls else 0.0
    return total
