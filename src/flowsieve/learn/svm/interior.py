"""An interior-point method, for a working set too ill-conditioned for pairs to converge.

Its cost is cubic in the rows but does not depend on their conditioning. Mehrotra, "On the
implementation of a primal-dual interior point method", 1992.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from flowsieve.learn.svm.subproblem import Subproblem
from flowsieve.runtime.blas import one_blas_thread

MAX_STEPS = 60
RIDGE = 1e-14
"""This share of the diagonal is added to it, so that rounding leaves the matrix definite."""
SIDES = np.array([[1.0], [-1.0]])
"""How the distances to the lower and the upper bound change with β."""


def optimise_together(gram: np.ndarray, part: Subproblem, target: float) -> float:
    """Move all of `part.beta` towards the optimum at once, if that gains. Returns the gain."""
    with one_blas_thread(), np.errstate(all="ignore"):
        beta = _follow_path(gram, part, target)
        # Snapping to the bounds has left the sum slightly off; the free rows make up for it.
        room = np.minimum(beta - part.low, part.high - beta)
        excess = (beta - part.beta).sum()
        if abs(excess) > room.sum() + RIDGE * np.abs(beta).sum():
            return 0.0
        beta = np.clip(
            beta - room * (excess / room.sum() if room.any() else 0), part.low, part.high
        )
        change = beta - part.beta
        response = gram @ change
        if not (gain := float(change @ (part.residual - response / 2))) > 0:
            return 0.0
    part.beta[:] = beta
    part.residual -= response
    return gain


def _follow_path(gram: np.ndarray, part: Subproblem, target: float) -> np.ndarray:
    """Newton steps on r − b + Σ sides·multipliers = 0 and slacks·multipliers = μ, as μ → 0."""
    diagonal, ones = np.abs(gram.diagonal()), np.ones(len(part))
    slacks = np.tile((part.high - part.low) / 2, (2, 1))
    change, intercept = part.low + slacks[0] - part.beta, 0.0
    multipliers = np.full_like(slacks, 1 + np.abs(part.residual - gram @ change).max())
    for _ in range(MAX_STEPS):
        matrix = gram.copy()
        np.fill_diagonal(matrix, diagonal * (1 + RIDGE) + (multipliers / slacks).sum(axis=0))
        try:
            factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            break
        slope = part.residual - gram @ change - intercept
        ones_solved = cho_solve(factor, ones, check_finite=False)
        products, aim = slacks * multipliers, np.zeros_like(slacks)
        for predicting in (True, False):
            step = cho_solve(factor, slope + (SIDES * aim / slacks).sum(axis=0), check_finite=False)
            shift = (step.sum() + change.sum()) / ones_solved.sum()
            step -= shift * ones_solved
            moves = SIDES * step
            dual_moves = (aim - multipliers * moves) / slacks - multipliers
            length = 1 / max(
                1, -1.01 * min((moves / slacks).min(), (dual_moves / multipliers).min())
            )
            if predicting:
                reached = ((slacks + length * moves) * (multipliers + length * dual_moves)).mean()
                aim = (reached / products.mean()) ** 3 * products.mean() - moves * dual_moves
        if not np.isfinite(step).all():
            break
        change, intercept = change + length * step, intercept + length * shift
        slacks, multipliers = slacks + length * moves, multipliers + length * dual_moves
        if np.minimum(slacks * diagonal, multipliers).max() < target / len(part):
            break
    held = (slacks * diagonal < multipliers) & (slacks <= slacks[::-1])
    return np.select(held, [part.low, part.high], np.clip(part.beta + change, part.low, part.high))
