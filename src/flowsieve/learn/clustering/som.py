"""Kohonen's batch map on a hexagonal grid."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from flowsieve.learn.clustering.base import CentreModel, draw, starting_centres
from flowsieve.learn.clustering.best_matching import BestMatchingUnits
from flowsieve.learn.neighbours import nearest, squared_distances

PLANE_ROWS, PLANE_STEPS = 500, 8
"""Sampled rows and power iterations for the principal plane, which need only be roughly right."""


class SelfOrganizingMap(CentreModel):
    """A grid of units in which neighbours stand for similar rows.

    Each epoch finds every row's nearest unit, then moves each unit to the mean of the rows won by
    the units within some steps of it on the grid. That radius falls evenly from `neighborhood` to
    1 while the map orders itself, and is 0 afterwards. Units between distant clusters may win no
    rows. Scale the columns first. An epoch costs distinct rows × units × columns, and epochs that
    can change nothing are passed over.

    Parameters
    ----------
    shape : the grid's rows and columns. Units are numbered row by row.
    n_epochs : passes over the rows.
    neighborhood : the starting radius, in steps on the grid; at most half its longer side.
    ordering_steps : the epochs with a radius above 0; never more than half of `n_epochs`.
    init : starting centres, a row per unit. By default they lie on the data's principal plane.
    random_state : seeds the sample from which that plane is estimated.

    Attributes
    ----------
    cluster_centers_ : a row per unit.
    unit_positions_ : each unit's x and y on the grid, where neighbours are 1 apart.
    labels_ : each training row's unit.
    hits_ : the weight of the training rows that each unit wins.
    n_iter_ : the epochs that had to be run.

    Examples
    --------
    >>> som = SelfOrganizingMap((1, 2), init=[[0], [9]]).fit([[0], [2], [8]])
    >>> som.cluster_centers_.tolist(), som.predict([[7]]).tolist()
    ([[1.0], [8.0]], [1])
    """

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        n_epochs: int = 500,
        *,
        neighborhood: int = 3,
        ordering_steps: int = 100,
        init: Any = None,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.neighborhood = neighborhood
        self.ordering_steps = ordering_steps
        self.init = init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        positions, radii = _hexagonal_grid(self.shape), self._radii()
        rows, weights, inverse = self._distinct_rows(X, sample_weight)
        if self.init is None:
            random = check_random_state(self.random_state)
            centres = _on_principal_plane(
                rows[draw(weights, PLANE_ROWS, random)], positions, random
            )
        else:
            centres = starting_centres(self.init, (len(positions), rows.shape[1]))
        within, step = (
            [sparse.eye_array(len(positions), dtype=bool, format="csr")],
            _links(positions),
        )
        while len(within) <= radii[0]:
            within.append(within[-1] + within[-1] @ step)

        matches = BestMatchingUnits(
            rows[: np.count_nonzero(weights)], weights[weights > 0], centres
        )
        self.n_iter_, settled_radius = 0, None
        for radius in radii:
            if radius == settled_radius:
                continue
            hits, sums = within[radius] @ matches.hits, within[radius] @ matches.sums
            np.divide(sums, hits[:, None], out=centres, where=hits[:, None] > 0)
            settled_radius = None if matches.update(centres) else radius
            self.n_iter_ += 1
        self.cluster_centers_, self.unit_positions_ = centres, positions
        units = nearest(rows, centres)[0][:, 0]
        self.labels_, self.hits_ = units[inverse], np.bincount(units, weights, len(centres))
        return self

    def _radii(self) -> np.ndarray:
        check_scalar(self.n_epochs, "n_epochs", Integral, min_val=1)
        check_scalar(self.neighborhood, "neighborhood", Integral, min_val=0)
        check_scalar(self.ordering_steps, "ordering_steps", Integral, min_val=0)
        ordering = min(self.ordering_steps, self.n_epochs // 2)
        left = np.maximum(ordering - np.arange(self.n_epochs), 0)
        # A radius that spans the grid would move every unit to the one mean, for good.
        start = min(self.neighborhood, (max(self.shape) - 1) // 2)
        return -(-start * left // max(ordering, 1))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        """Each row's best-matching unit: the nearest, or the first of the equally near."""
        return nearest(self._rows(X), self.cluster_centers_)[0][:, 0]

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each unit."""
        distances = squared_distances(self._rows(X), self.cluster_centers_)
        return np.sqrt(distances, out=distances)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the distance to the nearest unit that won training rows; lower is more unusual."""
        return -np.sqrt(nearest(self._rows(X), self.cluster_centers_[self.hits_ > 0])[1][:, 0])

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def neighbor_distances(self) -> np.ndarray:
        """The U-matrix: for each unit, the mean distance from its centre to its neighbours'."""
        check_is_fitted(self)
        centres, (unit, neighbour) = self.cluster_centers_, _links(self.unit_positions_).nonzero()
        gaps = np.linalg.norm(centres[unit] - centres[neighbour], axis=1)
        counts = np.bincount(unit, minlength=len(centres))
        return np.bincount(unit, gaps, len(centres)) / np.maximum(counts, 1)


def _hexagonal_grid(shape: tuple[int, int]) -> np.ndarray:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be two numbers, such as (10, 10), not {shape!r}.")
    height, width = (check_scalar(side, "shape", Integral, min_val=1) for side in shape)
    row, column = np.divmod(np.arange(height * width), width)
    return np.column_stack([column + row % 2 / 2, row * np.sqrt(0.75)])


def _links(positions: np.ndarray) -> Any:
    """A sparse matrix that is true for each pair of neighbours on the grid."""
    near, distances = nearest(positions, positions, min(7, len(positions)))
    unit, rank = np.nonzero(np.abs(distances - 1) < 0.5)
    shape = (len(positions), len(positions))
    return sparse.csr_array((np.ones(len(unit), bool), (unit, near[unit, rank])), shape)


def _on_principal_plane(
    sample: np.ndarray, positions: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """The grid laid along the two main axes, with the rows' standard deviations along them."""
    centre = sample.mean(axis=0, dtype=np.float64)
    rest, centres = sample - centre, np.tile(centre, (len(positions), 1))
    for side in sorted(positions.T, key=np.std, reverse=True):
        # Power iteration. `einsum` keeps BLAS's threads, which would fight ours, asleep.
        axis = random.standard_normal(len(centre))
        for _ in range(PLANE_STEPS):
            axis = np.einsum("ij,i", rest, np.einsum("ij,j", rest, axis))
            axis /= np.linalg.norm(axis) or 1
        along = np.einsum("ij,j", rest, axis)
        centres += np.outer((side - side.mean()) / (side.std() or 1), axis * along.std())
        rest -= np.outer(along, axis)
    return centres.astype(np.float32)
