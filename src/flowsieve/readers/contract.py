"""What a format's reader is given, and what it must provide."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any, Protocol

from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.records.schema import Column


@dataclass(frozen=True)
class ReadOptions:
    input_format: str | None = None
    label: str | None = None
    normal: tuple[str, ...] = ()
    """The labels that mean normal, if the user named any."""
    since: float | None = None
    """Seconds since 1970 UTC. With `until`, applied by the shared path and not by each format."""
    until: float | None = None
    strict_labels: bool = True
    """Without it, unclear labels are read as no labels, for work that needs none."""
    columns: tuple[Column, ...] = ()
    """A model's or an earlier file's. A table of no known layout gives its columns these roles."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """What the user says that columns of a table are, by name. The table reader checks them."""
    needs_labels: bool = True
    """Without it, a connection log's labels are left out, which saves a tenth of the reading."""

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("--since must be earlier than --until.")


@dataclass(frozen=True)
class Source:
    """One opened and unpacked file."""

    name: str
    head: bytes
    """The first bytes, for recognising the format. `stream` still starts at the first byte."""
    stream: BufferedIOBase
    """Perhaps a pipe: it cannot seek, and ``read1`` returns as soon as anything has arrived."""
    path: str | None = None
    """Of a regular file. It may be compressed, or have other line ends than `stream`."""


class LineParser(Protocol):
    """Reads one file of a line-based format, a chunk at a time, whether finished or growing."""

    def parse(self, chunk: bytes) -> Records:
        """The records in some whole lines; perhaps none. The cuts never change the result.

        An empty chunk marks the end of a finished file.
        """

    def state(self) -> dict[str, Any]:
        """The header in force and the row and line counts, as JSON values."""

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Format:
    """A format has a `parser` if it is made of lines, and otherwise a `read` or `read_many`."""

    name: str
    recognises: Callable[[bytes], bool]
    parser: Callable[[str, bytes, ReadOptions], LineParser] | None = None
    """Called with the file's name and head."""
    read: Callable[[Source, ReadOptions], Iterator[Records]] | None = None
    read_many: Callable[[Iterable[Source], ReadOptions], Iterator[Records]] | None = None
    """For a format whose files make sense only together. It is given all of an input's."""
