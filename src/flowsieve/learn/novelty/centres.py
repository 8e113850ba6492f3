"""Distances from rows of numbers and category codes to centres that each have their own scales.

A distance is a sum over features. With ``z = weight * |value - centre|``, a number adds ``z**2`` up
to `BEND` and ``BEND * z`` past it, and a category that differs adds ``weight**2``.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import fma, largest, load, maximum, minimum, repeat, store
from flowsieve.runtime.threads import map_blocks

BEND = 2.0
"""Far gaps count linearly, so that several odd values outweigh one wild one. None is clipped."""
SHORTFALL_WEIGHT = 1e-4
"""As good as 0, which would leave nothing for `rises` to multiply."""
LANES = 64
_BYTES = 4 * LANES
BLOCK_DISTANCES = 2**18
BOX_ROWS = 32
"""Similar rows that are bounded together. More would make the bounds looser."""
_BOX_BYTES = 4 * BOX_ROWS
PLACE_BITS = 15
"""Rows are sorted into boxes 2**this at a time, which stay in the processor's cache."""
CELL_BITS, CODE_BITS = 2, 4
"""Of a sort key, for each number's range from 0 to 1 and for each category's commonest codes."""


@dataclass(frozen=True)
class Centres:
    points: np.ndarray
    """A row per centre."""
    weights: np.ndarray
    """One over the scale, for each value in `points`."""
    categorical: np.ndarray
    rises: np.ndarray
    """For each feature, how many times more a gap above a centre counts than one below."""

    def measure(
        self, matrix: np.ndarray, summarise: Callable[[np.ndarray, slice], np.ndarray]
    ) -> np.ndarray:
        """Join ``summarise(distances, rows)`` over blocks of rows, with a column per centre."""
        rows, width = self._rows(matrix), len(self._arrays[0]) * LANES

        def block(start: int, stop: int) -> np.ndarray:
            distances = np.empty((stop - start, width), np.float32)
            _fill(rows[start:stop], *self._arrays, distances)
            return summarise(distances[:, : len(self.points)], slice(start, stop))

        size = max(1, BLOCK_DISTANCES // width)
        return np.concatenate(map_blocks(block, len(rows), size) or [block(0, 0)])

    def distance(self, matrix: np.ndarray) -> np.ndarray:
        """From each row to its nearest centre. It is quickest where many rows are alike."""
        rows, least = self._rows(matrix), np.empty(len(matrix), np.float32)

        def block(start: int, stop: int) -> None:
            keys = np.arange(stop - start)
            _add_cells(rows[start:stop], *self._grid, keys)
            keys.sort()
            _fill_least(rows[start:stop], keys % 2**PLACE_BITS, *self._arrays, least[start:stop])

        map_blocks(block, len(rows), 2**PLACE_BITS)
        return least

    def nearest(self, matrix: np.ndarray) -> np.ndarray:
        return self.measure(matrix, lambda distances, _: distances.argmin(axis=1))

    def ignoring_shortfall(self, features: np.ndarray) -> "Centres":
        """The same centres, with no distance for lying below one in the masked features."""
        factor = np.where(features, SHORTFALL_WEIGHT, 1).astype(np.float32)
        return replace(self, weights=self.weights * factor, rises=self.rises / factor)

    def _rows(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.shape[1:] != self.categorical.shape:
            raise ValueError(f"expected {len(self.categorical)} columns, not {matrix.shape[1:]}")
        return np.require(matrix, np.float32, ["C", "W"])

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tiles are indexed by tile, feature, point or weight, and lane."""
        count, features = self.points.shape
        if not count or not self.categorical.shape == self.rises.shape == (features,):
            raise ValueError("the centres' arrays do not fit together")
        pairs = np.zeros((-(-count // LANES) * LANES, features, 2), np.float32)
        pairs[:count, :, 0], pairs[:count, :, 1] = self.points, self.weights
        pairs[count:] = pairs[0]  # Spare lanes must never be the nearest on their own.
        tiles = pairs.reshape(-1, LANES, features, 2).transpose(0, 2, 3, 1).copy()
        return tiles, np.array(self.categorical, bool), np.array(self.rises, np.float32)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each feature: cells per unit, the last cell, and its weight in a sort key.

        Categories weigh most. The features that a key has no room for weigh nothing.
        """
        categorical = self._arrays[1]
        bits, order = (
            np.where(categorical, CODE_BITS, CELL_BITS),
            np.argsort(~categorical, kind="stable"),
        )
        shifts = np.empty_like(bits)
        shifts[order] = 63 - bits[order].cumsum()
        cells, last = np.array([np.where(categorical, 1, 2**bits), 2**bits - 1], np.float32)
        return cells, last, np.where(shifts < PLACE_BITS, 0, 1 << shifts.clip(0))


@kernel(allocates=False)
def _add_cells(
    rows: np.ndarray, cells: np.ndarray, last: np.ndarray, weights: np.ndarray, keys: np.ndarray
) -> None:
    for row in range(len(rows)):
        key = 0
        for feature in range(rows.shape[1]):
            cell = min(max(rows[row, feature] * cells[feature], np.float32(0)), last[feature])
            key += np.int32(cell) * weights[feature]
        keys[row] += key >> PLACE_BITS << PLACE_BITS


@kernel(allocates=False, forceinline=True)
def _add_term(total: Any, gap: Any, weight: Any, is_category: bool, rise: float) -> Any:
    """`gap` is the centre less the row."""
    if is_category:
        return fma(minimum(gap * gap, 1), weight * weight, total)
    z = maximum(gap, gap * -rise) * weight
    return fma(z, minimum(z, BEND), total)


@kernel(allocates=False)
def _fill(
    rows: np.ndarray, tiles: np.ndarray, categorical: np.ndarray, rises: np.ndarray, out: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        for row in range(len(rows)):
            total = repeat(0, tiles, _BYTES)
            for feature in range(rows.shape[1]):
                at = (tile * rows.shape[1] + feature) * 2 * LANES
                gap = load(tiles, at, _BYTES) - rows[row, feature]
                weight = load(tiles, at + LANES, _BYTES)
                total = _add_term(total, gap, weight, categorical[feature], rises[feature])
            store(out, row * out.shape[1] + tile * LANES, total)


@kernel(allocates=False, forceinline=True)
def _fill_bounds(
    box: np.ndarray, tiles: np.ndarray, categorical: np.ndarray, rises: np.ndarray, out: np.ndarray
) -> None:
    """Each centre's distance to the nearest point within the range of the rows in `box`."""
    for centre in range(len(out)):
        out[centre] = 0
    for feature in range(len(box)):
        values = load(box, feature * BOX_ROWS, _BOX_BYTES)
        low, high = -largest(values * -1), largest(values)
        for tile in range(len(tiles)):
            at = (tile * len(box) + feature) * 2 * LANES
            point, weight = load(tiles, at, _BYTES), load(tiles, at + LANES, _BYTES)
            gap, total = point - minimum(maximum(point, low), high), load(out, tile * LANES, _BYTES)
            total = _add_term(total, gap, weight, categorical[feature], rises[feature])
            store(out, tile * LANES, total)


@kernel(allocates=False, forceinline=True)
def _to_centre(
    box: np.ndarray, centre: int, tiles: np.ndarray, categorical: np.ndarray, rises: np.ndarray
) -> Any:
    total, (tile, lane) = repeat(0, box, _BOX_BYTES), divmod(centre, LANES)
    for feature in range(len(box)):
        point = repeat(tiles[tile, feature, 0, lane], box, _BOX_BYTES)
        gap, weight = (
            point - load(box, feature * BOX_ROWS, _BOX_BYTES),
            tiles[tile, feature, 1, lane],
        )
        total = _add_term(total, gap, weight, categorical[feature], rises[feature])
    return total


@kernel
def _fill_least(
    rows: np.ndarray,
    order: np.ndarray,
    tiles: np.ndarray,
    categorical: np.ndarray,
    rises: np.ndarray,
    out: np.ndarray,
) -> None:
    """Takes rows in `order`, a box at a time, and skips the centres too far from the whole box.

    A bound is summed as a distance is, so rounding cannot make it skip the nearest centre.
    """
    box, found = np.empty((rows.shape[1], BOX_ROWS), np.float32), np.empty(BOX_ROWS, np.float32)
    bounds = np.empty(len(tiles) * LANES, np.float32)
    for start in range(0, len(rows), BOX_ROWS):
        for lane in range(BOX_ROWS):
            row = order[min(start + lane, len(rows) - 1)]
            for feature in range(len(box)):
                box[feature, lane] = rows[row, feature]
        _fill_bounds(box, tiles, categorical, rises, bounds)
        likeliest, lowest = 0, bounds[0]
        for centre in range(len(bounds)):  # With `argmin`, loading this would import SciPy.
            if bounds[centre] < lowest:
                likeliest, lowest = centre, bounds[centre]
        least = _to_centre(box, likeliest, tiles, categorical, rises)
        farthest = largest(least)
        for centre in range(len(bounds)):
            if bounds[centre] < farthest:
                least = minimum(_to_centre(box, centre, tiles, categorical, rises), least)
                farthest = largest(least)
        store(found, 0, least)
        for lane in range(min(BOX_ROWS, len(rows) - start)):
            out[order[start + lane]] = found[lane]
