"""Delimited text, with a header or in a known layout."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.cells import decimal_mark
from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.lines import LastLine, whole_lines
from flowsieve.readers.sources import HEAD_BYTES
from flowsieve.readers.splitting import Split, split_lines
from flowsieve.readers.tables.converting import (
    FIRST_ROWS,
    Converter,
    convert_batch,
    convert_table,
    converter_for,
    with_skipped,
)
from flowsieve.readers.tables.dialect import Dialect, sniff
from flowsieve.readers.tables.roles import RECURRING_WORDS
from flowsieve.readers.tables.survey import Cells, sought_lines
from flowsieve.records.errors import InputError
from flowsieve.records.labels import canonical, is_cut_short, name_key
from flowsieve.records.limits import MAX_LINE_BYTES, check_columns
from flowsieve.records.records import Records, make_meta
from flowsieve.records.schema import Schema
from flowsieve.runtime.read_ahead import read_ahead

CHUNKS_AHEAD = 3
"""About as many as are split while the roles are decided. Each takes some 40 MB."""


class DelimitedParser:
    """Reads a finished file with `read`, or a growing one with `parse`.

    For `parse`, the first lines decide every role, so the cuts between chunks do not.
    """

    def __init__(
        self,
        name: str,
        head: bytes,
        options: ReadOptions,
        find_dialect: Callable[[bytes], Dialect | None] = sniff,
        prepare: Callable[[bytes], bytes] = bytes,
    ) -> None:
        """`prepare` rewrites whole lines, keeping their number, as ordinary delimited text."""
        self._name, self._options = name, options
        self._find_dialect, self._prepare = find_dialect, prepare
        self._start = first_lines(head)
        self._reading: tuple[Dialect, Converter] | None = None
        self._held = b""
        self._rows = self._lines = 0
        self._cut: tuple[int, bytes] | None = None
        """The row and last cell of a last line that had no newline."""

    def state(self) -> dict[str, Any]:
        return {
            "start": self._start.decode("latin-1"),
            "held": self._held.decode("latin-1"),
            "rows": self._rows,
            "lines": self._lines,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._start, self._held = (state[key].encode("latin-1") for key in ("start", "held"))
        self._rows, self._lines = state["rows"], state["lines"]
        self._reading = None

    def parse(self, chunk: bytes) -> Records:
        cells = self._split(chunk)
        if cells is None or self._reading is None:
            return Records(pl.DataFrame(), Schema("table", "table", ()), make_meta(0))
        return self._unless_cut(convert_batch(self._reading[1], cells))

    def read(self, chunks: Iterable[bytes], source: Source | None = None) -> Iterator[Records]:
        """The next chunks are split while this one is converted."""
        batches = read_ahead(filter(None, map(self._split, chain(chunks, [b""]))), CHUNKS_AHEAD)
        if (first := next(batches, None)) and self._reading:
            table = convert_table(
                self._reading[1], chain([first], batches), partial(self._sought, source)
            )
            yield from map(self._unless_cut, table)

    def _sought(self, source: Source | None) -> pl.DataFrame | None:
        assert self._reading
        dialect, converter = self._reading
        body = self._start.split(b"\n", dialect.preamble)[-1]
        if source is None or (lines := sought_lines(source, body, dialect.width)) is None:
            return None
        split = split_lines(self._prepare(lines), dialect.separator, converter.dtypes, widen=True)
        return self._without_headers(split, dialect.header, False).cells

    def _split(self, chunk: bytes) -> Cells | None:
        is_last, may_be_cut = not chunk, isinstance(chunk, LastLine)
        chunk, self._held = self._held + chunk, b""
        if not self._lines:
            chunk = chunk.removeprefix(BOM_UTF8)
        if not chunk:
            return None
        if self._reading is None and not self._plan(chunk, is_last):
            self._held = chunk
            return None
        assert self._reading
        dialect, converter = self._reading
        counts = {}
        if self._lines < dialect.preamble:
            *above, chunk = chunk.split(b"\n", dialect.preamble - self._lines)
            if dialect.titles and not self._lines:
                counts["title lines passed over"] = dialect.titles
            self._lines += len(above)
        split = split_lines(self._prepare(chunk), dialect.separator, converter.dtypes, widen=True)
        converter.dtypes = list(map(_next_type, converter.dtypes, split.cells))
        if split.unfinished is not None and not is_last:
            self._held = chunk.split(b"\n", split.unfinished)[-1]
            chunk = self._prepare(chunk[: len(chunk) - len(self._held)])
            split = split_lines(chunk, dialect.separator, converter.dtypes)
        cells = self._numbered(self._without_headers(split, dialect.header), counts)
        if may_be_cut:
            self._cut = self._rows, chunk.rsplit(dialect.separator.encode())[-1].strip()
        return cells

    def _plan(self, chunk: bytes, is_last: bool) -> bool:
        """Find the dialect and make the converter. False while a growing file has no record."""
        dialect = self._find_dialect(self._start)
        # A header and one record may each be as long as a line can be.
        for size in (HEAD_BYTES, 2 * MAX_LINE_BYTES + 2):
            if dialect is None or not dialect.has_records:
                self._start = first_lines(chunk[:size])
                dialect = self._find_dialect(self._start)
        if dialect is None or not dialect.has_records:
            if len(chunk) > 2 * MAX_LINE_BYTES or (is_last and dialect is None):
                raise InputError(f"{self._name}: no table found. Check the file, and its format.")
            return False
        check_columns(self._name, dialect.width)
        body = self._prepare(self._start.split(b"\n", dialect.preamble)[-1])
        split = split_lines(body, dialect.separator, [pl.String] * dialect.width)
        sample = self._without_headers(split, dialect.header, False).cells.head(FIRST_ROWS)
        decimal = decimal_mark(pl.concat(sample.get_columns()))
        if decimal is None and dialect.separator == ",":
            decimal = "."
        self._reading = (
            dialect,
            converter_for(self._name, dialect.header, sample, decimal, self._options),
        )
        return True

    def _without_headers(self, split: Split, header: list[str] | None, check: bool = True) -> Split:
        """Drop the repeated headers of files that were joined end to end."""
        if header is None or any(dtype != pl.String for dtype in split.cells.dtypes):
            return split
        keys = [name_key(name) for name in header]
        is_name = pl.Series([True]).new_from_index(0, split.cells.height)
        for position in [position for position, key in enumerate(keys) if key][-2:]:
            cell = split.cells[:, position]
            distinct = cell.filter(is_name).unique()
            found = distinct.str.to_lowercase().str.replace_all(r"[\W_]+", "").is_in(keys)
            is_name &= cell.is_in(distinct.filter(found).implode()).fill_null(False)
            if not is_name.any():
                return split
        keep = np.ones(split.cells.height, bool)
        for index, row in zip(is_name.arg_true(), split.cells.filter(is_name).rows(), strict=True):
            again = [name_key(cell or "") for cell in row]
            keep[index] = again != keys
            if check and again != keys and sorted(again) == sorted(keys):
                raise InputError(
                    f"{self._name}, line {self._lines + split.offsets[index] + 1:,}: a second "
                    "header puts the columns in another order. Give the parts as separate files."
                )
        return replace(split, cells=split.cells.filter(keep), offsets=split.offsets[keep])

    def _numbered(self, split: Split, counts: dict[str, int]) -> Cells:
        bad = split.damaged["offset"].to_numpy()
        rows = np.arange(len(split.offsets)) + np.searchsorted(bad, split.offsets)
        bad_rows = np.arange(len(bad)) + np.searchsorted(split.offsets, bad)
        row, line = self._rows + 1, self._lines + 1
        self._rows += len(rows) + len(bad)
        self._lines += split.lines
        skipped = {"file": self._name, "row": bad_rows + row, "line": bad + line}
        damaged = pl.DataFrame({**skipped, "reason": split.damaged["reason"]})
        return Cells(split.cells, rows + row, split.offsets + line, damaged, counts)

    def _unless_cut(self, last: Records) -> Records:
        """Skip a last row that was cut inside its label, lest it name an attack "norm"."""
        if self._cut is None or len(last) != 1 or last.meta["row"][0] != self._cut[0]:
            return last
        label, ending = last.meta["label"][0], self._cut[1]
        if label is None or label != canonical(ending.decode(errors="replace")):
            return last
        if not is_cut_short(label) or re.search(re.escape(ending) + rb"\s*\n", self._start):
            return last
        reason = "the file ends in the middle of this row's label"
        skipped = last.meta.select("file", "row", line=self._lines, reason=pl.lit(reason))
        return with_skipped(last.take(np.zeros(1, bool)), skipped)


def _next_type(asked: type[pl.DataType], cells: pl.Series) -> type[pl.DataType]:
    """The type to parse a column as from now on. A stale one has each chunk parsed twice."""
    if asked == pl.String or cells.dtype != pl.String:
        return type(cells.dtype)
    # One odd cell, such as a repeated header's, says nothing of the chunks to come.
    odd = cells.count() - cells.cast(pl.Float64, strict=False).count()
    return pl.String if odd >= RECURRING_WORDS else asked


def first_lines(head: bytes) -> bytes:
    """The whole lines at the start of a file."""
    return head[: head.rfind(b"\n") + 1].removeprefix(BOM_UTF8)


def _recognises(head: bytes) -> bool:
    text = head.removeprefix(BOM_UTF8).lstrip()
    is_binary = len(re.findall(rb"[\0-\x08]", text[:1024])) > 4
    if is_binary or re.match(rb"[{<]|\[\s*[\[{]|#separator", text):
        return False
    return (
        sniff(first_lines(text) if len(head) >= HEAD_BYTES and b"\n" in text else text + b"\n")
        is not None
    )


def text_format(
    name: str,
    recognises: Callable[[bytes], bool],
    parser: Callable[[str, bytes, ReadOptions], DelimitedParser],
) -> Format:
    def read(source: Source, options: ReadOptions) -> Iterator[Records]:
        return parser(source.name, source.head, options).read(whole_lines(source), source)

    return Format(name, recognises, parser=parser, read=read)


DELIMITED = text_format("csv", _recognises, DelimitedParser)
