"""Parsing a file from its bookmark on.

A bookmark moves just before its batch is handed over, so positions that are saved between two
batches agree with what the caller has been given.
"""

from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic

from flowsieve.readers.lines import TOO_LONG
from flowsieve.readers.live.batches import Batch, Reader
from flowsieve.readers.live.bookmarks import TAIL_BYTES, Bookmark
from flowsieve.readers.registry import FORMATS
from flowsieve.readers.sources import shown
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_LINE_BYTES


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

    def read(self, blocks: Iterator[bytes]) -> Generator[Batch, None, bytes]:
        """The batches of the whole lines in `blocks`. Returns the unfinished line after them.

        A line past the limit is shortened to one that no parser accepts, so that it costs one
        skipped row and not the run.
        """
        rest, dropped = b"", 0
        for block in blocks:
            if end := block.rfind(b"\n") + 1:
                yield self._advance(lines := rest + block[:end], len(lines) + dropped)
                rest, dropped = b"", 0
            rest += block[end:]
            kept = rest.lstrip(b"\0")  # Zeros are left by a writer that kept its place in the file.
            if len(kept) > MAX_LINE_BYTES:
                kept = TOO_LONG + kept[-TAIL_BYTES:]
            rest, dropped = kept, dropped + len(rest) - len(kept)
        return rest

    def finish(self, rest: bytes = b"") -> Iterator[Batch]:
        """The last batches of a finished file: its unended line, and the rows held back."""
        if rest:
            self.mark.advance(rest, len(rest))
            yield self._parse(rest + b"\n")
        yield self._parse(b"")

    def _advance(self, lines: bytes, length: int) -> Batch:
        """`length` is what `lines` took up in the file."""
        mark = self.mark
        text = lines if mark.tail else lines.lstrip(b"\0").removeprefix(BOM_UTF8)
        text, mark.half_line = mark.half_line.encode("latin-1") + text, ""
        batch = self._parse(text)
        mark.advance(lines, length)
        return batch

    def _parse(self, text: bytes) -> Batch:
        batch = self._reader.parse(self._parser, self._name, text)
        self.mark.parser = self._parser.state()
        return batch


def _check_types(saved: dict[str, Any], fresh: dict[str, Any]) -> None:
    for name in saved.keys() & fresh.keys():
        if type(fresh[name]) in (int, dict) and type(saved[name]) is not type(fresh[name]):
            raise TypeError(name)
