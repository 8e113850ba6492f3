"""A site's hourly summaries on disk, and the history that they make.

Files are never changed. New ones are written beside the old, one transaction lists them with the
logs' positions, and only then do the old ones go. A kill leaves one state or the other.
"""

import secrets
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from statistics import median
from time import time
from typing import Any

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.summary import NAME, TABLES, Summary
from flowsieve.records.errors import InputError
from flowsieve.runtime.files import write_whole
from flowsieve.store.database import Database
from flowsieve.store.summary_files import BLOCK_HOURS, block_of, decode, encode

RECENT_HOURS = 7 * 24
"""Searched for a slow beacon's earlier beats: enough for one that comes twice a day."""
MIN_HOUR_SHARE = 0.01
"""An hour with fewer records than this share of the usual, after a gap, is a wild timestamp's."""

_CONTACTS = "contacts"
_CONTACT_SCHEMA: dict[str, Any] = {
    "host": NAME,
    "target": NAME,
    "first": pl.Int64,
    "last": pl.Int32,
}
_TARGETS = {"channels": "peer", "names": "domain", "lookups": "domain"}


class Summaries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.folder / "summaries"

    def add(self, summary: Summary, positions: Any, keep_hours: int) -> None:
        """Merge it in, and forget what is older than `keep_hours` before the latest hour."""
        database = self._database
        hours = self.hours()
        for name in _TARGETS.keys() & summary.keys():
            count = "connections" if name == "channels" else "requests"
            for hour, records in summary[name].group_by("hour").agg(pl.sum(count)).iter_rows():
                hours[hour] = hours.get(hour, 0) + records
        latest = latest_hour(hours)
        oldest = 0 if latest is None else (latest + 1 - keep_hours) // BLOCK_HOURS * BLOCK_HOURS
        try:
            written = [*self._merged_files(summary, oldest), *self._contacts_file(summary, oldest)]
            with database.transaction():
                database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", written)
                database.executemany("REPLACE INTO hours VALUES (?, ?)", hours.items())
                database.execute("DELETE FROM hours WHERE hour < ?", (oldest,))
                database.execute(
                    "DELETE FROM files WHERE first_hour < ? AND name != ?", (oldest, _CONTACTS)
                )
                database.set("positions", positions)
        finally:
            self._remove_unlisted()

    def hours(self) -> dict[int, int]:
        """How many records each hour has. Hours count from 1970."""
        return dict(self._database.execute("SELECT hour, records FROM hours"))

    def between(
        self, first: int, last: int, names: tuple[str, ...] = tuple(TABLES)
    ) -> Iterator[Summary]:
        """The rows of these hours, a file at a time. Sessions count if they overlap them."""
        for name in names:
            is_inside = pl.col("hour").is_between(first, last)
            until = last
            if name == "sessions":
                until = 1 << 31
                is_inside = (pl.col("hour") >= first) & (pl.col("start") < (last + 1) * HOUR_MS)
            for content in self._contents(name, first - BLOCK_HOURS + 1, until):
                yield {name: decode(name, content).filter(is_inside)}

    def contacts(self) -> pl.DataFrame:
        """Each `host` and `target`, with the time of their `first` contact and the `last` hour."""
        stored = map(pl.read_parquet, self._contents(_CONTACTS, 0, 0))
        return next(stored, pl.DataFrame(schema=_CONTACT_SCHEMA))

    def before(self, hour: int) -> "StoredHistory":
        """Reads what it needs at once, so that it can be asked from any thread."""
        hours = self.hours()
        usual = median(hours.values()) if hours else 0
        begins = min(
            (each for each in hours if hours[each] >= MIN_HOUR_SHARE * usual), default=hour
        )
        recent = {name: self._paths(name, hour - RECENT_HOURS, hour - 1) for name in _TARGETS}
        earlier = self.contacts().filter(pl.col("first") < hour * HOUR_MS)
        return StoredHistory(begins * HOUR_MS, hour * HOUR_MS, earlier, recent)

    def _merged_files(self, summary: Summary, oldest: int) -> Iterator[tuple[str, int, str, int]]:
        for name, rows in summary.items():
            blocks = rows.filter(pl.col("hour") >= oldest).with_columns(
                block=block_of(pl.col("hour"))
            )
            for (block,), new in blocks.partition_by(
                "block", as_dict=True, include_key=False
            ).items():
                old = [decode(name, content) for content in self._contents(name, block, block)]
                yield self._write(name, block, encode(name, TABLES[name].merge([*old, new])))

    def _contacts_file(self, summary: Summary, oldest: int) -> Iterator[tuple[str, int, str, int]]:
        first = beats.time_ms(pl.col("first"))
        parts = [
            summary[name].select("host", target=target, first=first, last="hour")
            for name, target in _TARGETS.items()
            if name in summary
        ]
        if "sessions" in summary:
            parts.append(
                summary["sessions"].select("host", target="peer", first="start", last="hour")
            )
        if not any(part.height for part in parts):
            return
        contacts = (
            pl.concat([self.contacts(), *parts])
            .filter(pl.col("last") >= oldest, pl.col("target").is_not_null())
            .group_by("host", "target")
            # To the hour, which packs smaller.
            .agg(pl.min("first") // HOUR_MS * HOUR_MS, pl.max("last"))
            .sort("host", "target")
        )
        packed = BytesIO()
        contacts.write_parquet(packed, statistics=False)
        yield self._write(_CONTACTS, 0, packed.getvalue())

    def _write(self, name: str, block: int, content: bytes) -> tuple[str, int, str, int]:
        for folder in (self._folder, self._folder / name):
            folder.mkdir(0o700, exist_ok=True)
        path = f"{name}/{block}-{secrets.token_hex(4)}.parquet"
        with write_whole(self._folder / path, private=True) as stream:
            stream.write(content)
        return name, block, path, zlib.crc32(content)

    def _listed(self, name: str, first: int, last: int) -> list[tuple[str, int]]:
        query = "SELECT path, checksum FROM files WHERE name = ? AND first_hour BETWEEN ? AND ?"
        return self._database.execute(query, (name, first, last)).fetchall()

    def _paths(self, name: str, first: int, last: int) -> list[str]:
        return [str(self._folder / path) for path, _ in self._listed(name, first, last)]

    def _contents(self, name: str, first: int, last: int) -> Iterator[bytes]:
        """Checked first, since a damaged Parquet file can give wrong rows or stop the process."""
        for path, checksum in self._listed(name, first, last):
            file = self._folder / path
            content = file.read_bytes() if file.is_file() else b""
            if zlib.crc32(content) != checksum:
                raise InputError(
                    f"The store {self._database.folder} is damaged: summaries/{path} is missing or "
                    "changed. Its marks are whole. Restore the file, or delete the summaries "
                    "folder to read the logs again."
                )
            yield content

    def forget_if_removed(self) -> None:
        """Without the folder of summaries, start again from the logs. Alerts and marks stay."""
        if not self._folder.exists():
            with self._database.transaction():
                self._database.execute("DELETE FROM files")
                self._database.execute("DELETE FROM hours")
                self._database.set("positions", [])

    def _remove_unlisted(self) -> None:
        listed = {
            self._folder / path for (path,) in self._database.execute("SELECT path FROM files")
        }
        for pattern in ("*/*-????????.parquet", "*/.*.part"):
            for file in set(self._folder.glob(pattern)) - listed:
                file.unlink()


def latest_hour(hours: dict[int, int]) -> int | None:
    """Where the store's present is. A few wild timestamps must not move it, and lose the past."""
    if not hours:
        return None
    least, tomorrow = MIN_HOUR_SHARE * median(hours.values()), time() / 3_600 + 24
    credible: set[int] = set()
    total = sum(hours.values())
    for hour in sorted(hours):
        is_full = hours[hour] >= max(least, MIN_HOUR_SHARE * total / max(len(hours), 24))
        if is_full or hour - 1 in credible:
            credible.add(hour)
    return max([hour for hour in credible if hour <= tomorrow] or credible)


@dataclass(frozen=True)
class StoredHistory:
    """A `hunting.history.History`."""

    since: int
    start: int
    contacts: pl.DataFrame
    recent_files: dict[str, list[str]]

    def first_seen(self, targets: pl.Series) -> pl.DataFrame:
        return self.contacts.filter(pl.col("target").is_in(targets.cast(NAME).implode()))

    def recent_contacts(self, pairs: pl.DataFrame) -> pl.DataFrame:
        known = pairs.cast(NAME).join(self.contacts, on=["host", "target"], how="semi")
        parts = [known.with_columns(time=pl.lit(0, pl.Int64)).clear().lazy()]
        for name, paths in self.recent_files.items() if known.height else ():
            if paths:
                rows = pl.scan_parquet(paths, glob=False).rename({_TARGETS[name]: "target"})
                rows = rows.filter(pl.col("target").is_in(known["target"].unique().implode()))
                time = beats.time_ms(pl.col("beats").list.first())
                parts.append(rows.select("host", "target", time=time))
        return (
            pl.concat(parts)
            .filter(pl.col("time") < self.start)
            .join(known.lazy(), on=["host", "target"], how="semi")
            .group_by("host", "target", hour=pl.col("time") // HOUR_MS)
            .agg(pl.min("time"))
            .drop("hour")
            .collect()
        )
