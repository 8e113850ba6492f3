"""The two halves of a fuzzy c-means step: memberships from centres, and centres from those."""

from typing import Any

import numpy as np

from flowsieve.learn.clustering.runs import measure_shared, shared_values
from flowsieve.learn.distance.tiles import (
    LANES,
    STEP,
    TILE_BYTES,
    as_matrix,
    distance_buffer,
    every_column,
    measure,
    to_tiles,
)
from flowsieve.learn.neighbours import block_rows
from flowsieve.runtime.fastmath import exp2, log2
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    aligned_zeros,
    fma,
    lane_sum,
    load,
    maximum,
    minimum,
    repeat,
    store,
)
from flowsieve.runtime.threads import map_blocks

RUN = 512 // LANES
"""Tiles summed in float32, while they are in the cache, before the sum joins one in float64."""
BLOCK_PAIRS = 70_000
"""A thread takes about this many pairs of a row and a centre at a time."""
TINY = float(np.finfo(np.float32).tiny)


def memberships(rows: np.ndarray, centres: np.ndarray, m: float) -> np.ndarray:
    centres = as_matrix(centres, rows.shape[1])
    columns, nothing = every_column(rows.shape[1]), np.zeros(len(centres), np.float32)
    out = np.empty((len(rows), len(centres)), np.float32)

    def fill(start: int, stop: int) -> None:
        tiles = to_tiles(rows[start:stop])
        ones = np.ones(len(tiles) * LANES, np.float32)
        lanes = np.empty((len(tiles), len(centres), LANES), np.float32)
        distances = distance_buffer(len(centres))
        _powers(tiles, ones, centres, columns, nothing, float(m), 1.0, distances, lanes)
        out[start:stop] = lanes.transpose(0, 2, 1).reshape(-1, len(centres))[: stop - start]

    map_blocks(fill, len(rows), block_rows(centres))
    return out


class WeightedRows:
    """The rows that centres are fitted to."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray) -> None:
        self.tiles = to_tiles(rows)
        self.weights = aligned_zeros(len(self.tiles) * LANES, np.float32)
        self.weights[: len(rows)] = weights / weights.max()
        self.shared = shared_values(self.tiles, RUN)

    def next_centres(self, centres: np.ndarray, m: float) -> np.ndarray:
        (count, width), centre_tiles = centres.shape, to_tiles(centres)

        def block_sums(start: int, stop: int) -> np.ndarray:
            powers = aligned_zeros(RUN * count * LANES, np.float32).reshape(RUN, count, LANES)
            scratch = (
                every_column(width),
                np.empty(count + LANES, np.float32),
                distance_buffer(count),
            )
            sums = np.zeros((count + STEP, width + 1))
            rows = (self.tiles, self.weights, self.shared, start, stop)
            _pull(*rows, centres, centre_tiles, float(m), *scratch, powers, sums)
            return sums[:count]

        block = max(2, BLOCK_PAIRS // (count * RUN * LANES))
        sums: Any = sum(map_blocks(block_sums, len(self.shared), block))
        return np.divide(sums[:, :-1], sums[:, -1:], out=centres.copy(), where=sums[:, -1:] > 0)


@kernel
def _pull(
    tiles: np.ndarray,
    weights: np.ndarray,
    shared: np.ndarray,
    start: int,
    stop: int,
    centres: np.ndarray,
    centre_tiles: np.ndarray,
    m: float,
    room: np.ndarray,
    offsets: np.ndarray,
    distances: np.ndarray,
    powers: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[centre] += Σ weight · uᵐ · (row, 1) over the rows of some runs."""
    for run in range(start, stop):
        some, constants = tiles[run * RUN : (run + 1) * RUN], shared[run]
        columns = measure_shared(constants, centre_tiles, offsets, room)
        own_weights = weights[run * RUN * LANES :]
        _powers(some, own_weights, centres, columns, offsets, m, m, distances, powers)
        _add_varying(some, columns, powers, sums)
        _add_shared(constants, powers[: len(some)], sums)


@kernel
def _powers(
    tiles: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    m: float,
    power: float,
    distances: np.ndarray,
    out: np.ndarray,
) -> None:
    """weight · u^power, where u = r / Σ r and r = (least d² / d²)^(1 / (m − 1)) is at most 1.

    d² is a centre's offset plus the terms in `columns`.
    """
    count, sharpness = len(centres), 1 / (m - 1)
    for tile in range(len(tiles)):
        measure(tiles, tile, centres, 0, count, columns, None, distances)
        least, total = repeat(np.inf, out, TILE_BYTES), repeat(0, out, TILE_BYTES)
        for centre in range(count):
            distance = load(distances, centre * LANES, TILE_BYTES) + offsets[centre]
            distance = minimum(maximum(distance, TINY), 1 / TINY)
            store(distances, centre * LANES, distance)
            least = minimum(distance, least)
        for at in range(0, count * LANES, LANES):
            logarithm = log2(maximum(least / load(distances, at, TILE_BYTES), TINY)) * sharpness
            store(distances, at, logarithm)
            total = total + exp2(logarithm)
        log_total, weight = log2(total), load(weights, tile * LANES, TILE_BYTES)
        for at in range(0, count * LANES, LANES):
            raised = exp2((load(distances, at, TILE_BYTES) - log_total) * power)
            store(out, tile * count * LANES + at, weight * raised)


@kernel
def _add_varying(
    tiles: np.ndarray, columns: np.ndarray, powers: np.ndarray, sums: np.ndarray
) -> None:
    """Centres go four at a time, so `sums` has spare rows."""
    width, count = tiles.shape[1], powers.shape[1]
    for p in range(0, count, STEP):
        q, r, s = min(p + 1, count - 1), min(p + 2, count - 1), min(p + 3, count - 1)
        for column in columns:
            a = b = c = d = repeat(0, tiles, TILE_BYTES)
            for tile in range(len(tiles)):
                x = load(tiles, (tile * width + column) * LANES, TILE_BYTES)
                a = fma(x, load(powers, (tile * count + p) * LANES, TILE_BYTES), a)
                b = fma(x, load(powers, (tile * count + q) * LANES, TILE_BYTES), b)
                c = fma(x, load(powers, (tile * count + r) * LANES, TILE_BYTES), c)
                d = fma(x, load(powers, (tile * count + s) * LANES, TILE_BYTES), d)
            sums[p, column] += lane_sum(a)
            sums[p + 1, column] += lane_sum(b)
            sums[p + 2, column] += lane_sum(c)
            sums[p + 3, column] += lane_sum(d)


@kernel
def _add_shared(constants: np.ndarray, powers: np.ndarray, sums: np.ndarray) -> None:
    count = powers.shape[1]
    for centre in range(count):
        lanes = repeat(0, powers, TILE_BYTES)
        for tile in range(len(powers)):
            lanes = lanes + load(powers, (tile * count + centre) * LANES, TILE_BYTES)
        total = np.float64(lane_sum(lanes))
        sums[centre, len(constants)] += total
        for column in range(len(constants)):
            value = constants[column]
            sums[centre, column] += total * value if value == value else 0.0
