"""An exhibit's table as text of a bounded size, for a page or a terminal."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Any

from flowsieve.views.exhibit import Exhibit
from flowsieve.views.text import cell_text, printable

MOST_COLUMNS = 25
MOST_CELLS = 2_500
MOST_DETAILS = 10
LONGEST_TEXT = 600
"""These four bound a table's size, however wide or wordy the user's file is."""
PROSE = 36
"""Text longer than this may wrap."""
NARROWEST_PROSE = 28
"""Wrapped any narrower, it is hard to read."""


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    numeric: bool

    @property
    def width(self) -> int:
        """The characters that it takes if its heading wraps and its cells do not."""
        return max(map(len, [*self.heading.split(), *self.cells]))

    @property
    def prose(self) -> bool:
        return self.width > PROSE

    @property
    def least_width(self) -> int:
        return NARROWEST_PROSE if self.prose else self.width


@dataclass(frozen=True)
class Cells:
    columns: list[Column]
    details: list[list[str]]
    """For each row, the lines to show beneath it."""
    omitted: str
    """A sentence on what did not fit, if anything."""

    @classmethod
    def of(cls, exhibit: Exhibit, most_rows: int) -> "Cells":
        rows = min(exhibit.height, most_rows, MOST_CELLS // min(len(exhibit.columns), MOST_COLUMNS))
        columns: list[Column] = []
        details: list[list[str]] = [[] for _ in range(rows)]
        for heading, values in islice(exhibit.columns.items(), MOST_COLUMNS):
            shown = values[:rows]
            if columns and all(isinstance(value, list) for value in shown):
                for lines, items in zip(details, shown, strict=True):
                    lines += [shortened(cell_text(item)) for item in items[:MOST_DETAILS]]
                continue
            cells = column_text(shown, heading in exhibit.percent)
            if columns and not any(cells):
                continue
            numeric = not any(isinstance(value, str | bool) for value in shown)
            columns.append(Column(shortened(heading, 60), cells, numeric))
        cuts = [
            f"{kept:,} of {whole:,} {what}"
            for kept, whole, what in (
                (rows, exhibit.height, "rows"),
                (MOST_COLUMNS, len(exhibit.columns), "columns"),
            )
            if kept < whole
        ]
        return cls(columns, details, f"The first {' and '.join(cuts)}." if cuts else "")


def column_text(values: list[Any], percent: bool) -> list[str]:
    """A column of plain fractions gets one number of decimals, so that its digits line up."""
    texts = [shortened(cell_text(value, percent)) for value in values]
    if percent or not all(isinstance(value, float | None) for value in values):
        return texts
    finite = {at: value for at, value in enumerate(values) if texts[at] != cell_text(None)}
    largest = max(map(abs, finite.values()), default=0)
    if not 1e-4 < largest < 1000:
        return texts
    decimals = 3 - math.floor(math.log10(largest * 0.99999))
    while decimals and all(round(value, decimals - 1) == value for value in finite.values()):
        decimals -= 1
    for at, value in finite.items():
        too_small = 0 < abs(value) < 10**-decimals
        texts[at] = f"{value:.2g}" if too_small else f"{value:.{decimals}f}"
    return texts


def shortened(text: str, longest: int = LONGEST_TEXT) -> str:
    text = printable(text[: longest + 1])
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
