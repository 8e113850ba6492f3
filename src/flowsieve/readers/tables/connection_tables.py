"""A table with Zeek's column names holds connections, whatever it was saved as."""

import numpy as np
import polars as pl

from flowsieve.readers.cells import plain_type, to_numbers
from flowsieve.readers.connection_values import TYPES
from flowsieve.readers.connections import conform, schema_name
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.roles import column_names
from flowsieve.readers.times import is_day_first, parse_times
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records


class ConnectionConverter:
    """Undoes what spreadsheets do to numbers and dates, and leaves the rest to `conform`."""

    def __init__(
        self,
        file: str,
        header: list[str],
        sample: pl.DataFrame,
        decimal: str | None,
        options: ReadOptions,
    ) -> None:
        self._file, self._decimal, self._options = file, decimal, options
        self._names = column_names(header)
        fields = [schema_name(name) for name in self._names]
        self._time = fields.index("ts")
        self._day_first = is_day_first(sample[:, self._time])
        if self._day_first is None:
            _refuse_unclear_dates(file, sample[:, self._time])
        self._numeric = [TYPES.get(field or "", pl.String) != pl.String for field in fields]
        self.dtypes = [
            plain_type(values) if is_numeric and decimal != "," else pl.String
            for is_numeric, values in zip(self._numeric, sample, strict=True)
        ]
        if self.dtypes[self._time] == pl.Int64:  # Whole numbers would be read as text again.
            self.dtypes[self._time] = pl.Float64

    def convert(self, cells: pl.DataFrame, rows: np.ndarray, lines: np.ndarray) -> Records:
        columns = [
            self._plainly(values) if is_numeric and values.dtype == pl.String else values
            for is_numeric, values in zip(self._numeric, cells, strict=True)
        ]
        if self._day_first is not None:
            times = parse_times(columns[self._time], self._day_first)
            columns[self._time] = times.cast(pl.String).fill_null(columns[self._time])
        frame = pl.DataFrame(dict(zip(self._names, columns, strict=True)))
        return conform(frame, self._file, self._options, rows=rows, lines=lines)

    def _plainly(self, text: pl.Series) -> pl.Series:
        """Cells that are not numbers stay as they are, for `conform` to read or to quote."""
        if self._decimal != "," and not text.str.contains(",", literal=True).any():
            return text
        return to_numbers(text, self._decimal)[0].cast(pl.String).fill_null(text)


def _refuse_unclear_dates(file: str, times: pl.Series) -> None:
    unclear = times.filter(parse_times(times, True) != parse_times(times, False))
    if 2 * len(unclear) > len(times):
        raise InputError(
            f'{file}: "{unclear[0]}" in ts could have the day or the month first. '
            "Save the times like 2024-04-19 13:30:00."
        )
