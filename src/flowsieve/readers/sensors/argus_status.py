"""Argus reports on a long connection every few seconds. Here the reports become one record."""

import math
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.sensors.flow_fields import FIN, RST
from flowsieve.readers.sensors.flow_order import by_key_and_time

# Zeek's timeouts in seconds, so that both sensors cut traffic into the same connections.
_TCP_IDLE, _DNS_IDLE, _OTHER_IDLE = 300.0, 10.0, 60.0
_TCP_LINGER = 5.0
"""After an unanswered attempt, a close or a reset."""
_STATUS_INTERVAL = 60.0
"""Argus's usual longest, and so how late a record can be. A longer one shows in the durations."""
_ROUNDING = 0.001
"""Argus keeps durations in single precision, so a record may seem to overlap the next."""
_CLOCK_ROWS = 101
"""The log's time is the median of so many last rows, which a few wild times cannot move."""
_MOST_HELD = 200_000

_SIDES = ("pkts", "ip_bytes", "flags", "spoke")


class StatusRecords:
    """Holds rows for as long as a later record may continue them: minutes of the log's time.

    Beside Zeek's columns, a row has its `row` and `line`, its exact `transport` protocol, each
    side's TCP `flags`, whether each side `spoke`, and whether the originator `opens` a connection
    in it. Connections come out in the order of their last records, numbered for their first.
    """

    def __init__(self, state: dict[str, list[Any]] | None = None) -> None:
        self._held = pl.DataFrame(state)

    def state(self) -> dict[str, list[Any]]:
        return self._held.to_dict(as_series=False)

    def join(self, records: pl.DataFrame, is_last: bool) -> pl.DataFrame:
        """The connections that are over. With `is_last`, all of them."""
        now = records["ts"].tail(_CLOCK_ROWS).median()
        rows = records.with_columns(**_bookkeeping(records))
        if self._held.height:
            # JSON keeps no types, and another run may have read another label column.
            held = pl.concat([rows.clear(), self._held], how="diagonal_relaxed")
            rows = pl.concat([held.select(rows.columns).cast(rows.schema, strict=False), rows])
        rows = _joined(rows)
        if is_last:
            settled = rows.height
        else:
            wait = pl.col("until") + pl.col("lateness") - (-math.inf if now is None else now)
            waiting = rows.select((wait >= 0).arg_true().first()).item()
            settled = max(rows.height if waiting is None else waiting, rows.height - _MOST_HELD)
        self._held = rows[settled:]
        return rows[:settled].select(records.columns)


def _bookkeeping(records: pl.DataFrame) -> dict[str, pl.Expr]:
    """What a record says about the next one with its endpoints."""
    duration = pl.col("duration") if "duration" in records else pl.lit(0.0)
    orig, resp = pl.col("orig_flags"), pl.col("resp_flags")
    is_tcp = pl.col("proto").eq_missing("tcp")
    is_attempt = is_tcp & pl.col("opens") & ~pl.col("resp_spoke")
    is_closed = is_tcp & ((orig & resp & FIN | (orig | resp) & RST) > 0)
    tcp_idle = pl.when(is_attempt | is_closed).then(_TCP_LINGER).when(is_tcp).then(_TCP_IDLE)
    idle = tcp_idle.when(pl.col("id.resp_p") == 53).then(_DNS_IDLE).otherwise(_OTHER_IDLE)
    return {
        "end": pl.col("ts") + duration,
        # Zeek times an attempt from its first SYN.
        "until": pl.col("ts") + pl.when(is_attempt).then(0).otherwise(duration) + idle,
        "lateness": pl.max_horizontal(duration, _STATUS_INTERVAL),
        "is_attempt": is_attempt & ~is_closed,
    }


def _keys(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A hash that the records of one connection share, and a hash of each one's source."""
    source, destination = (
        rows[f"id.{side}_h"].hash().to_numpy() ^ rows[f"id.{side}_p"].hash(1).to_numpy()
        for side in ("orig", "resp")
    )
    # After a pause, Argus may take the other end for the source. ICMP's "ports" have no ends.
    is_icmp = rows["proto"].eq_missing("icmp").to_numpy()
    key = pl.Series(source).hash().to_numpy() * (is_icmp + np.uint64(1))
    key += pl.Series(destination).hash().to_numpy()
    # Records with different labels stay apart.
    for seed, name in enumerate(("transport", "label")):
        if name in rows:
            key ^= rows[name].hash(seed).to_numpy()
    return key, source


def _joined(rows: pl.DataFrame) -> pl.DataFrame:
    """Each connection in the place of its last record. Only those with several are grouped."""
    key, source = _keys(rows)
    order = by_key_and_time(key, rows["ts"].to_numpy())
    repeats = np.flatnonzero(np.diff(key[order]) == 0)
    ts, end, until, opens, is_attempt = (
        rows[name].to_numpy() for name in ("ts", "end", "until", "opens", "is_attempt")
    )
    earlier, later = order[repeats], order[repeats + 1]
    is_next = (ts[later] > ts[earlier]) & (ts[later] >= end[earlier] - _ROUNDING)
    is_next &= (ts[later] <= until[earlier]) & (~opens[later] | is_attempt[earlier])
    if not is_next.any():
        return rows
    continues = np.zeros(rows.height + 1, bool)
    continues[repeats[is_next] + 1] = True
    is_piece = continues[:-1] | continues[1:]
    places, is_first = order[is_piece], ~continues[:-1][is_piece]
    connection = np.cumsum(is_first) - 1
    is_reversed = source[places] != source[places[is_first]][connection]
    joined = _totals(rows[places].with_columns(connection=connection, is_reversed=is_reversed))
    lasts = np.maximum.reduceat(places, np.flatnonzero(is_first))
    is_kept = np.ones(rows.height, bool)
    is_kept[places], is_kept[lasts] = False, True
    # Writing into a column copies it, and most columns of text need no change.
    changed = (old.name for old in rows[lasts] if not old.equals(joined[old.name]))
    return rows.with_columns(rows[name].scatter(lasts, joined[name]) for name in changed).filter(
        is_kept
    )


def _totals(pieces: pl.DataFrame) -> pl.DataFrame:
    """One row for each "connection", from its records in order of time."""
    totals = {name: pl.col(name).last() for name in ("end", "until", "lateness", "is_attempt")}
    if "duration" in pieces:
        span = (pl.col("end").last() - pl.col("ts").first()).round(6)
        totals["duration"] = pl.when(pl.len() > 1).then(span).otherwise(pl.col("duration").first())
    for measure in (measure for measure in _SIDES if f"orig_{measure}" in pieces):
        for own, other in (("orig", "resp"), ("resp", "orig")):
            name = f"{own}_{measure}"
            side = pl.when("is_reversed").then(f"{other}_{measure}").otherwise(name)
            totals[name] = side.bitwise_or() if measure in ("flags", "spoke") else side.sum()
    return pieces.group_by("connection", maintain_order=True).agg(
        pl.exclude(*totals).first(), **totals
    )
