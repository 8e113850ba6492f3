"""A site's hourly summaries on disk.

Files are never changed. New ones are written beside the old, one transaction lists them with the
logs' positions, and only then do the old ones go. A kill leaves one state or the other.
"""

import os
import secrets
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple

import polars as pl

from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.summary import TABLES, Summary, merge
from flowsieve.records.errors import InputError
from flowsieve.runtime.files import write_whole
from flowsieve.store import summary_files
from flowsieve.store.database import SUMMARIES, Database
from flowsieve.store.history import (
    NO_CONTACTS,
    RECENT_HOURS,
    TARGETS,
    StoredHistory,
    contacts_of,
    merge_contacts,
)
from flowsieve.store.hours import credible_hours, latest_hour, records_by_hour
from flowsieve.store.summary_files import BLOCK_HOURS, DAY_HOURS, by_span, decode, encode

_CONTACTS = "contacts"
_EVER = 1 << 31


class _File(NamedTuple):
    name: str
    first_hour: int
    last_hour: int
    path: str
    checksum: int


class Summaries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.folder / SUMMARIES

    def add(self, summary: Summary, keep_hours: int, note_read: Callable[[int], None]) -> int:
        """Merge it in, and forget the days that lie over `keep_hours` before the latest hour.

        `note_read` gets the latest hour, inside the transaction. Gives how many of the records
        were too old to keep.
        """
        database, new = self._database, records_by_hour(summary)
        hours = Counter(self.hours()) + new
        latest = latest_hour(hours) or 0
        oldest = oldest_hour(latest, keep_hours)
        try:
            written = [*self._merged_files(summary, oldest), *self._contacts_file(summary, oldest)]
            self._sync({file.name for file in written})
            with database.transaction():
                database.executemany(
                    "DELETE FROM files WHERE name = ? AND last_hour >= ? AND first_hour <= ?",
                    (file[:3] for file in written),
                )
                database.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", written)
                database.executemany(
                    "REPLACE INTO hours VALUES (?, ?)", ((hour, hours[hour]) for hour in new)
                )
                database.execute("DELETE FROM hours WHERE hour < ?", (oldest,))
                database.execute("DELETE FROM files WHERE last_hour < ?", (oldest,))
                note_read(latest)
        finally:
            self._remove_unlisted()
        return sum(count for hour, count in new.items() if hour < oldest)

    def hours(self) -> dict[int, int]:
        """How many records each hour has. Hours count from 1970."""
        return dict(self._database.execute("SELECT hour, records FROM hours"))

    def between(
        self,
        first: int,
        last: int,
        names: tuple[str, ...] = tuple(TABLES),
        where: pl.Expr | None = None,
    ) -> Iterator[Summary]:
        """The rows of these hours, a file at a time. Sessions count if they overlap them."""
        for name in names:
            is_wanted = hours_filter(name, first, last)
            if where is not None:
                is_wanted &= where
            with self._opened(name, first, _EVER if name == "sessions" else last) as files:
                yield from ({name: decode(name, read(), is_wanted)} for read in files)

    def earlier_names(self, first: int, last: int) -> Iterator[Summary]:
        """The names given by the sessions of these hours that began before them.

        Without these a connection that stays open overnight would seem to go to a bare address.
        """
        began = (pl.col("start") // HOUR_MS).cast(pl.Int32)
        parts = self.between(first, last, ("sessions",), began < first)
        sessions = merge(parts)["sessions"].select("host", "peer", "port", hour=began).unique()
        if sessions.is_empty():
            return
        # An answer may be cached for a while before it is used.
        lookups = pl.concat(sessions.with_columns(pl.col("hour") - ago) for ago in (0, 1))
        wanted = {"names": sessions, "answers": lookups.select("peer", "hour")}
        is_theirs = pl.col("peer").is_in(sessions["peer"].unique().implode())
        oldest = lookups.select(pl.min("hour")).item()
        for summary in self.between(oldest, first - 1, tuple(wanted), is_theirs):
            ((name, rows),) = summary.items()
            yield {name: rows.join(wanted[name], on=wanted[name].columns, how="semi")}

    def contacts(self) -> pl.DataFrame:
        """Each `host` and `target`, with the time of their `first` contact and the `last` hour."""
        with self._opened(_CONTACTS, 0, 0) as files:
            return pl.read_parquet(files[0]()) if files else NO_CONTACTS

    @contextmanager
    def before(self, hour: int) -> Iterator[StoredHistory]:
        begins = min(credible_hours(self.hours()), default=hour)
        earlier = self.contacts().filter(pl.col("first") < hour * HOUR_MS)
        with ExitStack() as stack:
            recent = {
                name: stack.enter_context(self._opened(name, hour - RECENT_HOURS, hour - 1))
                for name in TARGETS
            }
            yield StoredHistory(begins * HOUR_MS, hour * HOUR_MS, earlier, recent)

    def check(self) -> None:
        """Raise `InputError` if a file is missing, or was damaged since the last hunt."""
        # The others are checked only when they are used.
        checked = self._database.setting("last_hunt", {}).get("time", 0)
        query = "SELECT * FROM files"
        for file in map(_File._make, self._database.execute(query).fetchall()):
            path = self._folder / file.path
            try:
                is_touched = path.stat().st_ctime >= checked
            except FileNotFoundError:
                is_touched = True
            if is_touched:
                with self._opened(*file[:3]) as files:
                    for read in files:
                        read()

    def forget_if_removed(self) -> None:
        """Without the folder of summaries, start again from the logs. Alerts and marks stay."""
        if not self._folder.exists():
            with self._database.transaction():
                for table in ("files", "hours", "positions"):
                    self._database.execute(f"DELETE FROM {table}")

    def _merged_files(self, summary: Summary, oldest: int) -> Iterator[_File]:
        for name, rows in summary.items():
            for day, new in by_span(rows.filter(pl.col("hour") >= oldest), DAY_HOURS):
                stored = self._listed(name, day, day + DAY_HOURS - 1)
                is_split = any(file.last_hour - file.first_hour < BLOCK_HOURS for file in stored)
                span = BLOCK_HOURS if is_split else DAY_HOURS
                for first, part in by_span(new, span):
                    with self._opened(name, first, first + span - 1) as files:
                        old = [decode(name, read()) for read in files]
                    merged = TABLES[name].merge([*old, part])
                    length = BLOCK_HOURS if merged.height > summary_files.MOST_DAY_ROWS else span
                    for start, piece in by_span(merged, length):
                        yield self._write(name, start, start + length - 1, encode(name, piece))

    def _contacts_file(self, summary: Summary, oldest: int) -> Iterator[_File]:
        new = contacts_of(summary)
        if new.height or oldest > min(self.hours(), default=oldest):
            old = self.contacts()
            is_met = old["host"].is_in(new["host"].unique().implode()) & old["target"].is_in(
                new["target"].unique().implode()
            )
            rows = pl.concat([old.filter(~is_met), merge_contacts([old.filter(is_met), new])])
            # Any order that groups a host's rows packs well, and this is the quickest.
            order = (
                pl.col("host").to_physical().cast(pl.Int64) * 2**32 + pl.col("target").to_physical()
            )
            kept = rows.filter(pl.col("last") >= oldest).sort(order)
            yield self._write(_CONTACTS, 0, _EVER, summary_files.pack(kept))

    def _write(self, name: str, first: int, last: int, content: bytes) -> _File:
        for folder in (self._folder, self._folder / name):
            folder.mkdir(0o700, exist_ok=True)
        path = f"{name}/{first}-{secrets.token_hex(4)}.parquet"
        with write_whole(self._folder / path, private=True) as stream:
            stream.write(content)
        return _File(name, first, last, path, zlib.crc32(content))

    def _sync(self, names: set[str]) -> None:
        """Flush the folders, so that no power cut loses the name of a file that is listed."""
        for name in (*names, "") if names and os.name == "posix" else ():
            folder = os.open(self._folder / name, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _listed(self, name: str, first: int, last: int) -> list[_File]:
        query = "SELECT * FROM files WHERE name = ? AND last_hour >= ? AND first_hour <= ?"
        return list(map(_File._make, self._database.execute(query, (name, first, last))))

    @contextmanager
    def _opened(self, name: str, first: int, last: int) -> Iterator[list[Callable[[], bytes]]]:
        """A reader of each file. They are opened at once, as a hunt may be replacing them."""
        listed = self._listed(name, first, last)
        with ExitStack() as stack:
            while True:
                readers: list[Callable[[], bytes]] = []
                try:
                    for file in listed:
                        stream = stack.enter_context((self._folder / file.path).open("rb"))
                        readers.append(partial(self._read, file, stream))
                    break
                except FileNotFoundError:
                    if file in (listed := self._listed(name, first, last)):
                        raise self._damaged(file, "missing") from None
            yield readers

    def _read(self, file: _File, stream: BinaryIO) -> bytes:
        """Verify the checksum first: damaged Parquet can give wrong rows or crash the process."""
        stream.seek(0)
        if zlib.crc32(content := stream.read()) != file.checksum:
            raise self._damaged(file, "changed")
        return content

    def _damaged(self, file: _File, how: str) -> InputError:
        return InputError(
            f"The store {self._database.folder} is damaged: {SUMMARIES}/{file.path} is {how}. Its "
            f"marks are whole. Restore it from a backup, or delete its {SUMMARIES} folder and "
            "hunt the logs again."
        )

    def _remove_unlisted(self) -> None:
        listed = {
            self._folder / path for (path,) in self._database.execute("SELECT path FROM files")
        }
        for pattern in ("*/*-????????.parquet", "*/.*.part"):
            for file in set(self._folder.glob(pattern)) - listed:
                file.unlink()


def oldest_hour(latest: int, keep_hours: int) -> int:
    """The first that a store keeps. It forgets whole days."""
    return (latest + 1 - keep_hours) // DAY_HOURS * DAY_HOURS


def hours_filter(name: str, first: int, last: int) -> pl.Expr:
    if name == "sessions":
        return (pl.col("hour") >= first) & (pl.col("start") < (last + 1) * HOUR_MS)
    return pl.col("hour").is_between(first, last)
