"""Argus reports on a long connection every few seconds. Here the reports become one record."""

import math
from typing import Any

import polars as pl

from flowsieve.readers.sensors.flow_fields import FIN, RST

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
    is_tcp = pl.col("proto") == "tcp"
    is_attempt = is_tcp & pl.col("opens") & ~pl.col("resp_spoke")
    is_closed = is_tcp & ((orig & resp & FIN | (orig | resp) & RST) > 0)
    tcp_idle = pl.when(is_attempt | is_closed).then(_TCP_LINGER).when(is_tcp).then(_TCP_IDLE)
    idle = tcp_idle.when(pl.col("id.resp_p") == 53).then(_DNS_IDLE).otherwise(_OTHER_IDLE)
    return {
        "last_row": pl.col("row"),
        "end": pl.col("ts") + duration,
        # Zeek times an attempt from its first SYN.
        "until": pl.col("ts") + pl.when(is_attempt).then(0).otherwise(duration) + idle,
        "lateness": pl.max_horizontal(duration, _STATUS_INTERVAL),
        "is_attempt": is_attempt & ~is_closed,
    }


def _joined(rows: pl.DataFrame) -> pl.DataFrame:
    """Most endpoints occur once, and only the other rows are sorted and grouped."""
    source, destination = (
        pl.col(f"id.{side}_h").hash() ^ pl.col(f"id.{side}_p").hash(1) * 3
        for side in ("orig", "resp")
    )
    # After a pause, Argus may take the other end for the source. ICMP's "ports" have no ends.
    is_icmp = pl.col("proto") == "icmp"
    ends = [pl.when(is_icmp).then(source).otherwise(pl.min_horizontal(source, destination))]
    ends += [pl.when(is_icmp).then(destination).otherwise(pl.max_horizontal(source, destination))]
    # Records with different labels stay apart.
    rest = [name for name in ("transport", "label") if name in rows]
    key = pl.struct(ends[0].alias("low"), ends[1].alias("high"), *rest).hash()
    keyed = rows.with_columns(key=key, source=source)
    repeats = keyed["key"].is_duplicated()
    if not repeats.any():
        return rows
    continues = (
        (pl.col("key") == pl.col("key").shift())
        & (pl.col("ts") > pl.col("ts").shift())
        & pl.col("ts").is_between(pl.col("end").shift() - _ROUNDING, pl.col("until").shift())
        & (~pl.col("opens") | pl.col("is_attempt").shift())
    )
    pieces = keyed.filter(repeats).sort("key", "ts", "row")
    pieces = pieces.with_columns(connection=(~continues.fill_null(False)).cum_sum())
    pieces = pieces.with_columns(
        is_reversed=pl.col("source") != pl.col("source").first().over("connection")
    )
    totals = {name: pl.col(name).last() for name in ("end", "until", "lateness", "is_attempt")}
    totals["last_row"] = pl.col("last_row").max()
    if "duration" in rows:
        span = (pl.col("end").last() - pl.col("ts").first()).round(6)
        totals["duration"] = pl.when(pl.len() > 1).then(span).otherwise(pl.col("duration").first())
    for measure in (measure for measure in _SIDES if f"orig_{measure}" in rows):
        for own, other in (("orig", "resp"), ("resp", "orig")):
            name = f"{own}_{measure}"
            side = pl.when("is_reversed").then(f"{other}_{measure}").otherwise(name)
            totals[name] = side.bitwise_or() if measure in ("flags", "spoke") else side.sum()
    firsts = [pl.col(name).first() for name in rows.columns if name not in totals]
    joined = pieces.group_by("connection").agg(*firsts, **totals).select(rows.columns)
    return pl.concat([rows.filter(~repeats), joined]).sort("last_row")
