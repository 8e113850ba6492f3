"""Batches of verdicts to groups of flagged records: each as it opens, grows and closes."""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from flowsieve.alerting.endpoints import endpoints
from flowsieve.alerting.flagged import Flagged
from flowsieve.alerting.group import Group, WorstRecord
from flowsieve.alerting.grouping import LONGEST, QUIET, Grouping
from flowsieve.alerting.noise import add_in_bulk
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
                self._group(Flagged.of(verdicts, rows, starts, ends, clock), verdicts.records.meta)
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

    def _group(self, flagged: Flagged, meta: pl.DataFrame) -> None:
        names = flagged.names

        def name(row: int) -> str:
            at = bisect_left(flagged.rows.data, row)
            members = tuple(names[places.item(at)] for places in flagged[1:4])
            place = meta.row(row)[:2] if math.isnan(start := flagged.starts.item(at)) else start
            return hashlib.sha256(ascii((members, place)).encode()).hexdigest()[:20]

        if self._announces:
            self._grouping.add(flagged.records(), name)
        else:
            add_in_bulk(self._grouping, flagged.merging_repeats(), name)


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


def _times(records: Records) -> tuple[np.ndarray, np.ndarray]:
    if records.schema.family == FAMILY and len(records):
        return start_and_end(records.table)
    times = records.meta["time"].to_numpy()
    return times, times
