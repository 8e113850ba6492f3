"""What one host did, or who had to do with one peer or domain, from a store's summaries."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from flowsieve.hunting.summary import TABLES
from flowsieve.store.database import Database
from flowsieve.store.hours import latest_hour
from flowsieve.store.summaries import Summaries
from flowsieve.store.summary_files import DAY_HOURS

Role = Literal["host", "peer", "domain"]
Rows = list[dict[str, Any]]
MOST_LISTED = 15

_TOTALS = ("connections", "failed", "sent", "received", "requests")


@dataclass(frozen=True)
class Ranking:
    """The busiest values of one column. Each row has its `name`, and its table's totals."""

    column: str
    rows: Rows
    count: int


@dataclass(frozen=True)
class Profile:
    first_seen: float
    """To the hour, in seconds since 1970, like the other times."""
    history_start: float
    counterparts: int
    """In the whole history: a host's peers and domains, or else the hosts."""
    start: float
    end: float
    """The hours that the rest is about, which end with the last in which it was seen."""
    by_hour: dict[str, Rows]
    """For each table with rows: the `hour` and its totals."""
    rankings: dict[str, Ranking]
    newcomers: Ranking
    """A host's first contacts in the store's last day, those that fewest hosts share first."""


def profile(database: Database, role: Role, name: str, hours: int) -> Profile | None:
    """Reads `hours` hours of summaries. None if the store has not seen the name in that role."""
    summaries = Summaries(database)
    everyone, stored = summaries.contacts(), summaries.hours()
    contacts = everyone.filter(pl.col("host" if role == "host" else "target") == name)
    if contacts.is_empty() or (latest := latest_hour(stored)) is None:
        return None
    first_seen, last_hour = contacts.select(pl.min("first") / 1000, pl.max("last")).row(0)
    last = min(last_hour, latest)
    # Hours from before the history would be drawn as quiet ones.
    first = max(last + 1 - hours, min(*stored, last + 1 - DAY_HOURS))

    def rows_of(table: str) -> pl.DataFrame:
        files = summaries.between(first, last, (table,), pl.col(role) == name)
        parts = [part[table] for part in files]
        return pl.concat(parts or [TABLES[table].schema.to_frame()])

    tables = {
        table: rows_of(table)
        for table in ("channels", "names", "lookups", "answers")
        if role in TABLES[table].keys and (role, table) != ("peer", "lookups")
    }
    rankings = _rankings(role, tables)
    known = _known(contacts, everyone, role)
    return Profile(
        first_seen,
        min(stored) * 3_600,
        contacts.height,
        first * 3_600,
        (last + 1) * 3_600,
        {
            table: _totals(rows, "hour").sort("hour").to_dicts()
            for table, rows in tables.items()
            if rows.height and table != "answers"
        },
        {
            title: Ranking(column, _top(ranked, known), ranked.height)
            for title, (column, rows) in rankings.items()
            if (ranked := _ranked(rows, column)).height
        },
        _newcomers(known, min(stored), latest),
    )


def _rankings(role: Role, tables: dict[str, pl.DataFrame]) -> dict[str, tuple[str, pl.DataFrame]]:
    """For each ranking's title, the column to rank and the rows to rank it in."""

    def both(*names: str) -> pl.DataFrame:
        kept = pl.selectors.by_name("host", "peer", "name", "domain", "requests", require_all=False)
        return pl.concat([tables[name].select(kept) for name in names], how="diagonal_relaxed")

    if role == "domain":
        return {
            "hosts": ("host", both("names", "lookups")),
            "names": ("name", both("names", "answers")),
            "addresses": ("peer", both("names", "answers")),
        }
    channels = tables["channels"].with_columns(port=pl.format("{}/{}", "port", "proto"))
    if role == "peer":
        return {
            "hosts": ("host", channels),
            "domains": ("domain", both("names", "answers")),
            "ports": ("port", channels),
        }
    return {
        "peers": ("peer", channels),
        "domains": ("domain", both("names", "lookups")),
        "ports": ("port", channels),
    }


def _totals(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    return rows.group_by(key).agg(pl.sum(total) for total in _TOTALS if total in rows)


def _ranked(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    totals = _totals(rows.with_columns(name=pl.col(column).cast(pl.String)), "name").drop_nulls()
    return totals.sort(totals.columns[1], "name", descending=[True, False])


def _top(ranked: pl.DataFrame, known: pl.DataFrame) -> Rows:
    return (
        ranked.head(MOST_LISTED)
        .join(known, on="name", how="left", maintain_order="left")
        .to_dicts()
    )


def _known(contacts: pl.DataFrame, everyone: pl.DataFrame, role: Role) -> pl.DataFrame:
    """When it first met each counterpart and, for a host's, how many hosts each has."""
    first_seen = pl.col("first") / 1000
    if role != "host":
        return contacts.select(name=pl.col("host").cast(pl.String), first_seen=first_seen)
    shared = everyone.join(contacts, on="target", how="semi").group_by("target").len("hosts")
    return contacts.join(shared, on="target").select(
        "hosts", name=pl.col("target").cast(pl.String), first_seen=first_seen
    )


def _newcomers(known: pl.DataFrame, first_hour: int, latest_hour: int) -> Ranking:
    """A host's first contacts in the last day; none without an earlier day to compare with."""
    day_start = latest_hour + 1 - DAY_HOURS
    if "hosts" not in known or day_start <= first_hour:
        return Ranking("target", [], 0)
    new = known.filter(pl.col("first_seen") >= day_start * 3_600)
    # Domains come before addresses, of which one scan brings hundreds.
    new = new.sort("hosts", pl.col("name").str.contains(r"^[\d.]+$|:"), "first_seen", "name")
    return Ranking("target", new.head(2 * MOST_LISTED).to_dicts(), new.height)
