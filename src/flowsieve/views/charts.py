"""`plot`: one of a result's charts, by name."""

from matplotlib.figure import Figure

from flowsieve.records.errors import InputError
from flowsieve.views.drawing import draw
from flowsieve.views.result import Result


def plot(result: Result, name: str) -> Figure:
    """The figure of one of `result.exhibits`, to restyle or to save for a paper."""
    drawn = [key for key, exhibit in result.exhibits.items() if exhibit.chart]
    if name not in drawn:
        choice = f"Choose from {', '.join(drawn)}." if drawn else "It has only tables."
        raise InputError(f'This result has no plot "{name}". {choice}')
    return draw(result.exhibits[name])
