"""The one engine behind every window feature.

Records are appended to a history, over which the windows slide. When it is full, the rows that no
window can reach are dropped, busy channels are compacted, and keys and tallies are rebuilt from
the rest. So the history and the clock are all there is to save.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowsieve.features.windows import tallies
from flowsieve.features.windows.clock import FAR_BEHIND, LEAP, UNDO_ROWS, Clock, Ticks
from flowsieve.features.windows.compaction import later_rows, merge_rows, shed_rows
from flowsieve.features.windows.definition import Span, Window
from flowsieve.features.windows.history import History
from flowsieve.features.windows.keys import Key
from flowsieve.runtime.threads import map_threads

CAPACITY = 1 << 19
"""Rows. The history grows and shrinks in steps of this many."""
MOST_ROOM = 1 << 21
"""A history has room for as many rows again, up to this, so that rebuilding costs a share only."""
ROWS_FOR_THREADS = 5_000
EVERY = "every"
"""The flag that every record has."""


class Measure(NamedTuple):
    """One tally. Windows that need the same one share it."""

    kind: str
    span: Span
    key: frozenset[str]
    finer: frozenset[str]
    flag: str = EVERY


class Engine:
    """Takes constant time for each record, whatever the spans and the rate."""

    def __init__(
        self, windows: Sequence[Window], leap: float = LEAP, capacity: int = CAPACITY
    ) -> None:
        self._plans = {window: _measures(window) for window in windows}
        self._measures = {measure for plan in self._plans.values() for measure in plan}
        self._spans = sorted({window.span for window in windows})
        self._channel = frozenset().union(*(measure.finer for measure in self._measures))
        self.fields = sorted(self._channel)
        self.flags = sorted({measure.flag for measure in self._measures} - {EVERY})
        self.forgotten = 0
        """Records dropped early, to stay within `compaction.MAX_ROWS`."""
        self._clock, self._capacity = Clock(leap), capacity
        self._history = History(len(self.fields), 1 + len(self.flags))
        chained = {m.key for m in self._measures if m.kind == "regularity" or m.span.latest}
        self._keys = {
            key: self._new_key(key, key in chained)
            for key in {key for measure in self._measures for key in (measure.key, measure.finer)}
        }
        self._history.keep(np.arange(0), capacity)
        self._rebuild()

    def push(
        self,
        values: Mapping[str, np.ndarray],
        starts: np.ndarray,
        ends: np.ndarray,
        rows: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """Each window's column for these records, from their `values` of every field and flag."""
        ticks, history = self._clock.advance(ends, rows), self._history
        starts = np.where(ends < ticks.now - FAR_BEHIND, ticks.now, starts)
        columns = {window.name: np.empty(len(ends), np.float32) for window in self._plans}
        done = 0
        while done < len(ends):
            if history.size == history.capacity:
                self._make_room()
            part = slice(done, min(len(ends), done + history.capacity - history.size))
            new = slice(history.size, history.size + part.stop - done)
            for at, field in enumerate(self.fields):
                history.fields[at, new] = values[field][part]
            for at, flag in enumerate([EVERY, *self.flags]):
                history.totals[at, new] = values[flag][part] if at else 1
            history.starts[new] = starts[part]
            measured = self._measure(Ticks(*(column[part] for column in ticks)))
            for window, plan in self._plans.items():
                _combine(window, [measured[one] for one in plan], columns[window.name][part])
            done = part.stop
        return columns

    def to_state(self) -> dict[str, np.ndarray]:
        clock = {f"clock_{name}": np.array(value) for name, value in self._clock.to_state().items()}
        return clock | self._history.to_state(min(map(self._history.first_reachable, self._spans)))

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        """Raises KeyError, TypeError or ValueError if it is not the state of such an engine."""
        self._clock = Clock.from_state({name.removeprefix("clock_"): state[name] for name in state})
        self._history.load(state, MOST_ROOM)
        self._rebuild()

    def _new_key(self, fields: Iterable[str], is_chained: bool = False) -> Key:
        return Key(sorted(map(self.fields.index, fields)), is_chained)

    def _ids(self, fields: frozenset[str], first: int) -> np.ndarray:
        """Of the history's rows from `first` on."""
        if self._first_numbered.get(fields, math.inf) <= first:
            key = self._keys[fields]
        else:
            (key := self._new_key(fields)).reset(first, self._history.size)
        key.extend(self._history.fields, self._history.size)
        return key.ids

    def _make_room(self) -> None:
        rows = self._rows_to_keep()
        self._tallies.clear()
        room = min(max(len(rows), 1), MOST_ROOM - self._capacity)
        self._history.keep(rows, room + -(len(rows) + room) % self._capacity)
        self._rebuild()

    def _rows_to_keep(self) -> np.ndarray:
        history = self._history
        firsts = {span: history.first_reachable(span) for span in self._spans}
        oldest = min(firsts.values())
        rows = np.arange(oldest, history.size, dtype=np.int32)
        is_needed = rows >= history.size - UNDO_ROWS - 1
        for span, key in {(measure.span, measure.key) for measure in self._measures}:
            is_held = rows >= firsts[span]
            if span.latest:
                ids = self._ids(key, oldest)[oldest : history.size]
                is_held &= later_rows(ids) < span.latest
            is_needed |= is_held
        rows = rows[is_needed]
        if len(rows) <= self._capacity // 2:
            return rows
        ids = self._ids(self._channel, oldest)
        if all(span.seconds < math.inf and span == Span(span.seconds) for span in self._spans):
            seconds = np.empty(history.size, np.float32)
            for span in reversed(self._spans):
                seconds[firsts[span] :] = span.seconds
            rows = merge_rows(history, rows, ids, seconds)
        kept = shed_rows(history, rows, ids, firsts[self._spans[0]])
        if len(kept) < len(rows):
            self.forgotten += int(history.totals[0, rows].sum() - history.totals[0, kept].sum())
        return kept

    def _rebuild(self) -> None:
        history = self._history
        self._oldest = {span: history.first_reachable(span) for span in self._spans}
        firsts = {measure: self._oldest[measure.span] for measure in self._measures}
        self._first_numbered = {
            key: min(first for one, first in firsts.items() if key in (one.key, one.finer))
            for key in self._keys
        }
        for key, first in self._first_numbered.items():
            self._keys[key].reset(first, history.capacity)
        self._tallies = {measure: self._new_tally(measure, at) for measure, at in firsts.items()}

    def _new_tally(self, measure: Measure, left: int) -> tallies.Tally:
        key, finer = self._keys[measure.key], self._keys[measure.finer]
        flags = self._history.totals[[EVERY, *self.flags].index(measure.flag)]
        if measure.kind == "regularity":
            return tallies.regularity(key, self._history.starts)
        if measure.kind == "distinct":
            return tallies.distinct(key, finer, left)
        if measure.span.latest:
            return tallies.latest_total(key, finer, flags, measure.span.latest)
        total = tallies.total(finer, flags, left)
        if measure.span.current:
            return total
        return lambda start, first, now: total(start, first, now) - flags[start:][: len(first)]

    def _measure(self, ticks: Ticks) -> dict[Measure, np.ndarray]:
        history, start, count = self._history, self._history.size, len(ticks.now)
        firsts = history.stamp(ticks, self._clock.leap, self._oldest)
        map_if_large(
            lambda key: key.extend(history.fields, history.size), self._keys.values(), count
        )

        def run(measure: Measure) -> np.ndarray:
            return self._tallies[measure](start, firsts[self._spans.index(measure.span)], ticks.now)

        return dict(zip(self._tallies, map_if_large(run, self._tallies, count), strict=True))


def map_if_large(work: Callable, jobs: Iterable, rows: int) -> list:
    """`work` on each job, on threads if there are enough rows to pay for them."""
    return map_threads(work, jobs) if rows > ROWS_FOR_THREADS else list(map(work, jobs))


def _measures(window: Window) -> list[Measure]:
    """The tally that is the window's value, or the two whose ratio it is."""
    statistic, key = window.statistic, frozenset(window.key)
    count = Measure("total", window.span, key, key | set(statistic.among))
    finer = count.finer | {statistic.field}
    distinct = Measure("distinct", window.span, key, finer)
    return {
        "count": [count],
        "share": [count._replace(flag=statistic.field), count],
        "same": [count._replace(finer=finer), count],
        "distinct": [distinct],
        "variety": [distinct, count],
        "regularity": [count._replace(kind="regularity")],
    }[statistic.kind]


def _combine(window: Window, measured: list[np.ndarray], values: np.ndarray) -> None:
    if len(measured) == 1:
        np.minimum(measured[0], window.statistic.ceiling, out=values)
        return
    part, whole = measured
    if window.statistic.kind == "variety":
        part = np.where(part > 1, part, 0)
    np.divide(part, np.maximum(whole, 1), out=values)
