"""Close the gap of a `Subproblem`, spending kernel values only on the rows that matter.

Each turn of the loop does one of three things:

- Shrink. While few rows are near violating, those are solved on their own, in the same way, and
  the residuals of the others are reconstructed afterwards in one pass.
- Optimise all rows as one working set: if they are few, or so many of them are free that smaller
  sets would compute the same kernel values again and again.
- Optimise a working set drawn from the violators, and update every residual.
"""

import math

import numpy as np

from flowsieve.learn.svm.evaluator import Evaluator
from flowsieve.learn.svm.stalls import StallDetector, Work
from flowsieve.learn.svm.subproblem import Kkt, Subproblem
from flowsieve.learn.svm.working_set import WorkingSet

WORKING_SET = 2048
"""Smaller sets do not pay for a pass over all rows; larger ones make each step of SMO slow."""
WHOLE = 5 * WORKING_SET // 4
"""Up to this many rows make one working set."""
SAMPLE = 4
"""A cold start first solves one row in this many."""
ROUGH_GAP = 0.5
"""A gap small enough to show which rows will matter."""
COLD_GAP = 2.0
"""The gap where β is 0."""
ACTIVE_BAND = 0.4
"""A row is active if it is within this share of the gap of violating."""
MAX_ACTIVE_SHARE = 0.4
"""The largest share of rows worth solving on their own."""
INNER_GAP = 0.2
"""What share of the gap an inner problem may leave, while the outer one is still changing."""
TRUSTED_NOISE = 0.1
"""A gap can be trusted while the expected rounding error is at most this share of it."""
MOVES_PER_FOLD = 1.5
"""About how often each free row moves while the gap falls by a factor of e."""
READ_WORK, WRITE_WORK = 24, 30
"""Multiply-adds that take as long as SMO's pass over a stored value, and as first storing it."""


class Decomposition:
    def __init__(self, evaluator: Evaluator, work: Work, total: float = 0) -> None:
        """`total` is Σβ over the whole problem."""
        self.evaluator, self.work, self._total = evaluator, work, total
        self.stalled = False
        self._stalls = StallDetector(work)
        self._random = np.random.default_rng(0)
        self._working_set = WorkingSet(evaluator, work)

    def solve(self, part: Subproblem, target: float, within_noise: bool = False) -> None:
        """Stop at `target`, at a stall or, if allowed, once the gap is too small to trust."""
        try:
            self._solve(part, target, within_noise)
        finally:
            self._working_set.release()

    def noise(self, part: Subproblem) -> float:
        return self.evaluator.noise(part.rows, part.beta, self._total)

    def sums(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σⱼ weights[j]·K(target, sources[j]) for each target."""
        used = np.flatnonzero(weights != 0)
        self.work.evaluations += len(targets) * len(used)
        return self.evaluator.sums(targets, sources[used], weights[used])

    def reconstruct(self, part: Subproblem, chosen: np.ndarray, solved: Subproblem) -> None:
        """Take over the answer for ``part[chosen]``, and bring the other residuals up to date."""
        if len(chosen) < len(part):
            outside = np.ones(len(part), bool)
            outside[chosen] = False
            others = np.flatnonzero(outside)
            change = solved.beta - part.beta[chosen]
            part.residual[others] -= self.sums(part.rows[others], solved.rows, change)
        part.beta[chosen], part.residual[chosen] = solved.beta, solved.residual

    def _solve(self, part: Subproblem, target: float, within_noise: bool) -> None:
        everyone, most = np.arange(len(part)), self._working_set.max_rows
        if len(part) > WHOLE and not part.beta.any():
            sample = part[chosen := everyone[: len(part) // SAMPLE]]  # The rows come shuffled.
            self._solve(sample, max(target, ROUGH_GAP), within_noise)
            # Free rows grow more slowly than rows do.
            free = math.isqrt(SAMPLE) * int(np.count_nonzero(sample.kkt().free))
            if self._worth_storing(len(part), free, COLD_GAP / target):
                self._round(part, everyone, 0, target)
            else:
                self.reconstruct(part, chosen, sample)
        carried = nobody = everyone[:0]
        while not self.stalled and (kkt := part.kkt()).gap > target:
            if within_noise and TRUSTED_NOISE * kkt.gap < self.noise(part):
                return
            gap, free = min(kkt.gap, 1), int(np.count_nonzero(kkt.free))
            active = _active_rows(kkt)
            is_stored = len(part) == len(self._working_set.rows)
            if self._stalls.has_stalled(part, kkt.intercept):
                self.stalled = True
            elif active < MAX_ACTIVE_SHARE * len(part):
                finishing = gap < ROUGH_GAP and active < len(part) / SAMPLE
                aim = target if finishing else max(target, INNER_GAP * gap)
                self._shrink(part, _most_violating(kkt, active, kkt.free), aim, within_noise)
            elif (
                len(part) <= WHOLE
                or (is_stored and 2 * free > WORKING_SET)
                or self._worth_storing(len(part), free, kkt.gap / target)
            ):
                self._round(part, everyone, kkt.intercept, target)
            elif len(part) > most and self._worth_storing(most, free, INNER_GAP**-2):
                aim = target if active <= most else max(target, INNER_GAP**2 * gap)
                self._shrink(part, _most_violating(kkt, most, nobody), aim, within_noise)
            else:
                carried = self._drawn_round(part, kkt, carried, target)

    def _shrink(
        self, part: Subproblem, chosen: np.ndarray, target: float, within_noise: bool
    ) -> None:
        self._solve(inner := part[chosen], target, within_noise)
        self.stalled |= np.array_equal(inner.beta, part.beta[chosen])
        self.reconstruct(part, chosen, inner)

    def _drawn_round(
        self, part: Subproblem, kkt: Kkt, carried: np.ndarray, target: float
    ) -> np.ndarray:
        """A round on the `carried` rows and some violators. Returns the rows to carry next."""
        # The worst violators tend to be alike, and a few would do for all. So sample by violation.
        priority = np.minimum(kkt.violation, 1) / (1 - self._random.random(len(part)))
        chosen = _most_violating(kkt._replace(violation=priority), WORKING_SET, carried)
        # Aim well inside the target, or the rows left outside would need round after round.
        moved = self._round(part, chosen, kkt.intercept, max(target, INNER_GAP * kkt.gap) / 2)
        newcomers_first = np.argsort(np.isin(moved, carried, kind="table"), kind="stable")
        return moved[newcomers_first[: WORKING_SET // 2]]

    def _round(
        self, part: Subproblem, chosen: np.ndarray, intercept: float, target: float
    ) -> np.ndarray:
        """Optimise the working set ``part[chosen]``. Returns the rows that moved and are free."""
        chosen = chosen[self.evaluator.arrange(part.rows[chosen])]
        inner, before = part[chosen], part.residual[chosen]
        # Residuals near 0 lose least to rounding; for what they do lose, aim inside the target.
        inner.residual -= intercept
        self._working_set.optimise(inner, 0.9 * target)
        inner.residual += intercept
        change = inner.beta - part.beta[chosen]
        self.reconstruct(part, chosen, inner)
        self._stalls.gain += (change * ((before + inner.residual) / 2 - intercept)).sum()
        self.stalled |= not change.any()
        return chosen[(change != 0) & (inner.beta > inner.low) & (inner.beta < inner.high)]

    def _worth_storing(self, rows: int, free: float, gap_ratio: float) -> bool:
        """Whether half a matrix, computed once, costs less than a row of it for every move."""
        if rows > self._working_set.max_rows or 2 * free < min(rows / 2, WORKING_SET):
            return False
        moves = MOVES_PER_FOLD * math.log(max(gap_ratio, 1)) * min(free, rows)
        work = self.evaluator.value_work
        return moves * (work - READ_WORK) > rows * (work / 2 + WRITE_WORK)


def _active_rows(kkt: Kkt) -> int:
    """How many rows are near enough to violating to be worth solving for."""
    active = int(np.count_nonzero(kkt.violation > -ACTIVE_BAND * min(kkt.gap, 1)))
    # Early on, a few outliers make a wide gap. Most rows in its band will never matter.
    cap = len(kkt.violation) // SAMPLE
    if (
        kkt.gap > ROUGH_GAP
        and cap > SAMPLE * WORKING_SET
        and np.count_nonzero(kkt.violation > 0) < cap
    ):
        return min(max(active, WORKING_SET), cap)
    return max(active, WORKING_SET)


def _most_violating(kkt: Kkt, count: int, favoured: np.ndarray) -> np.ndarray:
    """The worst pair, the favoured rows, and then the others by violation."""
    rank = -kkt.violation
    rank[favoured] = -np.finfo(float).max
    rank[kkt.worst_pair] = -np.inf
    return np.sort(np.argpartition(rank, count - 1)[:count])
