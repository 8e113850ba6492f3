"""`ProfileDetector`: the default detector's profile, as a scikit-learn outlier detector."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowsieve.learn.novelty.profile import CENTRES, fit_profile

ROWS_PER_CENTRE = 20
"""With fewer, odd training rows become centres, and `offset_` flags too many new rows."""
FARTHEST = 1e6
"""Scaled values stop this many training ranges out, so that distances stay finite."""


class ProfileDetector(OutlierMixin, BaseEstimator):
    """Scores a row by its distance to the nearest of up to `n_clusters` k-means centres.

    Each centre has its own scale in every feature, and a feature that was constant in training is
    the most sensitive. `score_samples` is minus the distance, so lower is odder. `predict` gives
    -1 below `offset_`, which `contamination` of the training rows fall under, and 1 otherwise.

    Fit it on normal rows: a cluster of outliers in training gets a centre of its own. Columns are
    scaled to their range, so take logarithms of heavy-tailed ones first, as `RecordEncoder` does.
    `categorical_features`, a mask or positions, marks columns of integer codes. NaN stands for the
    median. Scoring takes at most time in proportion to rows, features and centres.

    >>> rows = np.random.default_rng(0).normal(size=(1000, 2))
    >>> ProfileDetector(random_state=0).fit(rows).predict([[0, 0], [9, 9]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        n_clusters: int = CENTRES,
        *,
        contamination: float = 0.01,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.contamination = contamination
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        limits = {"min_val": 0, "max_val": 0.5, "include_boundaries": "right"}
        check_scalar(self.contamination, "contamination", Real, **limits)
        X = self._validated(X, reset=True)
        categorical = np.zeros(X.shape[1], bool)
        if self.categorical_features is not None:
            categorical[list(self.categorical_features)] = True
        known = np.where(np.isnan(X).all(axis=0), 0, X)
        low, self.median_, high = np.nanquantile(known, [0, 0.5, 1], axis=0, method="nearest")
        self.low_ = np.where(categorical, 0, low)
        self.range_ = np.where(categorical | (high == low), 1, high - low)
        rows, count = self._scaled(X), min(self.n_clusters, 1 + len(X) // ROWS_PER_CENTRE)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.centres_ = fit_profile(rows, categorical, count=count, seed=seed)
        self.cluster_centers_ = self.centres_.points * self.range_ + self.low_
        scores = -self.centres_.distance(rows).astype(float)
        self.offset_ = float(np.quantile(scores, self.contamination))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return -self.centres_.distance(self._scaled(self._validated(X, reset=False))).astype(float)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _validated(self, X: Any, reset: bool) -> np.ndarray:
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        return np.asarray(X.toarray() if sparse.issparse(X) else X)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        scaled = (np.where(np.isnan(X), self.median_, X) - self.low_) / self.range_
        return scaled.clip(-FARTHEST, FARTHEST).astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
