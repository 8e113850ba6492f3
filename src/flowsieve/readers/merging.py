"""Connection logs that cover the same hours, as one stream in order of time.

A sensor writes its log in nearly the order in which connections end. That order is never changed,
so that a finished log gives what it gave while it grew. A record's place among other files' is
the latest end in its own file so far.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from flowsieve.records.connections import FAMILY
from flowsieve.records.records import (
    LATEST_LOGGING,
    Records,
    join_batches,
    start_and_end,
)

BATCH_ROWS = 100_000
"""Rows of small files that are gathered into a batch, as each batch has a fixed cost."""
OPENING_ROWS = 8
"""A file begins at the earliest end among this many of its first records."""
MOST_STRAGGLERS = 100
"""A rotated log may start with this many records that ended before the last one closed."""
NEIGHBOURS = 129
"""A time far ahead of the median of this many records from it on is wild."""
BY_START_RATIO = 10
"""A log is in order of start if its ends step back this many times as often as its starts."""


class _Piece(NamedTuple):
    records: Records
    keys: np.ndarray
    """Each record's place in time. They never fall."""
    first: int
    """The first record's position in its file."""

    def cut(self, rows: int) -> tuple["_Piece", "_Piece"]:
        table, meta = self.records.table, self.records.meta
        before = replace(self.records, table=table[:rows], meta=meta[:rows])
        after = Records(table[rows:], self.records.schema, meta[rows:])
        keys, first = self.keys, self.first
        return _Piece(before, keys[:rows], first), _Piece(after, keys[rows:], first + rows)


class _File:
    """A file being merged. It reads as far as its first records, to learn when it begins."""

    def __init__(self, batches: Iterable[Records]) -> None:
        self._batches, self._rows = iter(batches), 0
        self._by_start: bool | None = None
        self.pieces: list[_Piece] = []
        self.reach, self.is_finished = -math.inf, False
        self.read_on()
        self.start = self.pieces[-1].keys[0] if self._rows else -math.inf

    def read_on(self) -> None:
        for batch in self._batches:
            keys = self._keys(batch) if len(batch) else np.zeros(0)
            self.pieces.append(_Piece(batch, keys, self._rows))
            if len(batch):
                self._rows, self.reach = self._rows + len(batch), keys[-1]
                return
        self.is_finished = True

    def follow(self, reach: float) -> None:
        """If this file continues one that ended at `reach`, order all its records after that."""
        if self._rows:
            keys = self.pieces[-1].keys
            keys[:] = _following(keys, np.array([len(keys)]), np.array([reach]))
            self.reach = keys[-1]

    def _keys(self, batch: Records) -> np.ndarray:
        if batch.schema.family != FAMILY:
            return np.full(len(batch), self.reach)
        starts, ends = start_and_end(batch.table)
        if self._by_start is None:
            self._by_start = _is_by_start(starts, ends)
        keys = _running_latest(starts if self._by_start else ends, np.array([len(batch)]))
        is_wild = self.reach > keys[len(keys) // 2] + LATEST_LOGGING
        return keys if is_wild else np.maximum(keys, self.reach)


def merge_by_time(
    files: Iterable[Iterable[Records]], all_at_once: bool = False
) -> Iterator[Records]:
    """Every record, skipped row and count of `files`, which come in order of their first records.

    Memory holds a batch or two of each file that covers the present moment, and of the next one.
    With `all_at_once` it holds one of every file, and they may come in any order.
    """
    waiting = map(_File, files)
    opened = list(waiting) if all_at_once else []
    upcoming, reach = next(waiting, None), -math.inf
    while upcoming or opened:
        unfinished = [file for file in opened if not file.is_finished]
        horizon = min((file.reach for file in unfinished), default=math.inf)
        held = sum(len(piece.keys) for file in opened for piece in file.pieces)
        bound = min(horizon, np.nextafter(upcoming.start, -np.inf) if upcoming else math.inf)
        if unfinished or not upcoming or held >= BATCH_ROWS:
            yield from _release(opened, bound)
        if upcoming and upcoming.start <= horizon:
            # Whether the next file carries on from these shows only once they have ended.
            for file in unfinished:
                if sum(len(piece.keys) for piece in file.pieces) < BATCH_ROWS:
                    file.read_on()
            if all(file.is_finished for file in unfinished):
                upcoming.follow(max([reach, *(file.reach for file in opened)]))
            opened.append(upcoming)
            upcoming = next(waiting, None)
        elif unfinished:
            min(unfinished, key=lambda file: file.reach).read_on()
        reach = max([reach, *(file.reach for file in opened if file.is_finished)])
        opened = [file for file in opened if file.pieces or not file.is_finished]


def _release(files: list[_File], bound: float) -> Iterator[Records]:
    """One batch of all that is held up to this time, if there is any."""
    due = []
    for file in files:
        while file.pieces:
            piece = file.pieces[0]
            if (rows := int(np.searchsorted(piece.keys, bound, "right"))) == len(piece.keys):
                due.append(file.pieces.pop(0))
                continue
            if rows:
                before, file.pieces[0] = piece.cut(rows)
                due.append(before)
            break
    if due:
        keys = np.concatenate([piece.keys for piece in due])
        places = np.concatenate([piece.first + np.arange(len(piece.keys)) for piece in due])
        yield _in_order(join_batches(piece.records for piece in due), keys, places)


def merge_joined(records: Records, sizes: np.ndarray) -> Records:
    """`merge_by_time` for whole files that stand one after another, with `sizes` records each."""
    if not len(records):
        return records
    sizes, (starts, ends) = sizes[sizes > 0], start_and_end(records.table)
    firsts = np.cumsum(sizes) - sizes
    by_start = _is_by_start(starts, ends, firsts[1:])
    keys = _running_latest(starts if by_start else ends, sizes)
    reaches = np.maximum.accumulate(np.r_[-np.inf, keys[firsts[1:] - 1]])
    keys = _following(keys, sizes, reaches)
    return _in_order(records, keys, np.arange(len(keys)) - np.repeat(firsts, sizes))


def opening_times(records: Records, sizes: np.ndarray) -> np.ndarray:
    """When each of some files begins, from its first records; -inf for one that has none."""
    times = np.full(len(sizes), np.nan)
    if len(records) and records.schema.family == FAMILY:
        ends, firsts = start_and_end(records.table)[1], np.cumsum(sizes) - sizes
        for row in range(OPENING_ROWS):
            times[sizes > row] = np.fmin(times[sizes > row], ends[firsts[sizes > row] + row])
    return np.where(np.isnan(times), -np.inf, times)


def _in_order(records: Records, keys: np.ndarray, places: np.ndarray) -> Records:
    """Sort by `keys`, and ties by `places` in their files, as loggers take records in turns."""
    steps = np.diff(keys)
    if ((steps > 0) | (steps == 0) & (np.diff(places) > 0)).all():
        return records
    order = np.argsort(keys, kind="stable")
    is_tied = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[is_tied, False] | np.r_[False, is_tied])
    order[tied] = order[tied][np.lexsort((places[order[tied]], keys[order[tied]]))]
    # Polars gathers several times faster from one chunk.
    return replace(records, table=records.table.rechunk(), meta=records.meta.rechunk()).take(order)


def _is_by_start(starts: np.ndarray, ends: np.ndarray, firsts: np.ndarray | None = None) -> bool:
    """Whether a log is in order of start, as Argus's are. `firsts` are where other files begin."""
    falls = [np.diff(times) < 0 for times in (starts, ends)]
    by_start, by_end = (
        fall.sum() - (0 if firsts is None else fall[firsts - 1].sum()) for fall in falls
    )
    return bool(BY_START_RATIO * by_start < by_end)


def _running_latest(times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The latest time so far within each file, leaving out wild and unknown ones."""
    if (times[1:] >= times[:-1]).all() and not np.isnan(times[0]):
        return times.copy()
    frame = pl.DataFrame({"time": times, "file": np.repeat(np.arange(len(sizes)), sizes)})
    frame, time = frame.fill_nan(None).set_sorted("file"), pl.col("time")

    def latest(times: pl.Expr) -> np.ndarray:
        filled = times.cum_max().forward_fill().backward_fill()
        column = filled.over("file") if len(sizes) > 1 else filled
        return frame.select(column.fill_null(-math.inf)).to_series().to_numpy(writable=True)

    if ((keys := latest(time)) - times > LATEST_LOGGING).any():
        ahead = time.reverse().rolling_quantile(0.5, "higher", NEIGHBOURS, min_samples=1).reverse()
        return latest(pl.when(time <= ahead + LATEST_LOGGING).then(time))
    return keys


def _following(keys: np.ndarray, sizes: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Move a file's few stragglers past the `reach` of the files before it."""
    firsts, floors = np.cumsum(sizes) - sizes, np.repeat(np.nextafter(reaches, np.inf), sizes)
    early = np.add.reduceat(keys < floors, firsts, dtype=np.int64)
    follows = early <= np.minimum(sizes // 2, MOST_STRAGGLERS)
    follows &= keys[firsts] + LATEST_LOGGING >= reaches
    return np.where(np.repeat(follows, sizes), np.maximum(keys, floors), keys)
