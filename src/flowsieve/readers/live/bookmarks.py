"""How far each file has been read. A file is known by its content, whatever its name is now."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

START_BYTES = 4096
"""Hashed to tell files apart: past the header of every sensor's log, and into its records."""
TAIL_BYTES = 256
"""Kept from before the offset, to notice a file that was rewritten with the same start."""

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Latin1 = Annotated[str, msgspec.Meta(pattern=r"^[\x00-\xff]*$")]


@dataclass(eq=False)
class Bookmark:
    name: str
    start: tuple[Count, str] = (0, "")
    """The length and hash of the file's first bytes."""
    offset: Count = 0
    """Where the next line begins, in decompressed bytes. Without lines, the last row read."""
    tail: Latin1 = ""
    """The bytes just before `offset`."""
    half_line: Latin1 = ""
    """The start of a line that a truncation cut in two."""
    format: str = ""
    """Empty if nothing of the file was read."""
    parser: dict[str, Any] = field(default_factory=dict)
    size: int = -1
    """On disk, when it was last read to its end."""
    inode: int = 0
    modified: int = 0
    """As last seen, in nanoseconds."""
    finished: bool = False
    """It was rotated away, and nothing more is to be had from it."""

    def to_state(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "start": list(self.start),
            "offset": self.offset,
            "tail": self.tail,
            "half_line": self.half_line,
            "format": self.format,
            "parser": self.parser,
            "size": self.size,
            "inode": self.inode,
            "modified": self.modified,
            "finished": self.finished,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Bookmark":
        """Raises ValueError if a field is missing or of the wrong type."""
        if not isinstance(state, Mapping) or state.keys() != cls("").to_state().keys():
            raise ValueError("not a bookmark")
        mark = msgspec.convert(state, cls)
        if len(mark.tail) > mark.offset:
            raise ValueError("a bookmark before the start of its file")
        return mark

    @property
    def rows(self) -> int:
        return self.parser.get("rows", 0)

    def remember_start(self, head: bytes) -> None:
        self.start = fingerprint(head)

    def is_prefix_of(self, head: bytes) -> bool:
        return self.start[0] > 0 and fingerprint(head[: self.start[0]]) == self.start

    def starts(self, head: bytes) -> bool:
        """Whether a file that begins with `head` may be this one."""
        # A finished file of just a header must not pass for every later one with that header.
        if self.finished and self.start[0] < min(len(head), START_BYTES):
            return False
        return self.is_prefix_of(head)

    def is_reached(self, read_at: Callable[[int, int], bytes]) -> bool:
        """Whether the file still has the last bytes read where they were."""
        tail = self.tail.encode("latin-1")
        return read_at(self.offset - len(tail), len(tail)) == tail

    def advance(self, lines: bytes, length: int) -> None:
        self.offset += length
        self.tail = (self.tail + lines[-TAIL_BYTES:].decode("latin-1"))[-TAIL_BYTES:]


def fingerprint(head: bytes) -> tuple[int, str]:
    start = head[:START_BYTES]
    return len(start), hashlib.sha256(start).hexdigest()


def place_of(path: str | os.PathLike[str]) -> str:
    """Links are not followed, as one may point at a new file after each rotation."""
    return os.path.abspath(path)  # noqa: PTH100
