"""One-way flows to connections: the two directions paired, pieces joined, copies counted once.

Flows are sorted by their endpoints and then by time, so that a connection is a run of rows.
Pauses are measured in whole seconds, as some logs have no finer times.
"""

import math
from collections import Counter

import numpy as np
import polars as pl

from flowsieve.readers.flows.keys import differs, sorted_flows
from flowsieve.records.limits import MAX_OPEN_FLOWS

COPIES = "flows that another interface saw too, counted once"
TRANSLATED = "inbound flows matched to a host behind NAT"
CROWDED_OUT = "connections ended early because too many were open"
_REOPENING_PAUSE = 5
"""Seconds, as in Zeek: a SYN after a longer pause starts another connection on the same ports."""
_CLOCK_SKEW = 2
"""Seconds by which two devices' records of the same packets may lie apart."""
_FEW_FLOWS = 32
"""An open connection with more is merged. Merging all would cost more than it saves."""
_TIME_BITS = 34
_OF_FIRST_FLOW = ("file", "row", "start", "source", "destination")
_ALIKE = ("slot", "observer", "start", "end", "packets", "bytes")
_PORTS = ("source port", "destination port")


class Pairing:
    """Takes spans of flows in order of time. Holds only the connections that may yet go on."""

    def __init__(self, counts: Counter[str], capacity: int = MAX_OPEN_FLOWS) -> None:
        self._counts, self._capacity = counts, capacity
        self._open = pl.DataFrame()

    def add(self, flows: pl.DataFrame, settled: float) -> pl.DataFrame | None:
        """The connections that no flow from the time `settled` on can continue, as they ended.

        Each has its first flow's endpoints, and columns "sent X" and "received X" as seen from
        that flow's sender, who need not be the one who began.
        """
        if not (parts := [part for part in (self._open, flows) if part.height]):
            return None
        flows = sorted_flows(pl.concat(parts))
        is_first = _first_flows(flows)
        connection, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
        ends = np.maximum.reduceat(flows["end"].to_numpy(), firsts)
        side = flows["side"].to_numpy()
        flows = flows.with_columns(slot=2 * connection + (side != side[firsts][connection]))
        is_over = self._are_over(flows, ends, settled)
        self._open = pl.DataFrame()
        if not is_over.all():
            goes_on = ~is_over[connection]
            self._open = _merged(flows.with_columns(last=ends[connection]).filter(goes_on))
        copies = _copies(flows)
        self._counts[COPIES] += int(is_over[connection[copies]].sum())
        self._counts[TRANSLATED] += int(is_over[connection[flows["translated"].to_numpy()]].sum())
        over = np.flatnonzero(is_over)
        return _totals(flows, copies, firsts, ends, over[np.argsort(ends[over], kind="stable")])

    def _are_over(self, flows: pl.DataFrame, ends: np.ndarray, settled: float) -> np.ndarray:
        if settled == math.inf:
            return np.ones(len(ends), bool)
        # One wait for all, so that connections come out in the order in which they ended.
        wait = flows.select(pl.col("timeout").max() + pl.col("resolution").max().fill_null(0))
        is_over = ends < settled - wait.item() - 1
        if (excess := int((~is_over).sum()) - self._capacity) > 0:
            self._counts[CROWDED_OUT] += excess
            is_over[np.argsort(ends, kind="stable")[: -self._capacity]] = True
        return is_over


def _pauses(is_new: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whole seconds from the latest earlier end in each run of rows. Huge where a run begins."""
    offset = np.cumsum(is_new) << _TIME_BITS
    latest = np.maximum.accumulate(offset + end.astype(np.int64))
    return offset + start.astype(np.int64) - np.append(0, latest[:-1])


def _first_flows(flows: pl.DataFrame) -> np.ndarray:
    """Which of the sorted flows start a connection."""
    allowed = pl.when("opens").then(_REOPENING_PAUSE).otherwise("timeout")
    # A record's times may lie anywhere in its aggregation interval.
    allowed += pl.when(pl.col("resolution") > 1).then("resolution").otherwise(0)
    start, end, key = (flows[name].to_numpy() for name in ("start", "end", "key"))
    return _pauses(differs(key), start, end) > flows.select(allowed).to_series().to_numpy()


def _copies(flows: pl.DataFrame) -> np.ndarray:
    """The rows of flows whose packets are counted in other rows.

    Where several observers saw one direction over the same time, the one that saw most is kept.
    Observers that follow one another, as when a route changes, all count.
    """
    slot = flows["slot"].to_numpy()
    places = np.flatnonzero(np.bincount(slot)[slot] > 1)
    shared = flows.select(*_ALIKE, "file", "resolution")[places].with_columns(place=places)
    is_twin = _twins(shared)
    twins = places[is_twin]
    is_seen_twice = pl.col("observer").min().over("slot") != pl.col("observer").max().over("slot")
    views = (
        shared.filter(~is_twin)
        .filter(is_seen_twice)
        .group_by("slot", "observer")
        .agg(
            "place",
            pl.col("start").min(),
            pl.col("end", "resolution").max(),
            pl.col("packets", "bytes").sum(),
        )
        .sort("slot", "start", "observer")
    )
    if views.is_empty():
        return twins
    slot, start, end = (views[name].to_numpy() for name in ("slot", "start", "end"))
    slack = _CLOCK_SKEW + views["resolution"].fill_null(0).to_numpy()
    views = views.with_columns(stretch=np.cumsum(_pauses(differs(slot), start, end) > slack))
    ranked = views.sort("packets", "bytes", descending=True, maintain_order=True)
    lesser = ranked.filter(~pl.col("stretch").is_first_distinct())["place"].explode().drop_nulls()
    return np.concatenate([twins, lesser.to_numpy()])


def _twins(flows: pl.DataFrame) -> np.ndarray:
    """Which flows repeat an earlier one in every way, the observer included.

    Either a file was given twice, or a router logged a flow both coming in and going out. Within
    a file, only flows with a duration of their own count, since lone packets may well be alike.
    """
    alike = flows.select(_ALIKE).hash_rows()
    if alike.n_unique() == len(alike):
        return np.zeros(len(alike), bool)
    is_timed = (pl.col("end") > pl.col("start")) & (pl.col("resolution").fill_null(0) <= 1)
    is_twin = pl.col("file") != pl.col("file").first().over("alike")
    is_twin |= ~pl.col("alike").is_first_distinct() & is_timed
    return flows.with_columns(alike=alike).select(is_twin).to_series().to_numpy()


def _merged(flows: pl.DataFrame) -> pl.DataFrame:
    """Open connections as one flow for each direction and observer, however long they last."""
    slot = flows["slot"].to_numpy()
    is_long = np.bincount(slot // 2)[slot // 2] > _FEW_FLOWS
    short, long = (flows.filter(kept) for kept in (~is_long, is_long))
    merged = (
        long.filter(~_twins(long))
        .group_by("slot", "observer", maintain_order=True)
        .agg(
            pl.col(*_OF_FIRST_FLOW, *_PORTS, "protocol", "key", "side", "opens").first(),
            pl.col("translated").all(),
            pl.col("packets", "bytes").sum(),
            pl.when(pl.col("payload").count() > 0).then(pl.col("payload").sum()).alias("payload"),
            pl.col("last", "role", "dropped", "timeout", "sampling", "resolution", "service").max(),
            pl.col("flags").bitwise_or(),
        )
        .with_columns(end="last")
    )
    return pl.concat([short, merged.select(short.columns)]).drop("slot", "last")


def _totals(
    flows: pl.DataFrame, copies: np.ndarray, firsts: np.ndarray, ends: np.ndarray, kept: np.ndarray
) -> pl.DataFrame:
    """The `kept` connections, in that order."""
    slot, size = flows["slot"].to_numpy(), 2 * len(firsts)
    sides = {}
    for name in ("packets", "bytes", "payload"):
        if flows[name].null_count() < flows.height:
            values = flows[name].to_numpy(writable=True)  # NaN where it is not known.
            values[copies] = 0
            sides[name] = np.bincount(slot, values, size)
    for name, combine, empty in (
        ("flags", np.bitwise_or, 0),
        ("role", np.add, 0),
        ("start", np.minimum, np.inf),
    ):
        values = flows[name].to_numpy()
        values = values.astype(np.int32) if name == "role" else values
        sides[name] = np.full(size, empty, values.dtype)
        combine.at(sides[name], slot, values)
    columns = {"end": pl.Series(ends[kept])}
    for name, values in sides.items():
        columns[f"sent {name}"] = pl.Series(values[2 * kept])
        columns[f"received {name}"] = pl.Series(values[2 * kept + 1])
    for name in ("sampling", "resolution"):
        if flows[name].null_count() < flows.height:
            most = np.fmax.reduceat(flows[name].to_numpy(), firsts)
            columns[name] = pl.Series(most[kept], nan_to_null=True)
    if flows["service"].null_count() < flows.height:
        named = flows.group_by(pl.col("slot") // 2).agg(pl.col("service").max()).sort("slot")
        columns["service"] = named["service"][kept]
    first = flows.select(*_OF_FIRST_FLOW, *_PORTS, "protocol", "dropped", "sampling", "resolution")
    return first[firsts[kept]].with_columns(**columns)
