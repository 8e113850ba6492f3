"""What the clusterers share: their input, and their place among scikit-learn's transformers."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array

from flowsieve.learn.distance.tiles import as_matrix
from flowsieve.learn.distance.tree import close_together
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import SINGLE_PRECISION, DenseEstimator, sample_weights

LARGEST_VALUE = 1e17
"""Sums of squares overflow float32 not far above this."""


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DenseEstimator):
    """Works in float32, on distinct rows with weights, and gives a column per centre."""

    cluster_centers_: np.ndarray
    labels_: np.ndarray
    _array = SINGLE_PRECISION

    def _distinct_rows(self, X: Any, sample_weight: Any) -> tuple[np.ndarray, ...]:
        """The distinct rows, their weights, and each given row's place among them.

        Their order depends only on their content, so a weight acts exactly as repeating a row.
        Similar rows stand together, and those of no weight come last.
        """
        X = self._rows(X, fitting=True)
        if max(X.max(), -X.min()) > LARGEST_VALUE:
            raise ValueError(
                f"Values past {LARGEST_VALUE:g} cannot be clustered. Scale them first."
            )
        sample_weight = sample_weights(sample_weight, len(X))
        first, inverse, weights = merge_duplicates(X, weights=sample_weight, shuffled=True)
        order = np.concatenate([close_together(X, first[weights > 0]), first[weights == 0]])
        places = np.empty(len(X), np.int64)
        places[order] = np.arange(len(order))
        return X.take(order, axis=0), weights[inverse[order]], places[first[inverse]]

    def _rows(self, X: Any, fitting: bool = False) -> np.ndarray:
        return as_matrix(super()._rows(X, fitting))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def draw(weights: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Row numbers, with replacement, in proportion to the weights."""
    running = weights.cumsum()
    return running.searchsorted(random.random_sample(count) * running[-1], side="right")


def starting_centres(init: Any, shape: tuple[int, int]) -> np.ndarray:
    centres = check_array(init, dtype=np.float32, order="C", copy=True, input_name="init")
    if centres.shape != shape:
        raise ValueError(f"init must have the shape {shape}, not {centres.shape}.")
    return centres
