"""Data that does not fit in memory, kept in the temporary folder until it is needed again."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from threading import Lock
from typing import IO, Literal

import polars as pl


class Spill(AbstractContextManager["Spill"]):
    """Each `put` returns a function that reads the data back, any number of times until the exit.

    All goes to one nameless file, which is made on first use and is gone even after a kill.
    Threads may share a spill. A full disk raises an `OSError` that names the folder and TMPDIR.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = Lock()

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def put(
        self, frame: pl.DataFrame, compression: Literal["lz4", "uncompressed"] = "lz4"
    ) -> Callable[[], pl.DataFrame]:
        read = self.put_bytes(frame.write_ipc(None, compression=compression).getbuffer())
        return lambda: pl.read_ipc(read())

    def put_bytes(self, content: bytes | memoryview) -> Callable[[], bytes]:
        with self._lock:
            try:
                # Unbuffered, or closing it would meet the full disk a second time.
                file = self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                start, rest = file.seek(0, os.SEEK_END), memoryview(content)
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                advice = f"{error.strerror}. Set TMPDIR to a folder with more room"
                raise OSError(error.errno, advice, tempfile.gettempdir()) from None
        return partial(self._read, file, start, len(content))

    def _read(self, file: IO[bytes], start: int, size: int) -> bytes:
        with self._lock, open(file.fileno(), "rb", closefd=False) as buffered:
            buffered.seek(start)
            return buffered.read(size)
