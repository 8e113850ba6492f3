"""The plain form in which every command's findings reach the views."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal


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


class Result(dict[str, Any]):
    """A command's JSON object, whose keys are also attributes, with what to show people."""

    def __init__(
        self, title: str, finding: str, values: dict[str, Any], exhibits: Iterable[Exhibit] = ()
    ) -> None:
        """`finding` is a sentence or two. `values` may hold "warnings" and "notes" to show."""
        super().__init__(values)
        self.title = title
        self.finding = finding
        self.exhibits = {exhibit.name: exhibit for exhibit in exhibits if exhibit.height}

    def _repr_html_(self) -> str:
        # The one import against the layers: notebooks ask the object itself how it looks.
        from flowsieve.views.report import render

        return render("fragment.html", results=[self])

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]
