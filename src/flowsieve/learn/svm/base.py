"""What the SVMs share: the parameters of the hybrid kernel, and scoring from the fitted arrays."""

import math
import warnings
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from flowsieve.learn.duplicates import Merged
from flowsieve.learn.svm.inputs import as_matrix, variance
from flowsieve.learn.svm.pairs import Fitted
from flowsieve.learn.svm.scoring import Scorer, pair_numbers
from flowsieve.learn.svm.space import Formula

MAX_DEGREE = 100
# NaN and infinity are refused later, in a pass that reads every value anyway.
MATRIX = {
    "accept_sparse": "csr",
    "dtype": (np.float64, np.float32),
    "order": "C",
    "ensure_all_finite": False,
}


class HybridSVM(BaseEstimator):
    gamma: float | str
    degree: int
    coef0: float
    poly_gamma: float
    rbf_weight: float
    poly_weight: float
    tol: float
    gamma_: float

    @property
    def coef_(self) -> np.ndarray:
        """For a linear kernel, the weight of each column: a line for each pair of classes."""
        if self.rbf_weight or self.degree != 1:
            raise AttributeError("coef_ needs a linear kernel: rbf_weight=0 and degree=1.")
        check_is_fitted(self)
        owners = np.repeat(np.arange(len(self.n_support_)), self.n_support_)
        places = pair_numbers(len(self.n_support_))[owners].T, np.indices(self.dual_coef_.shape)[1]
        duals = sparse.csr_array(
            (self.dual_coef_.ravel(), tuple(part.ravel() for part in places)),
            (len(self.intercept_), len(owners)),
        )
        weights = self.poly_weight * self.poly_gamma * (duals @ self.support_vectors_)
        return weights.toarray() if sparse.issparse(weights) else weights

    def _check_parameters(self, *positive: str) -> None:
        """`positive` names the subclass's own parameters that must be above 0."""
        for name in (*positive, "tol", "gamma", "poly_gamma", "rbf_weight", "poly_weight", "coef0"):
            value = getattr(self, name)
            if name == "gamma" and value in ("scale", "auto"):
                continue
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number, not {value!r}.")
            if name in (*positive, "tol") and value <= 0:
                raise ValueError(f"{name} must be above 0, not {value!r}.")
            if name != "coef0" and value < 0:
                raise ValueError(f"{name} must be 0 or more, not {value!r}.")
        if not isinstance(self.degree, Integral) or not 0 <= int(self.degree) <= MAX_DEGREE:
            raise ValueError(
                f"degree must be a whole number from 0 to {MAX_DEGREE}, not {self.degree!r}."
            )
        if not (self.rbf_weight or self.poly_weight):
            raise ValueError("rbf_weight and poly_weight cannot both be 0.")

    def _gamma(self, X: Any, merged: Merged) -> float:
        if self.gamma == "scale":
            used = merged.weights > 0
            overall = variance(X, merged.first[used], merged.weights[used])
            return 1 / (X.shape[1] * overall) if overall else 1.0
        return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)

    def _formula(self) -> Formula:
        # A constant term changes only the intercept, since the coefficients' sum is fixed.
        rbf_weight = float(self.rbf_weight) if self.gamma_ else 0.0
        poly_weight = float(self.poly_weight) if self.degree else 0.0
        polynomial = poly_weight, float(self.poly_gamma), float(self.coef0), int(self.degree)
        return Formula(rbf_weight, self.gamma_, *polynomial)

    def _store(self, X: Any, fitted: Fitted) -> None:
        self.support_ = fitted.support.astype(np.int32)
        self.support_vectors_ = X[self.support_].astype(np.float64)
        self.n_support_ = fitted.counts.astype(np.int32)
        self.dual_coef_, self.intercept_ = fitted.coefficients, fitted.intercepts
        self.n_iter_ = np.array([work.steps for work in fitted.work])
        self.n_kernel_evaluations_ = sum(work.evaluations for work in fitted.work)
        self._scorer = self._make_scorer()
        if not fitted.gap <= self.tol:
            warnings.warn(
                f"The solver stalled {fitted.gap:.3g} from the optimum, where tol is {self.tol:g}. "
                f"Scale the columns, or lower {'C, ' * hasattr(self, 'C')}degree or poly_gamma.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _decisions(self, X: Any) -> np.ndarray:
        """A plain matrix skips scikit-learn's checks, which take longer than scoring a record."""
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.size
        unnamed = "_scorer" in vars(self) and "feature_names_in_" not in vars(self)
        if not (plain and unnamed and X.shape[1:] == (self.n_features_in_,)):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **MATRIX)
        return self._scorer.decisions(as_matrix(X))

    @cached_property
    def _scorer(self) -> Scorer:
        """A model that was stored comes back without it, and may have been edited."""
        self._check_parameters()
        classes = max(len(self.classes_), 2) if hasattr(self, "classes_") else 1
        (count, columns), (_, lines) = self.support_vectors_.shape, pair_numbers(classes).shape
        shapes = (self.n_support_.shape, self.dual_coef_.shape, self.intercept_.shape, columns)
        expected = ((classes,), (lines, count), (math.comb(classes, 2) or 1,), self.n_features_in_)
        finite = all(
            np.isfinite(part).all() for part in (self.dual_coef_, self.intercept_, self.gamma_)
        )
        named = len(getattr(self, "classes_", [0])) == classes
        if shapes != expected or not named or self.n_support_.sum() != count or not finite:
            raise ValueError(f"The arrays of this {type(self).__name__} do not fit together.")
        return self._make_scorer()

    def _make_scorer(self) -> Scorer:
        model = as_matrix(self.support_vectors_), self.n_support_, self.dual_coef_, self.intercept_
        return Scorer(*model, self._formula(), self.tol)

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in super().__getstate__().items() if name != "_scorer"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
