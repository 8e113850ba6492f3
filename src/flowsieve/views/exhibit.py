"""An exhibit is a titled table, which may also be drawn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Chart:
    """How to draw an exhibit, by the names of its columns.

    bars: a bar per `x` label for each `y`; rows with a value in `by` are tagged with its name.
    intervals: a dot per `x` label at ``y[0]``, on a line from ``y[1]`` to ``y[2]``.
    lines, areas, scatter: each `y` against `x`, with a series per value of `by`. An `x` of
    text is a time in ISO form.
    roc: lines that rise in steps, with the low end of `x` spread out.
    hexagons: cells at (`x`, ``y[0]``) coloured by `by`.
    heatmap: a row per `x` label and a column per `y`.
    """

    kind: Literal["bars", "intervals", "lines", "areas", "scatter", "roc", "hexagons", "heatmap"]
    x: str
    y: tuple[str, ...]
    by: str | None = None
    mark: float | None = None
    """An `x` value to rule a line at, such as the threshold or the chosen feature count."""
    mark_name: str = "chosen"


@dataclass(frozen=True)
class Exhibit:
    """A titled table, which may also be drawn."""

    name: str
    """A stable key, such as "ranking"."""
    title: str
    columns: dict[str, list[Any]]
    """Heading to plain values; None where undefined. Lists are shown beneath their row."""
    note: str = ""
    chart: Chart | None = None
    percent: tuple[str, ...] = ()
    """The columns that hold fractions, to be shown as percentages."""
    tabulate: bool = True
    """False for plot data, such as a ROC curve, that nobody wants to read as a table."""
    headline: bool = False
    """True for two columns, of names and figures, that a page shows in large type."""

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values()), ()))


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
