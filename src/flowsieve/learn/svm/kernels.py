"""Kernel values, computed as they are needed and never kept.

One side, the targets, is spread into a panel: a line per column and a lane per row. The other side,
the sources, meets the panel four rows at a time, in the columns where one of the four has a value.
The terms skipped are exact zeros and no lane sees another, so a value depends only on its rows.
"""

from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.svm.space import Rows
from flowsieve.runtime.fastmath import exp2
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import REGISTER_BYTES, accumulate, fma, lane_count, load, repeat, store

LINE = 256 if REGISTER_BYTES == 64 else 64
"""Bytes in a line of a panel. Four lines of sums fill half the processor's registers."""
QUAD = 4
NO_COLUMN = 2**32
TILE = 8
"""Sources summed in the working precision before the sum moves to float64."""


class Quads(NamedTuple):
    """Like `Rows`, but four rows share each entry of `starts` and `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    offset: np.ndarray
    huge: np.ndarray


class Panel(NamedTuple):
    lines: np.ndarray
    """All zero between uses."""
    extras: np.ndarray
    """A line of biases, one of offsets, and one for each huge column."""
    tile: np.ndarray


@kernel(allocates=False)
def interleave(rows: Rows, chosen: np.ndarray, marks: np.ndarray, out: Quads) -> None:
    """Merge the sorted columns of each four chosen rows. `marks` holds how far each has got."""
    filled = 0
    for quad in range(len(out.starts) - 1):
        members, column = chosen[QUAD * quad :], -1
        for k in range(QUAD):
            marks[k] = rows.starts[members[k]]
        while column != NO_COLUMN:
            upcoming = NO_COLUMN
            for k in range(QUAD):
                at, end = marks[k], rows.starts[members[k] + 1]
                present = at < end and rows.columns[at] == column
                out.values[filled, k] = rows.values[at] if present else 0
                marks[k] = at = at + present
                if at < end:
                    upcoming = min(upcoming, rows.columns[at])
            out.columns[filled] = column
            filled += column >= 0
            column = upcoming
        out.starts[quad + 1] = filled


@kernel(allocates=False)
def _spread(rows: Rows, targets: np.ndarray, panel: Panel) -> None:
    lanes = lane_count(panel.lines, LINE)
    for lane in range(len(targets)):
        row = targets[lane]
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            panel.lines[np.uint64(rows.columns[at] * lanes + lane)] = rows.values[at]
        panel.extras[lane], panel.extras[lanes + lane] = rows.bias[row], rows.offset[row]
        for column in range(rows.huge.shape[1]):
            panel.extras[(2 + column) * lanes + lane] = rows.huge[row, column]


@kernel(allocates=False)
def _wipe(rows: Rows, targets: np.ndarray, panel: Panel) -> None:
    lanes = lane_count(panel.lines, LINE)
    for lane in range(len(targets)):
        row = targets[lane]
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            panel.lines[np.uint64(rows.columns[at] * lanes + lane)] = 0


@kernel(allocates=False, forceinline=True)
def _dots(sources: Quads, first: int, count: int, panel: Panel) -> None:
    """Line j of the tile becomes u·v of source ``first + j`` with each lane."""
    lanes = lane_count(panel.lines, LINE)
    for line in range(0, count, QUAD):
        quad = np.uint64((first + line) // QUAD)
        a = b = c = d = repeat(0, panel.lines, LINE)
        for at in range(
            np.uint64(sources.starts[quad]), np.uint64(sources.starts[quad + np.uint64(1)])
        ):
            theirs, ours = load(panel.lines, sources.columns[at] * lanes, LINE), sources.values[at]
            a, b = fma(theirs, ours[0], a), fma(theirs, ours[1], b)
            c, d = fma(theirs, ours[2], c), fma(theirs, ours[3], d)
        store(panel.tile, line * lanes, a)
        store(panel.tile, (line + 1) * lanes, b)
        store(panel.tile, (line + 2) * lanes, c)
        store(panel.tile, (line + 3) * lanes, d)


@kernel(allocates=False, forceinline=True)
def _value(sources: Quads, source: int, dot: Any, terms: Any, panel: Panel) -> Any:
    """K(source, each lane), from their u·v."""
    rbf_weight, poly_weight, slope, degree = terms
    lanes, row = lane_count(panel.lines, LINE), np.uint64(source)
    power = dot + (load(panel.extras, 0, LINE) + sources.bias[row])
    for column in range(sources.huge.shape[1]):
        theirs, ours = load(panel.extras, (2 + column) * lanes, LINE), sources.huge[row, column]
        power = fma((theirs - ours) * -0.5, theirs - ours, power)
        dot = fma(theirs, ours, dot)
    value = exp2(power) if rbf_weight else repeat(0, panel.lines, LINE)
    if rbf_weight != 1:
        value = value * rbf_weight
    if not poly_weight:
        return value
    base = fma(dot, slope, load(panel.extras, lanes, LINE) + sources.offset[row])
    product = base * poly_weight
    if degree == 1:
        return value + product
    for _ in range(degree - 2):
        product = product * base
    return fma(product, base, value)


@kernel(allocates=False, forceinline=True)
def _meet(
    sources: Quads,
    first: int,
    weights: np.ndarray,
    terms: Any,
    panel: Panel,
    out: np.ndarray,
    stride: int,
) -> Any:
    """out[j·stride + lane] = K(source ``first + j``, that lane). Returns their weighted sum."""
    _dots(sources, first, len(weights), panel)
    total, lanes = repeat(0, out, LINE), lane_count(out, LINE)
    for j in range(len(weights)):
        value = _value(sources, first + j, load(panel.tile, j * lanes, LINE), terms, panel)
        store(out, j * stride, value)
        total = fma(value, weights[j], total)
    return total


@kernel(allocates=False)
def fill_gram(
    rows: Rows,
    targets: np.ndarray,
    sources: Quads,
    terms: Any,
    panel: Panel,
    out: np.ndarray,
    stride: int,
) -> None:
    """out[j·stride + i] = K(source j, target i)."""
    lanes = lane_count(panel.lines, LINE)
    for start in range(0, len(targets), lanes):
        present = targets[start : start + lanes]
        _spread(rows, present, panel)
        for first in range(0, len(sources.bias), TILE):
            unused = sources.bias[first : first + TILE]  # Only the count of the weights matters.
            _meet(sources, first, unused, terms, panel, out[first * stride + start :], stride)
        _wipe(rows, present, panel)


@kernel(allocates=False)
def fill_sums(
    rows: Rows,
    targets: np.ndarray,
    sources: Quads,
    weights: np.ndarray,
    groups: np.ndarray,
    outputs: np.ndarray,
    terms: Any,
    panel: Panel,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    """A row of `out` for each target, as `Expansion` describes. `totals` starts as zeros."""
    lanes = lane_count(panel.lines, LINE)
    for start in range(0, len(targets), lanes):
        present = targets[start : start + lanes]
        _spread(rows, present, panel)
        for group in range(len(outputs)):
            for first in range(groups[group], groups[group + 1], TILE):
                stop = min(first + TILE, groups[group + 1])
                total = _meet(
                    sources, first, weights[0, first:stop], terms, panel, panel.tile, lanes
                )
                accumulate(totals, outputs[group, 0] * lanes, total)
                for k in range(1, len(weights)):
                    total, factors = repeat(0, panel.tile, LINE), weights[k, first:stop]
                    for j in range(len(factors)):
                        total = fma(load(panel.tile, j * lanes, LINE), factors[j], total)
                    accumulate(totals, outputs[group, k] * lanes, total)
        _wipe(rows, present, panel)
        for column in range(out.shape[1]):
            for lane in range(len(present)):
                out[start + lane, column] = totals[column * lanes + lane]
                totals[column * lanes + lane] = 0
