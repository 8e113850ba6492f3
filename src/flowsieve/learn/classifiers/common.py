"""What the classifiers that score each class share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import DenseEstimator


class ScoringClassifier(ClassifierMixin, DenseEstimator):
    """Subclasses give `outputs`; the highest one wins."""

    classes_: np.ndarray

    def outputs(self, X: Any) -> np.ndarray:
        """A score for each row and each of `classes_`."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> np.ndarray:
        """`outputs`, or with two classes the second's less the first's."""
        scores = self.outputs(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        winners = self.outputs(X).argmax(axis=1)
        return self.classes_[winners]


def distinct_rows(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copies merged, in an order set by content, so that a weight acts exactly as repeats do."""
    first, _, weights = merge_duplicates(X, y, weights, shuffled=True)
    first = first[weights > 0]
    return X[first], y[first], weights[weights > 0]
