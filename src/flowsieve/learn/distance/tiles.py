"""Rows laid side by side in vector lanes, and the one kernel that measures them against points.

A distance is a sum of one term per column, taken in column order in float32. A row's distances
therefore never depend on its lane or the other lanes, and nothing cancels near zero.

`masks` chooses the term. None gives (x − z)², the squared Euclidean distance. Otherwise each column
has a mask for the bits of x − z, and the term is half of what that leaves. With `NUMBER` and
`CATEGORY` that is Relief's difference, in one instruction less than min(|x − z|, 1) takes.

Rows of traffic that are near each other agree in most columns. The kernels take the `columns` in
which anything differs, since the others add exactly nothing.
"""

from typing import Any

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    REGISTER_BYTES,
    aligned_zeros,
    all_lanes,
    fma,
    load,
    masked,
    maximum,
    minimum,
    repeat,
    store,
)

TILE_BYTES = 2 * REGISTER_BYTES
LANES = TILE_BYTES // 4
"""Rows in a tile."""
NUMBER = np.uint32(0x7FFFFFFF).view(np.float32)
"""Every bit but the sign, for numbers scaled from 0 to 2."""
CATEGORY = np.float32(2)
"""The top bit of the exponent, which any two unequal even codes differ by enough to set."""
STEP = 4
"""Points measured at once. Their eight sums stay in registers on any processor."""
STRETCH = 64
"""Points measured before their distances are used, so that the buffer stays in the cache."""


def as_matrix(rows: Any, columns: int | None = None) -> np.ndarray:
    """The one array type that the kernels are compiled for."""
    rows = np.require(rows, np.float32, ["C", "W", "E"])
    if rows.ndim != 2 or columns not in (None, rows.shape[1]):
        wanted = "a matrix" if columns is None else f"a matrix with {columns} columns"
        raise ValueError(f"expected {wanted}, not the shape {rows.shape}")
    return rows


def to_tiles(rows: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
    """``rows[chosen]`` indexed by tile, column and lane. The last row fills any spare lanes."""
    chosen = np.arange(len(rows)) if chosen is None else chosen
    shape = (-(-len(chosen) // LANES), rows.shape[1], LANES)
    tiles = aligned_zeros(shape[0] * shape[1] * LANES, np.float32).reshape(shape)
    _transpose(rows, chosen, tiles)
    return tiles


def distance_buffer(points: int) -> np.ndarray:
    """Room for what `measure` writes."""
    return aligned_zeros((points + STEP) * LANES, np.float32)


def every_column(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.uint32)


@kernel(allocates=False, forceinline=True)
def find_shared(tiles: np.ndarray, start: int, stop: int, shared: np.ndarray) -> None:
    """For each column, the value that all the rows of some tiles share, or else NaN."""
    for column in range(len(shared)):
        value, same = tiles[start, column, 0], True
        for tile in range(start, stop):
            same &= all_lanes(
                load(tiles, (tile * len(shared) + column) * LANES, TILE_BYTES) == value
            )
        shared[column] = value if same else np.nan


@kernel(allocates=False, forceinline=True)
def differing(shared: np.ndarray, boxes: np.ndarray, box: int, columns: np.ndarray) -> int:
    """Put first the `columns` in which a tile and a box are not all equal. Returns how many."""
    count, low, high = np.uint64(0), boxes[np.uint64(box), 0], boxes[np.uint64(box), 1]
    for column in range(len(shared)):  # A loop of its own, which the compiler can vectorise.
        columns[column] = (low[column] != shared[column]) | (high[column] != shared[column])
    for column in range(len(shared)):
        differs, columns[count] = columns[column], column
        count += differs
    return int(count)


@kernel(allocates=False)
def _transpose(rows: np.ndarray, chosen: np.ndarray, tiles: np.ndarray) -> None:
    last = len(chosen) - 1
    for tile in range(tiles.shape[0]):
        for lane in range(LANES):
            row = np.uint64(chosen[min(tile * LANES + lane, last)])
            for column in range(tiles.shape[1]):
                tiles[tile, column, lane] = rows[row, column]


@kernel(allocates=False, forceinline=True)
def _add_term(total: Any, gap: Any, masks: np.ndarray | None, column: int, weight: float) -> Any:
    if masks is None:
        return fma(gap, gap, total)
    return fma(masked(gap, masks[column]), weight, total)


@kernel(allocates=False, forceinline=True)
def measure(
    tiles: np.ndarray,
    tile: int,
    points: np.ndarray,
    start: int,
    stop: int,
    columns: np.ndarray,
    masks: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """Write a vector of distances for each of ``points[start:stop]``."""
    origin, last = tile * tiles.shape[1] * LANES, np.uint64(stop - 1)
    for first in range(start, stop, STEP):
        p, q = np.uint64(first), min(np.uint64(first + 1), last)
        r, s = min(np.uint64(first + 2), last), min(np.uint64(first + 3), last)
        a = b = c = d = repeat(0, out, TILE_BYTES)
        for column in columns:
            x = load(tiles, origin + column * LANES, TILE_BYTES)
            a = _add_term(a, x - points[p, column], masks, column, 0.5)
            b = _add_term(b, x - points[q, column], masks, column, 0.5)
            c = _add_term(c, x - points[r, column], masks, column, 0.5)
            d = _add_term(d, x - points[s, column], masks, column, 0.5)
        at = (first - start) * LANES
        store(out, at, a)
        store(out, at + LANES, b)
        store(out, at + 2 * LANES, c)
        store(out, at + 3 * LANES, d)


@kernel(allocates=False, forceinline=True)
def measure_boxes(
    tiles: np.ndarray,
    tile: int,
    boxes: np.ndarray,
    box: int,
    columns: np.ndarray,
    masks: np.ndarray | None,
) -> tuple[Any, Any]:
    """Distances to the nearest corner, edge or face of a box and of the next one.

    Rounding is monotonic, so `measure` never gives less for a point inside.
    """
    origin = tile * tiles.shape[1] * LANES
    a = b = repeat(0, tiles, TILE_BYTES)
    one, other = boxes[np.uint64(box)], boxes[np.uint64(box + 1)]
    for column in columns:
        x = load(tiles, origin + column * LANES, TILE_BYTES)
        first = minimum(maximum(x, one[0, column]), one[1, column])
        second = minimum(maximum(x, other[0, column]), other[1, column])
        # Halving at the end leaves the multipliers free for the minima and maxima.
        a = _add_term(a, x - first, masks, column, 1.0)
        b = _add_term(b, x - second, masks, column, 1.0)
    half = 1.0 if masks is None else 0.5
    return a * half, b * half
