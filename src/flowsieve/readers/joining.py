"""Many small files of one layout, parsed as one text.

A call to Polars costs as much as a few thousand rows, so small files would otherwise take many
times as long as their rows. Whenever the rows cannot be traced back to their files for certain,
the answer is None and the caller reads each file alone.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import numpy as np
import polars as pl

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.lines import count_byte, file_batches
from flowsieve.readers.sources import HEAD_BYTES
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records, join_batches

_HEADER = re.compile(rb"(?:#[^\n]*\n)+|(?!\{)[^\n]*\n|")
_COMMENT = re.compile(rb'\n[ \t\0"]*#')
_DATED_COMMENT = re.compile(rb"#\w+\s[\d-]{10,}\r?\n")
"""Such as when a log was opened or closed, which says nothing about its layout."""
_DIVIDER = b"end of file\n"
"""No JSON, so it comes back as a damaged row, with the row number that a file ended at."""


class Text(NamedTuple):
    """Some whole lines from the start of a file."""

    name: str
    header: bytes
    body: bytes

    @classmethod
    def of(cls, name: str, content: bytes) -> "Text":
        """The header is the comments at the top, or else the first line unless that is JSON."""
        start = _HEADER.match(content).end()  # type: ignore[union-attr]
        end = content.rfind(b"\n") + 1
        last = content.rfind(b"\n", 0, end - 1) + 1
        end = last if _DATED_COMMENT.match(content, last) else end
        return cls(name, content[:start], content[start:end])

    @property
    def layout(self) -> bytes:
        """Equal for files whose bodies can be joined: their header, or their first JSON key."""
        return _DATED_COMMENT.sub(b"#\n", self.header) or self.body[:64].partition(b":")[0]

    @property
    def has_comments(self) -> bool:
        """Whether a line of its body starts with #, as another header or a spreadsheet's #N/A."""
        return b"#" in self.body and bool(_COMMENT.search(b"\n" + self.body))

    def first(self, size: int) -> "Text":
        """The lines that begin within the body's first `size` bytes."""
        return Text(self.name, self.header, self.body[: self.body.find(b"\n", size) + 1 or None])


def parse_together(
    texts: Sequence[Text], format: Format, options: ReadOptions
) -> tuple[Records, np.ndarray] | None:
    """The records, file after file and numbered as if each was read alone, and their counts.

    The texts are of one layout, and have no comments.
    """
    header, bodies = texts[0].header, [text.body for text in texts]
    lines = rows = np.array([count_byte(body, "\n") for body in bodies])
    try:
        records = _parse(texts[0].name, b"".join([header, *bodies]), format, options)
        if len(records) + len(records.skipped) != lines.sum():
            if header:
                return None
            # JSON logs mix connections with other events.
            records = _parse(texts[0].name, _DIVIDER.join([*bodies, b""]), format, options)
            lines = lines + 1
            is_divider = np.isin(records.skipped["line"].to_numpy(), np.cumsum(lines))
            rows = np.diff(records.skipped["row"].to_numpy()[is_divider], prepend=0)
            records = replace(records, skipped=records.skipped.filter(~is_divider))
    except InputError:
        return None
    if len(rows) != len(texts) or (header and not len(records) and not len(records.skipped)):
        return None
    if not records.meta["row"].is_sorted():
        return None
    names, rows_before = pl.Series([text.name for text in texts]), np.cumsum(rows) - rows

    def traced(frame: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
        numbers = frame["row"].to_numpy()
        sizes = np.diff(np.searchsorted(numbers, np.cumsum(rows), "right"), prepend=0)
        files = np.repeat(np.arange(len(texts), dtype=np.uint32), sizes)
        columns = {"file": names.gather(files), "row": numbers - rows_before[files]}
        if "line" in frame:
            columns["line"] = frame["line"] - pl.Series((np.cumsum(lines) - lines)[files])
        return frame.with_columns(**columns), sizes

    (meta, sizes), (skipped, damaged) = traced(records.meta), traced(records.skipped.sort("row"))
    # A file that is mostly damaged has an error of its own.
    return (
        None if (damaged > sizes).any() else (replace(records, meta=meta, skipped=skipped), sizes)
    )


def _parse(name: str, text: bytes, format: Format, options: ReadOptions) -> Records:
    source = Source(name, text[:HEAD_BYTES], BytesIO(text))
    return join_batches(file_batches(source, format, options))
