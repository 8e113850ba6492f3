"""What a behaviour is, and the pieces from which each builds its findings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.weights import WEIGHTS
from flowsieve.records.factors import NAME

TERM = "term:"
WHOLE_HOST = pl.lit("", NAME)
"""The `target` of a finding that is about many, such as a scan."""


@dataclass(frozen=True)
class Behaviour:
    kind: str
    find: Callable[[Activity], pl.DataFrame]
    """A row per finding: `host`, `target`, the numbers of its `links`, its `terms`, and as
    further columns the figures that they rest on. Columns that start with _ are dropped."""
    techniques: tuple[str, ...]
    """From ATT&CK."""
    context: tuple[str, ...] = ()
    """Which kinds of context weigh on it, of those in `context.KINDS`."""


def terms(**strengths: pl.Expr | float) -> list[pl.Expr]:
    """Columns of points. A strength is a number from 0 to 1, or a condition."""
    given = {
        name: strength if isinstance(strength, pl.Expr) else pl.lit(strength)
        for name, strength in strengths.items()
    }
    return [
        (strength.cast(pl.Float64).fill_nan(0).fill_null(0) * WEIGHTS[name]).alias(TERM + name)
        for name, strength in given.items()
    ]


def ramp(value: pl.Expr | str, low: float, high: float, floor: float = 0) -> pl.Expr:
    """`floor` up to `low`, and 1 from `high`."""
    column = pl.col(value) if isinstance(value, str) else value
    return floor + (1 - floor) * ((column - low) / (high - low)).clip(0, 1)


def log_ramp(value: pl.Expr | str, low: float, high: float, floor: float = 0) -> pl.Expr:
    """A `ramp` on which each doubling adds the same."""
    column = pl.col(value) if isinstance(value, str) else value
    return ramp(column.cast(pl.Float64).clip(low / 2).log(), math.log(low), math.log(high), floor)
