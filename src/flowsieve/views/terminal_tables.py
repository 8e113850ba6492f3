"""A result's tables in a terminal."""

import math

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flowsieve.views.cells import Cells, Column
from flowsieve.views.exhibit import Exhibit
from flowsieve.views.result import Result
from flowsieve.views.terminal import make_console
from flowsieve.views.text import printable

MOST_ROWS = 60
"""About a tall window. A report shows more, and the JSON output all."""
BAR_WIDTH = 20
GAP = 2


def show(result: Result) -> None:
    """The tables, then the notes and the finding, which stay in sight when the tables scroll."""
    console = make_console()
    for exhibit in result.exhibits.values():
        if exhibit.tabulate:
            show_exhibit(exhibit, console)
    for note in result.get("notes", ()):
        _paragraph(console, note)
    _paragraph(console, result.finding, "bold")


def show_exhibit(exhibit: Exhibit, console: Console) -> None:
    cells = Cells.of(exhibit, MOST_ROWS)
    columns = cells.columns
    if any(cells.details):
        columns = [*columns, Column("", ["; ".join(lines) for lines in cells.details], False)]
    console.print(Text(printable(exhibit.title), "bold"))
    for number, part in enumerate(_parts(columns, console.width)):
        spare = console.width - sum(max(each.width, len(each.heading)) + GAP for each in part)
        bars = _bars(exhibit, min(spare, BAR_WIDTH)) if console.is_terminal and spare >= 8 else []
        if number:
            console.print()
        console.print(_table(part, bars, roomy=spare >= 0))
    if note := f"{cells.omitted} {exhibit.note}".strip():
        _paragraph(console, note, "dim")
    console.print()


def _paragraph(console: Console, text: str, style: str = "") -> None:
    """Wrapped between words on a screen, and left as one line for other programs."""
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def _parts(columns: list[Column], width: int) -> list[list[Column]]:
    """Too many columns go into several tables, which repeat those that name a row."""
    first = columns[0].cells
    names = columns[: 1 if len(set(first)) == len(first) else 2]
    parts = [[*names]]
    for column in columns[len(names) :]:
        needed = sum(each.least_width + GAP for each in (*parts[-1], column)) - GAP
        if needed > width and len(parts[-1]) > len(names):
            parts.append([*names])
        parts[-1].append(column)
    return parts


def _table(columns: list[Column], bars: list[str], roomy: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(
            Text(column.heading),
            justify="right" if column.numeric else "left",
            overflow="fold",
            width=None if roomy or column.prose else column.width,
        )
    cells = [column.cells for column in columns]
    if bars:
        table.add_column(style="cyan", no_wrap=True)
        cells.append(bars)
    for row in zip(*cells, strict=True):
        table.add_row(*map(Text, row))
    return table


def _bars(exhibit: Exhibit, width: int) -> list[str]:
    chart = exhibit.chart
    if not chart or chart.kind != "bars" or len(chart.y) != 1:
        return []
    values = exhibit.columns[chart.y[0]][:MOST_ROWS]
    sizes = [value if value and 0 < value < math.inf else 0 for value in values]
    longest = max(sizes) or 1
    return ["▇" * round(width * size / longest) for size in sizes]
