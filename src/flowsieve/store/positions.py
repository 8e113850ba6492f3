"""How far a store has read each log, kept for as long as the log's records are."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.batches import TrafficReader
from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.store.database import Database
from flowsieve.store.summaries import oldest_hour

ARCHIVE_SECONDS = 600
"""Zeek may take this long to compress a rotated log into its dated folder."""


def read_positions(database: Database) -> dict[str, Any]:
    """`bookmarks`, the store's latest hour when each last moved (`hours`), and files `passed`."""
    if (row := database.execute("SELECT content FROM positions").fetchone()) is None:
        return {"bookmarks": [], "hours": [], "passed": []}
    try:
        return json.loads(zlib.decompress(row[0]))
    except (zlib.error, TypeError) as error:
        raise database.damaged("its positions in the logs make no sense") from error


class Positions:
    def __init__(
        self, database: Database, places: Sequence[str], options: ReadOptions, follows: bool
    ) -> None:
        self._database = database
        saved = read_positions(database)
        self.logs = LiveLogs(
            places,
            TrafficReader(options),
            saved["bookmarks"],
            passed=saved["passed"],
            archive_wait=ARCHIVE_SECONDS * follows,
        )
        self._hours = dict(zip(map(_key, self.logs.bookmarks), saved["hours"], strict=True))
        self._saved = saved["bookmarks"], saved["passed"]

    @property
    def have_moved(self) -> bool:
        return (self.logs.positions(), self.logs.passed()) != self._saved

    def save(self, latest: int, keep_hours: int) -> None:
        """A file whose bookmark goes holds only forgotten hours, so it cannot count twice."""
        logs, oldest = self.logs, oldest_hour(latest, keep_hours)
        logs.forget(lambda mark: self._hours.get(_key(mark), latest) < oldest)
        keys = list(map(_key, logs.bookmarks))
        hours = [self._hours.get(key, latest) for key in keys]
        self._hours = dict(zip(keys, hours, strict=True))
        self._saved = bookmarks, passed = logs.positions(), logs.passed()
        text = json.dumps({"bookmarks": bookmarks, "hours": hours, "passed": passed})
        self._database.execute("DELETE FROM positions")
        self._database.execute("INSERT INTO positions VALUES (?)", (zlib.compress(text.encode()),))


def _key(mark: Bookmark) -> tuple[str, int, int]:
    """Changes when more is read, and not when the file is renamed."""
    return mark.start[1], mark.offset, mark.rows
