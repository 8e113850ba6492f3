"""Work on each different value of a column of text once."""

from collections.abc import Callable

import polars as pl

GUESS_ROWS = 2_048
"""Spread over a column, they show its common values, so that one pass codes nearly all rows."""


def map_distinct(text: pl.Series, work: Callable[[list[str]], list[str | None]]) -> pl.Series:
    """Each value replaced by its item in ``work(the different values)``. Null stays null."""
    old = text.gather_every(1 + len(text) // GUESS_ROWS).unique().drop_nulls()
    codes = _codes(text, old)
    if codes.null_count() > text.null_count():
        rare = (codes.is_null() & text.is_not_null()).arg_true()
        old = pl.concat([old, text[rare].unique()])
        codes = codes.scatter(rare, _codes(text[rare], old))
    new = pl.Series(text.name, work(old.to_list()), pl.String)
    return text if new.equals(old) else new.gather(codes)


def _codes(text: pl.Series, values: pl.Series) -> pl.Series:
    return text.cast(pl.Enum(values), strict=False).to_physical().cast(pl.UInt32)
