"""What callers hand to an estimator, checked and put in the form that it works on."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

MAX_DENSE_VALUES = 2**29
"""Of a sparse matrix made dense: 2 GiB in float32, before the estimator's own copies."""
FLOATS = {"dtype": (np.float64, np.float32)}
SINGLE_PRECISION = {"dtype": np.float32, "order": "C"}
FLOATS_OR_NAN = {**FLOATS, "ensure_all_finite": "allow-nan"}


class DenseEstimator(BaseEstimator):
    """Takes sparse rows too, by making them dense. `_array` holds options for `check_array`."""

    _array: Any = FLOATS

    def _fit_input(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, accept_sparse="csr", **self._array)
        check_classification_targets(y)
        return dense(X), y

    def _rows(self, X: Any, fitting: bool = False) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        return dense(validate_data(self, X, accept_sparse="csr", reset=fitting, **self._array))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def dense(X: Any) -> np.ndarray:
    if not sparse.issparse(X):
        return X
    if math.prod(X.shape) > MAX_DENSE_VALUES:
        raise ValueError(
            f"This estimator works on dense rows, and {X.shape[0]:,} × {X.shape[1]:,} values are "
            f"more than {MAX_DENSE_VALUES:,}. Keep fewer columns first, as GainRatioSelector can."
        )
    return X.toarray()


def sample_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """A finite float64 for each row: none negative, and not all zero."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        weights if weights.ndim else np.full(rows, weights),
        dtype=np.float64,
        ensure_2d=False,
        input_name="sample_weight",
    )
    if weights.shape != (rows,) or weights.min() < 0:
        raise ValueError("sample_weight must give each row a weight of 0 or more.")
    if not weights.any():
        raise ValueError("Sample weights must not all be zero.")
    return weights


def categorical_mask(estimator: Any) -> np.ndarray:
    """A flag per column, from its `categorical_features`: a mask, column numbers or names."""
    given, mask = estimator.categorical_features, np.zeros(estimator.n_features_in_, bool)
    names = list(getattr(estimator, "feature_names_in_", ()))
    try:
        chosen = [] if given is None else given
        mask[[names.index(each) if isinstance(each, str) else each for each in chosen]] = True
    except (IndexError, TypeError, ValueError):
        raise ValueError(
            f"categorical_features must be a mask, numbers or names of X's columns, not {given!r}."
        ) from None
    return mask


def with_medians(X: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
    """NaN replaced by its column's median over these `rows`, or by 0 if they have no value."""
    columns = np.flatnonzero(np.isnan(X).any(axis=0))
    X = X.copy() if len(columns) else X
    for values in (X[:, column] for column in columns):
        known = values[rows][~np.isnan(values[rows])]
        values[np.isnan(values)] = np.median(known) if len(known) else 0
    return X
