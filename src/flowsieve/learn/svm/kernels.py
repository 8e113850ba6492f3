"""Kernel values, computed in vector registers.

One side, the targets, is packed into a panel: a line per column and a lane per row. The other side,
the sources, meets the panel four rows at a time, in the columns where one of the four has a value.
The terms skipped are exact zeros and no lane sees another, so a value depends only on its rows.
"""

from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.svm.space import Rows
from flowsieve.runtime.fastmath import exp2
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    CACHE_LINE,
    REGISTER_BYTES,
    accumulate,
    all_lanes,
    converted,
    fma,
    lane_count,
    load,
    load_columns,
    prefetch,
    repeat,
    store,
    widened,
)

LINE = 256 if REGISTER_BYTES == 64 else 64
"""Bytes in a line of a panel. Four lines of sums fill half the processor's registers."""
WIDE = 256
"""Bytes of exponentials taken at once."""
QUAD = 4
"""Sources that share each load of a line."""
PREFETCH = 8 * LINE
"""Bytes asked for with each quad: about what memory delivers meanwhile."""
NO_COLUMN = 2**32
TILE = 4096 // LINE
"""Sources whose values are computed in one go: loops long enough to pipeline, in a 4 KB buffer."""
RUN = 8
"""Sources summed in the working precision before the sum moves to float64."""


class Quads(NamedTuple):
    """Like `Rows`, but four rows share each entry of `starts` and `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    offset: np.ndarray
    huge: np.ndarray


class Expansion(NamedTuple):
    """Weighted sums of kernel values.

    The sources from ``groups[g]`` up to ``groups[g + 1]``, times their ``weights[k]``, count
    towards sum number ``outputs[g, k]``.
    """

    sources: Quads
    weights: np.ndarray
    groups: np.ndarray
    outputs: np.ndarray


class Panel(NamedTuple):
    lines: np.ndarray
    """All zero between uses."""
    extras: np.ndarray
    """A line of biases, one of offsets, and one for each huge column."""
    tile: np.ndarray
    upcoming: np.ndarray
    """The bytes of dense rows to fetch into the cache while this panel is used."""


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
def _pack(rows: Rows, targets: np.ndarray, panel: Panel) -> None:
    lanes = lane_count(panel.lines, LINE)
    for lane in range(len(targets)):
        row = targets[lane]
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            panel.lines[np.uint64(rows.columns[at] * lanes + lane)] = rows.values[at]
        panel.extras[lane], panel.extras[lanes + lane] = rows.bias[row], rows.offset[row]
        for column in range(rows.huge.shape[1]):
            panel.extras[(2 + column) * lanes + lane] = rows.huge[row, column]


@kernel(allocates=False)
def _clear(rows: Rows, targets: np.ndarray, panel: Panel) -> None:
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
        if np.int64(quad) * PREFETCH < len(panel.upcoming):
            for ahead in range(0, PREFETCH, CACHE_LINE):
                prefetch(panel.upcoming, np.int64(quad) * PREFETCH + ahead)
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
    value = exp2(power) * rbf_weight if rbf_weight else repeat(0, panel.lines, LINE)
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
def _fill_tile(sources: Quads, first: int, count: int, terms: Any, panel: Panel) -> None:
    """Line j of the tile becomes K(source ``first + j``, each lane)."""
    _dots(sources, first, count, panel)
    tile, lanes = panel.tile, lane_count(panel.tile, LINE)
    if terms[0] != 1 or terms[1] or sources.huge.shape[1]:
        for j in range(count):
            store(
                tile,
                j * lanes,
                _value(sources, first + j, load(tile, j * lanes, LINE), terms, panel),
            )
        return
    # A plain Gaussian. The steps of one exponential wait on each other, so take several at once.
    biases = load(panel.extras, 0, LINE)
    for j in range(count):
        both = biases + sources.bias[np.uint64(first + j)]
        store(tile, j * lanes, load(tile, j * lanes, LINE) + both)
    for at in range(0, count * lanes, lane_count(tile, WIDE)):
        store(tile, at, exp2(load(tile, at, WIDE)))


@kernel(allocates=False)
def fill_gram(
    rows: Rows,
    targets: np.ndarray,
    place: int,
    sources: Quads,
    terms: Any,
    panel: Panel,
    out: np.ndarray,
    stride: int,
) -> None:
    """out[j·stride + i] = out[i·stride + j] = K(source j, source i), for each j up to i.

    The `targets` are the sources i, from `place` on.
    """
    lanes = lane_count(panel.lines, LINE)
    for start in range(0, len(targets), lanes):
        present, column = targets[start : start + lanes], place + start
        _pack(rows, present, panel)
        end = min(column + lanes, len(sources.bias))
        for first in range(0, end, TILE):
            count = min(TILE, end - first)
            _fill_tile(sources, first, count, terms, panel)
            for j in range(count):
                store(out, (first + j) * stride + column, load(panel.tile, j * lanes, LINE))
            for lane in range(0, lanes, QUAD):
                for j in range(0, min(count, column - first), RUN):
                    mirrored = load_columns(panel.tile, j * lanes + lane, lanes, RUN)
                    for k in range(QUAD):
                        store(out, (column + lane + k) * stride + first + j, mirrored[k])
        _clear(rows, present, panel)


@kernel(allocates=False)
def _sum_panel(
    expansion: Expansion, terms: Any, panel: Panel, totals: np.ndarray, out: np.ndarray
) -> None:
    """A row of `out` for each lane, as `Expansion` describes. `totals` starts and ends as zeros."""
    (sources, weights, groups, outputs), lanes = expansion, lane_count(panel.lines, LINE)
    for group in range(len(outputs)):
        for first in range(groups[group], groups[group + 1], TILE):
            count = min(TILE, groups[group + 1] - first)
            _fill_tile(sources, first, count, terms, panel)
            for k in range(len(weights)):
                factors, place = weights[k, first:], outputs[group, k] * lanes
                for start in range(0, count, RUN):
                    total = repeat(0, panel.tile, LINE)
                    for j in range(RUN):
                        line = load(panel.tile, (start + j) * lanes, LINE)
                        total = fma(line, factors[np.uint64(start + j)], total)
                    accumulate(totals, place, total)
    for column in range(out.shape[1]):
        for lane in range(len(out)):
            out[lane, column] = totals[column * lanes + lane]
        store(totals, column * lanes, widened(repeat(0, panel.tile, LINE)))


@kernel(allocates=False)
def fill_sums(
    rows: Rows,
    targets: np.ndarray,
    expansion: Expansion,
    terms: Any,
    panel: Panel,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    """A row of `out` for each target."""
    lanes = lane_count(panel.lines, LINE)
    for start in range(0, len(targets), lanes):
        _pack(rows, targets[start : start + lanes], panel)
        _sum_panel(expansion, terms, panel, totals, out[start : start + lanes])
        _clear(rows, targets[start : start + lanes], panel)


@kernel(allocates=False)
def fill_dense_sums(
    X: np.ndarray,
    mapping: Any,
    expansion: Expansion,
    terms: Any,
    panel: Panel,
    totals: np.ndarray,
    out: np.ndarray,
) -> bool:
    """`fill_sums` for the rows of a matrix, to the bit. Returns whether every ‖u‖² was finite."""
    lanes, finite = lane_count(panel.lines, LINE), True
    for start in range(0, len(X), lanes):
        finite &= _transpose(X[start : start + lanes], mapping, terms[1] != 0, panel)
        upcoming = panel.upcoming[(start + lanes) * X.strides[0] :][: lanes * X.strides[0]]
        packed = Panel(panel.lines, panel.extras, panel.tile, upcoming)
        _sum_panel(expansion, terms, packed, totals, out[start : start + lanes])
    for at in range(len(panel.lines)):
        panel.lines[at] = 0
    return finite


@kernel(allocates=False)
def _transpose(X: np.ndarray, mapping: Any, has_offset: bool, panel: Panel) -> bool:
    """Pack dense rows, with the arithmetic of `Space.rows` done in every lane at once."""
    (centre, scales, linear, constant), lines = mapping, panel.lines
    lanes, width = lane_count(lines, LINE), X.shape[1]
    square = zero = repeat(0, lines, LINE)
    whole = width - width % QUAD if len(X) == lanes else 0
    for first in range(0, whole, QUAD):
        columns = load_columns(X, first, width, zero)
        for k in range(QUAD):
            column = np.uint64(first + k)
            value = converted(columns[k] - centre[column], lines) * scales[column]
            store(lines, column * lanes, value)
            square = fma(value, value, square)
    for rest in range(whole, width):
        store(lines, rest * lanes, zero)
        for lane in range(len(X)):
            lines[rest * lanes + lane] = (
                lines.dtype.type(X[lane, rest] - centre[rest]) * scales[rest]
            )
        value = load(lines, rest * lanes, LINE)
        square = fma(value, value, square)
    offset = widened(zero) + constant
    for at in range(width if has_offset else 0):
        offset = fma(widened(load(lines, at * lanes, LINE)), linear[at], offset)
    store(panel.extras, 0, square * -0.5)
    store(panel.extras, lanes, converted(offset, lines))
    return all_lanes(zero + np.inf > square)
