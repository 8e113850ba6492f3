"""Which columns say when a row began, and their values as seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowsieve.readers.cells import to_numbers, to_text
from flowsieve.readers.tables.roles import TIME
from flowsieve.readers.times import is_day_first, parse_times
from flowsieve.records.schema import START, Column, Role
from flowsieve.validation.bookkeeping import EPOCH_SECONDS
from flowsieve.validation.leaks import Leak

TRIAL_ROWS = 200
"""Parsed from each column that may hold the time, since parsing odd spellings is slow."""
_NO_YEAR = r"^([A-Za-z]{3} +\d\d?) "
_DAY = 86_400
_SERIAL_1970 = 25_569
_SERIAL_DAYS, _LONGEST_IN_DAYS = (32_874, 51_136), 400
"""The years 1990 to 2039. Seconds since midnight pass through that range, but spread wider."""
_CLOCK = r"^(?:\d{4} +)?(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?i:[ap]m)?)$"


@dataclass(frozen=True)
class TimeColumns:
    position: int
    clock: int | None = None
    """The column with the time of day, where the other has only the date."""
    day_first: bool | None = None
    decimal: str | None = "."
    in_days: bool = False
    """The values are a spreadsheet's serial days."""

    def read(self, table: pl.DataFrame, rows: np.ndarray | slice = slice(None)) -> pl.Series:
        """Seconds since 1970; since midnight or since the capture began if there is no date."""
        times = self._seconds(table[:, self.position][rows])
        if self.in_days:
            times = ((times - _SERIAL_1970) * _DAY).round(3)
        return times if self.clock is None else times + self._seconds(table[:, self.clock][rows])

    def _seconds(self, values: pl.Series) -> pl.Series:
        is_compact = values.dtype.is_float() and any(
            values.is_between(19 * scale, 21 * scale).all() for scale in (1e6, 1e12)
        )
        if is_compact and (values % 1 == 0).all():  # 20240419 is read from its digits.
            values = values.cast(pl.Int64)
        times = parse_times(values, self.day_first)
        if times.null_count() == values.null_count():
            return times
        text = to_text(values)
        times = times.fill_null(parse_times("1970-01-01 " + text.str.extract(_CLOCK)))
        times = times.fill_null(parse_times(text.str.replace(_NO_YEAR, "$1 1972 ")))  # A leap year.
        if self.decimal == ",":
            times = times.fill_null(parse_times(to_numbers(text, ",")[0]))
        return times


def is_time(column: Column) -> bool:
    is_named = column.role == Role.CONTEXT and column.meaning in (START, TIME, "time of day")
    return is_named or column.leak in (Leak.DATE, Leak.OFFSET)


def find_time(
    columns: Sequence[Column], sample: pl.DataFrame, decimal: str | None, day_first: bool | None
) -> TimeColumns | None:
    """Of several, the declared one; else the finest that has dates, and of those the earliest."""
    trial = np.arange(0, sample.height, 1 + sample.height // TRIAL_ROWS)
    ranked, clock = [], None
    for position, column in enumerate(columns):
        if not is_time(column):
            continue
        values = sample[:, position]
        shown = is_day_first(values.str.head(8).unique()) if values.dtype == pl.String else None
        found = TimeColumns(position, None, day_first if shown is None else shown, decimal)
        times = found.read(sample, trial).drop_nulls()
        if _is_serial(times) and not _is_clock(values[trial]):
            found = replace(found, in_days=True)
            times = found.read(sample, trial).drop_nulls()
        is_start = column.meaning == START
        is_filled = 2 * (times != 0).sum() >= len(trial)
        is_dated = is_filled and (times > EPOCH_SECONDS[0]).sum() > len(times) / 2
        is_day = is_dated and (times % _DAY == 0).all()
        if clock is None and _is_clock(values[trial]):
            clock = position
        # An hour or a weekday alone puts no rows in order.
        is_fine = is_filled and times.n_unique() > min(60, len(times) / 2)
        if is_dated or is_fine or (is_start and (is_filled or len(times) < len(trial))):
            rank = (
                is_start and column.declared,
                is_dated,
                round(len(times) / max(len(trial), 1), 1),
                not is_day,
                is_start,
            )
            ranked.append((rank, -times.sum() / max(len(times), 1), -position, is_day, found))
    if not ranked:
        return None
    *_, is_day, best = max(ranked)
    return replace(best, clock=clock) if is_day else best


def _is_clock(values: pl.Series) -> bool:
    return to_text(values).str.contains(_CLOCK).any()


def _is_serial(numbers: pl.Series) -> bool:
    days = numbers.to_numpy()
    is_inside = len(days) and _SERIAL_DAYS[0] <= days.min() and days.max() <= _SERIAL_DAYS[1]
    return bool(is_inside and days.max() - days.min() <= _LONGEST_IN_DAYS and (days % 1).any())
