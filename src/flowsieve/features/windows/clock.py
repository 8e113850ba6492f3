"""The time of a stream of records, taken in the order they arrive.

The clock is the running maximum of end times. A leap ahead may be a pause in the traffic or a few
wild timestamps, and only later records can tell. So the clock follows every leap, and takes it
back if the stream soon returns to the earlier time.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from flowsieve.records.records import LATEST_LOGGING
from flowsieve.records.records import start_and_end as start_and_end
from flowsieve.runtime.jit import kernel

LEAP = LATEST_LOGGING
"""Seconds. Smaller steps, ahead or back, are normal."""
UNDO_ROWS = 64
"""A leap that this many records have followed is true, and is never taken back."""
FEW_ROWS = 8
"""Enough records to trust for the time being: after a leap, or at the start of a file."""
FAR_BEHIND = 7800.0
"""Seconds. No sensor logs a connection this long after its end..."""
BEHIND_RUN = 100
"""...so this many such records in a row mean that the clock is wrong, and it starts again."""
UNDO_PRICE, UNDO_CREDIT = 1_000, 100_000
"""Taking back several rows slides whole windows. Each record earns one credit towards that, so
that two interleaved sensors whose clocks differ cannot make the work quadratic."""

RESTART = -1
_KEPT = UNDO_ROWS + 1


class Ticks(NamedTuple):
    """An entry for each record. Times are -inf until one is known."""

    now: np.ndarray
    settled: np.ndarray
    """Like `now`, but it waits for `FEW_ROWS` records before it follows a leap."""
    undone: np.ndarray
    """How many of the records just before this one turned out to be wild, or RESTART."""
    began: np.ndarray
    """Since when the stream has run without an outage."""


class Clock:
    """Its readings never depend on where batches are cut."""

    def __init__(self, leap: float = LEAP) -> None:
        self.leap = float(leap)
        self._recent = np.full((2, _KEPT), -np.inf)
        """`now` and `began` of the latest records."""
        self._counters = np.array([-np.inf, 0, 0, 0, UNDO_CREDIT])
        """`settled`; records since a leap; the runs of late and very late records; the credit."""

    @classmethod
    def at(cls, now: float, leap: float = LEAP) -> Self:
        """A clock that has long been running, and reads `now`."""
        clock = cls(leap)
        clock._recent[0], clock._counters[:2] = now, (now, FEW_ROWS)
        clock._recent[1] = now - FAR_BEHIND
        return clock

    def advance(self, ends: np.ndarray, rows: np.ndarray | None = None) -> Ticks:
        """`ends` may hold NaN. `rows` number the records from 1 in each file."""
        count = len(ends)
        ticks = Ticks(np.empty(count), np.empty(count), np.empty(count, np.int8), np.empty(count))
        recent = np.empty((2, _KEPT + count))
        recent[:, :_KEPT] = self._recent
        rows = np.zeros(count, np.int64) if rows is None else np.array(rows, np.int64)
        _advance(np.array(ends, float), rows, self.leap, *recent, self._counters, *ticks)
        self._recent = recent[:, -_KEPT:].copy()
        return ticks

    def to_state(self) -> dict[str, Any]:
        (now, began), counters = self._recent.tolist(), self._counters.tolist()
        return {"leap": self.leap, "now": now, "began": began, "counters": counters}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError if it is not a clock's state."""
        clock = cls(state["leap"])
        clock._recent[:] = np.reshape([state["now"], state["began"]], clock._recent.shape)
        clock._counters[:] = np.reshape(state["counters"], clock._counters.shape)
        if np.isnan(clock._recent).any() or np.isnan(clock._counters).any():
            raise ValueError("a clock's reading is not a number")
        return clock


@kernel
def _wild_rows(stamps: np.ndarray, at: int, end: float, leap: float) -> int:
    """How many rows before `at` followed a leap that a record ending at `end` contradicts."""
    wild = 0
    while wild < UNDO_ROWS and stamps[at - 1 - wild] > end + leap:
        wild += 1
    before = stamps[at - 1 - wild]
    if stamps[at - wild] - before <= leap or before > end + leap:
        return 0
    return wild if before > -np.inf or wild <= FEW_ROWS else 0


@kernel
def _advance(
    ends: np.ndarray,
    rows: np.ndarray,
    leap: float,
    stamps: np.ndarray,
    beginnings: np.ndarray,
    counters: np.ndarray,
    nows: np.ndarray,
    settleds: np.ndarray,
    undones: np.ndarray,
    begans: np.ndarray,
) -> None:
    settled, since_leap, late, very_late, credit = counters
    for new in range(len(ends)):
        at, end, undone = new + _KEPT, ends[new], 0
        credit = min(credit + 1, UNDO_CREDIT)
        if end < stamps[at - 1] - leap and rows[new] != 1:
            undone = _wild_rows(stamps, at, end, leap)
            if undone > 1 and credit < UNDO_PRICE:
                undone = 0
            credit -= UNDO_PRICE * (undone > 1)
        now, began = stamps[at - 1 - undone], beginnings[at - 1 - undone]
        late = late + 1 if end < now - LEAP else 0
        very_late = very_late + 1 if end < now - FAR_BEHIND else 0
        # A file whose first records are all behind is from another time or another sensor.
        is_earlier_file = very_late == rows[new] == 1 or late == rows[new] == FEW_ROWS
        is_same_file = rows[new] == 1 and end == began < now
        if very_late == BEHIND_RUN or is_earlier_file or is_same_file:
            stamps[at - _KEPT : at] = now = settled = -np.inf
            undone, late, very_late = RESTART, 0, 0
        since_leap += 1
        if end - now > leap:
            since_leap = 0
            # In sparse traffic a pause is no outage.
            if stamps[at - FEW_ROWS] == -np.inf or now - stamps[at - _KEPT] < end - now:
                began = end
        if end > now:
            now = end
        for row in range(at - max(undone, 0), at + 1):
            stamps[row], beginnings[row] = now, began
        settled = now if since_leap >= FEW_ROWS else min(max(settled, stamps[at - FEW_ROWS]), now)
        nows[new], settleds[new], undones[new], begans[new] = now, settled, undone, began
    counters[0], counters[1], counters[2] = settled, since_leap, late
    counters[3], counters[4] = very_late, credit
