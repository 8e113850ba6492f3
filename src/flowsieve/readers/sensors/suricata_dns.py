"""Suricata logs a DNS query and its answer apart. Here they become one look-up."""

from typing import Any

import polars as pl

from flowsieve.readers.sensors.sensor_log import Lines
from flowsieve.records.traffic import EVENTS

_GROUPED = ("CNAME", "A", "AAAA", "PTR", "MX", "NS", "TXT", "NULL")
DNS_KEYS = {
    **dict.fromkeys(("version", "id"), pl.Int64),
    **dict.fromkeys(("type", "rrname", "rrtype", "rcode", "rdata"), pl.String),
    "queries": [{"rrname": pl.String, "rrtype": pl.String}],
    "answers": [{"rdata": pl.String}],
    "grouped": {kind: [pl.String] for kind in _GROUPED},
}
"""Version 1 has an event for each `rdata`, 2 lists them, and 3 lists the `queries` too."""

_SERVER_PORTS = (53, 5353, 5355)
_PATIENCE = 30.0
"""Seconds from a query to its answer, at most. Resolvers give up sooner."""
_MOST_HELD = 200_000
"""Messages. Only a log in no order of time comes near it."""
_QUERY, _ANSWER, _RECORD = range(3)
"""The parts of a look-up, as their `priority` until they are joined. Version 1 logs records."""


def dns_messages(found: Lines, shared: dict[str, pl.Expr]) -> Lines:
    """DNS events as `EVENTS` rows, each from its client, for `Lookups` to join."""
    is_answer = pl.col("dns.type").is_in(("answer", "response"))
    source, destination = (
        pl.col(f"{side}_port").cast(pl.Int64, strict=False) for side in ("src", "dest")
    )
    # Versions of Suricata differ on which way an answer goes.
    is_reversed = is_answer & source.is_in(_SERVER_PORTS) & ~destination.is_in(_SERVER_PORTS)
    grouped = pl.concat_list(pl.col(f"dns.grouped.{kind}").fill_null([]) for kind in _GROUPED)
    listed = pl.coalesce("dns.answers.rdata", grouped).list.join(",").replace("", None)
    part = pl.when(pl.col("dns.version").is_null()).then(_RECORD).otherwise(_ANSWER)
    return found.select(
        shared
        | from_client(is_reversed)
        | {
            # The uid carries the query's id until the look-up is whole.
            "uid": pl.format("{} {}", shared["uid"].fill_null(""), pl.col("dns.id").fill_null(0)),
            "kind": pl.lit("dns"),
            "name": pl.coalesce(pl.col("dns.queries.rrname").list.first(), "dns.rrname"),
            "type": pl.coalesce(pl.col("dns.queries.rrtype").list.first(), "dns.rrtype"),
            "status": pl.when(is_answer).then(pl.col("dns.rcode").fill_null("NOERROR")),
            "answers": pl.coalesce("dns.rdata", listed),
            "priority": pl.when(is_answer).then(part).otherwise(_QUERY),
        }
    )


def from_client(is_reversed: pl.Expr) -> dict[str, pl.Expr]:
    """An event's endpoints, turned round where it went from the server to the client."""
    return {
        "id.orig_h": pl.when(is_reversed).then("dest_ip").otherwise("src_ip"),
        "id.resp_h": pl.when(is_reversed).then("src_ip").otherwise("dest_ip"),
        "id.resp_p": pl.when(is_reversed).then("src_port").otherwise("dest_port"),
    }


class Lookups:
    """Holds each message until the log has moved past it, whatever order the two parts come in."""

    def __init__(self, state: dict[str, list[Any]] | None = None) -> None:
        self._held = pl.DataFrame(state, EVENTS)

    def state(self) -> dict[str, list[Any]]:
        return self._held.to_dict(as_series=False)

    def join(self, messages: pl.DataFrame, now: float) -> pl.DataFrame:
        """The look-ups that can no longer change, as no message from before `now` is to come."""
        if (messages := pl.concat([self._held, messages])).is_empty():
            return messages
        if messages.height > _MOST_HELD:
            now = max(now, messages["ts"].sort()[-_MOST_HELD] + _PATIENCE)
        numbered = _numbered(messages)
        is_settled = pl.col("ts").max().over("lookup") < now - _PATIENCE
        self._held = numbered.filter(~is_settled).drop("lookup")
        merged = {
            "status": pl.col("status").drop_nulls().first(),
            "answers": pl.col("answers").drop_nulls().unique(maintain_order=True),
        }
        settled = numbered.filter(is_settled).group_by("lookup")
        lookups = settled.agg(pl.exclude(*merged).first(), **merged).with_columns(
            uid=pl.col("uid").str.extract(r"^(\S+) "),
            answers=pl.col("answers").list.join(",").replace("", None),
            priority=pl.lit(None, pl.Int32),
        )
        return lookups.select(EVENTS.names()).sort("row")


def _numbered(messages: pl.DataFrame) -> pl.DataFrame:
    """A look-up is a query and the answers that follow it, or answers whose query is not logged."""
    key = ["uid", "id.orig_h"]
    # A record of version 1 is named for itself, and not for the question.
    if not (messages["priority"] == _RECORD).any():
        key.append("name")
    is_new = pl.any_horizontal(
        *(pl.col(name).ne_missing(pl.col(name).shift()) for name in key),
        pl.col("priority") == _QUERY,
        pl.col("ts").diff().fill_null(0) > _PATIENCE,
    )
    return messages.sort(*key, "ts", "priority", "row").with_columns(lookup=is_new.cum_sum())
