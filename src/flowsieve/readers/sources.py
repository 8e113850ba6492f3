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


@dataclass(slots=True)
class Entry:
    """A file that is yet to be opened."""

    name: str
    blocks: Callable[[int], Iterator[bytes]]
    is_pipe: bool = False
    size: int = 0
    """In bytes, as stored."""
    path: str | None = None
    """Of a regular file; None for a pipe or a member of an archive."""
    identity: tuple | None = None
    """The same under each of the file's names."""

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
        content = source.stream.read(most + 1) if size <= most else source.head
        return (content, True) if max(size, len(content)) <= most else (source.head, False)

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
        if b"\r" in head[:-1] and b"\n" not in head and b"\0" not in head:
            # Excel for the Mac can still end lines with a lone carriage return.
            head, blocks = head.replace(b"\r", b"\n"), (b.replace(b"\r", b"\n") for b in blocks)
        if len(start) > HEAD_BYTES and not self.is_pipe:
            return Source(shown(self.name), head, BlockStream(read_ahead(blocks)))
        return Source(shown(self.name), head, BlockStream(blocks))


def shown(name: str) -> str:
    """A file's name as text that a table can hold, whatever bytes it has."""
    return name.encode(errors="replace").decode()


@contextmanager
def entries_at(place: str | os.PathLike[str]) -> Iterator[Entry | list[Entry]]:
    """The file at `place`, or a list of those in a folder or archive, in order of their names."""
    name, path = os.fspath(place), Path(place).expanduser()
    archives: list[zipfile.ZipFile] = []
    try:
        with _explained(name):
            if name == "-":
                found: Entry | list[Entry] = Entry(name, _standard_input, is_pipe=True)
            elif not name:
                raise FileNotFoundError
            elif stat.S_ISDIR((status := path.stat()).st_mode):
                files = _files_under(str(path), set())
                found = [
                    entry
                    for file in files
                    for entry in _members(
                        file.path.removeprefix("./"), file.path, file.stat(), archives
                    )
                ]
            else:
                members = _members(name, str(path), status, archives)
                found = members[0] if len(members) == 1 else members
        yield found
    finally:
        for archive in archives:
            archive.close()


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


def _members(
    name: str, path: str, status: os.stat_result, archives: list[zipfile.ZipFile]
) -> list[Entry]:
    if not stat.S_ISREG(status.st_mode):
        return [Entry(name, partial(_path_blocks, path), is_pipe=True)]
    identity = (status.st_dev, status.st_ino) if status.st_ino else (os.path.realpath(path),)
    itself = [Entry(name, partial(_path_blocks, path), False, status.st_size, path, identity)]
    try:
        if _read_start(path, len(ZIP_MAGIC)) != ZIP_MAGIC or kind_of_file(path) == "model":
            return itself
    except OSError:
        return itself  # Opening it says what is wrong.
    with _explained(name):
        archives.append(archive := zipfile.ZipFile(path))
    if "xl/workbook.xml" in archive.namelist():
        return itself
    check_unpacked(name, status.st_size, sum(info.file_size for info in archive.infolist()))
    return [
        Entry(
            f"{name}/{info.filename}",
            partial(_member_blocks, archive, info),
            size=info.file_size,
            identity=(*identity, info.header_offset),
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
