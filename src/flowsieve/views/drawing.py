"""An exhibit's chart as a Matplotlib figure."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from flowsieve.views.exhibit import Exhibit
from flowsieve.views.painters import PAINTERS

WIDTH = 4.9  # Inches: a paper's column, and still legible when shrunk to a phone.
HEIGHT = 3.0
LETTERS_PER_INCH = 14
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "text.parse_math": False,  # A dollar sign in a log is only a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a3",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": "#8a93a3",
    "ytick.color": "#8a93a3",
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "grid.color": "#e9ebef",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
}


class Plot(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        # The salt makes ids repeatable, and keeps those of a wide and a narrow drawing apart.
        style: Any = {"svg.fonttype": "none", "svg.hashsalt": str(self.get_figwidth())}
        with mpl.rc_context(STYLE | style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self.savefig(text, format="svg", metadata=metadata)
        return text.getvalue()[text.getvalue().index("<svg") :]


def draw(exhibit: Exhibit, width: float = WIDTH) -> Plot:
    assert exhibit.chart is not None
    with mpl.rc_context(STYLE):
        figure = Plot(figsize=(width, HEIGHT), layout="constrained")
        handles = PAINTERS[exhibit.chart.kind](figure.add_subplot(), exhibit, exhibit.chart)
        if len(handles) > 1:
            labels = [handle.get_label() for handle in handles]
            across = max(1, int(width * LETTERS_PER_INCH) // (5 + max(map(len, labels))))
            figure.legend(handles, labels, loc="outside lower center", ncols=across)
            figure.set_figheight(figure.get_figheight() + 0.18 * -(-len(labels) // across))
    return figure
