"""Paths, folders, archives and standard input to opened, unpacked files."""

import io
import os
import re
import stat
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from flowsieve.readers.blocks import GZIP_MAGIC, BlockStream, file_blocks, gunzipped, pipe_blocks
from flowsieve.readers.contract import Source
from flowsieve.records.errors import InputError
from flowsieve.records.limits import check_unpacked
from flowsieve.records.outputs import kind_of_file
from flowsieve.runtime.read_ahead import read_ahead

BLOCK_BYTES = 16 << 20
"""Read and parsed at a time: large beside the fixed cost of a batch, small beside the memory."""
HEAD_BYTES = 256 << 10
"""From a file's start, to recognise its format: room for the header of a very wide table."""
ZIP_MAGIC = b"PK\x03\x04"
_DIGITS = re.compile(r"(\d+)")
_ZERO_RUN = re.compile(rb"\0{8}|\0+[#{]")
"""Binary formats may start with a few zeros of their own."""

Stamp = tuple[int, int]
"""The size and time of modification of a file, or of the archive that holds it."""


@dataclass(slots=True, eq=False)
class Entry:
    """A file that is yet to be opened."""

    name: str
    blocks: Callable[[int], Iterator[bytes]]
    identity: tuple
    """The same under each of the file's names."""
    place: str
    """Where `list_entries` finds it again: its own name, or that of its archive."""
    size: int = 0
    """In bytes, as stored."""
    path: str | None = None
    """Of a regular file; None for a pipe or a member of an archive."""
    stamp: Stamp = (-1, 0)
    is_pipe: bool = False
    is_named: bool = False
    """The user gave this very file, and not a folder or an archive of several."""

    def peek(self, most: int) -> tuple[bytes, bool]:
        """The unpacked content if it is at most `most` bytes, or else its head; and which."""
        size = self.size
        if self.path and size <= most:
            with suppress(OSError, zlib.error):  # Opening it says what is wrong.
                content = _read_start(self.path, size + 1)
                is_whole = len(content) == size
                if content.startswith(GZIP_MAGIC):
                    size = int.from_bytes(content[-4:], "little")  # Of its last member, unpacked.
                    member = zlib.decompressobj(wbits=31)
                    content = member.decompress(content, size + 1) if size <= most else b""
                    is_whole &= member.eof and not member.unused_data
                if is_whole and content[:1] != b"\0" and b"\n" in content:
                    return content, True
        source = self.open(HEAD_BYTES, skip_zeros=True)
        with suppress(InputError):  # Damage past the head is for whoever reads that far.
            if size <= most and len(content := source.stream.read(most + 1)) <= most:
                return content, True
        return source.head, False

    def open(self, block_bytes: int = BLOCK_BYTES, skip_zeros: bool = False) -> Source:
        """A log that was emptied under its writer starts with zeros, which `skip_zeros` drops."""
        blocks = _unpacked(self.name, self.blocks(block_bytes), block_bytes)
        blocks = _after_zeros(blocks) if skip_zeros else blocks
        # A pipe may deliver less than a line, which says too little about the format.
        start = b""
        for block in blocks:
            start += block
            if b"\n" in start or b"\0" in start or len(start) >= HEAD_BYTES:
                break
        head, blocks = start[:HEAD_BYTES], chain(iter([start]), blocks)
        if has_lone_returns(head):
            head, blocks = head.replace(b"\r", b"\n"), (b.replace(b"\r", b"\n") for b in blocks)
        if len(start) > HEAD_BYTES and not self.is_pipe:
            blocks = read_ahead(blocks)
        return Source(shown(self.name), head, BlockStream(blocks), self.path)


def has_lone_returns(head: bytes) -> bool:
    """Whether lines end in a carriage return alone, as Excel for the Mac can still save them."""
    return b"\r" in head[:-1] and b"\n" not in head and b"\0" not in head


def shown(name: str) -> str:
    """A file's name as text that a table can hold, whatever bytes it has."""
    return name.encode(errors="replace").decode()


def list_entries(place: str | os.PathLike[str]) -> list[Entry]:
    """The file at `place`, or those in a folder or archive, in order of their names.

    An archive stays open for as long as one of its entries is kept.
    """
    name, path = os.fspath(place), Path(place).expanduser()
    with _explained(name):
        if not name:
            raise FileNotFoundError
        if name == "-":
            entries = [Entry(name, _standard_input, (name,), name, is_pipe=True)]
        elif stat.S_ISDIR((status := path.stat()).st_mode):
            return [
                entry
                for file in _files_under(str(path), set())
                for entry in _members(file.path.removeprefix("./"), file.path, file.stat())
            ]
        else:
            entries = _members(name, str(path), status)
    if len(entries) == 1:
        entries[0].is_named = True
    return entries


def entry_at(path: str | os.PathLike[str]) -> Entry | None:
    """The regular file at `path`. None for anything else, or if rotation has just removed it."""
    with suppress(InputError):
        if Path(path).expanduser().is_file():
            return next((entry for entry in list_entries(path) if entry.is_named), None)
    return None


def _files_under(folder: str, visited: set[str]) -> Iterator[os.DirEntry[str]]:
    """Follows links, as Zeek's `current` is one, but enters no folder twice."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    with os.scandir(folder) as listing:
        items = [item for item in listing if not _is_hidden(item.name)]
    for item in sorted(items, key=lambda item: _natural(item.name + "/" * item.is_dir())):
        if item.is_dir():
            yield from _files_under(item.path, visited)
        elif item.is_file():
            yield item


def _members(name: str, path: str, status: os.stat_result) -> list[Entry]:
    blocks, stamp = partial(_path_blocks, path), (status.st_size, status.st_mtime_ns)
    if not stat.S_ISREG(status.st_mode):
        return [Entry(name, blocks, (name,), name, is_pipe=True)]
    identity = (status.st_dev, status.st_ino) if status.st_ino else (os.path.realpath(path),)
    itself = [Entry(name, blocks, identity, name, status.st_size, path, stamp)]
    try:
        if _read_start(path, len(ZIP_MAGIC)) != ZIP_MAGIC or kind_of_file(path) == "model":
            return itself
    except OSError:
        return itself  # Opening it says what is wrong.
    with _explained(name):
        archive = zipfile.ZipFile(path)
    if "xl/workbook.xml" in archive.namelist():
        return itself
    check_unpacked(name, status.st_size, sum(info.file_size for info in archive.infolist()))
    return [
        Entry(
            f"{name}/{info.filename}",
            partial(_member_blocks, archive, info),
            (*identity, info.header_offset),
            name,
            info.file_size,
            stamp=stamp,
        )
        for info in sorted(archive.infolist(), key=lambda info: _natural(info.filename))
        if not info.is_dir() and not any(map(_is_hidden, PurePosixPath(info.filename).parts))
    ]


def _read_start(path: str, size: int) -> bytes:
    """A third of the cost of `open`, which tells with thousands of files."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _natural(name: str) -> list[str]:
    """Sorts day2 before day10."""
    parts = _DIGITS.split(name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return parts


def _path_blocks(path: str, size: int) -> Iterator[bytes]:
    with Path(path).open("rb", buffering=0) as file:
        if Path(path).is_file():
            yield from file_blocks(partial(_read_to_line_end, file), size)
        else:
            yield from pipe_blocks(file.read, size)


def _read_to_line_end(file: BinaryIO, size: int) -> bytes:
    """A little past `size` if a line ends there, as a block of whole lines needs no copying."""
    start = file.tell()
    file.seek(start + size)
    extra = file.read(size >> 12).find(b"\n") + 1
    file.seek(start)
    return file.read(size + extra)


def _member_blocks(archive: zipfile.ZipFile, info: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
    if info.flag_bits & 1:
        raise NotImplementedError("it needs a password")
    with archive.open(info) as file:
        yield from file_blocks(file.read, size)


def _standard_input(size: int) -> Iterator[bytes]:
    # Unbuffered, as a thread that is left waiting on a buffered file aborts Python's exit.
    file = sys.stdin.buffer
    return pipe_blocks(file.raw.read if isinstance(file, io.BufferedReader) else file.read, size)


def _unpacked(name: str, blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
    with _explained(name):
        start = next(blocks, b"")
        if len(start) < len(GZIP_MAGIC):
            start += next(blocks, b"")
        is_gzip = start.startswith(GZIP_MAGIC)
        blocks = chain(iter([start]), blocks)
        yield from gunzipped(name, blocks, size) if is_gzip else blocks


def _after_zeros(blocks: Iterator[bytes]) -> Iterator[bytes]:
    if _ZERO_RUN.match(block := next(blocks, b"")):
        block = next(filter(None, (each.lstrip(b"\0") for each in chain([block], blocks))), b"")
    return chain(iter([block]), blocks)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    damage = (zlib.error, zipfile.BadZipFile, EOFError, UnicodeDecodeError)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: no such file or folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}.") from None
    except NotImplementedError as error:
        raise InputError(f"{name}: cannot be unpacked ({error}). Unpack it first.") from None
    except damage:
        raise InputError(
            f"{name}: the compressed file is damaged or cut short. Copy or download it again."
        ) from None
