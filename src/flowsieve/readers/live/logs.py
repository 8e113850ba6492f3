"""`LiveLogs`: whatever is new in some files and folders since it was last asked."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Generic

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.batches import Batch, Reader
from flowsieve.readers.live.bookmarks import Bookmark, place_of
from flowsieve.readers.live.folder import LogFolder, digest
from flowsieve.readers.live.growing import GrowingLog
from flowsieve.readers.live.log_files import head_of, is_plain_file, open_plain
from flowsieve.readers.live.parsing import Progress
from flowsieve.readers.registry import recognise
from flowsieve.readers.sources import shown
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError


class LiveLogs(Generic[Batch]):
    """Gives each line once, through rotation, truncation and compression, and across runs.

    A text file is followed under its name, and its rotated files are sought nearby. In a folder
    every file is followed. A poll costs a listing of each folder, and reading what is new.
    """

    def __init__(
        self,
        places: Sequence[str],
        reader: Reader[Batch],
        positions: Iterable[Mapping[str, Any]] = (),
        follow: bool = False,
        passed: Iterable[str] | None = None,
        archive_wait: float | None = None,
    ) -> None:
        """Raises ValueError unless `positions` came from `positions()`.

        Some parsers hold rows back, to join them with lines to come. They give them up at the
        end of each poll; with `follow`, only when their file has ended, or on `flush`.
        A caller that gives what `passed()` gave keeps every bookmark until it calls `forget`.
        """
        marks = [Bookmark.from_state(state) for state in positions]
        digests = None if passed is None else set(passed)
        self._progress = Progress(reader, marks, follow, digests, archive_wait)
        named = {place_of(name): name for name in places}
        self._places: list[GrowingLog[Batch] | LogFolder[Batch]] = [
            GrowingLog(name, self._progress, named.keys() - {place})
            if _grows_by_lines(Path(name), reader.options)
            else LogFolder(name, self._progress)
            for place, name in named.items()
        ]

    def poll(self) -> Iterator[Batch]:
        """The new batches, file by file. The caller may stop after any of them."""
        return chain.from_iterable(batches for _, batches in self.unread())

    def unread(self) -> list[tuple[str, Iterator[Batch]]]:
        """The same batches by the name of each file, for a caller that merges them."""
        return [file for place in self._places for file in place.unread().items()]

    def flush(self) -> Iterator[Batch]:
        """The rows that parsers hold back, for a run that ends without saving its positions."""
        return chain.from_iterable(place.flush() for place in self._places)

    def positions(self) -> list[dict[str, Any]]:
        """JSON values that agree with the batches taken so far."""
        return [mark.to_state() for mark in self._progress.marks]

    @property
    def bookmarks(self) -> Sequence[Bookmark]:
        return self._progress.marks

    def passed(self) -> list[str]:
        """Digests of the files now in the folders that are not logs, or that were forgotten."""
        folders = [place for place in self._places if isinstance(place, LogFolder)]
        known = self._progress.passed or set()
        if not folders or any(folder.present is None for folder in folders):
            return sorted(known)
        return sorted(set().union(*(known & (folder.present or set()) for folder in folders)))

    def forget(self, is_old: Callable[[Bookmark], bool]) -> None:
        """Drop these bookmarks, but for those of logs that are being followed by name."""
        named = {place_of(each.name) for each in self._places if isinstance(each, GrowingLog)}
        marks, options = self._progress.marks, self._progress.reader.options
        old = {mark for mark in marks if is_old(mark) and (mark.finished or mark.name not in named)}
        marks[:] = [mark for mark in marks if mark not in old]
        if self._progress.passed is not None:
            self._progress.passed |= {digest(m.name, (m.size, m.modified), options) for m in old}

    def take_warnings(self) -> list[Diagnostic]:
        """The gaps and damaged files that were met since the last call."""
        warnings, self._progress.warnings = self._progress.warnings, []
        return warnings

    def unfinished(self) -> list[Diagnostic]:
        """For a run that ends here: the files whose last line is left for the next."""
        names = [name for place in self._places for name in place.unfinished_files]
        return [Diagnostic("detection.unfinished", {"file": shown(name)}) for name in names]

    def close(self) -> None:
        for place in self._places:
            if isinstance(place, GrowingLog):
                place.close()


def _grows_by_lines(path: Path, options: ReadOptions) -> bool:
    """Whether it is a plain text log, or is empty or missing for the moment."""
    if not is_plain_file(path) or not (file := open_plain(path)):
        return not path.exists()
    with file, suppress(InputError):
        return bool(recognise(head_of(file)[1], path.name, options).parser)
    return True
