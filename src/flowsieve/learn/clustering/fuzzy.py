"""Fuzzy c-means: every row belongs to every cluster, by degrees."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state, check_scalar

from flowsieve.learn.clustering.base import CentreModel, draw, starting_centres
from flowsieve.learn.clustering.memberships import WeightedRows, memberships
from flowsieve.learn.neighbours import nearest, squared_distances

SEEDING_ROWS = 2000
"""Enough to hold a row of any cluster that would draw a centre."""


class FuzzyCMeans(ClusterMixin, CentreModel):
    """Fuzzy c-means (Bezdek, 1981).

    It minimises Σ weight · uᵐ · d² over rows and centres by turns: a row's memberships u are in
    proportion to (1 / d²)^(1 / (m − 1)), and a centre is the mean of all rows, weighted by uᵐ.
    With many columns and m = 2, centres tend to fall together; an m nearer 1 keeps them apart.
    Scale the columns first. A step costs distinct rows × clusters × columns.

    Parameters
    ----------
    n_clusters : the number of centres. With fewer distinct rows than this, some coincide.
    max_iter : the most steps to take.
    tol : stop once no centre moves by more than this share of the rows' RMS distance from the mean.
    m : the fuzziness, above 1. Near 1 this is k-means.
    init : starting centres, a row per cluster. By default k-means++ draws them.
    random_state : seeds that draw.

    Attributes
    ----------
    cluster_centers_ : a row per cluster.
    labels_ : each training row's nearest centre.
    n_iter_ : the steps taken.

    Examples
    --------
    >>> model = FuzzyCMeans(2, init=[[0], [4]]).fit([[0], [4]])
    >>> (100 * model.transform([[1]])).round().tolist()
    [[90.0, 10.0]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        max_iter: int = 300,
        tol: float = 1e-4,
        *,
        m: float = 2.0,
        init: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.m = m
        self.init = init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        check_scalar(self.m, "m", Real, min_val=1, include_boundaries="neither")
        rows, weights, inverse = self._distinct_rows(X, sample_weight)
        random = check_random_state(self.random_state)
        if self.init is None:
            centres = _kmeans_plus_plus(rows, weights, self.n_clusters, random)
        else:
            centres = starting_centres(self.init, (self.n_clusters, rows.shape[1]))

        counted = WeightedRows(rows[: np.count_nonzero(weights)], weights[weights > 0])
        mean = counted.next_centres(centres[:1], self.m)
        radius = np.sqrt(np.average(squared_distances(rows, mean)[:, 0], weights=weights))
        self.n_iter_, shift = 0, np.inf
        while self.n_iter_ < self.max_iter and shift >= self.tol * (radius or 1):
            before, centres = centres, counted.next_centres(centres, self.m)
            shift = np.linalg.norm(centres - before, axis=1).max()
            self.n_iter_ += 1
        self.cluster_centers_ = centres
        self.labels_ = nearest(rows, centres)[0][inverse, 0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre, which is that of its largest membership."""
        return nearest(self._rows(X), self.cluster_centers_)[0][:, 0]

    def transform(self, X: Any) -> np.ndarray:
        """Each row's membership of each cluster. A row's memberships sum to 1."""
        return memberships(self._rows(X), self.cluster_centers_, self.m)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the objective Σ uᵐ · d² on these rows, as in `KMeans`. More clusters raise it."""
        rows, centres = self._rows(X), self.cluster_centers_
        terms = memberships(rows, centres, self.m) ** self.m * squared_distances(rows, centres)
        return -float(terms.sum(dtype=np.float64))


def _kmeans_plus_plus(
    rows: np.ndarray, weights: np.ndarray, count: int, random: np.random.RandomState
) -> np.ndarray:
    """k-means++ on a sample: rows are drawn in proportion to their d² from the centres so far."""
    sample = rows[draw(weights, max(SEEDING_ROWS, 10 * count), random)]
    chosen, least = [0], np.full(len(sample), np.inf)
    while len(chosen) < count:
        np.minimum(least, squared_distances(sample, sample[chosen[-1:]])[:, 0], out=least)
        chosen.append(draw(least, 1, random)[0] if least.any() else 0)
    return sample[chosen]
