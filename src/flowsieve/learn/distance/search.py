"""The exact search for the k nearest points. A tile of queries walks the tree together.

A candidate is one 64-bit key: its distance's bits, then its point's id. Distances are never
negative, so the order of keys is that of distances, with ties going to the lowest id.
"""

from typing import Any

import numpy as np

from flowsieve.learn.distance.tiles import (
    LANES,
    STRETCH,
    TILE_BYTES,
    by_row,
    differing,
    distance_buffer,
    every_column,
    find_shared,
    measure,
    measure_boxes,
)
from flowsieve.learn.distance.tree import CHILD, MAX_DEPTH, START, STOP, Tree
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    aligned_zeros,
    all_lanes,
    key_values,
    lane_sum,
    load,
    order_keys,
    pack_keys,
    repeat,
    store,
)

KEY_BYTES = 2 * TILE_BYTES
NO_KEY = np.iinfo(np.uint64).max
"""Its distance reads as NaN, which nothing exceeds, so every point gets in until k have."""


def search(
    tiles: np.ndarray, count: int, tree: Tree, k: int, cap: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Ids and distances of the k nearest points, nearest first, for `count` tiled rows."""
    if not 1 <= k <= len(tree.points) or tiles.shape[1] != tree.points.shape[1]:
        raise ValueError(f"cannot find {k} neighbours among points of shape {tree.points.shape}")
    keys = aligned_zeros(len(tiles) * k * LANES, np.uint64).reshape(len(tiles), k, LANES)
    keys.fill(NO_KEY)
    stack, bounds = np.empty(MAX_DEPTH + 2, np.int64), distance_buffer(MAX_DEPTH)
    shared, room = np.empty(tiles.shape[1], np.float32), every_column(tiles.shape[1])
    _walk(tiles, *tree, cap, keys, stack, bounds, distance_buffer(STRETCH), shared, room)
    keys = by_row(keys, count)
    return (keys & 0xFFFFFFFF).view(np.int64), (keys >> 32).astype(np.uint32).view(np.float32)


@kernel
def _walk(
    tiles: np.ndarray,
    points: np.ndarray,
    ids: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    cap: float | None,
    keys: np.ndarray,
    stack: np.ndarray,
    bounds: np.ndarray,
    distances: np.ndarray,
    shared: np.ndarray,
    room: np.ndarray,
) -> None:
    """Depth first, the nearer child first, passing over a box that is too far for every lane."""
    k = keys.shape[1]
    for tile in range(len(tiles)):
        first, last = tile * k * LANES, (tile * k + k - 1) * LANES
        limit = key_values(load(keys, last, KEY_BYTES))
        find_shared(tiles, tile, tile + 1, shared)
        stack[0], waiting = 0, 1
        store(bounds, 0, repeat(0, bounds, TILE_BYTES))
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if all_lanes(load(bounds, waiting * LANES, TILE_BYTES) > limit):
                continue
            child, columns = nodes[node, CHILD], differing(shared, boxes, node, room)
            if child:
                left, right = measure_boxes(tiles, tile, boxes, child, columns, cap)
                left_on_top = np.int64(lane_sum(left) <= lane_sum(right))
                stack[waiting + left_on_top], stack[waiting + 1 - left_on_top] = child, child + 1
                store(bounds, (waiting + left_on_top) * LANES, left)
                store(bounds, (waiting + 1 - left_on_top) * LANES, right)
                waiting += 2
                continue
            for start in range(nodes[node, START], nodes[node, STOP], STRETCH):
                stop = min(start + STRETCH, nodes[node, STOP])
                measure(tiles, tile, points, start, stop, columns, cap, distances)
                for point in range(start, stop):
                    distance = load(distances, (point - start) * LANES, TILE_BYTES)
                    if not all_lanes(distance > limit):
                        limit = _insert(keys, first, last, pack_keys(distance, ids[point]))


@kernel(forceinline=True)
def _insert(keys: np.ndarray, first: int, last: int, key: Any) -> Any:
    """Put a key in each lane's sorted list, dropping the largest. Returns the k-th distances."""
    kept = key
    for at in range(first, last + 1, LANES):
        kept, key = order_keys(load(keys, at, KEY_BYTES), key)
        store(keys, at, kept)
    return key_values(kept)
