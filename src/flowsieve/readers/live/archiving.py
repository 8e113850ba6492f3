"""Logs that rotation moves out of a followed folder, as Zeek does from `current`."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.readers.live.log_files import open_rotated
from flowsieve.readers.live.rotation import missed_files


class Archiving:
    """Looks for each such log for `seconds`, since compressing a large one takes a while."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.sought: dict[Bookmark, tuple[Bookmark, float]] = {}
        """Each bookmark as it was when its file went, and when the search ends."""

    def seek(self, marks: Iterable[Bookmark]) -> None:
        for mark in marks:
            self.sought.setdefault(mark, (replace(mark), time.monotonic() + self._seconds))

    def files(self) -> Iterator[Path]:
        """Their rotated files, and any that came and went after them."""
        for last, _ in self.sought.values():
            for path in missed_files(Path(last.name), last):
                # A log that was never read to its end has no date to rule out older files by.
                if last.modified or ((source := open_rotated(path)) and last.starts(source.head)):
                    yield path

    def take_lost(self) -> list[Bookmark]:
        """Give up the searches that have timed out, and return their bookmarks."""
        ended = [mark for mark, (_, until) in self.sought.items() if time.monotonic() >= until]
        return [mark for mark in ended if self.sought.pop(mark)[0].name == mark.name]


def may_rotate(name: str) -> bool:
    """A name with a number or a date in it has been rotated already."""
    return not name.endswith(".gz") and not any(map(str.isdigit, Path(name).name))
