"""One-way flows to connections: the two directions paired, pieces joined, copies counted once.

In order of their endpoints and then of time, a connection is a run of flows. Only the few columns
that show where runs begin are put in that order; the rest are added up from where they stand.
Pauses are measured in whole seconds, as some logs have no finer times.
"""

import math
from collections import Counter

import numpy as np
import polars as pl

from flowsieve.readers.flows.keys import ordered
from flowsieve.readers.sensors.flow_order import differs, stable_order
from flowsieve.records.limits import MAX_OPEN_FLOWS
from flowsieve.runtime.threads import map_threads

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
_COUNTS = ("packets", "bytes", "payload")
_TOTALS: dict[str, tuple[np.ufunc, np.generic]] = {
    **dict.fromkeys(_COUNTS, (np.add, np.float64(0))),
    **dict.fromkeys(("sampling", "resolution"), (np.fmax, np.float64("nan"))),
    "flags": (np.bitwise_or, np.int16(0)),
    "role": (np.add, np.int32(0)),
    "start": (np.minimum, np.float64("inf")),
}
"""How each column is combined over one direction's flows, and its value if there are none."""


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
        flows, order, is_new = ordered(pl.concat(parts).rechunk())
        connection, slot, firsts, ends = _connections(flows, order, is_new)
        is_over = self._are_over(flows, ends, settled)
        self._open = pl.DataFrame()
        if not is_over.all():
            held = np.flatnonzero(~is_over[connection])
            last = ends[connection[held]]
            self._open = _merged(flows[order[held]].with_columns(slot=slot[held], last=last))
        over = np.flatnonzero(is_over)
        over, copies = over[stable_order(ends[over])], _copies(flows, order, slot)
        # Each flow's total: what the connections that are over sent, what they received, a spare.
        spare = 2 * len(over)
        total_of_slot = np.full((len(firsts), 2), spare, np.int32)
        total_of_slot[over, 0], total_of_slot[over, 1] = np.arange(spare).reshape(2, -1)
        totals = np.empty_like(order)
        totals[order] = total_of_slot.ravel()[slot]
        self._counts[COPIES] += int((totals[copies] < spare).sum())
        self._counts[TRANSLATED] += int((totals[flows["translated"].arg_true()] < spare).sum())
        return _totals(flows, copies, totals, firsts[over]).with_columns(end=ends[over])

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


def _connections(
    flows: pl.DataFrame, order: np.ndarray, is_new: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The connection and slot of each flow in `order`, and each connection's first row and end.

    A slot is one direction of a connection: twice its number, and 1 more for the replies.
    """
    allowed = pl.when("opens").then(_REOPENING_PAUSE).otherwise("timeout")
    # A record's times may lie anywhere in its aggregation interval.
    allowed += pl.when(pl.col("resolution") > 1).then("resolution").otherwise(0).cast(pl.Int32)
    needed = flows.select("start", "end", "side", allowed=allowed)
    start, end, side, longest = map_threads(lambda column: column.to_numpy()[order], needed)
    is_first = _pauses(is_new, start, end) > longest
    connection, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    ends = end[firsts]
    np.maximum.at(ends, connection, end)
    return connection, 2 * connection + (side != side[firsts][connection]), order[firsts], ends


def _pauses(is_new: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whole seconds from the latest earlier end in each run of rows. Huge where a run begins."""
    offset = np.cumsum(is_new)
    offset <<= _TIME_BITS
    latest = np.add(offset, end, dtype=np.int64, casting="unsafe")
    pauses = np.add(offset, start, dtype=np.int64, casting="unsafe", out=offset)
    pauses[1:] -= np.maximum.accumulate(latest, out=latest)[:-1]
    return pauses


def _copies(flows: pl.DataFrame, order: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """The rows of flows whose packets are counted in other rows.

    Where several observers saw one direction over the same time, the one that saw most is kept.
    Observers that follow one another, as when a route changes, all count.
    """
    is_shared = np.bincount(slot)[slot] > 1
    places = order[is_shared]
    shared = flows.select(*_ALIKE[1:], "file", "resolution")[places]
    shared = shared.with_columns(slot=slot[is_shared], place=places)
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
    flows: pl.DataFrame, copies: np.ndarray, totals: np.ndarray, firsts: np.ndarray
) -> pl.DataFrame:
    """A row for each of the `firsts`. `totals` says which total each flow is part of."""
    count = len(firsts)

    def total(name: str) -> dict[str, pl.Series]:
        combine, empty = _TOTALS[name]
        values = flows[name].to_numpy().astype(empty.dtype, copy=False)  # NaN where unknown.
        if name in _COUNTS and len(copies):
            values = values.copy()
            values[copies] = 0
        found = np.full(2 * count + 1, empty)
        combine.at(found, totals, values)
        sent, received = found[:count], found[count:-1]
        if combine is np.fmax:
            return {name: pl.Series(np.fmax(sent, received), nan_to_null=True)}
        return {f"sent {name}": pl.Series(sent), f"received {name}": pl.Series(received)}

    known = [name for name in _TOTALS if flows[name].count()]
    columns = {name: values for part in map_threads(total, known) for name, values in part.items()}
    if flows["service"].count():
        named = flows.select("service", total=totals).filter(totals < 2 * count)
        named = named.group_by(pl.col("total") % count).agg(pl.col("service").max())
        columns["service"] = named.sort("total")["service"]
    first = flows.select(*_OF_FIRST_FLOW, *_PORTS, "protocol", "dropped", "sampling", "resolution")
    return first[firsts].with_columns(**columns)
