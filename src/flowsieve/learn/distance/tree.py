"""A k-d tree: points in nested boxes, so that a search can pass over most of them."""

from typing import NamedTuple

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_threads

LEAF = 96
"""The most points in a leaf. Measuring fewer costs less than testing their boxes."""
MAX_DEPTH = 64
SAMPLE = 32
"""A split is chosen from about this many of a node's points."""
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


def grow_tree(rows: np.ndarray, ids: np.ndarray | None = None, cap: float | None = None) -> Tree:
    """The tree of ``rows[ids]``."""
    ids, nodes = _arrange(rows, np.arange(len(rows)) if ids is None else ids, cap)
    points, boxes = rows.take(ids, axis=0), np.empty((len(nodes), 2, rows.shape[1]), np.float32)
    _bound(points, nodes, boxes)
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


@kernel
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
        if stop - start > LEAF and depths[node] < MAX_DEPTH and len(variances):
            column, cut = _choose_cut(rows, ids, start, stop, cap, variances)
            middle = start
            for at in range(start, stop):
                row = ids[at]
                ids[at], ids[middle] = ids[middle], row
                middle += rows[row, column] <= cut
            if start < middle < stop:
                nodes[node, CHILD] = count
                nodes[count, START], nodes[count, STOP] = start, middle
                nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
                depths[count] = depths[count + 1] = depths[node] + 1
                count += 2
        node += 1
    return count


@kernel
def _choose_cut(
    rows: np.ndarray, ids: np.ndarray, start: int, stop: int, cap: np.float32, variances: np.ndarray
) -> tuple[int, float]:
    """The column in which sampled pairs of rows differ most, and its mean in the sample."""
    half = (stop - start) // 2
    stride = 1 + 2 * half // SAMPLE
    for column in range(len(variances)):
        variances[column] = 0
    for at in range(start, start + half, stride):
        one, other = ids[at], ids[at + half]
        for column in range(len(variances)):
            gap = min(abs(rows[one, column] - rows[other, column]), cap)
            variances[column] += gap * gap
    widest = 0
    for column in range(len(variances)):
        if variances[column] > variances[widest]:
            widest = column
    total, count = 0.0, 0
    for at in range(start, start + half, stride):
        total = total + rows[ids[at], widest] + rows[ids[at + half], widest]
        count += 2
    return widest, total / count


@kernel
def _bound(points: np.ndarray, nodes: np.ndarray, boxes: np.ndarray) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        if child:
            for column in range(points.shape[1]):
                boxes[node, 0, column] = min(boxes[child, 0, column], boxes[child + 1, 0, column])
                boxes[node, 1, column] = max(boxes[child, 1, column], boxes[child + 1, 1, column])
            continue
        for column in range(points.shape[1]):
            boxes[node, 0, column], boxes[node, 1, column] = np.inf, -np.inf
        for point in range(nodes[node, START], nodes[node, STOP]):
            for column in range(points.shape[1]):
                boxes[node, 0, column] = min(boxes[node, 0, column], points[point, column])
                boxes[node, 1, column] = max(boxes[node, 1, column], points[point, column])
