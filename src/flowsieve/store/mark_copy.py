"""A second copy of the marks, as lines of text, so that no one damaged file loses any."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from flowsieve.runtime.files import write_whole
from flowsieve.store.database import MARK_COPY, Database

_COLUMNS = (
    *("number", "alert", "status", "host", "subjects", "minor", "note", "made", "ends", "body"),
)


@contextmanager
def copying_new_marks(database: Database) -> Iterator[None]:
    """A transaction whose new marks reach the copy before it commits, and leave it if it fails."""
    path = database.folder / MARK_COPY
    with open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        length = None
        try:
            with database.transaction():
                (last,) = database.execute("SELECT coalesce(max(number), 0) FROM marks").fetchone()
                yield
                length = file.seek(0, os.SEEK_END)
                rest = memoryview(_text(database, last))
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
        except BaseException as error:
            if length is not None:
                file.truncate(length)
            if isinstance(error, OSError):
                error.filename = error.filename or str(path)
            raise


def rewrite_copy(database: Database) -> None:
    with write_whole(database.folder / MARK_COPY, private=True) as stream:
        stream.write(_text(database))


def reconcile(database: Database) -> bool:
    """Give each of the two what only the other has whole. Says whether the database gained."""
    path = database.folder / MARK_COPY
    with database.transaction():
        copied = path.read_bytes() if path.is_file() else b""
        if copied == (own := _text(database)):
            return False
        only_copied = set(copied.splitlines()) - set(own.splitlines())
        rows = [row for line in copied.splitlines() if line in only_copied and (row := _row(line))]
        database.executemany(f"REPLACE INTO marks VALUES ({', '.join('?' * len(_COLUMNS))})", rows)
        rewrite_copy(database)
    return bool(rows)


def _text(database: Database, after: int = 0) -> bytes:
    query = f"SELECT {', '.join(_COLUMNS)} FROM marks WHERE number > ? ORDER BY 1"
    return b"".join(_line(row) + b"\n" for row in database.execute(query, (after,)))


def _line(row: Sequence[Any]) -> bytes:
    text = json.dumps(dict(zip(_COLUMNS, row, strict=True)), default=repr).encode()
    return b'%s, "checksum": %d}' % (text[:-1], zlib.crc32(text))


def _row(line: bytes) -> list[Any] | None:
    with suppress(ValueError, LookupError, TypeError):
        fields = json.loads(line)
        if _line(row := [fields[name] for name in _COLUMNS]) == line:
            return row
    return None
