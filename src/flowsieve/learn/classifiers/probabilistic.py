"""The probabilistic neural network (Specht, 1990)."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import SINGLE_PRECISION, DenseEstimator
from flowsieve.learn.neighbours import squared_distances
from flowsieve.runtime.progress import announce
from flowsieve.runtime.threads import map_blocks

DISTANCES_PER_BLOCK = 4_000_000
ANNOUNCED_PAIRS = 1e9
"""More take seconds."""
MIN_EXPONENT = -60
"""Lower ones give denormal numbers, which are very slow."""


class ProbabilisticNetwork(ClassifierMixin, DenseEstimator):
    """Gives each class the sum of a Gaussian of width `sigma` around each of its training rows.

    Fitting is instant; scoring costs the training rows times the scored rows.
    """

    _array = SINGLE_PRECISION

    def __init__(self, sigma: float = 0.2) -> None:
        self.sigma = sigma

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._fit_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        first, inverse, _ = merge_duplicates(X)
        self.patterns_ = X[first]
        self.counts_ = np.zeros((len(first), len(self.classes_)), np.float32)
        np.add.at(self.counts_, (inverse, codes), 1)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        first, inverse, _ = merge_duplicates(X)
        if (pairs := len(first) * len(self.patterns_)) > ANNOUNCED_PAIRS:
            announce(f"Comparing {pairs / 1e9:.0f} billion pairs of rows, a few seconds a billion")

        def class_sums(start: int, stop: int) -> np.ndarray:
            exponents = squared_distances(X[first[start:stop]], self.patterns_)
            # Measured from the nearest pattern, so that far rows do not underflow to 0 / 0.
            exponents -= exponents.min(axis=1, keepdims=True)
            exponents *= -0.5 / self.sigma**2
            np.maximum(exponents, MIN_EXPONENT, out=exponents)
            return np.exp(exponents, out=exponents) @ self.counts_

        block = max(256, DISTANCES_PER_BLOCK // len(self.patterns_))
        sums = np.concatenate(map_blocks(class_sums, len(first), block)).astype(np.float64)
        return (sums / sums.sum(axis=1, keepdims=True))[inverse]

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
