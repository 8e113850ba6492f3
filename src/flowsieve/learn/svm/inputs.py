"""What a caller hands to `fit`, in the form that the solver takes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from flowsieve.runtime.threads import map_blocks

BLOCK_VALUES = 2**17


def as_matrix(X: Any) -> Any:
    """A writable C-ordered float matrix, or a CSR array with sorted columns and no stored zeros."""
    if not sparse.issparse(X):
        return np.require(X, X.dtype if X.dtype == np.float32 else np.float64, ["C", "W", "E"])
    X = sparse.csr_array(X, copy=True)
    X.check_format()
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if y.dtype.kind not in "biu":  # Those are always labels, and the check is slow.
        check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError("An SVM needs at least two classes, and y holds only one class.")
    return classes, np.searchsorted(classes, y)


def class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, repeats: np.ndarray
) -> np.ndarray:
    factors = np.ones(len(classes))
    if class_weight is not None:
        factors = compute_class_weight(class_weight, classes=classes, y=classes[codes])
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"Class weights must be finite and not negative, not {class_weight!r}.")
    if np.count_nonzero(np.bincount(codes, repeats) * factors) < 2:
        raise ValueError("An SVM needs at least two classes, and the weights leave only one class.")
    return factors


def variance(X: Any, chosen: np.ndarray, weights: np.ndarray) -> float:
    """The variance of all values in ``X[chosen]``, each row counted by its weight."""
    if sparse.issparse(X):
        part = X[chosen].astype(np.float64)
        origin, sums = 0.0, np.array([part.sum(axis=1), part.power(2).sum(axis=1)])
    else:
        origin = X[chosen[0]].mean(dtype=np.float64)

        def block_sums(start: int, stop: int) -> np.ndarray:
            part = X[chosen[start:stop]] - origin
            return np.array([part.sum(axis=1), np.einsum("ij,ij->i", part, part)])

        sums = np.hstack(map_blocks(block_sums, len(chosen), 1 + BLOCK_VALUES // X.shape[1]))
    mean, square = np.average(sums, axis=1, weights=weights) / X.shape[1]
    if not np.isfinite(square):
        assert_all_finite(X, input_name="X")
        raise ValueError("The variance of X overflows. Scale the columns.")
    return max(float(square - mean**2), 0.0)
