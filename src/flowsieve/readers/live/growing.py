"""A log that is still being written, read through its rotations."""

import os
import re
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Generic

from flowsieve.readers.live.batches import Batch
from flowsieve.readers.live.bookmarks import START_BYTES, Bookmark, place_of
from flowsieve.readers.live.log_files import (
    OpenLog,
    has_column_names,
    has_header,
    head_of,
    is_marked,
    is_replaced,
    open_plain,
    open_rotated,
    read_at,
)
from flowsieve.readers.live.parsing import Parsing, Progress
from flowsieve.readers.live.rotation import missed_files, rotated_files
from flowsieve.readers.registry import UnknownFormat, recognise
from flowsieve.readers.sources import BLOCK_BYTES, HEAD_BYTES, has_lone_returns, shown
from flowsieve.records.errors import InputError

REMEMBERED_FILES = 100
"""Of one log: four days of hourly rotations. Older ones are ruled out by their dates."""

_RECORD_LINE = re.compile(rb"(?m)^[^#\r\n].*\n")


class GrowingLog(Generic[Batch]):
    """All its files go by the log's name, and their rows are numbered as if they were one."""

    def __init__(self, name: str, progress: Progress[Batch], others: Collection[str] = ()) -> None:
        """`others` are the places of the run's other logs, which may rotate into this name."""
        self.name, self._path, self._others = name, Path(name), others
        self._progress, self._marks = progress, progress.marks
        self._file: BinaryIO | None = None
        self._seen: tuple[int, int] | None = None
        self._rest = b""
        own = [mark for mark in self._marks if mark.name == place_of(name)]
        if not own and not self._path.exists():
            raise InputError(f"{name}: no such file or folder. Check the path.")
        self._last = own[-1] if own else None
        self._parsing = self._resume(own[-1]) if own and own[-1].format else None

    @property
    def unfinished_files(self) -> list[str]:
        """The log's name, if its last line has no end yet."""
        return [self.name] if self._rest else []

    def unread(self) -> dict[str, Iterator[Batch]]:
        return {self.name: self._poll()}

    def _poll(self) -> Iterator[Batch]:
        """Whatever has been written since the last call."""
        while True:
            if self._file is None:
                yield from self._catch_up()
            if self._file is None or self._parsing is None:
                return
            # The writer has left the old file only once the new one has something in it.
            replaced = is_replaced(self._file, self._path)
            yield from self._read_on(self._file, self._parsing)
            if self._file and not replaced:
                yield from () if self._progress.follows else self.flush()
                return
            if self._file:
                self.close()
                rest, self._rest, self._parsing.mark.finished = self._rest, b"", True
                yield from self._parsing.finish(rest)

    def flush(self) -> Iterator[Batch]:
        return self._parsing.finish() if self._parsing else iter(())

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._seen = None

    def _resume(self, mark: Bookmark, head: bytes = b"") -> Parsing[Batch]:
        self._last = mark
        return Parsing(mark, self.name, head, self._progress.reader)

    def _read_on(self, file: BinaryIO, parsing: Parsing[Batch]) -> Iterator[Batch]:
        """Closes the file if it turns out to have been truncated."""
        mark, status = parsing.mark, os.fstat(file.fileno())
        if self._seen == (status.st_size, status.st_mtime_ns):
            return

        def blocks(position: int) -> Iterator[bytes]:
            while True:
                head = head_of(file)[1] if mark.start[0] < START_BYTES else b""
                block = read_at(file, position, min(BLOCK_BYTES, status.st_size - position))
                # Checked after reading, so that no truncation can fall between the two.
                if not mark.is_reached(partial(read_at, file)):
                    return self.close()
                if not block:
                    self._seen = status.st_size, status.st_mtime_ns
                    return None
                if head:
                    mark.remember_start(head)
                mark.modified, position = status.st_mtime_ns, position + len(block)
                yield block

        self._rest = yield from parsing.read(blocks(mark.offset))

    def _catch_up(self) -> Iterator[Batch]:
        """Finish the files that were rotated away, then open the one that has the log's name."""
        if self._last is None:
            self._look_around()
        if self._parsing and not self._parsing.mark.finished:
            yield from self._find_again(self._parsing)
        if self._file:
            return
        file = open_plain(self._path)
        for path in missed_files(self._path, self._last) if self._last else ():
            yield from self._read_missed(path, file)
        if not file:
            return
        zeros, head = head_of(file)
        is_anothers = any(m.name in self._others and is_marked(file, m) for m in self._marks)
        if not is_anothers and (parsing := (yield from self._begin(head, os.fstat(file.fileno())))):
            parsing.mark.offset, self._file = zeros, file
        else:
            file.close()

    def _look_around(self) -> None:
        """On a first reading: the log may be known by another name, and its past is not wanted."""
        if not (file := open_plain(self._path)):
            return
        with file:
            mark = next((mark for mark in reversed(self._marks) if is_marked(file, mark)), None)
            modified, head = os.fstat(file.fileno()).st_mtime_ns, head_of(file)[1]
        if mark and mark.name not in self._others:
            mark.name, mark.finished = place_of(self.name), False
            self._marks.append(self._marks.pop(self._marks.index(mark)))
            self._parsing = self._resume(mark)
        else:
            # Even a log with no record yet must have its later rotations read.
            self._last = Bookmark(place_of(self.name), modified=modified, finished=True)
            self._last.remember_start(head)
            self._marks.append(self._last)
        for path in rotated_files(self._path, modified):
            if (source := open_rotated(path)) and not self._is_known(source):
                self._marks.insert(0, past := Bookmark(place_of(path), finished=True))
                past.remember_start(source.head)

    def _find_again(self, parsing: Parsing[Batch]) -> Iterator[Batch]:
        """Reopen the bookmark's file if it may still grow, or else read it to its end."""
        mark = parsing.mark
        rotated = rotated_files(self._path, mark.modified)
        for path in (self._path, *rotated):
            if file := open_plain(path):
                is_the_same = path == self._path or os.fstat(file.fileno()).st_ino == mark.inode
                if is_the_same and is_marked(file, mark):
                    self._file = file
                    return
                file.close()
        for source in filter(None, map(open_rotated, rotated)):
            if mark.starts(source.head):
                mark.remember_start(source.head)
                yield from self._read_to_end(source, parsing)
                return
        mark.finished = True
        self._progress.warn("truncated", file=shown(self.name), rows=mark.rows)
        yield from parsing.finish()

    def _read_missed(self, path: Path, current: BinaryIO | None) -> Iterator[Batch]:
        """A whole file that came and went unseen."""
        with suppress(FileNotFoundError):
            status = path.stat()
            if current and os.path.samestat(status, os.fstat(current.fileno())):
                return
            source = open_rotated(path)
            if source is None or self._is_known(source):
                return
            if parsing := (yield from self._begin(source.head, status)):
                yield from self._read_to_end(source, parsing)

    def _read_to_end(self, source: OpenLog, parsing: Parsing[Batch]) -> Iterator[Batch]:
        mark, rest = parsing.mark, b""
        try:
            if mark.is_reached(source.read_at):
                rest = yield from parsing.read(source.blocks)
        except InputError as error:
            self._progress.warn("damaged_file", problem=str(error), rows=mark.rows)
        mark.finished, mark.half_line = True, rest.decode("latin-1")

    def _is_known(self, source: OpenLog) -> bool:
        own = place_of(self.name)
        read = (mark for mark in self._marks if mark.format or mark.name != own)
        return any(mark.starts(source.head) for mark in read)

    def _begin(
        self, head: bytes, status: os.stat_result
    ) -> Generator[Batch, None, Parsing[Batch] | None]:
        """Give a new file its bookmark and parser, unless it has yet to show a record."""
        if has_lone_returns(head):
            raise InputError(
                f"{self.name}: its lines end in a lone carriage return, so it cannot be read as "
                "it grows. Leave out --follow and --state."
            )
        if len(head) < HEAD_BYTES and len(_RECORD_LINE.findall(head)) <= has_column_names(head):
            return None
        mark = Bookmark(place_of(self.name), inode=status.st_ino, modified=status.st_mtime_ns)
        mark.remember_start(head)
        before = self._parsing.mark if self._parsing else None
        if before and not has_header(head):
            # The writer has carried on under the old header, perhaps in the middle of a line.
            mark.format, mark.half_line = before.format, before.half_line
            mark.parser = before.parser
        else:
            mark.format = self._format_of(head)
            if before and self._parsing:
                half_line, before.half_line = before.half_line, ""
                yield from self._parsing.finish(half_line.encode("latin-1"))
                mark.parser = {"rows": before.rows}
        if self._progress.passed is None:
            for old in [old for old in self._marks if old.name == mark.name][:-REMEMBERED_FILES]:
                self._marks.remove(old)
        self._marks.append(mark)
        self._parsing = self._resume(mark, head)
        return self._parsing

    def _format_of(self, head: bytes) -> str:
        try:
            format = recognise(head, self.name, self._progress.reader.options)
        except UnknownFormat:
            if self._parsing is None:
                raise
            return self._parsing.mark.format  # One damaged first line must not end the run.
        if format.parser is None:
            raise InputError(f"{self.name}: a {format.name} file cannot be read as it grows.")
        return format.name
