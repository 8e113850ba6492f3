"""Looking into a plain file that its writer may move or truncate at any moment."""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.readers.sources import HEAD_BYTES
from flowsieve.records.errors import InputError


def is_pipe(name: str) -> bool:
    return name == "-" or Path(name).is_fifo()


def is_plain_file(path: Path) -> bool:
    """Neither compressed nor a capture, so that it may still be growing by lines."""
    if not path.is_file() or not (file := open_log(path)):
        return False
    with file:
        start = file.read(64)
    is_container = start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PAR1"))
    return not is_container and b"\0" not in start.lstrip(b"\0")


def open_log(path: Path) -> BinaryIO | None:
    try:
        return path.open("rb", buffering=0)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(max(length, 0))


def head_of(file: BinaryIO) -> tuple[int, bytes]:
    """Where the text starts, and its first bytes.

    A writer that keeps its place in a truncated file leaves zeros before it.
    """
    zeros = 0
    while (block := read_at(file, zeros, HEAD_BYTES)).startswith(b"\0"):
        zeros += len(block) - len(block.lstrip(b"\0"))
    return zeros, block


def is_marked(file: BinaryIO, mark: Bookmark) -> bool:
    return (
        bool(mark.format)
        and mark.starts(head_of(file)[1])
        and mark.is_reached(partial(read_at, file))
    )


def is_replaced(file: BinaryIO, path: Path) -> bool:
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return now.st_size > 0 and not os.path.samestat(now, os.fstat(file.fileno()))
