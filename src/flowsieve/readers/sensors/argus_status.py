"""Argus reports on a long connection every few seconds. Here the reports become one record."""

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
_DEADLINES = ("end", "until", "lateness", "is_attempt")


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

    def join(self, rows: pl.DataFrame, is_last: bool) -> pl.DataFrame:
        """The connections that are over. With `is_last`, all of them."""
        now = np.median(rows["ts"].tail(_CLOCK_ROWS).to_numpy()) if rows.height else -np.inf
        if self._held.height:
            # JSON keeps no types, and another run may have read another label column.
            held = pl.concat([rows.clear(), self._held], how="diagonal_relaxed")
            rows = pl.concat([held.select(rows.columns).cast(rows.schema, strict=False), rows])
        rows = _joined(rows)
        is_waiting = rows["until"].to_numpy() + rows["lateness"].to_numpy() >= now
        first = int(is_waiting.argmax()) if is_waiting.any() and not is_last else rows.height
        settled = max(first, rows.height - _MOST_HELD)
        self._held = rows[settled:]
        return rows[:settled].drop(_DEADLINES)


def with_deadlines(records: pl.DataFrame) -> pl.DataFrame:
    """Add what each record says about the next one with its endpoints, for `StatusRecords`."""
    duration = pl.col("duration") if "duration" in records else pl.lit(0.0)
    orig, resp = pl.col("orig_flags"), pl.col("resp_flags")
    is_tcp = pl.col("proto") == "tcp"
    is_attempt = is_tcp & pl.col("opens") & ~pl.col("resp_spoke")
    is_closed = is_tcp & ((orig & resp & FIN | (orig | resp) & RST) > 0)
    tcp_idle = pl.when(is_attempt | is_closed).then(_TCP_LINGER).when(is_tcp).then(_TCP_IDLE)
    idle = tcp_idle.when(pl.col("id.resp_p") == 53).then(_DNS_IDLE).otherwise(_OTHER_IDLE)
    return records.with_columns(
        end=pl.col("ts") + duration,
        # Zeek times an attempt from its first SYN.
        until=pl.col("ts") + pl.when(is_attempt).then(0).otherwise(duration) + idle,
        lateness=pl.max_horizontal(duration, _STATUS_INTERVAL),
        is_attempt=is_attempt & ~is_closed,
    )


def _keys(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A hash that the records of one connection share, and a hash of each one's source."""

    def hashed(name: str, seed: int = 0) -> np.ndarray:
        return rows[name].hash(seed).to_numpy()

    source, destination = (
        pl.Series(hashed(f"id.{side}_h") ^ hashed(f"id.{side}_p", 1)).hash().to_numpy()
        for side in ("orig", "resp")
    )
    # After a pause, Argus may take the other end for the source. ICMP's "ports" have no ends.
    key = source + destination + source * rows["proto"].eq_missing("icmp").to_numpy()
    key += hashed("transport")
    # Records with different labels stay apart.
    return key + hashed("label", 1) if "label" in rows else key, source


def _joined(rows: pl.DataFrame) -> pl.DataFrame:
    """Each connection in the place of its last record. Only those with several are grouped."""
    key, source = _keys(rows)
    order = by_key_and_time(key, rows["ts"].to_numpy())
    repeats = np.flatnonzero(np.diff(key[order]) == 0)
    # Both are null for a record with no protocol.
    opens, is_attempt = rows["opens"].fill_null(True), rows["is_attempt"].fill_null(False)
    ts, end, until = (rows[name].to_numpy() for name in ("ts", "end", "until"))
    earlier, later = order[repeats], order[repeats + 1]
    is_next = (ts[later] > ts[earlier]) & (ts[later] >= end[earlier] - _ROUNDING)
    is_next &= ts[later] <= until[earlier]
    is_next &= ~opens.to_numpy()[later] | is_attempt.to_numpy()[earlier]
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
    rows = rows.with_columns(rows[name].scatter(lasts, joined[name]) for name in changed)
    return rows.filter(is_kept)


def _totals(pieces: pl.DataFrame) -> pl.DataFrame:
    """One row for each "connection", from its records in order of time."""
    totals = {name: pl.col(name).last() for name in _DEADLINES}
    if "duration" in pieces:
        span = (pl.col("end").last() - pl.col("ts").first()).round(6)
        totals["duration"] = pl.when(pl.len() > 1).then(span).otherwise(pl.col("duration").first())
    for measure in (measure for measure in _SIDES if f"orig_{measure}" in pieces):
        for own, other in (("orig", "resp"), ("resp", "orig")):
            name = f"{own}_{measure}"
            side = pl.when("is_reversed").then(f"{other}_{measure}").otherwise(name)
            totals[name] = side.bitwise_or() if measure in ("flags", "spoke") else side.sum()
    firsts = pl.exclude(*totals).first()
    return pieces.group_by("connection", maintain_order=True).agg(firsts, **totals)
