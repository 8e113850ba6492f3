"""`LiveLogs`: whatever is new in some files and folders since it was last asked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Generic

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.bookmarks import Bookmark, place_of
from flowsieve.readers.live.folder import LogFolder
from flowsieve.readers.live.growing import GrowingLog
from flowsieve.readers.live.log_files import head_of, is_plain_file, open_log
from flowsieve.readers.live.parsing import Batch, Progress, Reader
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
    ) -> None:
        """Raises ValueError unless `positions` came from `positions()`.

        Some parsers hold rows back, to join them with lines to come. They give them up at the
        end of each poll; with `follow`, only when their file has ended, or on `flush`.
        """
        marks = [Bookmark.from_state(state) for state in positions]
        self._progress = Progress(reader, marks, follow)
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
            place.close()


def _grows_by_lines(path: Path, options: ReadOptions) -> bool:
    """Also true of a log that is empty or missing for the moment."""
    if not is_plain_file(path) or not (file := open_log(path)):
        return not path.exists()
    with file, suppress(InputError):
        return bool(recognise(head_of(file)[1], path.name, options).parser)
    return True
