"""Where each exhibit goes on a page: across the whole width, or in one of two columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, takewhile

from markupsafe import Markup

from flowsieve.validation.result import Exhibit
from flowsieve.views.cells import PROSE, Cells
from flowsieve.views.drawing import WIDTH, Plot, draw

MOST_ROWS = 300
OPEN_LINES = 50
"""A longer table shows somewhat fewer lines than this, and folds the rest away."""
COLUMN_LETTERS = 66
COLUMN_PIXELS, LINE_PIXELS = 490, 27
MOST_IN_A_BAND = 4
EVEN_ENOUGH, LEAST_EVEN = 0.7, 0.35
"""The height of a band's shorter column, as a share of the taller's."""


@dataclass(frozen=True, eq=False)
class Card:
    exhibit: Exhibit
    place: int

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.exhibit, MOST_ROWS)

    @cached_property
    def figure(self) -> Plot:
        return draw(self.exhibit)

    def svg(self, wide: bool = False) -> Markup:
        # Matplotlib escapes all the text that it writes.
        return Markup((draw(self.exhibit, 2.1 * WIDTH) if wide else self.figure)._repr_svg_())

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

    @cached_property
    def height(self) -> float:
        """A guess, in pixels, when it stands in a column."""
        lines = 3 + -(-len(self.exhibit.note) // COLUMN_LETTERS) * 0.75
        if self.exhibit.chart:
            return lines * LINE_PIXELS + COLUMN_PIXELS * self.figure.get_figheight() / WIDTH
        rows = zip(*(each.cells[: self.open_rows] for each in self.cells.columns), strict=True)
        lines += 1 + sum(1 + 0.7 * (max(map(len, row)) // (PROSE + 8)) for row in rows)
        return lines * LINE_PIXELS


Band = list[list[Card]]
"""One column of cards across the page, or two side by side."""


def arrange(exhibits: Iterable[Exhibit]) -> list[Band]:
    cards = [Card(exhibit, place) for place, exhibit in enumerate(exhibits)]
    bands = []
    while cards:
        bands.append(_next_band(cards))
        cards = cards[sum(map(len, bands[-1])) :]
    return bands


def _next_band(cards: list[Card]) -> Band:
    """The fewest leading cards that fill two columns about evenly, or else the first alone."""
    narrow = list(takewhile(lambda card: not card.wide, cards[:MOST_IN_A_BAND]))
    splits = [
        [[narrow[0], *(card for card in rest if card not in right)], list(right)]
        for rest in (narrow[1:end] for end in range(2, len(narrow) + 1))
        for count in range(len(rest), 0, -1)
        for right in combinations(rest, count)
    ]
    best = max(splits, key=lambda band: min(_evenness(band), EVEN_ENOUGH), default=None)
    return best if best and _evenness(best) >= LEAST_EVEN else [cards[:1]]


def _evenness(band: Band) -> float:
    shorter, taller = sorted(sum(card.height for card in column) for column in band)
    return shorter / taller
