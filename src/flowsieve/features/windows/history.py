"""The rows that windows slide over, and where each new row's window begins."""

import math
from collections.abc import Mapping

import numpy as np

from flowsieve.features.windows.clock import RESTART, UNDO_ROWS, Ticks
from flowsieve.features.windows.definition import Span
from flowsieve.runtime.jit import kernel

ALONE = -1
"""In place of a window's first row: the window holds only its own record."""
CHEAP_SLIDE = 256
"""Rows. A lone record that leaps ahead is probably wild, and slides no window further than this."""


class History:
    """A column for each row. A row is one record or, once compacted, several like ones."""

    def __init__(self, fields: int, totals: int) -> None:
        self.fields = np.empty((fields, 0), np.uint64)
        self.totals = np.empty((totals, 0), np.int32)
        """How many of the row's records have each flag. The first flag is that of every record."""
        self.starts = np.empty(0)
        self.stamps = np.empty(0)
        """The clock when the row arrived. These never fall from `floor` on."""
        self.floor = self.size = self.capacity = 0
        """No window sees the rows before `floor`, where the clock last started again."""

    def first_reachable(self, span: Span) -> int:
        """The oldest row that a window may yet hold, even if the clock takes back a leap."""
        if self.size - self.floor <= UNDO_ROWS or span.seconds == math.inf:
            return max(self.floor, self.size - span.records)
        since = self.stamps[self.size - UNDO_ROWS - 1] - span.seconds
        first = self.floor + int(np.searchsorted(self.stamps[self.floor : self.size], since))
        return max(first, self.size - span.records)

    def keep(self, rows: np.ndarray, room: int) -> None:
        """Drop all but these rows, and leave room for that many more."""
        self.floor, self.size, self.capacity = 0, len(rows), len(rows) + room
        is_stretch = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        kept = slice(rows[0], rows[-1] + 1) if is_stretch else rows
        for name in ("fields", "totals", "starts", "stamps"):
            old = new = getattr(self, name)
            if old.shape[-1] != self.capacity:
                new = np.empty((*old.shape[:-1], self.capacity), old.dtype)
            for source, target in zip(np.atleast_2d(old), np.atleast_2d(new), strict=True):
                target[: self.size] = source[kept]
            setattr(self, name, new)

    def stamp(self, ticks: Ticks, leap: float, spans: Mapping[Span, int]) -> np.ndarray:
        """Add rows with these times. Gives, for each span and new row, its window's first row.

        `spans` has the oldest row that each may reach, which a damaged state cannot then pass.
        """
        seconds = np.array([span.seconds for span in spans], float)
        records = np.array([span.records for span in spans], np.int64)
        firsts = np.empty((len(spans), len(ticks.now)), np.int32)
        state = self.stamps, self.size, self.floor
        self.floor = _stamp(ticks.now, ticks.undone, leap, seconds, records, *state, firsts)
        self.size += len(ticks.now)
        oldest = np.array(list(spans.values()), np.int32)[:, None]
        return np.maximum(firsts, oldest, out=firsts, where=firsts != ALONE)

    def to_state(self, first: int) -> dict[str, np.ndarray]:
        rows = slice(first, self.size)
        return {
            "fields": self.fields[:, rows].copy(),
            "totals": self.totals[:, rows].copy(),
            "starts": self.starts[rows].copy(),
            "stamps": self.stamps[rows].copy(),
            "room": np.array(self.capacity - self.size),
        }

    def load(self, state: Mapping[str, np.ndarray], most_room: int) -> None:
        """Raises KeyError, TypeError or ValueError if the arrays are not such a history's."""
        size, room = len(state["starts"]), int(state["room"])
        shapes = [state[name].shape for name in ("fields", "totals", "starts", "stamps")]
        if shapes != [(len(self.fields), size), (len(self.totals), size), (size,), (size,)]:
            raise ValueError("the window history has the wrong shape")
        self.fields = state["fields"].astype(np.uint64, casting="safe")
        self.totals = state["totals"].astype(np.int32, casting="safe")
        self.starts, self.stamps = state["starts"].astype(float), state["stamps"].astype(float)
        if not (0 <= room <= most_room and (self.stamps[:-1] <= self.stamps[1:]).all()):
            raise ValueError("the window history is out of order")
        self.keep(np.arange(size), room)


@kernel(inline="always")
def _search(stamps: np.ndarray, low: int, high: int, since: float) -> int:
    """The first row from `low` that is not stamped before `since`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if stamps[middle] < since else (low, middle)
    return low


@kernel
def _stamp(
    nows: np.ndarray,
    undones: np.ndarray,
    leap: float,
    seconds: np.ndarray,
    records: np.ndarray,
    stamps: np.ndarray,
    start: int,
    floor: int,
    firsts: np.ndarray,
) -> int:
    lefts = np.full(len(seconds), -1)
    for new in range(len(nows)):
        row, now, undone = start + new, nows[new], undones[new]
        if undone == RESTART:
            floor = row
        for earlier in range(max(row - max(undone, 0), floor), row + 1):
            stamps[earlier] = now
        has_leapt = row > floor and now - stamps[row - 1] > leap
        for span in range(len(seconds)):
            left, since = lefts[span], now - seconds[span]
            lowest = max(floor, row + 1 - records[span])
            if has_leapt:
                left = _search(stamps, lowest, row, stamps[row - 1] - seconds[span])
                first = _search(stamps, left, row, since)
                first = ALONE if first == row else left if first - left > CHEAP_SLIDE else first
            elif undone or left < lowest:
                first = left = _search(stamps, lowest, row, since)
            else:
                while left < row and stamps[left] < since:
                    left += 1
                first = left
            lefts[span], firsts[span, new] = left, first
    return floor
