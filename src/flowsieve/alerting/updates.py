"""Batches of verdicts to groups of flagged records: each as it opens, grows and closes."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from flowsieve.alerting.endpoints import endpoints, kinds, port_names
from flowsieve.alerting.group import Group, WorstRecord
from flowsieve.alerting.grouping import LONGEST, QUIET, SLOT, STANDS_OUT, Grouping
from flowsieve.detector.scoring import Verdicts
from flowsieve.features.windows.clock import Clock
from flowsieve.records.connections import FAMILY
from flowsieve.records.records import Records, start_and_end


class GroupStream:
    def __init__(self, announce: bool, groups: Sequence[Group] = ()) -> None:
        """Without `announce`, a group is an update only when it closes."""
        self._announces, self._grouping = announce, Grouping(announce, groups)
        self._clock, self._now = Clock(), -math.inf

    @property
    def open(self) -> list[Group]:
        return list(self._grouping.open)

    def add(self, verdicts: Verdicts) -> list[Group]:
        """Call `explain` on these and on the open groups, before the next batch."""
        starts, ends = _times(verdicts.records)
        clock = self._clock.advance(ends, verdicts.records.meta["row"].to_numpy()).settled
        # While the clock is starting again, it keeps its last reading here.
        known = np.r_[self._now, clock]
        known = known[np.maximum.accumulate(np.isfinite(known) * np.arange(len(known)))]
        before, clock, self._now = known[:-1], known[1:], float(known[-1])
        # A wild duration would stretch its alert over all that follows.
        ends = np.where(ends > np.maximum(starts, clock) + LONGEST, starts, ends)
        flagged, set_back = verdicts.flagged, np.flatnonzero(clock < before - QUIET)
        for first, stop in pairwise([0, *set_back, len(clock)]):
            if len(rows := first + np.flatnonzero(flagged[first:stop])):
                self._group(verdicts, rows, starts[rows], ends[rows], clock[rows])
            self._grouping.expire(known[stop])
            if stop < len(clock):
                self._grouping.set_back(clock[stop])
        return self._take_updates()

    def finish(self, keep_open: bool) -> list[Group]:
        """Close the open groups, or else give those that grew since their last update."""
        if keep_open:
            self._grouping.announce_grown()
        else:
            self._grouping.close_all()
        return self._take_updates()

    def to_state(self) -> dict[str, Any]:
        groups = [group.to_state() for group in self._grouping.open]
        return {"open": groups, "clock": self._clock.to_state(), "now": self._now}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "GroupStream":
        """Raises KeyError, TypeError or ValueError unless it came from `to_state`."""
        stream = cls(True, [Group.from_state(group) for group in state["open"]])
        stream._clock = Clock.from_state(state["clock"])
        stream._now = msgspec.convert(state["now"], float)
        return stream

    def _take_updates(self) -> list[Group]:
        updates, self._grouping.updates = self._grouping.updates, []
        return updates

    def _group(
        self,
        verdicts: Verdicts,
        rows: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        clock: np.ndarray,
    ) -> None:
        records = verdicts.records
        if (parts := endpoints(records)) is None:
            members = kinds(records, verdicts.category).to_frame()[rows]
        else:
            members = parts.select("source", "target", "port", "protocol")[rows]
        sent, received = (_bytes(records, side, rows) for side in ("orig", "resp"))
        numbers = [starts, ends, verdicts.score[rows], sent, received, clock, np.ones_like(rows)]
        if not self._announces and (firsts := _runs(members, starts, clock)) is not None:
            members, (rows, numbers) = members[firsts], _merged(rows, numbers, firsts)
        if parts is None:
            names = [members.to_series()] * 3
        else:
            names = [members["source"], members["target"], port_names(members)]
        # A memoryview makes each Python number only when its turn comes.
        columns: list[Any] = [*map(_shared_strings, names), *(each.data for each in numbers)]

        def name(row: int) -> str:
            at = int(rows.searchsorted(row))
            source, target, port, start = (column[at] for column in columns[:4])
            place = records.meta.row(row)[:2] if math.isnan(start) else start
            return hashlib.sha256(ascii(((source, target, port), place)).encode()).hexdigest()[:20]

        self._grouping.add(zip(rows.data, *columns, strict=True), name)


def explain(groups: Sequence[Group], verdicts: Verdicts) -> None:
    """Describe each group's worst record, if it is in this batch. Only these get reasons."""
    if not (groups := [group for group in groups if group.worst_at >= 0]):
        return
    rows, which = np.unique([group.worst_at for group in groups], return_inverse=True)
    worst = verdicts.take(rows)
    places = worst.records.meta.select("file", "row", "time", worst.category)
    parts, reasons = endpoints(worst.records), worst.reasons(np.arange(len(rows))).per_row()
    fields = (places if parts is None else places.hstack(parts)).to_dicts()
    for group, at in zip(groups, which.tolist(), strict=True):
        group.worst, group.worst_at = WorstRecord(**fields[at], reasons=tuple(reasons[at])), -1


def _shared_strings(texts: pl.Series) -> list[str]:
    """Like `to_list`, but with one object for equal texts, which is hashed only once."""
    distinct = texts.unique()
    codes = texts.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return distinct.to_numpy()[codes].tolist()


def _runs(members: pl.DataFrame, starts: np.ndarray, clock: np.ndarray) -> np.ndarray | None:
    """Where each run of records begins that are sure to join the same alert; None if none do.

    Floods and beacons repeat one source, target and port. After enough repeats to stand out of
    any noise, the rest of a slot's can be grouped as one, with the same result.
    """
    repeats = np.zeros(len(starts), bool)
    slots = np.floor(clock / SLOT)
    repeats[1:] = (slots[1:] == slots[:-1]) & ~(np.abs(np.diff(starts)) > SLOT)
    for column in members:
        repeats[1:] &= column[1:].eq_missing(column[:-1]).to_numpy()
    positions = np.arange(len(starts))
    is_first = positions - np.maximum.accumulate(positions * ~repeats) <= STANDS_OUT + 1
    return None if is_first.all() else np.flatnonzero(is_first)


def _merged(
    rows: np.ndarray, numbers: list[np.ndarray], firsts: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each run, the row of its worst record, and its numbers as `Flagged` has them."""
    ways = (np.fmin, np.fmax, np.maximum, np.add, np.add, np.maximum, np.add)
    merged = [way.reduceat(values, firsts) for way, values in zip(ways, numbers, strict=True)]
    is_worst = numbers[2] == np.repeat(merged[2], merged[-1])
    return np.minimum.reduceat(np.where(is_worst, rows, rows[-1]), firsts), merged


def _times(records: Records) -> tuple[np.ndarray, np.ndarray]:
    if records.schema.family == FAMILY and len(records):
        return start_and_end(records.table)
    times = records.meta["time"].to_numpy()
    return times, times


def _bytes(records: Records, side: str, rows: np.ndarray) -> np.ndarray:
    """Of the payload, as a hunt counts them. Zero where the records do not tell."""
    if records.schema.family != FAMILY or f"{side}_bytes" not in records.table.columns:
        return np.zeros(len(rows))
    sizes = records.table[f"{side}_bytes"].to_numpy()[rows].astype(float)
    return np.where((sizes > 0) & (sizes < 2.0**63), sizes, 0)
