"""The kernel's formula, and rows of a matrix in the form that makes it cheap to evaluate.

A row x becomes u = s·(x − centre), with s² = 2·gamma·log₂e, and only its non-zero values are kept:

    exp(−gamma·‖x−z‖²)       = 2^(u·v + bias(u) + bias(v)),          bias(u) = −‖u‖²/2
    poly_gamma·x·z + coef0   = slope·u·v + offset(u) + offset(v)

The centre is each column's median, which both keeps the numbers small and makes most of them zero.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from flowsieve.runtime.fastmath import LOG2_E
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import CACHE_LINE, differing, lane_count, load, prefetch, trailing_zeros
from flowsieve.runtime.threads import map_blocks

CENTRE_SAMPLE = 255
"""Rows enough for a median that need only be near."""
BLOCK_VALUES = 2**19
"""Values that a thread converts at a time, so that its buffers stay in the cache."""
SCAN_BYTES = 256
"""Bytes of a row compared with the centre at once."""
ROWS_AHEAD = 4
"""Rows come shuffled, so the start of each is asked for this far ahead."""
HUGE = 1e3
"""Past this, ‖u‖² would swamp a small distance even in float64."""
MAX_HUGE_COLUMNS = 128


class Formula(NamedTuple):
    """rbf_weight·exp(−gamma·‖x−z‖²) + poly_weight·(poly_gamma·x·z + coef0)^degree."""

    rbf_weight: float
    gamma: float
    poly_weight: float
    poly_gamma: float
    coef0: float
    degree: int


class Rows(NamedTuple):
    """Compressed sparse rows. Huge columns stand apart, to be subtracted directly."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    offset: np.ndarray
    pattern: np.ndarray
    """A sort key that brings together rows with values in the same columns."""
    huge: np.ndarray


@dataclass(frozen=True)
class Space:
    formula: Formula
    centre: np.ndarray
    filled: np.ndarray
    """For each column, the share of rows that are off centre."""
    dtype: Any
    huge_columns: tuple[int, ...] = ()

    @classmethod
    def around(cls, X: Any, chosen: np.ndarray, formula: Formula, dtype: Any) -> "Space":
        """The space that suits ``X[chosen]``. Sparse input is not centred, so it stays sparse."""
        sample = X[chosen[:: 1 + len(chosen) // CENTRE_SAMPLE]]
        assert_all_finite(sample, input_name="X")
        centre = np.zeros(X.shape[1])
        if sparse.issparse(X):
            filled = np.bincount(sample.indices, minlength=X.shape[1])
        else:
            centre += np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else 0
            filled = np.count_nonzero(sample != centre, axis=0)
        space = cls(formula, centre, filled / max(sample.shape[0], 1), dtype)
        if dtype == np.float32 or not formula.rbf_weight or not len(chosen):
            return space
        part = X if 2 * len(chosen) > X.shape[0] else X[chosen]
        ends = part.min(axis=0), part.max(axis=0)
        low, high = (end.toarray() if sparse.issparse(end) else end for end in ends)
        reach = space.scale * np.maximum(high - space.centre, space.centre - low)
        widest = np.argsort(-reach, kind="stable")[:MAX_HUGE_COLUMNS]
        return replace(space, huge_columns=tuple(widest[reach[widest] > HUGE]))

    @cached_property
    def scale(self) -> float:
        return math.sqrt(2 * self.formula.gamma * LOG2_E) if self.formula.rbf_weight else 1.0

    @cached_property
    def terms(self) -> tuple[Any, Any, Any, int]:
        """What the kernels need of the formula: both weights, the slope and the degree."""
        rbf_weight, _, poly_weight, poly_gamma, _, degree = self.formula
        slope = poly_gamma / self.scale**2
        return self.dtype(rbf_weight), self.dtype(poly_weight), self.dtype(slope), degree

    def rows(self, X: Any, chosen: np.ndarray) -> Rows:
        """``X[chosen]``, from a C-ordered float matrix or a CSR matrix."""
        if sparse.issparse(X) and not self.centre.any():
            return self._block(X, chosen)
        size = 1 + BLOCK_VALUES // X.shape[1]
        if len(chosen) <= size:
            return self._block(X, chosen)
        blocks = map_blocks(lambda a, b: self._block(X, chosen[a:b]), len(chosen), size)
        counts = np.concatenate([np.diff(block.starts) for block in blocks])
        others = (np.concatenate(parts) for parts in list(zip(*blocks, strict=True))[1:])
        return Rows(np.cumulative_sum(counts, include_initial=True), *others)

    def mapping(self, dtype: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """For rows of `dtype`: the centre, the columns' scales, and the terms of offset(u).

        The centre is float32 where subtracting in float32 gives the same u to the bit.
        """
        single = dtype == self.dtype == np.float32
        return self._single_centre if single else self.centre, *self._coefficients[:3]

    @cached_property
    def _single_centre(self) -> np.ndarray:
        single = self.centre.astype(np.float32)
        return single if (single == self.centre).all() else self.centre

    def _block(self, X: Any, chosen: np.ndarray) -> Rows:
        scales, linear, constant, significance = self._coefficients
        if sparse.issparse(X) and self.centre.any():
            X, chosen = X[chosen].toarray(), np.arange(len(chosen))
        if sparse.issparse(X):
            part = X[chosen]
            starts, columns = part.indptr.astype(np.int64), part.indices.astype(np.uint32)
            values = part.data.astype(self.dtype) * scales[columns]
        else:
            starts = np.zeros(len(chosen) + 1, np.int64)
            columns = np.empty(len(chosen) * X.shape[1] + 1, np.uint32)
            values = np.empty(len(columns), self.dtype)
            usual = np.full(X.shape[1] + SCAN_BYTES, np.nan, X.dtype)
            representable = self.centre.astype(X.dtype) == self.centre
            np.copyto(usual[: X.shape[1]], self.centre, where=representable)
            _compress(X, chosen, usual, self.centre, scales, starts, columns, values)
            columns, values = columns[: starts[-1]].copy(), values[: starts[-1]].copy()
        (bias, offset), pattern = np.empty((2, len(chosen)), self.dtype), np.empty(len(chosen))
        _summarise(starts, columns, values, linear, constant, significance, bias, offset, pattern)
        if not np.isfinite(bias).all():
            assert_all_finite(X[chosen], input_name="X")
        huge = np.empty((len(chosen), 0), self.dtype)
        if apart := list(self.huge_columns):
            raw = X[chosen][:, apart].toarray() if sparse.issparse(X) else X[chosen][:, apart]
            huge = np.ascontiguousarray((raw - self.centre[apart]) * self.scale)
            offset += (huge * linear[apart]).sum(axis=1)
        return Rows(starts, columns, values, bias, offset, pattern, huge)

    @cached_property
    def _coefficients(self) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """Each column's scale, offset(u) as linear·u + constant, and the weights in `pattern`."""
        scales = np.full(len(self.centre), self.scale).astype(self.dtype)
        scales[list(self.huge_columns)] = 0
        linear = self.formula.poly_gamma / self.scale * self.centre
        origin = self.formula.poly_gamma * np.square(self.centre).sum()
        ranks = np.argsort(np.argsort(np.abs(self.filled - 0.5), kind="stable"))
        return scales, linear, float(origin + self.formula.coef0) / 2, 0.6 ** np.minimum(ranks, 70)

    def magnitudes(self, rows: Rows) -> np.ndarray:
        """For each row, the size of the numbers whose rounding shows in its kernel values."""
        rbf_weight, poly_weight, slope, degree = map(float, self.terms)
        squares = -2.0 * rows.bias.astype(np.float64)
        sizes = rbf_weight * (1 + squares / 2)
        if poly_weight:
            squares += np.square(rows.huge).sum(axis=1)
            sizes += poly_weight * (slope * squares + 2 * np.abs(rows.offset)) ** degree
        return sizes


@kernel
def _compress(
    X: np.ndarray,
    chosen: np.ndarray,
    usual: np.ndarray,
    centre: np.ndarray,
    scales: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """`usual` is the centre in the type of `X`, or NaN where that type cannot hold it."""
    at, width, lanes = np.uint64(0), X.shape[1], lane_count(X, SCAN_BYTES)
    for place in range(len(chosen)):
        upcoming = chosen[min(place + ROWS_AHEAD, len(chosen) - 1)] * width
        for first in range(0, min(width, 4 * lanes), lane_count(X, CACHE_LINE)):
            prefetch(X, upcoming + first)
        for first in range(0, width, lanes):
            start = chosen[place] * width + first
            left = ~np.uint64(0) >> np.uint64(64 - min(lanes, width - first))
            if start + lanes <= X.size:
                left &= differing(load(X, start, SCAN_BYTES), load(usual, first, SCAN_BYTES))
            while left:
                column = np.uint64(first) + trailing_zeros(left)
                value = (
                    values.dtype.type(X[chosen[place], column] - centre[column]) * scales[column]
                )
                columns[at], values[at] = column, value
                at += np.uint64(value != 0)
                left &= left - np.uint64(1)
        starts[place + 1] = at


@kernel(fastmath={"contract"})
def _summarise(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    linear: np.ndarray,
    constant: float,
    significance: np.ndarray,
    bias: np.ndarray,
    offset: np.ndarray,
    pattern: np.ndarray,
) -> None:
    """The square is summed just as the kernels sum u·v, so a row's distance from itself is 0."""
    for row in range(len(bias)):
        square, total, key = values.dtype.type(0), constant, 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            square += values[at] * values[at]
            total += linear[columns[at]] * values[at]
            key += significance[columns[at]]
        bias[row], offset[row], pattern[row] = -0.5 * square, total, key
