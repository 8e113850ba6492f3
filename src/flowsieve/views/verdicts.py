"""A line per record, as CSV or JSON."""

import csv
import re
from collections.abc import Iterator

import polars as pl

from flowsieve.detector.scoring import Verdicts
from flowsieve.views.reasons import verdict_table
from flowsieve.views.text import safe_cells
from flowsieve.views.writer import Writer

LINES_AT_ONCE = 10_000
"""A whole batch as text, and its copies on the way out, would take hundreds of megabytes."""
_RAW_CONTROL = re.compile("[\x7f-\x9f\u2028\u2029]")
"""JSON allows these unescaped, but terminals act on them and some readers end the line there."""


class JsonLines(Writer):
    name = "jsonl"

    def __init__(self, everything: bool) -> None:
        self._everything = everything

    def verdicts(self, verdicts: Verdicts) -> Iterator[bytes]:
        for part in verdict_table(verdicts, self._everything).iter_slices(LINES_AT_ONCE):
            lines = part.write_ndjson()
            if not lines.isascii() or "\x7f" in lines:
                lines = _RAW_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)
            yield lines.encode()


class Csv(Writer):
    """The header is that of the first records, and later ones are fitted to it."""

    name = "csv"

    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._header: list[str] = []

    def continue_from(self, first_line: bytes) -> None:
        self._header = next(csv.reader([first_line.decode(errors="replace")]))

    def verdicts(self, verdicts: Verdicts) -> Iterator[bytes]:
        if not len(verdicts.records) and not len(verdicts.records.skipped):
            return
        table = verdict_table(verdicts, self._everything)
        if not self._header:
            header = _as_cells(table.clear())
            self._header = header.columns
            yield header.write_csv().encode()
        for part in map(_as_cells, table.iter_slices(LINES_AT_ONCE)):
            fitted = part.select(
                pl.nth(part.columns.index(name)) if name in part else pl.lit(None).alias(name)
                for name in self._header
            )
            yield fitted.write_csv(include_header=False).encode()


def _as_cells(table: pl.DataFrame) -> pl.DataFrame:
    return safe_cells(table.with_columns(pl.col("reasons").list.join("; ")))
