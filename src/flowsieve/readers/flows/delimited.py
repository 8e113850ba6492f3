"""Flow records as delimited text or Parquet: finding the header, and the fields under it."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from flowsieve.readers.contract import Source
from flowsieve.readers.flows.layout import FlowLog, Layout, Unusable, field_key
from flowsieve.readers.lines import count_byte, whole_lines
from flowsieve.readers.splitting import split_lines
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_PARQUET_CELLS_PER_BYTE

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES, _LONGEST_HEADER = 12, 4096
_LABELS = frozenset(("label", "class", "attack", "attacktype", "attackcat", "category", "target"))
"""A table with one of these is a labelled data set, whose rows must stay as they are."""
_NUMBERS = {
    **dict.fromkeys(("source port", "destination port"), pl.Int32),
    **dict.fromkeys(("packets", "bytes", "reply packets", "reply bytes"), pl.Int64),
}
_PARQUET_BATCH = 500_000


@dataclass(frozen=True)
class _Header:
    layout: Layout
    separator: str
    names: list[str]
    line: bytes
    """As written; empty if the file has no header."""
    preamble: int = 0
    """The lines above the first record."""


def delimited_log(head: bytes, layouts: Sequence[Layout]) -> FlowLog | None:
    lines = head[: _MOST_TITLE_LINES * _LONGEST_HEADER].split(b"\n", _MOST_TITLE_LINES)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if header := _header(line, number, layouts):
            return FlowLog(header.layout, partial(_read_text, header))
    return None


def _header(line: bytes, number: int, layouts: Sequence[Layout]) -> _Header | None:
    if len(line) > _LONGEST_HEADER or line.startswith((b"#", b"{")):
        return None
    text = line.decode(errors="replace").rstrip("\r")
    separator = max(_SEPARATORS, key=lambda mark: text.count(mark) / (3 if mark == " " else 1))
    if re.search(r"\d[.:]\d|\d{4}", text):  # A record, as no name has an address or a time in it.
        for layout in layouts:
            if layout.headerless and (names := layout.headerless(line)):
                return _Header(layout, separator, names, b"", number)
        return None
    names = [name.strip(' "') for name in text.split(separator)]
    while names and not names[-1]:
        names.pop()
    known = layout_of(names, layouts)
    return _Header(known, separator, names, line, number + 1) if known else None


def layout_of(names: list[str], layouts: Sequence[Layout]) -> Layout | None:
    if not _LABELS.isdisjoint(map(field_key, names)):
        return None
    return next((layout for layout in layouts if layout.matches(names)), None)


def _read_text(header: _Header, source: Source) -> Iterator[pl.DataFrame]:
    done, preamble = 0, header.preamble
    for chunk in chain.from_iterable(map(_footer_apart, whole_lines(source))):
        while preamble and chunk:
            chunk, preamble, done = chunk[chunk.index(b"\n") + 1 :], preamble - 1, done + 1
        if chunk and (flows := _split_clean(header, source.name, chunk)) is not None:
            yield flows.hstack([pl.Series("line", np.arange(done + 1, done + flows.height + 1))])
            done += flows.height
            continue
        while chunk:
            records, later, chunk = _up_to_next_header(chunk, header)
            lines = count_byte(records, "\n")
            if records := _without_footer(records, header.layout):
                flows = split_records(
                    header.layout, source.name, records, header.separator, header.names
                )
                yield flows.with_columns(pl.col("line") + done)
            header, done = later or header, done + lines + (later is not None)


def _footer_apart(chunk: bytes) -> tuple[bytes, ...]:
    """So that the records above it can go the quick way."""
    start = chunk.rfind(b"\nSummary", -_LONGEST_HEADER) + 1
    return (chunk[:start], chunk[start:]) if start else (chunk,)


def _split_clean(header: _Header, file: str, chunk: bytes) -> pl.DataFrame | None:
    """The quick way, which parses only the wanted fields. None unless every line is a record."""
    if b'"' in chunk:
        return None
    width = len(header.names)
    places, dtypes = _plan(header.layout, file, chunk, header.separator, header.names)
    wanted = sorted({width - 1, *(place for place, dtype in enumerate(dtypes) if dtype)})
    try:
        cells = pl.read_csv(
            chunk,
            has_header=False,
            separator=header.separator,
            quote_char=None,
            schema={str(place): dtype or pl.String for place, dtype in enumerate(dtypes)},
            columns=wanted,
            null_values={str(place): "-" for place in wanted[:-1]},
        )
    except PolarsError:
        return None
    # With no line short of its last field, the count shows that none has too many.
    if cells[str(width - 1)].has_nulls():
        return None
    if count_byte(chunk, header.separator) != cells.height * (width - 1):
        return None
    return first_values(cells, places)


def _up_to_next_header(chunk: bytes, header: _Header) -> tuple[bytes, _Header | None, bytes]:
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


def split_records(
    layout: Layout, file: str, chunk: bytes, separator: str, names: list[str]
) -> pl.DataFrame:
    """Whole lines as a frame for `FlowLog.read`, with lines counted from 1."""
    places, dtypes = _plan(layout, file, chunk, separator, names)
    split = split_lines(chunk, separator, dtypes)
    flows = first_values(split.cells, places).with_columns(line=split.offsets + 1)
    return with_faults(flows, split.damaged.select(line=pl.col("offset") + 1, fault="reason"))


def _plan(
    layout: Layout, file: str, chunk: bytes, separator: str, names: list[str]
) -> tuple[dict[str, list[str]], list[type[pl.DataType] | None]]:
    """The places, as text, that fill each column; and each field's type, or None if unwanted."""
    first = chunk[: chunk.index(b"\n")].split(separator.encode())
    places: dict[str, list[str]] = {}
    dtypes: list[type[pl.DataType] | None] = [None] * len(names)
    for column, found in layout.find_fields(file, names).items():
        for place in map(names.index, found):
            places.setdefault(column, []).append(str(place))
            is_time = column in ("start", "end") and b"".join(first[place : place + 1]).isdigit()
            dtypes[place] = pl.Int64 if is_time else _NUMBERS.get(column, pl.String)
    return places, dtypes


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


def with_faults(flows: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """Put the lines that could not be split in their places among the records."""
    if faults.is_empty():
        return flows
    return pl.concat([flows, faults], how="diagonal_relaxed").sort("line", maintain_order=True)


def parquet_log(footer: bytes, layouts: Sequence[Layout]) -> FlowLog | None:
    """`footer` is the file's end, where each column's name stands after a byte with its length."""
    found = re.findall(rb"\x18([\x02-\x40])(?=([\w. -]+))", footer)
    layout = layout_of([name[: ord(size)].decode() for size, name in found], layouts)
    return FlowLog(layout, partial(_read_parquet, layout)) if layout else None


def _read_parquet(layout: Layout, source: Source) -> Iterator[pl.DataFrame]:
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(source.stream, file)
        size = file.tell()
        file.seek(0)
        try:
            table = pl.scan_parquet(file)
            fields = layout.find_fields(source.name, table.collect_schema().names())
            table = table.select(name for names in fields.values() for name in names)
            height = table.select(pl.len()).collect().item()
            if height * len(fields) > MAX_PARQUET_CELLS_PER_BYTE * size:
                raise Unusable(
                    f"{source.name}: over the limit of {MAX_PARQUET_CELLS_PER_BYTE:,} cells for "
                    "each byte of a Parquet file. If it really holds flows, save it as text."
                )
            for start in range(0, height, _PARQUET_BATCH):
                yield first_values(table.slice(start, _PARQUET_BATCH).collect(), fields)
        except (PolarsError, PanicException, OSError):
            raise InputError(f"{source.name}: the Parquet file is damaged or cut short.") from None
