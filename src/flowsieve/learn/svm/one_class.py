"""A one-class SVM whose kernel is a Gaussian plus a polynomial."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import validate_data

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import sample_weights
from flowsieve.learn.svm.base import MATRIX, HybridSVM
from flowsieve.learn.svm.decomposition import SAMPLE, Decomposition
from flowsieve.learn.svm.inputs import as_matrix
from flowsieve.learn.svm.pairs import Fitted, share_among_copies
from flowsieve.learn.svm.precisions import Precisions
from flowsieve.learn.svm.solver import solve
from flowsieve.learn.svm.stalls import Work
from flowsieve.learn.svm.subproblem import Subproblem

SMALLEST_SAMPLED = 512
"""Fewer rows are as quick to solve from any start."""
SAMPLE_GAP = 1e-3
"""A sample is solved to this share of a typical score: less than it differs from the whole."""


class HybridOneClassSVM(OutlierMixin, HybridSVM):
    """Learn the region where most rows lie, with no labels, and flag rows outside it.

    Higher scores are more normal; `predict` gives 1 inside and −1 outside. The kernel is that of
    `HybridSVC`, and with ``poly_weight=0`` this solves the problem of scikit-learn's `OneClassSVM`.

    At least `nu` of the rows become support vectors, so fitting costs about nu × rows² kernel
    values, and scoring a row nu × rows. A polynomial grows with a row's length, so it takes rows
    far out along the data for normal: keep columns within 0 to 1, and `poly_weight` small. Attacks
    that are common in the training rows are learned as normal.

    Parameters
    ----------
    nu : the largest share of the training rows left outside; above 0 and at most 1.
    gamma, poly_weight, degree, coef0, poly_gamma, rbf_weight, tol : as in `HybridSVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, offset_ : as in `OneClassSVM`.
    gamma_, n_iter_, n_kernel_evaluations_, coef_ : as in `HybridSVC`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> HybridOneClassSVM(nu=0.1, poly_weight=0).fit(X).predict([[1, 0], [6, 6]]).tolist()
    [1, -1]

    Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, "Estimating the support of a
    high-dimensional distribution", 2001.
    """

    def __init__(
        self,
        nu: float = 0.5,
        gamma: float | str = "scale",
        poly_weight: float = 1,
        degree: int = 2,
        coef0: float = 1,
        poly_gamma: float = 1,
        rbf_weight: float = 1,
        tol: float = 1e-3,
    ) -> None:
        self.nu = nu
        self.gamma = gamma
        self.poly_weight = poly_weight
        self.degree = degree
        self.coef0 = coef0
        self.poly_gamma = poly_gamma
        self.rbf_weight = rbf_weight
        self.tol = tol

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_parameters("nu")
        if self.nu > 1:
            raise ValueError(f"nu must be at most 1, not {self.nu!r}.")
        X = as_matrix(validate_data(self, X, **MATRIX))
        weights = sample_weights(sample_weight, X.shape[0])
        merged = merge_duplicates(X, weights=weights, shuffled=True)
        self.gamma_ = self._gamma(X, merged)
        used, work = np.flatnonzero(merged.weights), Work()
        precisions = Precisions(X, merged.first[used], self._formula())
        # The coefficients sum to 1 in the solver, which expects residuals of about that size.
        total = self.nu * weights.sum()
        whole = _warm_start(precisions, merged.weights[used], self.nu, work)
        solution = solve(precisions, whole, self.tol / total, work)

        beta = np.zeros((1, len(merged.first)))
        beta[0, used] = whole.beta / whole.high * merged.weights[used]
        support, shares = share_among_copies(beta, merged.inverse, weights, merged.weights)
        order, intercepts = np.argsort(support), np.array([total * solution.intercept])
        arrays = support[order], np.array([len(support)]), shares[:, order], intercepts
        self._store(X, Fitted(*arrays, total * solution.gap, [work]))
        return self

    @property
    def offset_(self) -> np.ndarray:
        return -self.intercept_

    def decision_function(self, X: Any) -> np.ndarray:
        """`score_samples` less `offset_`: negative outside the region."""
        return self._decisions(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The weighted sum of each row's kernel values with the support vectors."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) >= 0, 1, -1)


def _warm_start(precisions: Precisions, weights: np.ndarray, nu: float, work: Work) -> Subproblem:
    """The problem on the first ``len(weights)`` rows, with residuals of 0 and a feasible start.

    The rows that a smaller sample's solution scores lowest start at their upper bound, where
    nearly all support vectors end. That leaves about one pass over the support vectors to pay.
    """
    rows, high = np.arange(len(weights)), weights / (nu * weights.sum())
    order = rows
    if len(rows) > SMALLEST_SAMPLED:
        sample = _warm_start(precisions, weights[: len(rows) // SAMPLE], nu, work)
        solver = Decomposition(precisions.quickest, work, total=1)
        sample.residual -= solver.sums(sample.rows, sample.rows, sample.beta)
        solver.solve(sample, SAMPLE_GAP * np.abs(sample.residual).mean(), within_noise=True)
        others = solver.sums(rows[len(sample) :], sample.rows, sample.beta)
        order = np.argsort(np.concatenate([-sample.residual, others]), kind="stable")
    beta, before = np.empty(len(rows)), np.cumulative_sum(high[order], include_initial=True)[:-1]
    beta[order] = np.clip(1 - before, 0, high[order])
    return Subproblem(rows, beta, np.zeros(len(rows)), np.zeros(len(rows)), high)
