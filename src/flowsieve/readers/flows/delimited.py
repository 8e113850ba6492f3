"""Flow records as delimited text or Parquet: finding the header, and the fields under it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.flows.layout import FlowLog, Layout, field_key
from flowsieve.readers.lines import count_byte, whole_lines
from flowsieve.readers.sensors.sensor_log import Fields, Lines
from flowsieve.readers.sensors.zeek_text import split_intact
from flowsieve.readers.tables.frames import parquet_batches

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES, _LONGEST_HEADER = 12, 4096
_LABELS = frozenset(("label", "class", "attack", "attacktype", "attackcat", "category", "target"))
"""A table with one of these is a labelled data set, whose rows must stay as they are."""
_NUMBERS = {
    **dict.fromkeys(("source port", "destination port"), pl.Int32),
    **dict.fromkeys(("packets", "bytes", "reply packets", "reply bytes"), pl.Int64),
}


@dataclass(frozen=True)
class Header:
    layout: Layout
    separator: str
    names: list[str]
    line: bytes = b""
    """As written; empty if the file has no header."""
    preamble: int = 0
    """The lines above the first record."""


def delimited_log(head: bytes, layouts: Sequence[Layout]) -> FlowLog | None:
    lines = head[: _MOST_TITLE_LINES * _LONGEST_HEADER].split(b"\n", _MOST_TITLE_LINES)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if header := _header(line, number, layouts):
            return FlowLog(header.layout, partial(_read_text, header))
    return None


def _header(line: bytes, number: int, layouts: Sequence[Layout]) -> Header | None:
    if len(line) > _LONGEST_HEADER or line.startswith((b"#", b"{")):
        return None
    text = line.decode(errors="replace").rstrip("\r")
    separator = max(_SEPARATORS, key=lambda mark: text.count(mark) / (3 if mark == " " else 1))
    if re.search(r"\d[.:]\d|\d{4}", text):  # A record, as no name has an address or a time in it.
        for layout in layouts:
            if layout.headerless and (names := layout.headerless(line)):
                return Header(layout, separator, names, b"", number)
        return None
    names = [name.strip(' "') for name in text.split(separator)]
    while names and not names[-1]:
        names.pop()
    known = layout_of(names, layouts)
    return Header(known, separator, names, line, number + 1) if known else None


def layout_of(names: list[str], layouts: Sequence[Layout]) -> Layout | None:
    if not _LABELS.isdisjoint(map(field_key, names)):
        return None
    return next((layout for layout in layouts if layout.matches(names)), None)


def _read_text(header: Header, source: Source) -> Iterator[pl.DataFrame]:
    done, preamble = 0, header.preamble
    for chunk in chain.from_iterable(map(_footer_apart, whole_lines(source))):
        while preamble and chunk:
            chunk, preamble, done = chunk[chunk.index(b"\n") + 1 :], preamble - 1, done + 1
        if chunk and b'"' not in chunk:
            fields, wanted = _plan(header, source.name, chunk)
            if found := split_intact(chunk, header.separator, len(header.names), wanted, "-"):
                yield as_logged(found, fields, np.arange(found.count) + done + 1)
                done += found.count
                continue
        while chunk:
            records, later, chunk = _up_to_next_header(chunk, header)
            lines = np.arange(count_byte(records, "\n")) + done + 1
            if records := _without_footer(records, header.layout):
                yield split_records(header, source.name, records, lines)
            header, done = later or header, done + len(lines) + (later is not None)


def _footer_apart(chunk: bytes) -> tuple[bytes, ...]:
    """So that the records above it can go the quick way."""
    start = chunk.rfind(b"\nSummary", -_LONGEST_HEADER) + 1
    return (chunk[:start], chunk[start:]) if start else (chunk,)


def _up_to_next_header(chunk: bytes, header: Header) -> tuple[bytes, Header | None, bytes]:
    """Joined files repeat their header, and a later one may have other fields."""
    if not header.line:
        return chunk, None, b""
    keys = set(map(field_key, header.layout.fields["bytes"].split()))
    word = next((name for name in header.names if field_key(name) in keys), "bytes").encode()
    if word not in chunk:
        return chunk, None, b""
    chunk = chunk.replace(header.line + b"\n", b"\n")
    at = 0
    while (at := chunk.find(word, at)) >= 0:
        start, at = chunk.rfind(b"\n", 0, at) + 1, chunk.index(b"\n", at)
        if later := _header(chunk[start:at], 0, [header.layout]):
            return chunk[:start], later, chunk[at + 1 :]
    return chunk, None, b""


def _without_footer(chunk: bytes, layout: Layout) -> bytes:
    """A chunk so short may be the footer's own end."""
    at = 0 if len(chunk) < _LONGEST_HEADER else chunk.find(b"Summary") if layout.footer else -1
    if layout.footer is None or at < 0:
        return chunk
    start = chunk.rfind(b"\n", 0, at) + 1
    rest = layout.footer.sub(b"", chunk[start:]).rstrip()
    return chunk[:start] + (rest and rest + b"\n")


def split_records(header: Header, file: str, chunk: bytes, lines: np.ndarray) -> pl.DataFrame:
    """Whole lines, whose numbers are `lines`, as a frame for `FlowLog.read`."""
    fields, wanted = _plan(header, file, chunk)
    return as_logged(Lines.split(chunk, header.separator, len(header.names), wanted), fields, lines)


def _plan(header: Header, file: str, chunk: bytes) -> tuple[dict[str, list[str]], Fields]:
    """The names of the fields that fill each column, and the place and type of each."""
    first = chunk[: chunk.index(b"\n")].split(header.separator.encode())
    fields, wanted = header.layout.find_fields(file, header.names), {}
    for column, names in fields.items():
        for name in names:
            place = header.names.index(name)
            is_time = column in ("start", "end") and b"".join(first[place : place + 1]).isdigit()
            wanted[place] = name, pl.Int64 if is_time else _NUMBERS.get(column, pl.String)
    return fields, wanted


def first_values(frame: pl.DataFrame, fields: dict[str, list[str]]) -> pl.DataFrame:
    """Each column from the first of its fields that has a value in the row."""
    columns = []
    for column, names in fields.items():
        filled = [name for name in names if frame[name].null_count() < frame.height] or names[:1]
        values = frame[filled[0]]
        if len(filled) > 1:
            texts = pl.col(filled).cast(pl.String).replace("-", None)
            values = frame.select(pl.coalesce(texts)).to_series()
        columns.append(values.alias(column))
    return pl.DataFrame(columns)


def as_logged(found: Lines, fields: dict[str, list[str]], lines: np.ndarray) -> pl.DataFrame:
    """A frame for `FlowLog.read`, with the lines that could not be split in their places."""
    flows = first_values(found.frame, fields).hstack([pl.Series("line", lines[found.offsets])])
    if not found.damaged:
        return flows
    faults = pl.DataFrame({"line": lines[list(found.damaged)], "fault": found.damaged.values()})
    return pl.concat([flows, faults], how="diagonal_relaxed").sort("line", maintain_order=True)


def parquet_log(footer: bytes, layouts: Sequence[Layout]) -> FlowLog | None:
    """`footer` is the file's end, where each column's name stands after a byte with its length."""
    found = re.findall(rb"\x18([\x02-\x40])(?=([\w. -]+))", footer)
    layout = layout_of([name[: ord(size)].decode() for size, name in found], layouts)
    return FlowLog(layout, partial(_read_parquet, layout)) if layout else None


def _read_parquet(layout: Layout, source: Source) -> Iterator[pl.DataFrame]:
    def used(names: list[str]) -> list[str]:
        return list(chain.from_iterable(layout.find_fields(source.name, names).values()))

    for batch in parquet_batches(source, used):
        yield first_values(batch, layout.find_fields(source.name, batch.columns))
