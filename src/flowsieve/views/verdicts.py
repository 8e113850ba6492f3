"""A line per record, as CSV or JSON."""

import csv
import re

import polars as pl

from flowsieve.detector.scoring import Verdicts
from flowsieve.views.reasons import verdict_table
from flowsieve.views.text import safe_cells
from flowsieve.views.writer import Writer

_RAW_CONTROL = re.compile("[\x7f-\x9f\u2028\u2029]")
"""JSON allows these unescaped, but terminals act on them and some readers end the line there."""


class JsonLines(Writer):
    name = "jsonl"

    def __init__(self, everything: bool) -> None:
        self._everything = everything

    def verdicts(self, verdicts: Verdicts) -> bytes:
        lines = verdict_table(verdicts, self._everything).write_ndjson()
        if not lines.isascii() or "\x7f" in lines:
            lines = _RAW_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)
        return lines.encode()


class Csv(Writer):
    """The header is that of the first records, and later ones are fitted to it."""

    name = "csv"

    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._header: list[str] = []

    def continue_from(self, first_line: bytes) -> None:
        self._header = next(csv.reader([first_line.decode(errors="replace")]))

    def verdicts(self, verdicts: Verdicts) -> bytes:
        if not len(verdicts.records) and not len(verdicts.records.skipped):
            return b""
        table = verdict_table(verdicts, self._everything)
        table = safe_cells(table.with_columns(pl.col("reasons").list.join("; ")))
        is_first, self._header = not self._header, self._header or table.columns
        table = pl.DataFrame(
            table.get_column(name, default=pl.Series(name, [None]).new_from_index(0, len(table)))
            for name in self._header
        )
        return table.write_csv(include_header=is_first).encode()
