"""A support vector classifier whose kernel is a Gaussian plus a polynomial."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import sample_weights
from flowsieve.learn.svm.base import MATRIX, HybridSVM
from flowsieve.learn.svm.inputs import as_matrix, class_weights, encode_labels
from flowsieve.learn.svm.pairs import fit_pairs


class HybridSVC(ClassifierMixin, HybridSVM):
    """An exact SVM on rbf_weight·exp(−gamma·‖x−z‖²) + poly_weight·(poly_gamma·x·z + coef0)^degree.

    With ``poly_weight=0`` it solves the same problem as ``SVC(kernel="rbf")``. Time grows with
    distinct rows times support vectors. Memory grows with the rows, plus up to 1 GiB of kernel
    values where most rows are support vectors. Scale the columns first: a polynomial of unscaled
    columns is slow to solve, and can end in a ``ConvergenceWarning``.

    Parameters
    ----------
    C : the cost of a unit of margin violation.
    gamma : a number, "auto" for 1 / columns, or "scale" for 1 / (columns · X.var()). The variance
        counts `sample_weight` as repeats, which ``SVC`` does not.
    degree, coef0, poly_gamma, rbf_weight, poly_weight : the rest of the kernel.
    tol : the largest violation of optimality left on any pair of rows, as in ``SVC``.
    class_weight : None, "balanced" or a dict from class to a factor on `C`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : as in ``SVC``, one class
        against another. `dual_coef_` is always dense.
    coef_ : only with ``rbf_weight=0, degree=1``, the weight of each column, as in ``SVC``.
    gamma_ : the number that `gamma` came to.
    n_iter_ : solver steps for each pair of classes.
    n_kernel_evaluations_ : kernel values computed while fitting. Neither count depends on threads.

    Examples
    --------
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> HybridSVC(C=10).fit(X, ["same", "same", "differ", "differ"]).predict([[0.9, 0.8]]).tolist()
    ['same']
    """

    def __init__(
        self,
        C: float = 1,
        gamma: float | str = "scale",
        degree: int = 2,
        coef0: float = 1,
        poly_gamma: float = 1,
        rbf_weight: float = 1,
        poly_weight: float = 1,
        tol: float = 1e-3,
        class_weight: Any = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.poly_gamma = poly_gamma
        self.rbf_weight = rbf_weight
        self.poly_weight = poly_weight
        self.tol = tol
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters("C")
        X, y = validate_data(self, X, y, **MATRIX)
        X = as_matrix(X)
        self.classes_, codes = encode_labels(y)
        repeats = sample_weights(sample_weight, len(codes))
        self.class_weight_ = class_weights(self.class_weight, self.classes_, codes, repeats)
        costs = self.C * self.class_weight_[codes] * repeats
        merged = merge_duplicates(X, codes, repeats, shuffled=True)
        self.gamma_ = self._gamma(X, merged)
        classes = len(self.classes_)
        self._store(X, fit_pairs(X, codes, classes, costs, merged, self._formula(), self.tol))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes the margin, positive for the second; for more, a column per class.

        A column holds the class's wins against the others, plus under 1/3 for their margins.
        """
        return self._decisions(X)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most wins; of several, the first, as in ``SVC``."""
        decisions = self.decision_function(X)
        winners = decisions > 0 if decisions.ndim == 1 else decisions.round().argmax(axis=1)
        return self.classes_[winners.astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # On unscaled columns the polynomial swamps C and the class weights, for any exact solver.
        tags.classifier_tags.poor_score = bool(self.poly_weight)
        return tags
