"""Hourly summaries. The summary of two files is the merge of their summaries, in any order.

Every figure is an integer, so the order of a sum cannot change it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl

from flowsieve.hunting.beats import MAX_BEATS
from flowsieve.hunting.groups import Groups, picked
from flowsieve.records.factors import NAME
from flowsieve.runtime.threads import map_threads

Summary = Mapping[str, pl.DataFrame]
"""A frame for each of `TABLES`."""

SKETCH_SIZE = 128
"""Smallest hashes kept of a domain's subdomains. Counts past it are estimates, good to a tenth."""
_SETS = ("subdomains",)
"""Lists that hold each value once, where beats may repeat."""


class Flag(IntFlag):
    """What any connection of a channel showed."""

    LOCAL_HOST = 1
    LOCAL_PEER = 2
    TLS = 4
    HTTP = 8
    SSH = 16
    DNS = 32
    NTP = 64
    OTHER_SERVICE = 128
    SERVICE = TLS | HTTP | SSH | DNS | NTP | OTHER_SERVICE


SAMPLE: dict[str, Any] = {"first": pl.Int64, "uid": pl.String, "file": NAME, "row": pl.Int64}
"""The earliest record of a row, as a beat, and where it stands in the logs."""


@dataclass(frozen=True)
class Table:
    """Rows with equal keys merge, each column by the rule that it is listed under."""

    keys: Mapping[str, Any]
    sums: tuple[str, ...] = ()
    maxima: tuple[str, ...] = ()
    unions: tuple[str, ...] = ()
    """Bit sets."""
    smallest: Mapping[str, int] = field(default_factory=dict)
    """Lists of the smallest values, in no order, and how many each keeps."""
    sample: Mapping[str, Any] = field(default_factory=lambda: SAMPLE)

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema(
            {
                "hour": pl.Int32,
                **self.keys,
                **dict.fromkeys((*self.sums, *self.maxima, *self.unions), pl.Int64),
                **dict.fromkeys(self.smallest, pl.List(pl.Int64)),
                **self.sample,
            }
        )

    def group(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Merge rows of this table, or single records that hold a value in place of each list."""
        if rows.is_empty():
            return self.schema.to_frame()
        groups = Groups(rows, (*self.keys, "hour"))
        columns = groups.totals(self.sums, maxima=self.maxima, unions=self.unions).get_columns()
        columns += [
            groups.smallest(name, most, distinct=name in _SETS)
            for name, most in self.smallest.items()
        ]
        if self.sample:
            columns += picked(rows, self.sample, groups.least(rows["first"]))
        named = {column.name: column for column in columns}
        return pl.DataFrame([named[name].cast(dtype) for name, dtype in self.schema.items()])

    def tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With each list in order and cut to its length: equal summaries then have equal rows."""
        values = {name: pl.col(name) for name in self.smallest}
        for name in values.keys() & _SETS:
            values[name] = values[name].list.drop_nulls().list.unique()
        return frame.with_columns(
            listed.list.sort().list.head(self.smallest[name]) for name, listed in values.items()
        )

    def merge(self, frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        filled = [frame for frame in frames if frame.height]
        if len(filled) < 2:
            return filled[0] if filled else self.schema.to_frame()
        # Most rows of one batch have no match in another, and need only be copied.
        rows = pl.concat(filled, rechunk=False)
        spans: list[Any] = sorted((frame["hour"].min(), frame["hour"].max()) for frame in filled)
        if all(before[1] < after[0] for before, after in pairwise(spans)):  # As a store's files.
            return rows.rechunk()
        groups = Groups(rows, (*self.keys, "hour"))
        is_single = pl.Series((groups.sizes == 1).take(groups.of_row))
        shared = self.group(rows.filter(~is_single))

        return pl.DataFrame(
            [column.filter(is_single).append(shared[column.name]).rechunk() for column in rows]
        )


_PAIR: dict[str, Any] = {"host": NAME, "peer": NAME, "port": pl.Int32}
_BEATS = {"beats": MAX_BEATS}

TABLES = {
    # Connections, by the hour in which they began. For ICMP the port is the type.
    "channels": Table(
        {**_PAIR, "proto": NAME},
        sums=(
            "connections",
            "failed",  # Unanswered or refused.
            "exchanges",  # With payload both ways.
            "midstream",  # Seen without their start.
            "sent",
            "received",
            "packets_sent",
            "packets_received",
        ),
        maxima=(
            "end",  # In milliseconds since 1970.
            "largest",  # Of a login: the largest reply's size step times HOUR_MS, plus its time.
            "sampling",
            "resolution",
        ),
        unions=("flags", "minutes"),
        smallest=_BEATS,
    ),
    # Long or large connections one by one, by the hour in which they ended or were reported open.
    "sessions": Table(
        {**_PAIR, "proto": NAME, "source_port": pl.Int32, "start": pl.Int64},
        maxima=(
            "end",
            "sent",
            "received",
            "packets_sent",
            "packets_received",
            "midstream",
            "closed",
        ),
        unions=("flags",),
    ),
    # TLS handshakes and HTTP requests. `via` is tls, http or connect.
    "names": Table(
        {**_PAIR, "name": NAME, "domain": NAME, "via": NAME},
        sums=("requests",),
        smallest=_BEATS,
    ),
    # DNS questions, by registered domain. The peer is the resolver.
    "lookups": Table(
        {**_PAIR, "domain": NAME},
        sums=("requests", "resolved", "nonexistent", "bulky"),  # Bulky: TXT, NULL, MX and the like.
        maxima=("end",),
        # A subdomain is its hash times 256, plus its length.
        smallest={"subdomains": SKETCH_SIZE, "beats": MAX_BEATS // 8},
        sample={**SAMPLE, "name": pl.String},
    ),
    # Each name that was seen to resolve to an address.
    "answers": Table({"peer": NAME, "name": NAME, "domain": NAME}, sums=("requests",), sample={}),
    "signatures": Table(
        {**_PAIR, "name": NAME, "priority": pl.Int32}, sums=("requests",), maxima=("end",)
    ),
    # Connections that a model flagged. `category` is the attack's name, or "unknown".
    "flagged": Table({**_PAIR, "proto": NAME, "category": NAME}, sums=("connections",)),
}


def subdomain_hash(name: pl.Expr) -> pl.Expr:
    """24 bits. Another release of Polars may hash differently, and count a stored name again."""
    return (name.hash() // (1 << 40)).cast(pl.Int64)


def merge(summaries: Iterable[Summary]) -> Summary:
    """A table that a summary lacks counts as empty."""
    parts = list(summaries)

    def merged(name: str) -> pl.DataFrame:
        return TABLES[name].merge(part[name] for part in parts if name in part)

    return dict(zip(TABLES, map_threads(merged, TABLES), strict=True))
