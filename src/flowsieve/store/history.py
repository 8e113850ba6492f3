"""What the days before a hunt's own can tell it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.summary import Summary
from flowsieve.records.factors import NAME

RECENT_HOURS = 7 * 24
"""Searched for a slow beacon's earlier beats: enough for one that comes twice a day."""
FILES_AT_ONCE = 16
"""Searched in one query, which shares out its fixed cost and spreads over the cores."""
TARGETS = {"channels": "peer", "names": "domain", "lookups": "domain"}
NO_CONTACTS = pl.Schema(
    {"host": NAME, "target": NAME, "first": pl.Int64(), "last": pl.Int32()}
).to_frame()


def contacts_of(summary: Summary) -> pl.DataFrame:
    """`first` is in milliseconds but only to the hour, which packs smaller. `last` is an hour."""
    hour = pl.col("hour").cast(pl.Int64)
    parts = [
        summary[name].select("host", target=target, first=hour * HOUR_MS, last="hour")
        for name, target in TARGETS.items()
        if name in summary
    ]
    if "sessions" in summary:
        start = pl.col("start") // HOUR_MS * HOUR_MS
        parts.append(summary["sessions"].select("host", target="peer", first=start, last="hour"))
    return merge_contacts(parts).drop_nulls("target")


def merge_contacts(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([NO_CONTACTS, *parts], rechunk=False)
    return rows.group_by("host", "target").agg(pl.min("first"), pl.max("last"))


@dataclass(frozen=True)
class StoredHistory:
    """A `hunting.history.History`. It may be asked from any thread."""

    since: int
    start: int
    contacts: pl.DataFrame
    recent_files: dict[str, list[Callable[[], bytes]]]

    def first_seen(self, targets: pl.Series) -> pl.DataFrame:
        return self.contacts.filter(pl.col("target").is_in(targets.cast(NAME).implode()))

    def recent_contacts(self, pairs: pl.DataFrame) -> pl.DataFrame:
        known = pairs.cast(NAME).join(
            self.first_seen(pairs["target"]), on=["host", "target"], how="semi"
        )
        is_wanted = pl.col("target").is_in(known["target"].unique().implode())
        parts = [known.with_columns(time=pl.lit(0, pl.Int64)).clear()]
        for name, files in self.recent_files.items() if known.height else ():
            parts += (
                pl.scan_parquet([read() for read in files[start : start + FILES_AT_ONCE]])
                .rename({TARGETS[name]: "target"})
                .filter(is_wanted)
                .select("host", "target", time=beats.time_ms(pl.col("beats").list.first()))
                .collect()
                for start in range(0, len(files), FILES_AT_ONCE)
            )
        earliest = self.start - RECENT_HOURS * HOUR_MS
        return (
            pl.concat(parts)
            .filter(pl.col("time").is_between(earliest, self.start, closed="left"))
            .join(known, on=["host", "target"], how="semi")
            .group_by("host", "target", hour=pl.col("time") // HOUR_MS)
            .agg(pl.min("time"))
            .drop("hour")
        )
