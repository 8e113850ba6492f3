"""One dual problem, solved in float32 as far as that can be trusted and then in float64."""

from typing import NamedTuple

import numpy as np

from flowsieve.learn.svm.decomposition import TRUSTED_NOISE, Decomposition
from flowsieve.learn.svm.precisions import Precisions
from flowsieve.learn.svm.stalls import Work
from flowsieve.learn.svm.subproblem import Subproblem

ERROR_BOUND = 50
"""A float32 residual is taken to be right to within this many times its expected error."""


class Solution(NamedTuple):
    intercept: float
    gap: float
    work: Work


def solve(precisions: Precisions, whole: Subproblem, tol: float, work: Work) -> Solution:
    """Move `whole.beta` from a feasible start to the optimum. `whole.residual` starts as y."""
    y = whole.residual.copy()
    if not (precisions.single_is_possible and _solve_in_single(precisions, whole, y, tol, work)):
        double = Decomposition(precisions.double, work)
        whole.residual = y - double.sums(whole.rows, whole.rows, whole.beta)
        double.solve(whole, tol)
    kkt = whole.kkt()
    return Solution(kkt.intercept, kkt.gap, work)


def _solve_in_single(
    precisions: Precisions, whole: Subproblem, y: np.ndarray, tol: float, work: Work
) -> bool:
    """Returns whether float32 got there, with help from float64 on the rows near the margin."""
    single = Decomposition(precisions.single, work, total := whole.beta.sum())
    if total:
        whole.residual -= single.sums(whole.rows, whole.rows, whole.beta)
    single.solve(whole, tol, within_noise=True)
    # Iterative refinement: from float64 residuals, a small change brings only small errors.
    noise = error = single.noise(whole)
    precise, anchor, last_error = np.ones(len(whole), bool), whole.beta.copy(), np.inf
    while not single.stalled:
        kkt = whole.kkt()
        near = kkt.violation > -(ERROR_BOUND * noise + max(kkt.gap, 0))
        near[kkt.worst_pair] = True
        if not error <= TRUSTED_NOISE * tol:
            if not error <= last_error / 2:
                return False
            precise[:], anchor, last_error = False, whole.beta.copy(), error
        elif precise[near].all() and kkt.gap <= tol:
            return True
        if len(stale := np.flatnonzero(near & ~precise)):
            support = whole[np.flatnonzero(whole.beta)]
            sums = precisions.precise_sums(whole.rows[stale], support.rows, support.beta)
            whole.residual[stale], precise[stale] = y[stale] - sums, True
            work.evaluations += len(stale) * len(support)
        single.solve(inner := whole[precise], tol)
        single.reconstruct(whole, np.flatnonzero(precise), inner)
        error = precisions.single.noise(whole.rows, whole.beta - anchor)
    return False
