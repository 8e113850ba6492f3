"""The rows that kernel values are summed over, in the form that needs the fewest multiply-adds.

Rows of traffic that are alike share most of their values. So each is stored as its difference from
the row before it, and u·vⱼ = u·vⱼ₋₁ + u·(vⱼ − vⱼ₋₁). Wide, dense rows are stored as a matrix.
"""

from typing import NamedTuple

import numpy as np

from flowsieve.learn.svm.space import Rows
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import bit_count, differing, load

TILE = 16
"""Sources computed and summed in one go. Rounding builds up along no more than these."""
MAX_SHRINKAGE = 4
"""A row that follows one with this many times its ‖v‖² would inherit too large an error."""
MAX_SQUARE = 1e3
"""A row with a larger ‖v‖² is stored whole, so that its distance from itself is exactly 0."""
SIGNATURE = 64
"""Bytes that stand for a row while rows are put in order: one for each bucket of columns."""
MIN_WINDOW = 16
"""Fewer candidates gain less than their signatures cost."""
NO_COLUMN = 2**32 - 1
"""Ends a row. The compiler would unroll a counted loop, which costs more branches than it saves."""


class Sources(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    """Empty if `values` is a dense matrix."""
    values: np.ndarray
    whole: np.ndarray
    """Which rows are stored as they are, and not as a difference."""
    bias: np.ndarray
    offset: np.ndarray
    huge: np.ndarray


def as_sources(rows: Rows, chosen: np.ndarray, dense_width: int, subtract: bool) -> Sources:
    """The chosen rows as a matrix of `dense_width` columns or, if that is 0, as sparse rows."""
    room = len(chosen) * dense_width or (1 + rows.starts[chosen + 1] - rows.starts[chosen]).sum()
    sources = Sources(
        np.empty(len(chosen), np.uint64),
        np.empty(0 if dense_width else room, np.uint32),
        np.zeros(room, rows.values.dtype),
        np.empty(len(chosen), bool),
        *(part[chosen] for part in (rows.bias, rows.offset, rows.huge)),
    )
    if dense_width:
        _scatter(rows, chosen, sources.values.reshape(len(chosen), dense_width))
    else:
        _list_values(rows, chosen, subtract, sources)
    return sources


def alike_in_turn(rows: Rows, chosen: np.ndarray, window: int) -> np.ndarray:
    """An order of `chosen` in which each row shares many values with the one before.

    The rows are sorted by pattern, and each is followed by the most alike of the next `window`.
    """
    order = np.argsort(rows.pattern[chosen])
    if window >= MIN_WINDOW:
        signatures = np.zeros((len(chosen), SIGNATURE), np.uint8)
        _follow_nearest(rows, chosen, window, signatures, order)
    return order


@kernel(allocates=False)
def _scatter(rows: Rows, chosen: np.ndarray, out: np.ndarray) -> None:
    for place, row in enumerate(chosen):
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            out[place, rows.columns[at]] = rows.values[at]


@kernel(allocates=False)
def _list_values(rows: Rows, chosen: np.ndarray, subtract: bool, out: Sources) -> None:
    """To `subtract` the last row, merge the two rows' columns, unless that is no shorter."""
    filled, before, before_end, longest = 0, 0, 0, 0.0
    for place, row in enumerate(chosen):
        start, end, square = rows.starts[row], rows.starts[row + 1], -2.0 * rows.bias[row]
        first, full, at = filled, filled + end - start, start
        whole = not (subtract and place % TILE and longest / MAX_SHRINKAGE <= square <= MAX_SQUARE)
        while not whole and filled < full and (at < end or before < before_end):
            ours = int(rows.columns[at]) if at < end else NO_COLUMN
            theirs = int(rows.columns[before]) if before < before_end else NO_COLUMN
            new = rows.values[at] if ours <= theirs else 0
            old = rows.values[before] if theirs <= ours else 0
            out.columns[filled], out.values[filled] = min(ours, theirs), new - old
            at, before = at + (ours <= theirs), before + (theirs <= ours)
            filled += new != old
        if whole := whole or filled == full:
            filled, longest = full, 0.0
            for k in range(end - start):
                to, origin = np.uint64(first + k), np.uint64(start + k)
                out.columns[to], out.values[to] = rows.columns[origin], rows.values[origin]
        out.starts[place], out.whole[place], out.columns[filled] = first, whole, NO_COLUMN
        filled += 1
        before, before_end, longest = start, end, max(longest, square)


@kernel(allocates=False)
def _follow_nearest(
    rows: Rows, chosen: np.ndarray, window: int, signatures: np.ndarray, order: np.ndarray
) -> None:
    for place, row in enumerate(chosen):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            bits = np.float32(rows.values[at]).view(np.uint32)
            signatures[place, rows.columns[at] % SIGNATURE] += 1 + bits % 251
    for place in range(1, len(order)):
        last, best, fewest = order[place - 1], place, SIGNATURE
        for other in range(place, min(place + window, len(order))):
            count = bit_count(
                differing(
                    load(signatures, last * SIGNATURE, SIGNATURE),
                    load(signatures, order[other] * SIGNATURE, SIGNATURE),
                )
            )
            if count < fewest:
                best, fewest = other, count
        order[place], order[best] = order[best], order[place]
