"""Keeping the history small at any rate, without shortening any span.

Older rows of one channel (equal in every field) that arrived within the same small slice of a span
become one row with their totals. That blurs a window's far edge by at most one slice, and changes
no count of distinct values and no regularity, as each channel's latest rows stay as they are.
"""

from typing import NamedTuple

import numpy as np

from flowsieve.features.windows.clock import UNDO_ROWS
from flowsieve.features.windows.history import History
from flowsieve.features.windows.tallies import MOST_STARTS
from flowsieve.runtime.jit import kernel


class Level(NamedTuple):
    above: int
    """It applies only while the history has more rows than this."""
    exact: int
    """How many of each channel's latest rows stay as they are."""
    slices: int
    """Of each span."""


LEVELS = (
    Level(above=1 << 18, exact=1 << 15, slices=600),  # Floods alone.
    Level(above=1 << 21, exact=64, slices=100),  # About 200 MB of history.
    Level(above=1 << 21, exact=MOST_STARTS, slices=10),
)
MAX_ROWS = 13_000_000
"""Ten minutes at 20,000 connections a second fit, even if no two of them share a channel."""


def merge_rows(
    history: History, rows: np.ndarray, ids: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Those of `rows` that are left, with the others' totals added to them.

    `ids` has each history row's channel, and `spans` the shortest span that holds it.
    """
    for level in LEVELS:
        if len(rows) > level.above:
            state = ids, history.stamps, spans, history.totals, int(ids[rows].max())
            rows = rows[_merge(rows, *state, level.exact, level.slices)]
    return rows


def shed_rows(history: History, rows: np.ndarray, ids: np.ndarray, recent: int) -> np.ndarray:
    """At most MAX_ROWS. Channels seen once, before row `recent`, go first; then the oldest rows."""
    if len(rows) <= MAX_ROWS:
        return rows
    channels = ids[rows]
    one_offs = np.flatnonzero((np.bincount(channels) == 1)[channels] & (rows < recent))
    return np.delete(rows, one_offs[: len(rows) - MAX_ROWS])[-MAX_ROWS:]


@kernel
def later_rows(ids: np.ndarray) -> np.ndarray:
    """For each row, how many later ones have its id."""
    seen, later = np.zeros(ids.max() + 1, np.int32), np.empty(len(ids), np.int32)
    for row in range(len(ids) - 1, -1, -1):
        later[row] = seen[ids[row]]
        seen[ids[row]] += 1
    return later


@kernel
def _merge(
    rows: np.ndarray,
    ids: np.ndarray,
    stamps: np.ndarray,
    spans: np.ndarray,
    totals: np.ndarray,
    largest_id: int,
    exact: int,
    slices: int,
) -> np.ndarray:
    """Which rows stay. Of a slice's, it is the one nearest the middle, so that errors cancel."""
    stays = np.ones(len(rows), np.bool_)
    seen, holders = np.zeros(largest_id + 1, np.int32), np.full(largest_id + 1, -1, np.int32)
    for at in range(len(rows) - 1, -1, -1):
        row = rows[at]
        channel = ids[row]
        seen[channel] += 1
        if seen[channel] <= exact or at >= len(rows) - UNDO_ROWS - 1:
            continue
        holder, per_second = holders[channel], slices / spans[row]
        holders[channel] = at
        if holder < 0 or spans[rows[holder]] != spans[row]:
            continue
        place, other = stamps[row] * per_second, stamps[rows[holder]] * per_second
        middle = np.floor(place) + 0.5
        if np.floor(place) == np.floor(other):
            kept, dropped = (at, holder) if middle - place < other - middle else (holder, at)
            for flag in range(len(totals)):
                totals[flag, rows[kept]] += totals[flag, rows[dropped]]
            holders[channel], stays[dropped] = kept, False
    return stays
