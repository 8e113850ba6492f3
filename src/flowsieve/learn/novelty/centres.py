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
BLOCK_DISTANCES, BLOCK_ROWS = 2**18, 8192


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
        """From each row to its nearest centre."""
        rows, least = self._rows(matrix), np.empty(len(matrix), np.float32)

        def block(start: int, stop: int) -> None:
            _fill_least(rows[start:stop], *self._arrays, least[start:stop])

        map_blocks(block, len(rows), BLOCK_ROWS)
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


@kernel(allocates=False, forceinline=True)
def _to_tile(
    row: np.ndarray, tiles: np.ndarray, tile: int, categorical: np.ndarray, rises: np.ndarray
) -> Any:
    total = repeat(0, tiles, _BYTES)
    for feature in range(len(row)):
        at = (tile * len(row) + feature) * 2 * LANES
        gap, weight = load(tiles, at, _BYTES) - row[feature], load(tiles, at + LANES, _BYTES)
        if categorical[feature]:
            total = fma(weight * weight, minimum(gap * gap, 1), total)
        else:
            z = weight * maximum(gap, gap * -rises[feature])
            total = fma(z, minimum(z, BEND), total)
    return total


@kernel(allocates=False)
def _fill(
    rows: np.ndarray, tiles: np.ndarray, categorical: np.ndarray, rises: np.ndarray, out: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        for row in range(len(rows)):
            distances = _to_tile(rows[row], tiles, tile, categorical, rises)
            store(out, row * out.shape[1] + tile * LANES, distances)


@kernel(allocates=False)
def _fill_least(
    rows: np.ndarray, tiles: np.ndarray, categorical: np.ndarray, rises: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(rows)):
        least = _to_tile(rows[row], tiles, 0, categorical, rises)
        for tile in range(1, len(tiles)):
            least = minimum(_to_tile(rows[row], tiles, tile, categorical, rises), least)
        out[row] = -largest(least * -1)
