"""A table's cells to records, the same for text, Parquet, workbooks and frames."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from flowsieve.readers.cells import (
    as_text,
    is_finite,
    is_plainly_numeric,
    plain_type,
    to_numbers,
    to_symbols,
    to_text,
)
from flowsieve.readers.connections import has_connection_columns
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.connection_tables import ConnectionConverter
from flowsieve.readers.tables.header import LAYOUTS, read_header
from flowsieve.readers.tables.kyoto import KYOTO, with_date
from flowsieve.readers.tables.label_columns import is_named_like_a_label
from flowsieve.readers.tables.plan import Plan, make_plan
from flowsieve.readers.tables.roles import RECURRING_WORDS, TYPO, column_by_name
from flowsieve.readers.tables.survey import Cells, surveyed
from flowsieve.records.limits import check_columns
from flowsieve.records.records import SKIPPED, Records, make_meta
from flowsieve.records.schema import GROUP, LEARNABLE, Column, Role, Schema
from flowsieve.runtime.threads import map_blocks, map_threads

FIRST_ROWS = 1000
"""They settle a table's layout and decimal mark, and all the rest if it is read as it grows."""
STACKED_CELLS = 100_000
"""Short columns of categories are converted this many cells at once: a call costs 30,000."""
_EITHER_MARK = r"^\s*[-+]?\d{1,3},\d{3}\s*$"


class TableConverter:
    def __init__(
        self,
        file: str,
        header: list[str] | None,
        first_rows: pl.DataFrame,
        decimal: str | None,
        options: ReadOptions,
    ) -> None:
        self._file, self._decimal, self._options = file, decimal, options
        self._header = read_header(file, header, first_rows, decimal, options)
        self.sample = first_rows
        """The rows that decide the plan, at the first call of `convert`."""
        self.dtypes: list[type[pl.DataType]] = [
            plain_type(values) if decimal != "," and self._parses(position, values) else pl.String
            for position, values in enumerate(first_rows)
        ]
        """What to parse each column of a text file as."""
        self._is_whole = [dtype == pl.Int64 for dtype in self.dtypes]

    @property
    def needs_survey(self) -> bool:
        """Whether roles must be inferred from the whole file. `detect` never waits for that."""
        is_for_verdicts = self._options.columns and not self._options.strict_labels
        return None in self._header.columns and not is_for_verdicts

    @cached_property
    def _plan(self) -> Plan:
        sample, self.sample = self.sample, self.sample.clear()
        return make_plan(self._header, sample, self._decimal, self._options)

    def convert(self, cells: pl.DataFrame, rows: np.ndarray, lines: np.ndarray) -> Records:
        plan, layout = self._plan, self._header.layout
        table, faults, words, infinite = self._convert_columns(cells)
        faults, skipped = [*_non_records(cells, table, plan.columns), *faults], SKIPPED.to_frame()
        if faults and (reason := pl.select(pl.coalesce(faults)).to_series()).count():
            found = pl.DataFrame({"file": self._file, "row": rows, "line": lines, "reason": reason})
            skipped = found.drop_nulls("reason").cast(SKIPPED)
            table, rows = table.filter(reason.is_null()), rows[reason.is_null().to_numpy()]
        nulls = zip(plan.columns, table.null_count().row(0), strict=True)
        counts = Counter({"missing values": sum(n for c, n in nulls if c.role in LEARNABLE)})
        counts["infinite values"] = sum(int(table[name].is_infinite().sum()) for name in infinite)
        counts.update(words)
        groups = (c.name for c in plan.columns if (c.role, c.meaning) == (Role.CONTEXT, GROUP))
        meta = make_meta(
            table.height,
            file=self._file,
            row=rows,
            time=self._times(table, counts),
            group=next((table[name] for name in groups), None),
            **plan.labels.read(table, self._file, layout, self._options),
        )
        schema = Schema(plan.format, layout.family, tuple(plan.columns))
        return Records(table, schema, meta, skipped, dict(+counts))

    def with_floats(self, cells: Cells) -> Cells:
        """Parsed integers as the floats they will be. Holding both would double the page faults."""
        columns = [
            raw.cast(pl.Float64) if is_whole and raw.dtype == pl.Int64 else raw
            for raw, is_whole in zip(cells.frame, self._is_whole, strict=True)
        ]
        return replace(cells, frame=pl.DataFrame(columns))

    def _parses(self, position: int, values: pl.Series) -> bool:
        """Whether Polars may parse this column as numbers, which is faster than casting text."""
        name, column = self._header.names[position], self._header.columns[position]
        if position == self._header.label:
            return False
        if column:
            return column.role == Role.NUMBER
        return bool(values.count()) and not (column_by_name(name) or is_named_like_a_label(name))

    def _convert_columns(
        self, cells: pl.DataFrame
    ) -> tuple[pl.DataFrame, list[pl.Expr], dict[str, int], list[str]]:
        """The table, what damages rows, the counts of words, and where infinities may be."""
        table, categories, others = {}, {}, []
        for column, raw, is_whole in zip(self._plan.columns, cells, self._is_whole, strict=True):
            is_number, is_float = column.role == Role.NUMBER, raw.dtype == pl.Float64
            is_widened = is_whole and is_float and not is_number
            table[column.name] = raw.cast(pl.String).str.strip_suffix(".0") if is_widened else raw
            if column.role == Role.CATEGORY:
                categories[column.name] = table[column.name]
            elif not (is_number and is_float and is_finite(raw)):  # Most need nothing more.
                others.append(column)
        table |= zip(categories, _all_to_symbols(list(categories.values())), strict=True)
        converted = map_threads(lambda each: self._convert_column(each, table[each.name]), others)
        faults, words, infinite = [], {}, []
        for column, (values, fault, count) in zip(others, converted, strict=True):
            raw, table[column.name] = table[column.name], values
            faults += [] if fault is None else [fault]
            words[f"cells of {column.name} that are not numbers, read as missing"] = count
            if column.role == Role.NUMBER and not (raw.dtype.is_integer() or is_finite(values)):
                infinite.append(column.name)
        return pl.DataFrame(table), faults, words, infinite

    def _convert_column(
        self, column: Column, raw: pl.Series
    ) -> tuple[pl.Series, pl.Expr | None, int]:
        """The values, why some of them damage their rows, and how many are read as missing."""
        if column.role != Role.NUMBER:
            return as_text(raw) if column.role == Role.IGNORED else to_text(raw), None, 0
        values, bad = to_numbers(raw, self._decimal)
        if bad is None:
            return values, None, 0
        text = raw.cast(pl.String).str.strip_chars()
        is_unclear = text.str.contains(_EITHER_MARK).fill_null(False)
        missing = bad & ~is_unclear
        if column.name not in self._plan.lenient:
            # Words may also begin past the sample that the plan saw.
            missing &= ~text.str.contains(TYPO).fill_null(False)
            missing &= self._header.layout.family == "table" and (
                RECURRING_WORDS <= missing.sum() <= len(raw) / 2
            )
        problem = (
            pl.when(is_unclear)
            .then(pl.lit("could have a decimal comma or a thousands mark"))
            .otherwise(pl.lit("is not a number"))
        )
        fault = pl.format('"{}" in {} {}', pl.lit(text.str.head(40)), pl.lit(column.name), problem)
        return values, pl.when(bad & ~missing).then(fault), int(missing.sum())

    def _times(self, table: pl.DataFrame, counts: Counter[str]) -> pl.Series | None:
        is_chosen = "time" in self._options.roles.values()
        if self._header.layout is KYOTO and "start_time" in table.columns and not is_chosen:
            return with_date(table["start_time"], self._file)
        if (time := self._plan.time) is None:
            return None
        text, times = table[:, time.position], time.read(table)
        counts[f"times in {text.name} that are unreadable or unclear, and not used"] = (
            times.null_count() - text.null_count()
        )
        return times


Converter = TableConverter | ConnectionConverter


def converter_for(
    file: str,
    header: list[str] | None,
    first_rows: pl.DataFrame,
    decimal: str | None,
    options: ReadOptions,
) -> Converter:
    check_columns(file, first_rows.width)
    if header and options.input_format not in LAYOUTS and has_connection_columns(header):
        return ConnectionConverter(file, header, first_rows, decimal, options)
    return TableConverter(file, header, first_rows, decimal, options)


def convert_batch(converter: Converter, cells: Cells) -> Records:
    records = converter.convert(cells.frame, cells.rows, cells.lines)
    return with_skipped(replace(records, counts={**records.counts, **cells.counts}), cells.skipped)


def convert_table(
    converter: Converter,
    batches: Iterable[Cells],
    draw_sample: Callable[[], pl.DataFrame | None] = lambda: None,
) -> Iterator[Records]:
    """A finished table. Unless its roles are known, a sample of all of it must decide them first.

    If `draw_sample` gives none, the batches are held back until all have been seen.
    """
    with ExitStack() as stack:
        if isinstance(converter, TableConverter) and converter.needs_survey:
            if (sample := draw_sample()) is None:
                sample, batches = stack.enter_context(surveyed(map(converter.with_floats, batches)))
            converter.sample, sample = sample, None
        yield from (convert_batch(converter, cells) for cells in batches)


def with_skipped(records: Records, skipped: pl.DataFrame) -> Records:
    if skipped.is_empty():
        return records
    return replace(records, skipped=pl.concat([records.skipped, skipped.cast(SKIPPED)]).sort("row"))


def _all_to_symbols(columns: list[pl.Series]) -> list[pl.Series]:
    """A wide table's batches are short, so its cost would grow with the square of its width."""

    def stacked(start: int, stop: int) -> list[pl.Series]:
        stack = to_symbols(pl.concat([as_text(column) for column in columns[start:stop]]))
        return [stack.slice(place * height, height) for place in range(stop - start)]

    height = len(columns[0]) if columns else 0
    stacks = map_blocks(stacked, len(columns), 1 + STACKED_CELLS // (height + 1))
    return [symbols for stack in stacks for symbols in stack]


def _non_records(cells: pl.DataFrame, table: pl.DataFrame, columns: list[Column]) -> list[pl.Expr]:
    """Why rows that only a spreadsheet has are skipped, if there may be any."""
    faults: list[pl.Expr] = []
    features = [column.name for column in columns if column.role in LEARNABLE]
    if features and all(table[name].has_nulls() for name in features):
        is_empty = pl.all_horizontal(table[name].is_null() for name in features)
        faults.append(pl.when(is_empty).then(pl.lit("no feature has a value")))
    if (
        cells.dtypes[0] == pl.String
        and any(table.null_count().row(0))
        and not is_plainly_numeric(cells[:, 0])
    ):
        is_total = cells[:, 0].str.contains(r"(?i)^\s*((grand )?totals?|sum|average)\W*$")
        has_gap = pl.any_horizontal(values.is_null() for values in table)
        faults.append(pl.when(has_gap & is_total).then(pl.lit("a row of totals")))
    return faults
