"""What every selector shares: it needs classes, and takes NaN and sparse rows."""

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from flowsieve.learn.inputs import FLOATS_OR_NAN, DenseEstimator


class Selector(SelectorMixin, DenseEstimator):
    support_: np.ndarray
    """Set by `fit`: a flag for each column to keep."""

    _array = FLOATS_OR_NAN

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
