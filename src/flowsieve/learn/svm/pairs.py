"""One SVM for each pair of classes, on merged rows, with the answers laid out as in LIBSVM."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.duplicates import Merged
from flowsieve.learn.svm.precisions import Precisions
from flowsieve.learn.svm.solver import Solution, solve
from flowsieve.learn.svm.space import Formula
from flowsieve.learn.svm.stalls import Work
from flowsieve.learn.svm.subproblem import Subproblem
from flowsieve.runtime.threads import map_threads

NEGLIGIBLE_SHARE = 1e-9
"""A smaller share of a merged row's coefficient is rounding, not worth a support vector."""


class Fitted(NamedTuple):
    support: np.ndarray
    """Rows of X, class by class."""
    counts: np.ndarray
    """How many of them each class has."""
    coefficients: np.ndarray
    """For each of them, a line for every class but its own."""
    intercepts: np.ndarray
    gap: float
    work: list[Work]


def fit_pairs(
    X: Any,
    codes: np.ndarray,
    classes: int,
    costs: np.ndarray,
    merged: Merged,
    formula: Formula,
    tol: float,
) -> Fitted:
    """`codes` and `costs` hold each row's class and the bound on its coefficient."""
    totals = np.bincount(merged.inverse, costs)
    used = np.flatnonzero(totals)
    precisions, owners = Precisions(X, merged.first[used], formula), codes[merged.first[used]]
    members = [np.flatnonzero(owners == owner) for owner in range(classes)]
    coefficients = np.zeros((classes - 1, len(totals)))

    def solve_pair(pair: tuple[int, int]) -> Solution:
        first, second = pair
        rows = np.sort(np.concatenate([members[first], members[second]]), kind="stable")
        in_first, places = owners[rows] == first, used[rows]
        # With two classes, scikit-learn counts the second as positive; with more, a pair's first.
        y = np.where(in_first == (classes > 2), 1.0, -1.0)
        if abs(y.sum()) == len(y):  # A class with no weight loses every vote.
            return Solution(float(np.sign(y.sum())), 0.0, Work())
        beta, bounds = np.zeros(len(rows)), y * totals[places]
        whole = Subproblem(rows, beta, y, np.minimum(bounds, 0), np.maximum(bounds, 0))
        solution = solve(precisions, whole, tol, Work())
        moved = np.flatnonzero(beta)
        coefficients[np.where(in_first[moved], second - 1, first), places[moved]] = beta[moved]
        return solution

    intercepts, gaps, work = zip(
        *map_threads(solve_pair, combinations(range(classes), 2)), strict=True
    )
    support, shares = share_among_copies(coefficients, merged.inverse, costs, totals)
    order = np.lexsort((support, codes[support]))
    counts = np.bincount(codes[support], minlength=classes)
    arrays = support[order], counts, shares[:, order], np.array(intercepts)
    return Fitted(*arrays, np.max(gaps), list(work))


def share_among_copies(
    coefficients: np.ndarray, inverse: np.ndarray, costs: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each merged row's coefficients to its copies in turn, none taking more than its cost."""
    rows = np.flatnonzero(np.take(coefficients.any(axis=0), inverse))
    rows = rows[np.argsort(inverse[rows], kind="stable")]
    groups = inverse[rows]
    # Summing fractions keeps one group's large costs from blurring another's small ones.
    before = np.cumulative_sum(costs[rows] / totals[groups], include_initial=True)[:-1]
    before = (before - before[np.searchsorted(groups, groups)]) * totals[groups]
    needed = (before < (1 - NEGLIGIBLE_SHARE) * np.abs(coefficients).max(axis=0)[groups]) & (
        costs[rows] > 0
    )
    rows, wholes = rows[needed], coefficients[:, groups[needed]]
    return rows, np.sign(wholes) * np.clip(np.abs(wholes) - before[needed], 0, costs[rows])
