"""Clusters as dense points that are far from any denser one."""

import math
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_scalar

from flowsieve.learn.clustering.base import CentreModel
from flowsieve.learn.distance.cost import announce_pairs
from flowsieve.learn.distance.tiles import (
    LANES,
    STRETCH,
    TILE_BYTES,
    differing,
    distance_buffer,
    every_column,
    find_shared,
    measure,
    measure_boxes,
    to_tiles,
)
from flowsieve.learn.distance.tree import CHILD, MAX_DEPTH, START, STOP, grow_tree
from flowsieve.learn.neighbours import block_rows, nearest, squared_distances
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import all_lanes, load, repeat, store, where
from flowsieve.runtime.threads import map_blocks

NEAR_SHARE, NEAR_ROWS = 0.02, 5
"""Within the default cutoff: the paper's share of the pairs, or this many rows if that is more."""
CUTOFF_SAMPLE = 1000
FIRST_NEIGHBOURS = 16
"""Most rows have a denser one among this many neighbours."""
WIDE_BYTES = 2 * TILE_BYTES
"""A float64 for each lane."""


class DensityPeaks(ClusterMixin, CentreModel):
    """Clustering by density peaks (Rodriguez and Laio, 2014).

    A row's density is the weight of the rows within `cutoff` of it, its own included. Its delta is
    the distance to the nearest denser row; the densest takes that to the farthest row. The rows
    with the largest density × delta are the peaks, and every other row joins the cluster of its
    nearest denser one. Of equally dense rows, the one whose values sort first counts as denser.

    Clusters may have any shape, but a sparse one beside a dense one is easily missed. The cost is
    at most distinct rows² × columns; memory grows with the rows alone.

    Parameters
    ----------
    n_clusters : the number of peaks, if there are as many distinct rows. By default it is where
        density × delta falls by the largest factor, from 2 up to the root of the distinct rows.
    cutoff : by default, the distance within which 2% of the pairs of distinct rows lie, or more if
        that gives a row fewer than five neighbours.

    Attributes
    ----------
    density_, delta_, labels_ : a value per training row. Cluster 0 has the highest peak.
    cluster_centers_ : the peaks.
    cutoff_ : the cutoff used.
    points_, point_labels_ : the distinct training rows and their clusters, for `predict`.

    Examples
    --------
    >>> DensityPeaks(cutoff=1.5).fit_predict([[0], [1], [2], [10], [11]]).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(self, n_clusters: int | None = None, *, cutoff: float | None = None) -> None:
        self.n_clusters = n_clusters
        self.cutoff = cutoff

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        if self.cutoff is not None:
            check_scalar(self.cutoff, "cutoff", Real, min_val=0, include_boundaries="neither")
        rows, weights, inverse = self._distinct_rows(X, sample_weight)
        announce_pairs("Density peaks", len(rows), len(rows), rows.shape[1])
        counted = int(np.count_nonzero(weights))
        self.cutoff_ = self.cutoff or _default_cutoff(
            rows[: counted : 1 + counted // CUTOFF_SAMPLE]
        )
        density = _densities(rows, weights, self.cutoff_)

        # Densest first. Rows of no weight come last, so that they are no row's parent.
        order = np.lexsort((*rows.T[::-1], -density, weights == 0))
        rows, density, places = rows[order], density[order], np.argsort(order)[inverse]
        parents, delta = _nearest_earlier(rows, counted)
        peaks = self._peaks((density * delta)[:counted])
        parents[peaks] = peaks
        while not np.array_equal(parents, above := parents[parents]):
            parents = above
        labels = np.zeros(len(rows), np.int64)
        labels[peaks] = np.arange(len(peaks))
        labels = labels[parents]

        self.density_, self.delta_, self.labels_ = density[places], delta[places], labels[places]
        self.points_, self.point_labels_ = rows[:counted], labels[:counted]
        self.cluster_centers_ = rows[peaks]
        return self

    def _peaks(self, gammas: np.ndarray) -> np.ndarray:
        """No row's delta exceeds the densest row's, so that one is always the first peak."""
        ranked = np.argsort(-gammas, kind="stable")
        if self.n_clusters is not None or len(gammas) < 3:
            return ranked[: self.n_clusters or len(gammas)]
        # The first density × delta is large by convention, so the fall after it says nothing.
        largest = gammas[ranked[1 : max(2, math.isqrt(len(gammas))) + 1]]
        falls = largest[1:] / np.maximum(largest[:-1], np.finfo(float).tiny)
        return ranked[: 2 + falls.argmin()]

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the nearest training row."""
        closest = nearest(self._rows(X), self.points_)[0][:, 0]
        return self.point_labels_[closest]

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each peak."""
        distances = squared_distances(self._rows(X), self.cluster_centers_)
        return np.sqrt(distances, out=distances)


def _default_cutoff(sample: np.ndarray) -> float:
    if len(sample) == 1:
        return 1.0
    pairs = squared_distances(sample, sample)[np.triu_indices(len(sample), 1)]
    return math.sqrt(np.quantile(pairs, np.clip(NEAR_ROWS / len(sample), NEAR_SHARE, 0.25)))


def _densities(rows: np.ndarray, weights: np.ndarray, cutoff: float) -> np.ndarray:
    tree, density = grow_tree(rows), np.empty(len(rows))
    point_weights = weights[tree.ids]

    def fill(start: int, stop: int) -> None:
        tiles = to_tiles(tree.points[start:stop])
        sums, stack = np.zeros(len(tiles) * LANES), np.empty(MAX_DEPTH + 2, np.int64)
        points = (tree.points, point_weights, tree.nodes, tree.boxes)
        shared, room = np.empty(rows.shape[1], np.float32), every_column(rows.shape[1])
        scratch = (stack, distance_buffer(STRETCH), shared, room)
        _weigh_near(tiles, *points, float(cutoff) ** 2, *scratch, sums)
        density[tree.ids[start:stop]] = sums[: stop - start]

    map_blocks(fill, len(rows), block_rows(rows))
    return density


@kernel(allocates=False)
def _weigh_near(
    tiles: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    limit: float,
    stack: np.ndarray,
    distances: np.ndarray,
    shared: np.ndarray,
    room: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each lane, the summed weight of the points whose squared distance is at most `limit`."""
    for tile in range(len(tiles)):
        find_shared(tiles, tile, tile + 1, shared)
        stack[0], waiting = 0, 1
        total = repeat(0, sums, WIDE_BYTES)
        while waiting:
            waiting -= 1
            node = stack[waiting]
            child, columns = nodes[node, CHILD], room[: differing(shared, boxes, node, room)]
            if child:
                for side, bound in enumerate(
                    measure_boxes(tiles, tile, boxes, child, columns, None)
                ):
                    stack[waiting] = child + side
                    waiting += not all_lanes(bound > limit)
                continue
            for start in range(nodes[node, START], nodes[node, STOP], STRETCH):
                stop = min(start + STRETCH, nodes[node, STOP])
                measure(tiles, tile, points, start, stop, columns, None, distances)
                for point in range(start, stop):
                    far = load(distances, (point - start) * LANES, TILE_BYTES) > limit
                    total = where(far, total, total + weights[point])
        store(sums, tile * LANES, total)


def _nearest_earlier(rows: np.ndarray, counted: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the nearest one before it among the first `counted`, and the distance."""
    near, distances = nearest(rows, rows[:counted], min(FIRST_NEIGHBOURS, counted))
    numbers = np.arange(len(rows))
    rank = (near < numbers[:, None]).argmax(axis=1)
    parents, squares = near[numbers, rank], distances[numbers, rank]
    local_maxima = np.flatnonzero(parents >= numbers)[1:]

    def search_all(start: int, stop: int) -> None:
        some = local_maxima[start:stop]
        table = squared_distances(rows[: some[-1]], rows[some])
        table[some[0] :][numbers[some[0] : some[-1], None] >= some] = np.inf
        parents[some], squares[some] = table.argmin(axis=0), table.min(axis=0)

    map_blocks(search_all, len(local_maxima), LANES)
    squares[0] = squared_distances(rows[:counted], rows[:1]).max()
    return parents, np.sqrt(squares)
