"""The time of a stream of records, taken in the order they arrive.

The clock is the running maximum of end times. A leap ahead may be a pause in the traffic or a few
wild timestamps, and only later records can tell. So the clock follows every leap, and takes it
back if the stream soon returns to the earlier time.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from flowsieve.records.records import LATEST_LOGGING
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
_COUNTERS = {
    "settled": -np.inf,
    "began": -np.inf,  # The first reading since the clock last started.
    "since_leap": 0,
    "late_run": 0,
    "very_late_run": 0,
    "credit": UNDO_CREDIT,
}


class Ticks(NamedTuple):
    """An entry for each record. Times are -inf until one is known."""

    now: np.ndarray
    settled: np.ndarray
    """Like `now`, but it waits for `FEW_ROWS` records before it follows a leap."""
    undone: np.ndarray
    """How many of the records just before this one turned out to be wild, or RESTART."""


class Clock:
    """Its readings never depend on where batches are cut."""

    def __init__(self, leap: float = LEAP) -> None:
        self.leap = float(leap)
        self._recent = np.full(_KEPT, -np.inf)
        self._counters = np.array(list(_COUNTERS.values()))

    @classmethod
    def at(cls, now: float, leap: float = LEAP) -> Self:
        """A clock that has long been running, and reads `now`."""
        running = {"leap": leap, "recent": [now] * _KEPT, "settled": now, "since_leap": FEW_ROWS}
        return cls.from_state(_COUNTERS | running)

    def advance(self, ends: np.ndarray, rows: np.ndarray | None = None) -> Ticks:
        """`ends` may hold NaN. `rows` number the records from 1 in each file."""
        count = len(ends)
        ticks = Ticks(np.empty(count), np.empty(count), np.empty(count, np.int8))
        stamps = np.empty(_KEPT + count)
        stamps[:_KEPT] = self._recent
        rows = np.zeros(count, np.int64) if rows is None else np.array(rows, np.int64)
        _advance(np.array(ends, float), rows, self.leap, stamps, self._counters, *ticks)
        self._recent = stamps[-_KEPT:].copy()
        return ticks

    def to_state(self) -> dict[str, Any]:
        counters = dict(zip(_COUNTERS, self._counters.tolist(), strict=True))
        return {"leap": self.leap, "recent": self._recent.tolist(), **counters}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError if it is not a clock's state."""
        clock = cls(state["leap"])
        clock._recent[:] = np.reshape(state["recent"], _KEPT)
        clock._counters[:] = [float(state[name]) for name in _COUNTERS]
        if np.isnan([clock.leap, *clock._recent, *clock._counters]).any():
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
    counters: np.ndarray,
    nows: np.ndarray,
    settleds: np.ndarray,
    undones: np.ndarray,
) -> None:
    settled, began, since_leap, late, very_late, credit = counters
    for new in range(len(ends)):
        at, end, undone = new + _KEPT, ends[new], 0
        credit = min(credit + 1, UNDO_CREDIT)
        if end < stamps[at - 1] - leap and rows[new] != 1:
            undone = _wild_rows(stamps, at, end, leap)
            if undone > 1 and credit < UNDO_PRICE:
                undone = 0
            credit -= UNDO_PRICE * (undone > 1)
        now = stamps[at - 1 - undone]
        late = late + 1 if end < now - LEAP else 0
        very_late = very_late + 1 if end < now - FAR_BEHIND else 0
        # A file whose first records are all behind is from another time or another sensor.
        is_earlier_file = very_late == rows[new] == 1 or late == rows[new] == FEW_ROWS
        is_same_file = rows[new] == 1 and end == began < now
        if very_late == BEHIND_RUN or is_earlier_file or is_same_file:
            stamps[at - _KEPT : at] = now = settled = -np.inf
            undone, late, very_late = RESTART, 0, 0
        since_leap = 0 if end - now > leap else since_leap + 1
        if end > now:
            began, now = (end if now == -np.inf else began), end
        for row in range(at - max(undone, 0), at + 1):
            stamps[row] = now
        settled = now if since_leap >= FEW_ROWS else min(max(settled, stamps[at - FEW_ROWS]), now)
        nows[new], settleds[new], undones[new] = now, settled, undone
    for place, value in enumerate((settled, began, since_leap, late, very_late, credit)):
        counters[place] = value
