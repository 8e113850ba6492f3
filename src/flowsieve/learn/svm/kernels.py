"""Kernel values, computed in vector registers.

One side, the targets, is packed into a panel: a line per column and a lane per row. The other side,
the sources, meets the panel a tile at a time. No lane sees another, so a target's values do not
depend on the other targets.
"""

from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.svm.sources import NO_COLUMN, TILE, Sources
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

LINE = 256
"""Bytes in a line of a panel: enough independent sums to keep the multiply-add units busy."""
PART = 256 if REGISTER_BYTES == 64 else 64
"""Bytes of a line that meet a `QUAD` of dense sources. Their sums fill half the registers."""
QUAD = 4
"""Dense sources that share each load from the panel."""
DEPTH = 512
"""Lines that meet a tile of dense sources before the next do, so that they stay in the cache."""
WIDE = 4 * REGISTER_BYTES
"""Bytes of kernel values made at once. The steps of one wait on each other; more would spill."""
CLEARED_PER_VALUE = 8
"""Places of a panel that are as quick to clear in a row as one value is to find and clear."""
PREFETCH = 8 * CACHE_LINE
"""Bytes asked for with each source: about what memory delivers meanwhile."""


class Expansion(NamedTuple):
    """Weighted sums of kernel values.

    The sources from ``groups[g]`` up to ``groups[g + 1]``, times their ``weights[k]``, count
    towards sum number ``outputs[g, k]``.
    """

    sources: Sources
    weights: np.ndarray
    groups: np.ndarray
    outputs: np.ndarray


class Panel(NamedTuple):
    lines: np.ndarray
    """All zero between uses."""
    extras: np.ndarray
    """A line of biases, one of offsets, and one for each huge column."""
    tile: np.ndarray
    """A line for each source of a tile, and one of zeros."""
    upcoming: np.ndarray
    """The bytes of dense rows to fetch into the cache while this panel is used."""


@kernel(allocates=False)
def pack(rows: Rows, targets: np.ndarray, panel: Panel, lanes: int) -> None:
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
    if len(panel.lines) <= CLEARED_PER_VALUE * lanes * (
        rows.starts[targets[0] + 1] - rows.starts[targets[0]]
    ):
        for at in range(len(panel.lines)):
            panel.lines[at] = 0
        return
    for lane, row in enumerate(targets):
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            panel.lines[np.uint64(rows.columns[at] * lanes + lane)] = 0


@kernel(allocates=False, forceinline=True)
def _sparse_dots(sources: Sources, first: int, start: np.ndarray, panel: Panel) -> None:
    """Line j of the tile becomes `start` plus u·v of source ``first + j`` with each lane."""
    lanes, dot = lane_count(panel.lines, LINE), repeat(0, panel.lines, LINE)
    for j in range(TILE):
        source = np.uint64(first + j)
        if (first + j) * PREFETCH < len(panel.upcoming):
            for ahead in range(0, PREFETCH, CACHE_LINE):
                prefetch(panel.upcoming, (first + j) * PREFETCH + ahead)
        if sources.whole[source]:
            dot = load(start, 0, LINE)
        at = sources.starts[source]
        while sources.columns[at] != NO_COLUMN:
            dot = fma(load(panel.lines, sources.columns[at] * lanes, LINE), sources.values[at], dot)
            at += np.uint64(1)
        store(panel.tile, j * lanes, dot)


@kernel(allocates=False)
def _dense_dots(sources: Sources, first: int, start: np.ndarray, panel: Panel) -> None:
    """`_sparse_dots` for sources that are a matrix."""
    tile, values, lanes = panel.tile, sources.values, lane_count(panel.lines, LINE)
    width = len(panel.lines) // lanes
    for j in range(TILE):
        store(tile, j * lanes, load(start, 0, LINE))
    for top in range(0, width, DEPTH):
        for j in range(0, TILE, QUAD):
            for lane in range(0, lanes, lane_count(tile, PART)):
                at = j * lanes + lane
                a, b = load(tile, at, PART), load(tile, at + lanes, PART)
                c, d = load(tile, at + 2 * lanes, PART), load(tile, at + 3 * lanes, PART)
                for column in range(top, min(top + DEPTH, width)):
                    theirs = load(panel.lines, column * lanes + lane, PART)
                    ours = (first + j) * width + column
                    a = fma(theirs, values[np.uint64(ours)], a)
                    b = fma(theirs, values[np.uint64(ours + width)], b)
                    c = fma(theirs, values[np.uint64(ours + 2 * width)], c)
                    d = fma(theirs, values[np.uint64(ours + 3 * width)], d)
                for k, dot in enumerate((a, b, c, d)):
                    store(tile, at + k * lanes, dot)


@kernel(allocates=False, forceinline=True)
def _value(
    sources: Any, source: int, dot: Any, terms: Any, panel: Panel, lane: int, lanes: int
) -> Any:
    """K(source, `WIDE` bytes of the panel's `lanes` from `lane` on), from their u·v."""
    (rbf_weight, poly_weight, slope, degree), row = terms, np.uint64(source)
    power = dot + (load(panel.extras, lane, WIDE) + sources.bias[row])
    for column in range(sources.huge.shape[1]):
        theirs, ours = (
            load(panel.extras, (2 + column) * lanes + lane, WIDE),
            sources.huge[row, column],
        )
        power = fma((theirs - ours) * -0.5, theirs - ours, power)
        dot = fma(theirs, ours, dot)
    value = exp2(power) * rbf_weight if rbf_weight else repeat(0, panel.lines, WIDE)
    if not poly_weight:
        return value
    base = fma(dot, slope, load(panel.extras, lanes + lane, WIDE) + sources.offset[row])
    product = base * poly_weight
    if degree == 1:
        return value + product
    for _ in range(degree - 2):
        product = product * base
    return fma(product, base, value)


@kernel(allocates=False, forceinline=True)
def _fill_tile(sources: Sources, first: int, terms: Any, panel: Panel) -> None:
    """Line j of the tile becomes K(source ``first + j``, each lane)."""
    tile, lanes = panel.tile, lane_count(panel.tile, LINE)
    gaussian = terms[0] == 1 and not terms[1] and not sources.huge.shape[1]
    start = panel.extras if gaussian else tile[TILE * lanes :]
    if len(sources.columns):
        _sparse_dots(sources, first, start, panel)
    else:
        _dense_dots(sources, first, start, panel)
    if gaussian:
        for j in range(TILE):
            bias = sources.bias[np.uint64(first + j)]
            if bias:
                store(tile, j * lanes, load(tile, j * lanes, LINE) + bias)
        for at in range(0, TILE * lanes, lane_count(tile, WIDE)):
            store(tile, at, exp2(load(tile, at, WIDE)))
        return
    for at in range(0, TILE * lanes, lane_count(tile, WIDE)):
        dot = load(tile, at, WIDE)
        store(tile, at, _value(sources, first + at // lanes, dot, terms, panel, at % lanes, lanes))


@kernel(allocates=False)
def fill_row(rows: Rows, source: int, terms: Any, panel: Panel, out: np.ndarray) -> None:
    """K(source, each lane), for a panel with a lane for each place in `out`."""
    entries = range(np.uint64(rows.starts[source]), np.uint64(rows.starts[source + 1]))
    for lane in range(0, len(out), lane_count(out, WIDE)):
        dot = repeat(0, out, WIDE)
        for at in entries:
            theirs = load(panel.lines, rows.columns[at] * len(out) + lane, WIDE)
            dot = fma(theirs, rows.values[at], dot)
        store(out, lane, _value(rows, source, dot, terms, panel, lane, len(out)))


@kernel(allocates=False)
def fill_gram(
    rows: Rows,
    targets: np.ndarray,
    place: int,
    sources: Sources,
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
        pack(rows, present, panel, lanes)
        end = min(column + lanes, len(sources.bias))
        for first in range(0, end, TILE):
            _fill_tile(sources, first, terms, panel)
            for j in range(TILE):
                store(out, (first + j) * stride + column, load(panel.tile, j * lanes, LINE))
            for lane in range(0, lanes if first < column else 0, QUAD):
                mirrored = load_columns(panel.tile, lane, lanes, TILE)
                for k in range(QUAD):
                    store(out, (column + lane + k) * stride + first, mirrored[k])
        # The square on the diagonal was computed from both sides, which may round apart.
        for i in range(column, end):
            for j in range(column, i):
                out[np.uint64(i * stride + j)] = out[np.uint64(j * stride + i)]
        _clear(rows, present, panel)


@kernel(allocates=False)
def _sum_panel(
    expansion: Expansion, terms: Any, panel: Panel, totals: np.ndarray, out: np.ndarray
) -> None:
    """A row of `out` for each lane, as `Expansion` describes. `totals` starts and ends as zeros."""
    (sources, weights, groups, outputs), lanes = expansion, lane_count(panel.lines, LINE)
    for group in range(len(outputs)):
        for first in range(groups[group], groups[group + 1], TILE):
            _fill_tile(sources, first, terms, panel)
            for k in range(len(weights)):
                place = outputs[group, k] * lanes
                for lane in range(0, lanes, lane_count(panel.tile, WIDE)):
                    total = repeat(0, panel.tile, WIDE)
                    for j in range(TILE):
                        values = load(panel.tile, j * lanes + lane, WIDE)
                        total = fma(values, weights[k, np.uint64(first + j)], total)
                    accumulate(totals, place + lane, total)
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
        pack(rows, targets[start : start + lanes], panel, lanes)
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
    lanes, part, finite = lane_count(panel.lines, LINE), lane_count(panel.lines, PART), True
    for start in range(0, len(X), lanes):
        for lane in range(0, min(lanes, len(X) - start), part):
            finite &= _transpose(X[start + lane :][:part], mapping, terms[1] != 0, panel, lane)
        upcoming = panel.upcoming[(start + lanes) * X.strides[0] :][: lanes * X.strides[0]]
        packed = Panel(panel.lines, panel.extras, panel.tile, upcoming)
        _sum_panel(expansion, terms, packed, totals, out[start : start + lanes])
    for at in range(len(panel.lines)):
        panel.lines[at] = 0
    return finite


@kernel(allocates=False)
def _transpose(X: np.ndarray, mapping: Any, has_offset: bool, panel: Panel, lane: int) -> bool:
    """Pack dense rows into a `PART` of each line, with the arithmetic of `Space.rows`."""
    (centre, scales, linear, constant), lines = mapping, panel.lines[lane:]
    lanes, width = lane_count(lines, LINE), X.shape[1]
    square = zero = repeat(0, lines, PART)
    whole = width - width % QUAD if len(X) == lane_count(lines, PART) else 0
    for first in range(0, whole, QUAD):
        columns = load_columns(X, first, width, zero)
        for k in range(QUAD):
            column = np.uint64(first + k)
            value = converted(columns[k] - centre[column], lines) * scales[column]
            store(lines, column * lanes, value)
            square = fma(value, value, square)
    for rest in range(whole, width):
        store(lines, rest * lanes, zero)
        for row in range(len(X)):
            lines[rest * lanes + row] = lines.dtype.type(X[row, rest] - centre[rest]) * scales[rest]
        value = load(lines, rest * lanes, PART)
        square = fma(value, value, square)
    offset = widened(zero) + constant
    for at in range(width if has_offset else 0):
        offset = fma(widened(load(lines, at * lanes, PART)), linear[at], offset)
    store(panel.extras, lane, square * -0.5)
    store(panel.extras, lanes + lane, converted(offset, lines))
    return all_lanes(zero + np.inf > square)
