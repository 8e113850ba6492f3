"""Score each feature by how much of the class's entropy one test on it removes."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from flowsieve.learn.inputs import categorical_mask
from flowsieve.learn.selection.base import Selector
from flowsieve.runtime.threads import map_threads

CRITERIA = ("paper", "quinlan")


class GainRatioSelector(Selector):
    """Keep the features with the highest gain ratio.

    Info(D) is the entropy of the class, and Info(F) what is left of it after a test on feature F:
    a branch per value of a category, or the best two-way split of a number. Each feature is judged
    alone, so copies of a good feature all rank high, and features that only work together rank
    low. NaN has a branch of its own. It costs one sort per feature, and sparse input stays sparse.

    Parameters
    ----------
    criterion : "paper" is 100 (Info(D) − Info(F)) / (Info(D) + Info(F)), which ranks exactly as
        information gain does. "quinlan" divides the gain by the entropy of the test's branches,
        which holds back categories with many values.
    categorical_features : a mask, numbers or names of the columns that hold category codes.
    most_nonzero : if given, only this many features compete, those with the most non-zero values,
        and the others score 0. A category's values are never zero.

    Attributes
    ----------
    feature_importances_ : the ratios.
    information_gain_ : Info(D) − Info(F), in bits.

    Examples
    --------
    >>> X = [[0, 1], [0, 2], [1, 1], [1, 2]]
    >>> GainRatioSelector(1).fit(X, [0, 0, 1, 1]).feature_importances_.tolist()
    [100.0, 0.0]
    """

    def __init__(
        self,
        n_features_to_select: int = 10,
        *,
        criterion: str = "paper",
        categorical_features: Any = None,
        most_nonzero: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.categorical_features = categorical_features
        self.most_nonzero = most_nonzero

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.n_features_to_select, "n_features_to_select", Integral, min_val=1)
        if self.criterion not in CRITERIA:
            raise ValueError(f"criterion must be {' or '.join(CRITERIA)}, not {self.criterion!r}.")
        X, y = validate_data(self, X, y, accept_sparse="csc", **self._array)
        check_classification_targets(y)
        _, classes, totals = np.unique(y, return_inverse=True, return_counts=True)
        categorical = categorical_mask(self)
        if sparse.issparse(X):
            X = sparse.csc_array(X, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()

        tests = map_threads(
            lambda at: _best_test(*_value_counts(X, at, classes, totals), categorical[at]),
            range(X.shape[1]),
        )
        before = _information(totals) / len(y)
        after = np.array([_information(test).sum() for test in tests]) / len(y)
        self.information_gain_ = gain = np.maximum(before - after, 0)
        if self.criterion == "paper":
            scale = (before + after) / 100
        else:
            scale = np.array([_information(test.sum(axis=1)) for test in tests]) / len(y)

        competing = self._competing(X, categorical)
        scores = np.divide(gain, scale, out=np.zeros_like(gain), where=competing & (scale > 0))
        best = np.lexsort((-scores, ~competing))[: self.n_features_to_select]
        self.feature_importances_ = scores
        self.support_ = np.isin(np.arange(X.shape[1]), best) & competing
        return self

    def _competing(self, X: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        if self.most_nonzero is None:
            return np.ones(X.shape[1], bool)
        check_scalar(self.most_nonzero, "most_nonzero", Integral, min_val=1)
        nonzero = np.where(categorical, X.shape[0], (X != 0).sum(axis=0))
        fullest = np.argsort(-nonzero, kind="stable")[: self.most_nonzero]
        return np.isin(np.arange(X.shape[1]), fullest)


def count_classes(
    codes: np.ndarray, classes: np.ndarray, n_codes: int, n_classes: int
) -> np.ndarray:
    """A row per code and a column per class."""
    cells = codes.astype(np.int64) * n_classes + classes
    return np.bincount(cells, minlength=n_codes * n_classes).reshape(n_codes, n_classes)


def _value_counts(
    X: Any, column: int, classes: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A column's distinct values, sorted with NaN last, and the class counts of each."""
    if not sparse.issparse(X):
        distinct, codes = np.unique(X[:, column], return_inverse=True)
        return distinct, count_classes(codes, classes, len(distinct), len(totals))
    stored = slice(*X.indptr[column : column + 2])
    distinct, codes = np.unique(np.append(X.data[stored], 0), return_inverse=True)
    counts = count_classes(codes[:-1], classes[X.indices[stored]], len(distinct), len(totals))
    counts[codes[-1]] = totals - counts.sum(axis=0)
    return distinct, counts


def _best_test(values: np.ndarray, counts: np.ndarray, categorical: bool) -> np.ndarray:
    """The class counts in each branch."""
    if categorical or len(values) == 1:
        return counts
    missing = np.isnan(values)
    below = counts[~missing].cumsum(axis=0)
    above = below[-1] - below
    cut = np.argmin(_information(below) + _information(above))
    return np.vstack([below[cut], above[cut], counts[missing]])


def _information(counts: np.ndarray) -> np.ndarray:
    """Along the last axis, rows times entropy in bits: n log n − Σ c log c."""
    return np.asarray(entr(counts).sum(axis=-1) - entr(counts.sum(axis=-1))) / np.log(2)
