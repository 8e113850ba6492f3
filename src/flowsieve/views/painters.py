"""Each kind of chart, on given axes. A painter returns the entries of its legend."""

from collections.abc import Callable
from itertools import islice, product
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from flowsieve.records.records import NORMAL
from flowsieve.views.cells import column_text, shortened
from flowsieve.views.exhibit import Chart, Exhibit
from flowsieve.views.text import cell_text

MOST_LABELS = 45
MOST_HEAT_COLUMNS = 20
MOST_POINTS = 2_000
MOST_SERIES = 21
LONGEST_LABEL = 32
"""Past these limits a chart is no longer legible, and its file keeps growing."""
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
GREY = "#c5cad3"


def _label(value: object) -> str:
    return shortened(str(value), LONGEST_LABEL)


def _numbers(exhibit: Exhibit, heading: str, most: int | None = None) -> np.ndarray:
    values = np.array(exhibit.columns[heading][:most], dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def _format_ticks(axis: Any, exhibit: Exhibit, heading: str) -> None:
    if heading in exhibit.percent:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))
    elif np.abs(axis.get_view_interval()).max() >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))


def _label_rows(axes: Any, exhibit: Exhibit, chart: Chart, inches: float, title: str = "") -> int:
    """Name the rows from the top down, make the figure tall enough, and say how many there are."""
    labels = [_label(value) for value in exhibit.columns[chart.x][:MOST_LABELS]]
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_ylim(len(labels) - 0.45, -0.55)
    axes.tick_params(axis="y", length=0)
    if exhibit.height > MOST_LABELS:
        title += f" (first {MOST_LABELS} of {exhibit.height:,} rows)"
    axes.set_xlabel(title.strip())
    axes.figure.set_figheight(0.6 + len(labels) * max(inches, min(0.34, 1.8 / len(labels))))
    return len(labels)


def _bars(axes: Any, exhibit: Exhibit, chart: Chart) -> list[Any]:
    """Horizontal bars, each with its figure at its end in place of a scale."""
    if len(chart.y) > len(COLOURS):
        return _heatmap(axes, exhibit, chart)
    is_alone = len(chart.y) == 1
    inches, title = (0.16, _label(chart.y[0])) if is_alone else (0.05 + 0.115 * len(chart.y), "")
    rows = _label_rows(axes, exhibit, chart, inches, title)
    thickness, size = (0.74, 7.5) if is_alone else (0.84 / len(chart.y), 6.5)
    tagged = [*map(bool, exhibit.columns[chart.by][:rows])] if chart.by else [False] * rows
    handles = []
    for at, heading in enumerate(chart.y):
        places = np.arange(rows) + (at - (len(chart.y) - 1) / 2) * thickness
        lengths = np.nan_to_num(_numbers(exhibit, heading, rows))
        colours = [COLOURS[tag if is_alone else at] for tag in tagged]
        handles.append(axes.barh(places, lengths, thickness, color=colours, label=_label(heading)))
        texts = column_text(exhibit.columns[heading][:rows], heading in exhibit.percent)
        for text, tag, *end in zip(texts, tagged, lengths.clip(0), places, strict=True):
            text += f" {_label(chart.by)}" * tag
            axes.annotate(text, end, (3, 0), textcoords="offset points", va="center", size=size)
    low, high = axes.dataLim.intervalx
    axes.set(xlim=(low, high + 0.28 * (high - low or 1)), xticks=[])
    axes.spines[["bottom", "left"]].set_visible(False)
    return handles


def _intervals(axes: Any, exhibit: Exhibit, chart: Chart) -> list[Any]:
    rows = np.arange(_label_rows(axes, exhibit, chart, 0.2, _label(chart.y[0])))
    middle, low, high = (_numbers(exhibit, heading, len(rows)) for heading in chart.y)
    axes.hlines(rows, low, high, color=COLOURS[0], linewidth=1.4)
    axes.plot(middle, rows, "o", color=COLOURS[0], markersize=5)
    axes.grid(axis="x")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _format_ticks(axes.xaxis, exhibit, chart.y[0])
    return []


def _series(axes: Any, exhibit: Exhibit, chart: Chart) -> list[Any]:
    """A series for each `y` and each value of `by`."""
    across = exhibit.columns[chart.x]
    are_times = isinstance(across[0], str)
    x = np.array(across, "datetime64[s]") if are_times else _numbers(exhibit, chart.x)
    groups = np.array(exhibit.columns[chart.by] if chart.by else [""] * len(x), dtype=object)
    handles: list[Any] = []
    for heading, group in islice(product(chart.y, dict.fromkeys(groups)), MOST_SERIES):
        rows = np.flatnonzero(groups == group)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).round().astype(int)]
        name = ", ".join(filter(None, [_label(group), _label(heading) * (len(chart.y) > 1)]))
        y = _numbers(exhibit, heading)[rows]
        handles.append(_trace(axes, chart.kind, x[rows], y, name, len(handles)))
    if are_times:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    else:
        whole = all(isinstance(value, int) for value in across)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=whole, steps=[1, 2, 5, 10]))
    if chart.kind == "roc":
        axes.set_xscale("symlog", linthresh=0.001, linscale=0.6)
        axes.set(xticks=[0, 0.001, 0.01, 0.1, 1], xlim=(-0.00005, 1))
    if chart.kind == "areas":
        axes.margins(x=0)
        axes.set_ylim(bottom=0)
    if chart.mark is not None:
        axes.axvline(chart.mark, color="#333333", linewidth=0.9, linestyle="--")
        top = {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "bottom", "size": 8}
        axes.annotate(_label(chart.mark_name), (chart.mark, 1.01), **top)
    axes.set(xlabel=_label(chart.x), ylabel=_label(chart.y[0]) * (len(chart.y) == 1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid()
    if not are_times:
        _format_ticks(axes.xaxis, exhibit, chart.x)
    _format_ticks(axes.yaxis, exhibit, chart.y[0])
    return handles


def _trace(axes: Any, kind: str, x: np.ndarray, y: np.ndarray, name: str, number: int) -> Any:
    lap, at = divmod(number, len(COLOURS))
    style: dict[str, Any] = {"color": COLOURS[at], "label": name}
    if kind == "areas":
        return axes.fill_between(x, y, step="mid", alpha=0.65, linewidth=0, **style)
    if kind == "scatter":
        crowded = len(x) > 200
        style |= {"marker": "os^"[lap], "markersize": 3 if crowded else 5, "markeredgewidth": 0}
        return axes.plot(x, y, linestyle="", alpha=0.4 if crowded else 0.85, **style)[0]
    style |= {"drawstyle": "steps-post"} if kind == "roc" else {"marker": "." * (len(x) <= 45)}
    return axes.plot(x, y, linestyle=("-", "--", ":")[lap], linewidth=1.4, **style)[0]


def _hexagons(axes: Any, exhibit: Exhibit, chart: Chart) -> list[Any]:
    centres = np.column_stack([_numbers(exhibit, chart.x), _numbers(exhibit, chart.y[0])])
    angles = np.pi / 6 + np.arange(6) * np.pi / 3
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / np.sqrt(3)
    cells = PolyCollection(list(centres[:, None] + corners), rasterized=len(centres) > 900)
    cells.set(edgecolor="white", linewidth=min(1, 100 / len(centres)))
    axes.add_collection(cells)
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()
    values = exhibit.columns[heading := chart.by or chart.x]
    if not any(isinstance(value, str) for value in values):
        cells.set(array=_numbers(exhibit, heading), cmap="viridis")
        bar = axes.figure.colorbar(cells, ax=axes, label=_label(heading), shrink=0.8)
        _format_ticks(bar.ax.yaxis, exhibit, heading)
        return []
    named = sorted(set(filter(None, values)), key=lambda name: (name != NORMAL, name))
    palette = dict(zip(named, COLOURS, strict=False))
    cells.set_facecolor([palette.get(value, "black" if value else GREY) for value in values])
    legend = [*palette.items(), *[("others", "black")] * (len(named) > len(palette))]
    return [Patch(color=colour, label=_label(name)) for name, colour in legend]


def _heatmap(axes: Any, exhibit: Exhibit, chart: Chart) -> list[Any]:
    """Counts are shaded within each row, so that a rare class shows as clearly as a common one."""
    headings = chart.y[:MOST_HEAT_COLUMNS]
    cut = f"(first {len(headings)} of {len(chart.y):,} columns)" * (headings != chart.y)
    rows = _label_rows(axes, exhibit, chart, 0.17, cut)
    values = np.column_stack([_numbers(exhibit, heading, rows) for heading in headings])
    sizes, are_rates = np.nan_to_num(values).clip(0), headings[0] in exhibit.percent
    shades = sizes / np.maximum(sizes.max(axis=None if are_rates else 1, keepdims=True), 1e-12)
    places = np.arange(len(headings) + 1) - 0.5, np.arange(rows + 1) - 0.5
    axes.pcolormesh(*places, shades, cmap="Blues", vmin=0, vmax=1.2, edgecolors="white", lw=0.5)
    roomy = len(headings) <= 6
    if len(headings) <= (14 if are_rates else 8):
        for (row, column), shade in np.ndenumerate(shades):
            value = exhibit.columns[headings[column]][row]
            text = cell_text(value)
            if are_rates and text != "–":
                text = f"{value:z.1%}" if roomy else f"{100 * value:z.0f}"
            style = {"color": "white" if shade > 0.65 else "black", "size": 8 if roomy else 6.5}
            axes.text(column, row, text, ha="center", va="center", in_layout=False, **style)
    labels = list(map(_label, headings))
    longest = max(map(len, labels))
    slanted = longest * len(labels) > 9 * axes.figure.get_figwidth()
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(len(labels)), labels, size=8, **slant)
    axes.figure.set_figheight(axes.figure.get_figheight() + slanted * 0.035 * longest)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return []


PAINTERS: dict[str, Callable[[Any, Exhibit, Chart], list[Any]]] = {
    "bars": _bars,
    "intervals": _intervals,
    **dict.fromkeys(("lines", "areas", "scatter", "roc"), _series),
    "hexagons": _hexagons,
    "heatmap": _heatmap,
}
