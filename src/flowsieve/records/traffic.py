"""`Traffic`: connections, with the names and signatures that a sensor saw beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.factors import NAME
from flowsieve.records.records import SKIPPED

EVENT_KINDS = pl.Enum(["dns", "tls", "http", "signature"])

_SHARED: dict[str, Any] = {
    "file": NAME,
    "row": pl.Int64,
    "ts": pl.Float64,  # The start, in seconds since 1970 UTC.
    "uid": pl.String,  # The sensor's id for the connection, if it has one.
    "id.orig_h": NAME,  # The client, also for a DNS answer.
    "id.resp_h": NAME,
    "id.resp_p": pl.Int32,
}

CONNECTIONS = pl.Schema(
    {
        **_SHARED,
        "id.orig_p": pl.Int32,
        "proto": NAME,
        "duration": pl.Float64,
        # From here on, a column is null where the source cannot tell.
        "service": NAME,
        "outcome": NAME,
        "orig_bytes": pl.Float64,
        "resp_bytes": pl.Float64,
        "orig_pkts": pl.Float64,
        "resp_pkts": pl.Float64,
        "orig_ip_bytes": pl.Float64,
        "resp_ip_bytes": pl.Float64,
        "local_orig": pl.Boolean,
        "local_resp": pl.Boolean,
        "is_open": pl.Boolean,  # A report on a connection still open, with its totals so far.
        "sampling": pl.Float64,  # N where one packet in N was seen. Counts are already scaled.
        "resolution": pl.Float64,  # Seconds: the log's aggregation interval, if times are its.
    }
)
"""The columns of `records.connections`, and what else bears on a hunt."""

EVENTS = pl.Schema(
    {
        **_SHARED,
        "kind": EVENT_KINDS,
        # The question, the server name, or the HTTP host (for CONNECT, the target): in lower case,
        # with no port or final dot, and null if there was none. For a signature, its text.
        "name": pl.String,
        "type": pl.String,  # The DNS record type (A, TXT), HTTP method, or signature's category.
        "status": pl.String,  # The DNS response code (NOERROR, NXDOMAIN); null if unanswered.
        "answers": pl.String,  # The DNS answers, comma-separated, as in Zeek's text logs.
        "priority": pl.Int32,  # A signature's: 1 is the worst.
    }
)
"""One row for each DNS look-up, TLS handshake, HTTP request or signature match."""


@dataclass(frozen=True, eq=False)
class Traffic:
    """One batch of one file."""

    connections: pl.DataFrame = field(default_factory=CONNECTIONS.to_frame)
    events: pl.DataFrame = field(default_factory=EVENTS.to_frame)
    skipped: pl.DataFrame = field(default_factory=SKIPPED.to_frame)
    counts: Mapping[str, int] = field(default_factory=dict)
    """As in `Records`."""
    warnings: tuple[Diagnostic, ...] = ()
    """Such as a name log that is damaged, and was read only up to the damage."""
