"""A self-organising map whose mixed units each have a network."""

from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state

from flowsieve.learn.classifiers.common import ScoringClassifier
from flowsieve.learn.classifiers.network import NetworkClassifier
from flowsieve.learn.classifiers.rules import Rule
from flowsieve.learn.classifiers.unit_rules import unit_rules
from flowsieve.learn.clustering.som import SelfOrganizingMap
from flowsieve.learn.inputs import SINGLE_PRECISION
from flowsieve.learn.neighbours import nearest
from flowsieve.runtime.progress import announce

UNIT_VALIDATION_SHARE = 0.15
"""More than a whole network holds out, since a unit has few rows."""


class SOMNetworkClassifier(ScoringClassifier):
    """A row goes to its nearest unit. A pure unit answers by its label, a mixed one by its network.

    Each network is fitted on its own unit's rows alone, so a class that training never brought to a
    unit cannot be predicted there. A unit of n rows scales its scores by n / (n + 1), so the
    larger units are the surer. Scale the columns first. Time grows with the rows.

    Parameters
    ----------
    shape, n_epochs : the map's; see `SelfOrganizingMap`.
    n_hidden : each network's hidden units; see `NetworkClassifier`.
    purity : a unit is pure if at least this share of its rows are of one class.
    random_state : seeds the map and the networks.
    n_jobs : joblib workers for the networks.

    Attributes
    ----------
    map_ : the fitted map, whose `score_samples` scores rows without regard to labels.
    counts_ : the training rows by unit and class.
    networks_ : for each unit its network, or None if it is pure or empty.
    """

    _array = SINGLE_PRECISION

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        n_epochs: int = 500,
        n_hidden: int = 20,
        purity: float = 1.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.n_hidden = n_hidden
        self.purity = purity
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._fit_input(X, y)
        if not 0 <= self.purity <= 1:
            raise ValueError(f"purity must be from 0 to 1, not {self.purity}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        announce(f"Training the map on {len(X):,} rows")
        self.map_ = SelfOrganizingMap(self.shape, self.n_epochs, random_state=seed).fit(X)
        units = self.map_.labels_
        self.counts_ = np.zeros((len(self.map_.hits_), len(self.classes_)), np.int64)
        np.add.at(self.counts_, (units, codes), 1)

        mixed = np.flatnonzero(self.counts_.max(axis=1) < self.purity * self.counts_.sum(axis=1))
        announce(f"Training a network for each of {len(mixed)} mixed units")
        fitted = Parallel(self.n_jobs)(
            delayed(_fit_network)(X[units == unit], codes[units == unit], self.n_hidden, seed)
            for unit in mixed
        )
        networks = dict(zip(mixed, fitted, strict=True))
        self.networks_ = [networks.get(unit) for unit in range(len(self.counts_))]
        return self

    def apply(self, X: Any) -> np.ndarray:
        """The unit that answers each row."""
        return self._best_units(self._rows(X))

    def outputs(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        units = self._best_units(X)
        hits = self.counts_.sum(axis=1, keepdims=True)
        scores = (self.counts_ / (hits + 1))[units]
        for unit in np.unique(units):
            if (network := self.networks_[unit]) is not None:
                rows = np.flatnonzero(units == unit)
                answers = network.outputs(X[rows]).clip(0, 1)
                scores[np.ix_(rows, network.classes_)] = answers * (hits[unit] / (hits[unit] + 1))
        return scores

    def rules(self, X: Any, y: Any, normal: Any) -> list[Rule]:
        """A rule for `RuleClassifier` from each unit where most of these rows are not `normal`."""
        X = self._rows(X)
        no_codes = np.zeros(X.shape[1], bool)
        return list(unit_rules(X, np.asarray(y), self._best_units(X), normal, no_codes).values())

    def _best_units(self, X: np.ndarray) -> np.ndarray:
        """The nearest unit that won training rows."""
        used = np.flatnonzero(self.map_.hits_)
        return used[nearest(X, self.map_.cluster_centers_[used])[0][:, 0]]


def _fit_network(X: np.ndarray, y: np.ndarray, n_hidden: int, seed: int) -> NetworkClassifier:
    network = NetworkClassifier(
        n_hidden, validation_fraction=UNIT_VALIDATION_SHARE, random_state=seed
    )
    return network.fit(X, y)
