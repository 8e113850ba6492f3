"""The exact search for the k nearest points. A tile of queries walks the tree together.

A candidate is one float64 key: its distance's bits, then its point's id. Distances are never
negative, so the order of keys is that of distances, with ties going to the lowest id.
"""

from typing import Any

import numpy as np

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
)
from flowsieve.learn.distance.tree import CHILD, MAX_DEPTH, START, STOP, Tree
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    INDEX_BITS,
    KEY_BASE,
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
NO_KEY = np.int64(KEY_BASE + 2 ** (2 * INDEX_BITS) - 1).view(np.float64)
"""The largest key. Its distance reads as NaN."""


def search(
    tiles: np.ndarray, count: int, tree: Tree, k: int, masks: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Ids and distances of the k nearest points, nearest first, for `count` tiled rows."""
    if not 1 <= k <= len(tree.points) or tiles.shape[1] != tree.points.shape[1]:
        raise ValueError(f"cannot find {k} neighbours among points of shape {tree.points.shape}")
    keys, stack = aligned_zeros(k * LANES, np.float64), np.empty(MAX_DEPTH + 2, np.int64)
    shared, room = np.empty(tiles.shape[1], np.float32), every_column(tiles.shape[1])
    scratch = keys, stack, distance_buffer(MAX_DEPTH), distance_buffer(STRETCH), shared, room
    found = (
        np.empty((len(tiles) * LANES, k), np.int64),
        np.empty((len(tiles) * LANES, k), np.float32),
    )
    _walk(tiles, *tree, masks, *scratch, *found)
    return found[0][:count], found[1][:count]


@kernel(allocates=False)
def _walk(
    tiles: np.ndarray,
    points: np.ndarray,
    ids: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    masks: np.ndarray | None,
    keys: np.ndarray,
    stack: np.ndarray,
    bounds: np.ndarray,
    distances: np.ndarray,
    shared: np.ndarray,
    room: np.ndarray,
    found_ids: np.ndarray,
    found_distances: np.ndarray,
) -> None:
    """Depth first, the nearer child first, passing over a box that is too far for every lane."""
    for tile in range(len(tiles)):
        # Nothing exceeds a limit of NaN, so every point gets in until k have.
        limit = repeat(np.nan, bounds, TILE_BYTES)
        for at in range(0, len(keys), LANES):
            store(keys, at, repeat(NO_KEY, keys, KEY_BYTES))
        find_shared(tiles, tile, tile + 1, shared)
        stack[0], waiting = 0, 1
        store(bounds, 0, repeat(0, bounds, TILE_BYTES))
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if all_lanes(load(bounds, waiting * LANES, TILE_BYTES) > limit):
                continue
            child, columns = nodes[node, CHILD], room[: differing(shared, boxes, node, room)]
            if child:
                left, right = measure_boxes(tiles, tile, boxes, child, columns, masks)
                left_on_top = np.int64(lane_sum(left) <= lane_sum(right))
                stack[waiting + left_on_top], stack[waiting + 1 - left_on_top] = child, child + 1
                store(bounds, (waiting + left_on_top) * LANES, left)
                store(bounds, (waiting + 1 - left_on_top) * LANES, right)
                waiting += 2
                continue
            for start in range(nodes[node, START], nodes[node, STOP], STRETCH):
                stop = min(start + STRETCH, nodes[node, STOP])
                measure(tiles, tile, points, start, stop, columns, masks, distances)
                for point in range(start, stop):
                    distance = load(distances, (point - start) * LANES, TILE_BYTES)
                    if not all_lanes(distance > limit):
                        limit = _insert(keys, pack_keys(distance, ids[point]))
        for rank in range(found_ids.shape[1]):
            store(distances, 0, key_values(load(keys, rank * LANES, KEY_BYTES)))
            for lane in range(LANES):
                row, key = np.uint64(tile * LANES + lane), np.float64(keys[rank * LANES + lane])
                found_ids[row, rank] = key.view(np.int64) % 2**INDEX_BITS
                found_distances[row, rank] = distances[lane]


@kernel(allocates=False, forceinline=True)
def _insert(keys: np.ndarray, key: Any) -> Any:
    """Put a key in each lane's sorted list, dropping the largest. Returns the k-th distances."""
    kept = key
    for at in range(0, len(keys), LANES):
        kept, key = order_keys(load(keys, at, KEY_BYTES), key)
        store(keys, at, kept)
    return key_values(kept)
