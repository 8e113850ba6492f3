"""A site store's folder and its SQLite file: opening, the format, and what can go wrong."""

import errno
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from flowsieve.records.errors import InputError
from flowsieve.store.locks import held_alone

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"fsiv")
DATABASE, SUMMARIES, MARK_COPY = "site.db", "summaries", "marks.jsonl"
LOCK, SENDER_LOCK = "writer.lock", "sender.lock"
PAGE_BYTES = 1_024
"""At SQLite's usual size, the empty ends of pages are a tenth of a small site's store."""
BUSY_SECONDS = 30
"""How long a mark waits for a hunt's transaction, which takes a fraction of that."""

_DISK_ADVICE = "check that the disk is not full, and that the store is yours"
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE files (
    name TEXT NOT NULL, first_hour INTEGER NOT NULL, last_hour INTEGER NOT NULL,
    path TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (name, first_hour)
) WITHOUT ROWID;
CREATE TABLE positions (content BLOB NOT NULL);
CREATE TABLE hours (hour INTEGER PRIMARY KEY, records INTEGER NOT NULL);
CREATE TABLE alerts (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, severity TEXT NOT NULL, score REAL NOT NULL,
    host TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, first_start REAL NOT NULL,
    is_current INTEGER NOT NULL, status TEXT NOT NULL, subjects TEXT NOT NULL,
    counterparts TEXT NOT NULL, body TEXT NOT NULL
);
CREATE TABLE marks (
    number INTEGER PRIMARY KEY AUTOINCREMENT, alert TEXT NOT NULL, status TEXT NOT NULL,
    host TEXT, subjects TEXT NOT NULL, minor TEXT NOT NULL, note TEXT NOT NULL,
    made REAL NOT NULL, ends REAL, body TEXT NOT NULL
);
CREATE TABLE outbox (
    receiver TEXT NOT NULL, subject TEXT NOT NULL, body TEXT, queued REAL NOT NULL,
    PRIMARY KEY (receiver, subject)
) WITHOUT ROWID;
"""


class Database:
    """One connection, for one thread."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.execute = connection.execute
        self.executemany = connection.executemany
        self._connection = connection

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing. Inside another transaction it is part of that one."""
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self._connection:
            yield

    def setting(self, name: str, default: Any = None) -> Any:
        row = self.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return default if row is None else json.loads(row[0])

    def set(self, name: str, value: Any) -> None:
        self.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def check(self) -> None:
        """Raise `InputError` if SQLite finds the file damaged. It reads every page."""
        if (verdict := self.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise self.damaged(verdict.splitlines()[-1])

    def damaged(self, problem: object) -> InputError:
        return damaged(self.folder, problem)


def damaged(folder: Path, problem: object) -> InputError:
    return InputError(
        f"The store {folder} is damaged ({str(problem)[:100]}). Restore it from a backup; or move "
        f"{DATABASE}* and {SUMMARIES} out of it and hunt the logs again, which keeps its marks."
    )


@contextmanager
def open_database(place: str | os.PathLike[str], create: bool = False) -> Iterator[Database]:
    """SQLite's errors inside the block become an `InputError`, or an `OSError` for the disk's."""
    folder = Path(place).expanduser()
    path = folder / DATABASE
    if not path.is_file():
        _make_folder(folder, create)
    try:
        with closing(sqlite3.connect(path, BUSY_SECONDS, isolation_level=None)) as connection:
            database = Database(folder, connection)
            _prepare(database)
            yield database
    except sqlite3.OperationalError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_ERROR:  # Such as a missing table, or text that is not UTF-8.
            raise damaged(folder, error) from error
        advice = "another program is holding it" if code == sqlite3.SQLITE_BUSY else _DISK_ADVICE
        raise OSError(errno.EIO, f"{error}; {advice}", str(path)) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, error) from error


def only_writer(database: Database) -> AbstractContextManager[None]:
    return held_alone(
        database.folder / LOCK,
        f"Another hunt is adding to the store {database.folder}. Wait for it, or stop it.",
    )


def _make_folder(folder: Path, create: bool) -> None:
    if (folder / LOCK).is_file() and (folder / SUMMARIES).is_dir():
        raise damaged(folder, f"{DATABASE} is missing")
    if not create:
        raise InputError(f"{folder} is not a store. Make one with: flowsieve hunt LOGS --store DIR")
    own = {DATABASE, MARK_COPY, LOCK, SENDER_LOCK, "lost+found"}
    if folder.exists() and (not folder.is_dir() or {each.name for each in folder.iterdir()} - own):
        raise InputError(f"{folder} holds other things. Name a new or empty folder for the store.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        # SQLite gives its other files this one's mode.
        (folder / DATABASE).touch(0o600)
    except OSError as error:
        raise InputError(f"Cannot make the store {folder}: {error.strerror}.") from error


def _prepare(database: Database) -> None:
    def pragma(text: str) -> Any:
        return (database.execute(f"PRAGMA {text}").fetchone() or [None])[0]

    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        if (database.folder / SUMMARIES).is_dir():
            raise database.damaged(f"{DATABASE} is empty")
        pragma(f"page_size = {PAGE_BYTES}")
        pragma("journal_mode = WAL")
        with database.transaction():
            if not pragma("user_version"):  # Another process may have come first.
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
                pragma(f"application_id = {APPLICATION_ID}")
                pragma(f"user_version = {FORMAT_VERSION}")
    if pragma("application_id") != APPLICATION_ID:
        raise InputError(f"{database.folder / DATABASE} is damaged, or not a flowsieve store.")
    if (version := pragma("user_version")) != FORMAT_VERSION:
        raise InputError(
            f"The store {database.folder} is of format {version}, and this flowsieve reads format "
            f"{FORMAT_VERSION}. Upgrade flowsieve."
        )
    pragma("synchronous = FULL")
