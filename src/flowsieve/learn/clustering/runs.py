"""Rows in runs of similar ones, for fits that measure the same rows again and again.

In a run of traffic most columns are constant. Their terms make one offset per centre, and only the
other columns are measured row by row. That changes the order of the sum, and with it the rounding,
so only fitting works this way.
"""

import numpy as np

from flowsieve.learn.distance.tiles import LANES, TILE_BYTES, find_shared
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import fma, load, repeat, store


def shared_values(tiles: np.ndarray, run: int) -> np.ndarray:
    """For each `run` tiles, the value that their rows share in each column, or else NaN."""
    shared = np.empty((-(-len(tiles) // run), tiles.shape[1]), np.float32)
    _find_all(tiles, run, shared)
    return shared


@kernel
def _find_all(tiles: np.ndarray, run: int, shared: np.ndarray) -> None:
    for at in range(len(shared)):
        find_shared(tiles, at * run, min((at + 1) * run, len(tiles)), shared[at])


@kernel
def measure_shared(
    shared: np.ndarray, centre_tiles: np.ndarray, offsets: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Write each centre's offset, in whole tiles. Returns the other columns, put in `room`."""
    width, varying, constant = len(shared), 0, len(shared)
    for column in range(width):
        # The varying columns fill `room` from the front, and the constant ones from the back.
        room[varying] = room[constant - 1] = column
        varies = shared[column] != shared[column]
        varying, constant = varying + varies, constant - 1 + varies
    for tile in range(len(centre_tiles)):
        total = repeat(0, offsets, TILE_BYTES)
        for column in room[varying:]:
            gap = load(centre_tiles, (tile * width + column) * LANES, TILE_BYTES) - shared[column]
            total = fma(gap, gap, total)
        store(offsets, tile * LANES, total)
    return room[:varying]
