"""Short ways to make the usual kinds of exhibit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from flowsieve.validation.result import Chart, Exhibit

Columns = dict[str, list[Any]]


def columns_of(rows: Iterable[Mapping[str, Any]]) -> Columns:
    """Rows with the same headings, as columns. A column with no value at all is left out."""
    listed = list(rows)
    columns = {heading: [row[heading] for row in listed] for heading in next(iter(listed), ())}
    return {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}


def figure(
    name: str,
    title: str,
    columns: Columns,
    chart: Chart,
    note: str = "",
    percent: Iterable[str] = (),
) -> Exhibit:
    """An exhibit that is only drawn, and never shown as a table."""
    return Exhibit(name, title, columns, note, chart, tuple(percent), tabulate=False)


def curves(
    name: str,
    title: str,
    headings: tuple[str, str, str],
    series: Mapping[str, Sequence[Iterable[Any]]],
    note: str = "",
    percent: Iterable[str] = (),
    kind: Any = "lines",
) -> Exhibit:
    """A line for each named pair of x and y values. `headings` are of x, y and the names."""
    x, y, by = headings
    columns = columns_of(
        {x: across, y: up, by: label}
        for label, points in series.items()
        for across, up in zip(*points, strict=True)
    )
    return figure(name, title, columns, Chart(kind, x, (y,), by), note, percent)
