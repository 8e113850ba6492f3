"""Looking into a log that its writer may move, truncate or compress at any moment."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from flowsieve.readers.blocks import GZIP_MAGIC
from flowsieve.readers.contract import Source
from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.readers.sources import (
    BLOCK_BYTES,
    HEAD_BYTES,
    ZIP_MAGIC,
    Entry,
    entry_at,
    has_lone_returns,
)
from flowsieve.records.errors import InputError

_NAMES_LINE = re.compile(rb"([^\n,;|\t{}]*[A-Za-z][^\n,;|\t{}]*[,;|\t]){4}[^\n{}]*\n")
_NUMBER_FIELD = re.compile(rb"(^|[,;|\t])\s*\d+(\.\d+)?\s*([,;|\t]|$)")


class OpenLog(NamedTuple):
    head: bytes
    read_at: Callable[[int, int], bytes]
    """To be called once. `blocks` go on from the end of what it read."""
    blocks: Iterator[bytes]
    may_grow: bool

    @classmethod
    def of(cls, source: Source) -> "OpenLog":
        """Its `read_at` costs decompressing all that comes before."""

        def read_forward(offset: int, length: int) -> bytes:
            while offset and (block := source.stream.read1(min(offset, BLOCK_BYTES))):
                offset -= len(block)
            return source.stream.read(length)

        return cls(source.head.lstrip(b"\0"), read_forward, iter(source.stream.read1, b""), False)


@contextmanager
def opened(entry: Entry, block_bytes: int = BLOCK_BYTES) -> Iterator[OpenLog]:
    if is_plain_file(path := Path(entry.name)) and (file := open_plain(path)):
        with file:
            if not has_lone_returns(head := head_of(file)[1]):
                blocks = iter(partial(file.read, block_bytes), b"")
                yield OpenLog(head, partial(read_at, file), blocks, True)
                return
    yield OpenLog.of(entry.open(block_bytes))


def open_rotated(path: Path) -> OpenLog | None:
    """The file at `path`; None if it has gone, or is only now being compressed."""
    with suppress(InputError):
        if entry := entry_at(path):
            return OpenLog.of(entry.open())
    return None


def read_head(entry: Entry) -> bytes:
    with opened(entry, HEAD_BYTES) as file:
        return file.head


def is_pipe(name: str) -> bool:
    return name == "-" or Path(name).is_fifo()


def is_plain_file(path: Path) -> bool:
    """Neither compressed nor a capture, so that it may still be growing by lines."""
    if not path.is_file() or not (file := open_plain(path)):
        return False
    with file:
        start = file.read(64)
    is_container = start.startswith((GZIP_MAGIC, ZIP_MAGIC, b"PAR1"))
    return not is_container and b"\0" not in start.lstrip(b"\0")


def open_plain(path: Path) -> BinaryIO | None:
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


def is_same_file(entry: Entry, head: bytes, mark: Bookmark) -> bool:
    """Whether a file that starts like the bookmark's really is that file."""
    if mark.tail:
        with opened(entry) as file:
            return mark.is_reached(file.read_at)
    # Nothing is read of it yet, or it has no lines. Then all of the two heads must agree.
    with suppress(InputError):
        if (other := entry_at(mark.name)) and mark.is_prefix_of(others := read_head(other)):
            return head.startswith(others) or others.startswith(head)
    return True


def is_replaced(file: BinaryIO, path: Path) -> bool:
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return now.st_size > 0 and not os.path.samestat(now, os.fstat(file.fileno()))


def has_column_names(head: bytes) -> bool:
    names = _NAMES_LINE.match(head)
    return names is not None and not _NUMBER_FIELD.search(names[0])


def has_header(head: bytes) -> bool:
    """If not, the writer of a truncated log has carried on under its old header."""
    text = head.removeprefix(BOM_UTF8).lstrip()
    return has_column_names(head) or text.startswith((b"#", b"{", b"@"))
