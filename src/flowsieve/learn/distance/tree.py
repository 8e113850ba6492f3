"""A k-d tree: points in nested boxes, so that a search can pass over most of them."""

from typing import Any, NamedTuple

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_threads

MIN_LEAF, MAX_LEAF = 24, 96
"""A node is cut if it has more points than the larger, or than the smaller and a good cut."""
GOOD_CUT = 0.07
"""A column's share of the variance. Where none has this much, a box seldom rules anything out."""
MAX_DEPTH = 64
MIN_SAMPLE, MAX_SAMPLE, SAMPLE_SHARE = 32, 256, 3
"""A cut is chosen from one in `SAMPLE_SHARE` of a node's points, within these limits."""
GROUP = 2**15
"""Rows arranged at once: enough to have close neighbours, and few enough to stay in the cache."""
START, STOP, CHILD = range(3)


class Tree(NamedTuple):
    points: np.ndarray
    """In an order that keeps each node's points together."""
    ids: np.ndarray
    """The row that each point came from."""
    nodes: np.ndarray
    """START, STOP and CHILD, which is 0 for a leaf. The second child follows the first."""
    boxes: np.ndarray
    """The least and the greatest value in each column, for each node."""


def one_leaf(points: np.ndarray) -> Tree:
    """A tree that costs nothing to make and passes over nothing."""
    boxes = np.array([[[-np.inf], [np.inf]]], np.float32).repeat(points.shape[1], axis=2)
    return Tree(points, np.arange(len(points)), np.array([[0, len(points), 0]]), boxes)


def grow_tree(rows: np.ndarray, ids: np.ndarray | None = None, cap: Any = None) -> Tree:
    """The tree of ``rows[ids]``. No difference counts for more than `cap` in choosing its cuts."""
    ids, nodes = _arrange(rows, np.arange(len(rows)) if ids is None else ids, cap)
    points, boxes = rows.take(ids, axis=0), np.empty((len(nodes), 2, rows.shape[1]), np.float32)
    _bound(points, nodes, boxes.reshape(2 * len(nodes), rows.shape[1]))
    return Tree(points, ids, nodes, boxes)


def close_together(rows: np.ndarray, ids: np.ndarray, among: int = 0) -> np.ndarray:
    """`ids` in an order that puts similar rows side by side, within groups of at least `among`."""
    groups = np.array_split(ids, max(1, len(ids) // max(among, GROUP)))
    return np.concatenate(map_threads(lambda group: _arrange(rows, group, None)[0], groups))


def _arrange(rows: np.ndarray, ids: np.ndarray, cap: float | None) -> tuple[np.ndarray, np.ndarray]:
    ids = ids.copy()
    nodes, depths = np.zeros((2 * len(ids) + 1, 3), np.int64), np.zeros(2 * len(ids) + 1, np.int8)
    variances = np.empty(rows.shape[1], np.float32)
    count = _split(rows, ids, np.float32(cap or np.inf), nodes, depths, variances)
    return ids, nodes[:count].copy()


@kernel(allocates=False)
def _split(
    rows: np.ndarray,
    ids: np.ndarray,
    cap: np.float32,
    nodes: np.ndarray,
    depths: np.ndarray,
    variances: np.ndarray,
) -> int:
    """Cut each node in two until the leaves are small. Returns the number of nodes."""
    nodes[0, STOP], node, count = len(ids), 0, 1
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        if stop - start > MIN_LEAF and depths[node] < MAX_DEPTH and len(variances):
            column, cut, share = _choose_cut(rows, ids, start, stop, cap, variances)
            middle = start
            for at in range(start, stop):
                row = ids[at]
                ids[at], ids[middle] = ids[middle], row
                middle += rows[row, column] <= cut
            if start < middle < stop and (share > GOOD_CUT or stop - start > MAX_LEAF):
                nodes[node, CHILD] = count
                nodes[count, START], nodes[count, STOP] = start, middle
                nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
                depths[count] = depths[count + 1] = depths[node] + 1
                count += 2
        node += 1
    return count


@kernel(allocates=False)
def _choose_cut(
    rows: np.ndarray, ids: np.ndarray, start: int, stop: int, cap: np.float32, variances: np.ndarray
) -> tuple[int, float, float]:
    """The column in which sampled pairs of rows differ most, where to cut, and its share.

    The cut is halfway between the sample's mean, which keeps the tree shallow, and the middle of
    its range, which sets outliers apart.
    """
    half = (stop - start) // 2
    stride = 1 + 2 * half // min(max(2 * half // SAMPLE_SHARE, MIN_SAMPLE), MAX_SAMPLE)
    for column in range(len(variances)):
        variances[column] = 0
    for at in range(start, start + half, stride):
        one, other = rows[np.uint64(ids[at])], rows[np.uint64(ids[at + half])]
        for column in range(len(variances)):
            gap = min(abs(one[column] - other[column]), cap)
            variances[column] += gap * gap
    widest, most, overall = 0, 0.0, 0.0
    for column, variance in enumerate(variances):
        overall += variance
        if variance > most:
            widest, most = column, variance
    total, count, low, high = 0.0, 0, np.inf, -np.inf
    for at in range(start, start + half, stride):
        for value in (rows[ids[at], widest], rows[ids[at + half], widest]):
            total, count, low, high = total + value, count + 1, min(low, value), max(high, value)
    return widest, total / count / 2 + (low + high) / 4, most / overall


@kernel(allocates=False)
def _bound(points: np.ndarray, nodes: np.ndarray, corners: np.ndarray) -> None:
    """`corners` has two rows for each node. Its box holds its points, or its children's corners."""
    for node in range(len(nodes) - 1, -1, -1):
        child, low, high = nodes[node, CHILD], corners[2 * node], corners[2 * node + 1]
        for column in range(len(low)):
            low[column], high[column] = np.inf, -np.inf
        inside = (
            corners[2 * child : 2 * child + 4]
            if child
            else points[nodes[node, START] : nodes[node, STOP]]
        )
        for point in inside:
            for column in range(len(low)):
                low[column] = min(low[column], point[column])
                high[column] = max(high[column], point[column])
