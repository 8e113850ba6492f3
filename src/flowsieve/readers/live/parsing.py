"""Parsing a file from its bookmark on.

A bookmark moves just before its batch is handed over, so positions that are saved between two
batches agree with what the caller has been given.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic

from flowsieve.readers.contract import Source
from flowsieve.readers.lines import TOO_LONG
from flowsieve.readers.live.batches import Batch, Reader
from flowsieve.readers.live.bookmarks import TAIL_BYTES, Bookmark
from flowsieve.readers.registry import FORMATS
from flowsieve.readers.sources import BLOCK_BYTES, shown
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_LINE_BYTES

_NAMES_LINE = re.compile(rb"([^\n,;|\t{}]*[A-Za-z][^\n,;|\t{}]*[,;|\t]){4}[^\n{}]*\n")
_NUMBER_FIELD = re.compile(rb"(^|[,;|\t])\s*\d+(\.\d+)?\s*([,;|\t]|$)")


@dataclass
class Progress(Generic[Batch]):
    """What all the logs of one run share."""

    reader: Reader[Batch]
    marks: list[Bookmark]
    follows: bool
    passed: set[str] | None = None
    """Digests of files that need no reading while they are unchanged. With None, it is only for
    this run that they are remembered, and bookmarks of files that have gone are soon dropped."""
    archive_wait: float | None = None
    """For how many seconds a log that was rotated out of its folder is looked for, if at all."""
    warnings: list[Diagnostic] = field(default_factory=list)

    def warn(self, name: str, **values: Any) -> None:
        self.warnings.append(Diagnostic(f"detection.{name}", values))


class Parsing(Generic[Batch]):
    """A file's parser, kept in step with its bookmark."""

    def __init__(self, mark: Bookmark, name: str, head: bytes, reader: Reader[Batch]) -> None:
        self.mark, self._name, self._reader = mark, shown(name), reader
        try:
            parsers = {format.name: format.parser for format in FORMATS if format.parser}
            self._parser = parsers[mark.format](self._name, head, reader.options)
            fresh = self._parser.state()
            _check_types(mark.parser, fresh)
            self._parser.restore(fresh | mark.parser)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The saved position in {name} is damaged. Remove the state to start from the top."
            ) from error
        mark.parser = fresh | mark.parser

    def parse(self, lines: bytes, length: int) -> Batch:
        """`length` is what `lines` took up in the file."""
        mark = self.mark
        text = lines if mark.tail else lines.lstrip(b"\0").removeprefix(BOM_UTF8)
        text, mark.half_line = mark.half_line.encode("latin-1") + text, ""
        batch = self._parse(text)
        mark.advance(lines, length)
        return batch

    def finish(self, rest: bytes = b"") -> Iterator[Batch]:
        """Of a file that will grow no more: a last line with no newline, and rows held back."""
        if rest:
            self.mark.advance(rest, len(rest))
            yield self._parse(rest + b"\n")
        yield self._parse(b"")

    def _parse(self, text: bytes) -> Batch:
        batch = self._reader.parse(self._parser, self._name, text)
        self.mark.parser = self._parser.state()
        return batch


def _check_types(saved: dict[str, Any], fresh: dict[str, Any]) -> None:
    for name in saved.keys() & fresh.keys():
        if type(fresh[name]) in (int, dict) and type(saved[name]) is not type(fresh[name]):
            raise TypeError(name)


class LineCutter:
    """Cuts blocks into whole lines, each chunk with its length in the file.

    A line past the limit is shortened to one that no parser accepts, so that it costs one skipped
    row and not the run.
    """

    def __init__(self) -> None:
        self.rest = b""
        self._dropped = 0

    def cut(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
        for block in blocks:
            end = block.rfind(b"\n") + 1
            if end:
                lines, self.rest = self.rest + block[:end], block[end:]
                length, self._dropped = len(lines) + self._dropped, 0
                yield lines, length
            else:
                self.rest += block
            if self.rest.startswith(b"\0"):  # Left by a writer that kept its place in the file.
                self._dropped += len(self.rest) - len(text := self.rest.lstrip(b"\0"))
                self.rest = text
            if len(self.rest) > MAX_LINE_BYTES:
                shortened = TOO_LONG + self.rest[-TAIL_BYTES:]
                self._dropped += len(self.rest) - len(shortened)
                self.rest = shortened


def has_column_names(head: bytes) -> bool:
    names = _NAMES_LINE.match(head)
    return names is not None and not _NUMBER_FIELD.search(names[0])


def has_header(head: bytes) -> bool:
    """If not, the writer of a truncated log has carried on under its old header."""
    text = head.removeprefix(BOM_UTF8).lstrip()
    return has_column_names(head) or text.startswith((b"#", b"{", b"@"))


def blocks_of(source: Source) -> Iterator[bytes]:
    return iter(source.stream.read1, b"")


def read_forward(source: Source, offset: int, length: int) -> bytes:
    """Some bytes of a stream that cannot seek. It costs decompressing all before them."""
    while offset and (block := source.stream.read1(min(offset, BLOCK_BYTES))):
        offset -= len(block)
    return source.stream.read(length)
