"""The output file of a live run, which only grows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from flowsieve.readers.live.bookmarks import TAIL_BYTES, Count, Latin1, place_of
from flowsieve.readers.live.log_files import read_at
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_LINE_BYTES


class OutputPosition(NamedTuple):
    path: str
    length: Count
    tail: Latin1
    """The bytes just before `length`."""


class LiveOutput:
    """Appends whole lines. Every OSError names the file.

    A run that was killed wrote on past its last checkpoint. Given that checkpoint's `position`,
    those lines are left where they are, and are not written again when they are replayed.
    """

    def __init__(self, path: Path, position: OutputPosition | None = None) -> None:
        self._path = path
        self._may_repeat = False
        self._is_file = path.is_file() or not path.exists()
        self._file = path.open("a+b" if self._is_file else "ab", buffering=0)
        if self._is_file and os.name == "posix":
            self._lock()
        self._replayed = self._end = self._size()
        if self._end and position and position.path == place_of(path):
            if self._tail(position.length) == position.tail and position.length <= self._end:
                self._replayed = position.length
                self._drop_half_line()
            else:
                self._may_repeat = True
        self._lacks_newline = self._end > 0 and not self._tail(self._end).endswith("\n")

    def first_line(self) -> bytes:
        """Empty if what is written next goes at the top."""
        length = min(self._length(), MAX_LINE_BYTES)
        return read_at(self._file, 0, length).partition(b"\n")[0] if length else b""

    @property
    def is_empty(self) -> bool:
        return self._is_file and not self._size()

    def write(self, lines: bytes) -> None:
        with self._naming_the_file():
            if not (lines := self._not_yet_written(lines)):
                return
            if self._lacks_newline:
                lines, self._lacks_newline = b"\n" + lines, False
            rest = memoryview(lines)
            while rest:
                rest = rest[self._file.write(rest) :]

    def position(self) -> OutputPosition | None:
        """Puts the file on disk first. None for a pipe or a device."""
        if not self._is_file:
            return None
        with self._naming_the_file():
            os.fsync(self._file.fileno())
        length = self._length()
        return OutputPosition(place_of(self._path), length, self._tail(length))

    def take_warnings(self) -> list[Diagnostic]:
        may_repeat, self._may_repeat = self._may_repeat, False
        values = {"file": str(self._path)}
        return [Diagnostic("detection.output_changed", values)] if may_repeat else []

    def close(self) -> None:
        self._file.close()

    def _lock(self) -> None:
        """Two runs would repeat each other's lines. The system lifts it however this one ends."""
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise InputError(
                f"Another run is writing to {self._path}. Stop it, or name another file."
            ) from None

    def _not_yet_written(self, lines: bytes) -> bytes:
        if self._replayed == self._end:
            return lines
        there = read_at(self._file, self._replayed, min(len(lines), self._end - self._replayed))
        if lines.startswith(there) and (there or not lines):
            self._replayed += len(there)
            return lines[len(there) :]
        self._replayed, self._may_repeat = self._end, True
        pairs = zip(lines.splitlines(True), there.splitlines(True), strict=False)
        same = takewhile(lambda pair: pair[0] == pair[1], pairs)
        return lines[sum(len(line) for line, _ in same) :]

    def _drop_half_line(self) -> None:
        """As a kill or a full disk leaves. The replay writes the whole of it."""
        start = max(self._replayed, self._end - MAX_LINE_BYTES)
        whole = start + read_at(self._file, start, self._end - start).rfind(b"\n") + 1
        if whole < self._end:
            self._end = self._file.truncate(whole)

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size if self._is_file else 0

    def _length(self) -> int:
        return self._replayed if self._replayed < self._end else self._size()

    def _tail(self, length: int) -> str:
        start = max(length - TAIL_BYTES, 0)
        return read_at(self._file, start, length - start).decode("latin-1")

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = str(self._path)
            raise
