"""Where each exhibit goes on a page: across the whole width, or in one of two columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from markupsafe import Markup

from flowsieve.views.cells import Cells
from flowsieve.views.drawing import WIDTH, draw
from flowsieve.views.exhibit import Exhibit

MOST_ROWS = 300
"""Keeps a page small enough to mail. The JSON output has every row."""
OPEN_LINES = 50
"""A longer table shows somewhat fewer lines than this, and folds the rest away."""
COLUMN_LETTERS = 66
"""What fits across one of two columns."""
WIDE_CHART = 2.1 * WIDTH
"""Two columns and their gap, so that a wide chart's text keeps its size."""


@dataclass(frozen=True, eq=False)
class Card:
    exhibit: Exhibit

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.exhibit, MOST_ROWS)

    def svg(self, wide: bool = False) -> Markup:
        # Matplotlib escapes all the text that it writes.
        return Markup(draw(self.exhibit, WIDE_CHART if wide else WIDTH)._repr_svg_())

    @property
    def stretches(self) -> bool:
        """Whether its chart gains from being drawn wider."""
        chart = self.exhibit.chart
        return chart is not None and chart.kind != "hexagons"

    @property
    def wordy(self) -> bool:
        """Whether its rows are to be read one by one, and not down the columns."""
        return any(self.cells.details) or any(column.prose for column in self.cells.columns)

    @property
    def table_open(self) -> bool:
        return self.exhibit.tabulate and not self.exhibit.chart

    @cached_property
    def open_rows(self) -> int:
        lines = [1 + len(details) for details in self.cells.details]
        if sum(lines) <= OPEN_LINES:
            return len(lines)
        return max(1, len(lines) * OPEN_LINES * 4 // (5 * sum(lines)))

    @property
    def wide(self) -> bool:
        if not self.table_open:
            return not self.exhibit.chart
        letters = sum(column.least_width + 2 for column in self.cells.columns)
        return self.exhibit.headline or any(self.cells.details) or letters > COLUMN_LETTERS


def arrange(exhibits: Iterable[Exhibit]) -> list[list[Card]]:
    """Bands down the page: one wide card, or a run of narrow ones for the browser to balance."""
    bands: list[list[Card]] = []
    for wide, run in groupby(map(Card, exhibits), lambda card: card.wide):
        cards = list(run)
        bands += [[card] for card in cards] if wide else [cards]
    return bands
