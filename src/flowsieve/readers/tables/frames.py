"""Tables whose cells are already split: Parquet files, workbooks, and frames in memory."""

import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from flowsieve.readers.cells import decimal_mark
from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.damage import Unusable
from flowsieve.readers.sources import ZIP_MAGIC
from flowsieve.readers.tables.converting import FIRST_ROWS, convert_table, converter_for
from flowsieve.readers.tables.delimited import DelimitedParser
from flowsieve.readers.tables.dialect import is_header
from flowsieve.readers.tables.survey import Cells
from flowsieve.records.errors import InputError
from flowsieve.records.limits import (
    MAX_PARQUET_CELLS_PER_BYTE,
    MAX_SHEET_CELLS,
    MAX_WORKBOOK_BYTES,
    check_columns,
    check_unpacked,
)
from flowsieve.records.records import Records

BATCH_CELLS = 5_000_000
"""Of a Parquet file: 40 MB of numbers."""
FRAME_NAME = "<frame>"
_FEW_COLUMNS = 20
"""Up to this many, numbers may be names. With more, a record was probably taken for the header."""


def is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "iloc")


def read_frame(frame: Any, options: ReadOptions) -> Iterator[Records]:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _read_parts(FRAME_NAME, [frame.lazy().collect()], options)
    if frame.ndim != 2:
        raise InputError("A single series is not a table. Pass a frame.")
    columns = [column_from_pandas(frame.iloc[:, i]).alias(str(i)) for i in range(frame.shape[1])]
    return _read_parts(FRAME_NAME, [pl.DataFrame(columns)], options, list(map(str, frame.columns)))


def column_from_pandas(values: Any) -> pl.Series:
    """`polars.from_pandas` would need PyArrow."""
    if values.dtype.kind == "M":
        naive = values.dt.tz_convert(None) if values.dt.tz else values
        return pl.Series(naive.to_numpy("datetime64[us]"))
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return pl.Series(values.to_numpy())
    cells = values.astype(object).to_numpy(na_value=None)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _read_parts(
    name: str, parts: Iterable[pl.DataFrame], options: ReadOptions, header: list[str] | None = None
) -> Iterator[Records]:
    batches = _numbered(parts)
    if (first := next(batches, None)) is None:
        return
    header = header or first.frame.columns
    if len(header) > _FEW_COLUMNS and not is_header(header):
        raise InputError(
            f"{name}: its column names look like a record. If the original has no "
            "header, read that with flowsieve, or with header=None in pandas."
        )
    first_rows = first.frame.head(FIRST_ROWS)
    text = [column for column in first_rows if column.dtype == pl.String]
    decimal = decimal_mark(pl.concat(text)) if text else None
    converter = converter_for(name, header, first_rows, decimal, options)
    yield from convert_table(converter, chain([first], batches))


def _numbered(parts: Iterable[pl.DataFrame]) -> Iterator[Cells]:
    done = 0
    for part in parts:
        if not part.is_empty():
            rows = np.arange(done + 1, done + part.height + 1)
            seconds = pl.col(pl.Duration).dt.total_microseconds() / 1e6
            yield Cells(part.with_columns(seconds), rows, rows)
            done += part.height


def parquet_batches(
    source: Source, choose: Callable[[list[str]], list[str]] = list
) -> Iterator[pl.DataFrame]:
    """The columns that `choose` picks from the file's names, `BATCH_CELLS` cells at a time."""
    # Its index is at the end, and the source may be a pipe.
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(source.stream, file)
        size = file.tell()
        file.seek(0)
        with _explained(source.name, "Parquet file"):
            table = pl.scan_parquet(file)
            names = choose(header := table.collect_schema().names())
            check_columns(source.name, len(names))
            height = table.select(pl.len()).collect().item()
            if height * len(names) > max(BATCH_CELLS, MAX_PARQUET_CELLS_PER_BYTE * size):
                raise Unusable(
                    f"{source.name}: over the limit of {MAX_PARQUET_CELLS_PER_BYTE:,} cells for "
                    "each byte of a Parquet file. If it really holds records, save it as CSV."
                )
            table = table.select(pl.nth([header.index(name) for name in names]))
            step = BATCH_CELLS // max(len(names), 1)
            for start in range(0, height, step):
                yield table.slice(start, step).collect()


def _read_parquet(source: Source, options: ReadOptions) -> Iterator[Records]:
    return _read_parts(source.name, parquet_batches(source), options)


def _read_workbook(source: Source, options: ReadOptions) -> Iterator[Records]:
    """The largest sheet, read as delimited text: titles and headers are found in the same way."""
    import fastexcel

    compressed = source.stream.read(MAX_WORKBOOK_BYTES)
    damage = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
    with _explained(source.name, "workbook", fastexcel.FastExcelError, *damage):
        archive = zipfile.ZipFile(io.BytesIO(compressed))
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{source.name}: it is a zip, but no workbook. If it holds records, unpack it."
            )
        unpacked = sum(info.file_size for info in archive.infolist())
        check_unpacked(source.name, len(compressed), unpacked, MAX_WORKBOOK_BYTES)
        _check_sheet_sizes(source.name, archive)
        book = fastexcel.read_excel(compressed)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        ]
        if not (sheets := [sheet for sheet in sheets if sheet.height]):
            return
        cells = max(sheets, key=lambda sheet: sheet.height * sheet.width).to_polars()
    check_columns(source.name, cells.width)
    one_line = cells.select(pl.all().str.replace_all(r"[\r\n]+", " "))
    text = one_line.write_csv(include_header=False).encode()
    others = {"smaller sheets passed over": len(sheets) - 1} if len(sheets) > 1 else {}
    for records in DelimitedParser(source.name, b"", options).read([text]):
        yield replace(records, counts={**records.counts, **others})
        others = {}


def _check_sheet_sizes(name: str, archive: zipfile.ZipFile) -> None:
    for member in archive.namelist():
        with archive.open(member) as file:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
        if corner is None:
            continue
        width = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
        if width * int(corner[2]) > MAX_SHEET_CELLS:
            raise InputError(
                f"{name}: a sheet reaches cell {(corner[1] + corner[2]).decode()}, over the limit "
                f"of {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
            )


@contextmanager
def _explained(name: str, kind: str, *errors: type[Exception]) -> Iterator[None]:
    damage: tuple[type[BaseException], ...] = (PolarsError, PanicException, OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except damage:
        raise InputError(
            f"{name}: the {kind} is damaged or cut short. Copy or save it again."
        ) from None


PARQUET = Format("parquet", lambda head: head.startswith(b"PAR1"), read=_read_parquet)
WORKBOOK = Format("xlsx", lambda head: head.startswith(ZIP_MAGIC), read=_read_workbook)
