"""A perceptron, nearest neighbours and an SVM, fused by rank."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from flowsieve.learn.classifiers.common import ScoringClassifier, distinct_rows
from flowsieve.learn.classifiers.nearest_vote import NearestVote
from flowsieve.learn.classifiers.network import NetworkClassifier
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import SINGLE_PRECISION, sample_weights
from flowsieve.learn.svm.classifier import HybridSVC
from flowsieve.runtime.progress import announce

MEMBERS = ("perceptron", "neighbours", "SVM")
SCALE_ROWS = 5000
SCALE_QUANTILES = (0.001, 0.999)
"""Of the scores on that many rows, those that count as 0 and 1. Extremes would be outliers."""
TIE_BREAK = 1e-12
"""Times the priors: too little to change anything but a tie."""


def fuse(profile: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Σ over members of score / rank², from scores by member, row and class.

    A member ranks the classes of each row from 1. The class with the larger prior wins a tie,
    both for a rank and in the sum.
    """
    by_prior = np.argsort(-priors, kind="stable")
    ranked = by_prior[np.argsort(-profile[:, :, by_prior], axis=2, kind="stable")]
    ranks = np.argsort(ranked, axis=2) + 1
    return sum(profile / ranks**2, TIE_BREAK * priors)


class PerceptronKernelClassifier(ScoringClassifier):
    """A multilayer perceptron, k nearest neighbours and a Gaussian SVM, fused by `fuse`.

    Each member's class scores are put on a scale from 0 to 1 that is fixed at training, so no row's
    answer depends on another's. Scale the columns first. Fitting costs up to the square of the
    distinct rows, and the model holds them all.

    Parameters
    ----------
    n_hidden : the perceptron's hidden units; see `NetworkClassifier`.
    n_neighbors : k.
    C, gamma : the SVM's; see `HybridSVC`.
    member_columns : the numbers of the columns that each of the three sees; by default all.
    random_state : seeds the perceptron.

    Attributes
    ----------
    members_, member_columns_ : the three fitted classifiers and their columns.
    scales_ : for each member, the scores that count as 0 and as 1.
    priors_ : each class's share of the training rows.
    """

    _array = SINGLE_PRECISION

    def __init__(
        self,
        n_hidden: int = 20,
        n_neighbors: int = 5,
        C: float = 10,
        gamma: float | str = "scale",
        member_columns: Sequence[Sequence[int]] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_neighbors = n_neighbors
        self.C = C
        self.gamma = gamma
        self.member_columns = member_columns
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._fit_input(X, y)
        X, y, weights = distinct_rows(X, y, sample_weights(sample_weight, len(y)))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The ensemble needs at least two classes, not one class.")
        self.priors_ = np.bincount(codes, weights) / weights.sum()
        given = [range(X.shape[1])] * 3 if self.member_columns is None else self.member_columns
        if len(given) != len(MEMBERS):
            raise ValueError(f"member_columns needs a list for each of: {', '.join(MEMBERS)}.")
        self.member_columns_ = [np.arange(X.shape[1])[list(columns)] for columns in given]
        self.members_: list[Any] = [
            NetworkClassifier(self.n_hidden, random_state=self.random_state),
            NearestVote(self.n_neighbors),
            HybridSVC(self.C, self.gamma, poly_weight=0),
        ]
        for name, member, columns in zip(MEMBERS, self.members_, self.member_columns_, strict=True):
            announce(f"Fitting the ensemble on {len(X):,} distinct rows: the {name}")
            member.fit(X.take(columns, axis=1), codes, weights)
        # The distinct rows are already shuffled.
        self.scales_ = np.quantile(self._scores(X[:SCALE_ROWS]), SCALE_QUANTILES, axis=(1, 2)).T
        return self

    def decision_profile(self, X: Any) -> np.ndarray:
        """Scores from 0 to 1, by member, row and class."""
        X = self._rows(X)
        first, inverse, _ = merge_duplicates(X)
        low, high = self.scales_.T[:, :, None, None]
        scaled = (self._scores(X[first]) - low) / np.where(high > low, high - low, 1)
        return scaled.clip(0, 1)[:, inverse]

    def outputs(self, X: Any) -> np.ndarray:
        return fuse(self.decision_profile(X), self.priors_)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        network, neighbours, svm = self.members_
        views = [X.take(columns, axis=1) for columns in self.member_columns_]
        margins = svm.decision_function(views[2])
        if margins.ndim == 1:
            margins = np.column_stack([-margins, margins])
        return np.stack([network.outputs(views[0]), neighbours.outputs(views[1]), margins])
