"""The costly half of a map's epoch: each row's best-matching unit, and each unit's sum of rows."""

import numpy as np

from flowsieve.learn.clustering.runs import measure_shared, shared_values
from flowsieve.learn.distance.tiles import (
    LANES,
    TILE_BYTES,
    distance_buffer,
    every_column,
    measure,
    to_tiles,
)
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import load, minimum, repeat, store, where
from flowsieve.runtime.threads import map_blocks

BLOCK = 4096
RUN = 64 // LANES
"""Tiles that share their offsets."""


class BestMatchingUnits:
    """`hits` is the weight of each unit's rows, and `sums` their weighted sum."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> None:
        self.rows, self.weights, self.tiles = rows, weights, to_tiles(rows)
        self.shared = shared_values(self.tiles, RUN)
        self.units, self.sums = np.full(len(rows), -1), np.zeros(centres.shape)
        self.update(centres)

    def update(self, centres: np.ndarray) -> bool:
        """Whether any row changed its unit. Only those rows touch the sums."""
        (units, width), centre_tiles = centres.shape, to_tiles(centres)
        before = self.units.copy()

        def match(start: int, stop: int) -> np.ndarray:
            part, first = slice(start, stop), start // LANES
            tiles, shared = self.tiles[first : -(-stop // LANES)], self.shared[first // RUN :]
            offsets, found = np.empty(units + LANES, np.float32), np.empty(BLOCK, np.float32)
            scratch = (every_column(width), offsets, distance_buffer(units))
            _find_best(tiles, shared, centres, centre_tiles, *scratch, found)
            self.units[part], change = found[: stop - start], np.zeros(centres.shape)
            _move(self.rows[part], self.weights[part], before[part], self.units[part], change)
            return change

        self.sums += sum(map_blocks(match, len(self.rows), BLOCK))
        self.hits = np.bincount(self.units, self.weights, units)
        self.sums[self.hits == 0] = 0
        return not np.array_equal(before, self.units)


@kernel
def _find_best(
    tiles: np.ndarray,
    shared: np.ndarray,
    centres: np.ndarray,
    centre_tiles: np.ndarray,
    room: np.ndarray,
    offsets: np.ndarray,
    distances: np.ndarray,
    best_units: np.ndarray,
) -> None:
    columns = room
    for tile in range(len(tiles)):
        if tile % RUN == 0:
            columns = measure_shared(shared[tile // RUN], centre_tiles, offsets, room)
        measure(tiles, tile, centres, 0, len(centres), columns, None, distances)
        least, best = repeat(np.inf, tiles, TILE_BYTES), repeat(0, tiles, TILE_BYTES)
        for unit in range(len(centres)):
            distance = load(distances, unit * LANES, TILE_BYTES) + offsets[unit]
            least, best = minimum(distance, least), where(least > distance, unit, best)
        store(best_units, tile * LANES, best)


@kernel
def _move(
    rows: np.ndarray, weights: np.ndarray, before: np.ndarray, after: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(rows)):
        old, new, weight = before[row], after[row], weights[row]
        if old != new:
            for column in range(rows.shape[1]):
                sums[new, column] += weight * rows[row, column]
            if old >= 0:
                for column in range(rows.shape[1]):
                    sums[old, column] -= weight * rows[row, column]
