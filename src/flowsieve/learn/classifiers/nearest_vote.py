"""k nearest neighbours, over distinct rows with weights."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar

from flowsieve.learn.classifiers.common import ScoringClassifier
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import SINGLE_PRECISION, sample_weights
from flowsieve.learn.neighbours import Neighbours


class NearestVote(ScoringClassifier):
    """Each class's share of the `n_neighbors` nearest training rows.

    A weight counts as that many rows. Where identical rows are more than the places left, they
    share those places, so the order of the rows does not matter. The model holds every distinct
    row, and scoring costs at most those × the rows scored × columns.
    """

    _array = SINGLE_PRECISION

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", (int, np.integer), min_val=1)
        X, y = self._fit_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights, classes = sample_weights(sample_weight, len(y)), len(self.classes_)
        first, inverse, totals = merge_duplicates(X, weights=weights, shuffled=True)
        counts = np.bincount(inverse * classes + codes, weights, len(first) * classes)
        self.points_, self.counts_ = X[first[totals > 0]], counts.reshape(-1, classes)[totals > 0]
        self._search = Neighbours(self.points_)
        return self

    @cached_property
    def _search(self) -> Neighbours:
        """For a model that was loaded rather than fitted."""
        return Neighbours(self.points_)

    def outputs(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        near, _ = self._search.nearest(X, min(self.n_neighbors, len(self.points_)))
        votes, taken = np.zeros((len(X), len(self.classes_))), np.zeros((len(X), 1))
        for points in near.T:
            counts = self.counts_[points]
            present = counts.sum(axis=1, keepdims=True)
            counted = np.minimum(present, self.n_neighbors - taken)
            votes += counts * (counted / present)
            taken += counted
        return votes / taken

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in super().__getstate__().items() if name != "_search"}
