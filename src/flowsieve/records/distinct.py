"""Work on each different value of a column of text once."""

from collections.abc import Callable

import polars as pl

GUESS_ROWS = 2_048
"""Spread over a column, they usually show all its values, which saves a pass over it."""


def map_distinct(text: pl.Series, work: Callable[[list[str]], list[str | None]]) -> pl.Series:
    """Each value replaced by its item in ``work(the different values)``. Null stays null."""
    old = text.gather_every(1 + len(text) // GUESS_ROWS).unique().drop_nulls()
    codes = text.cast(pl.Enum(old), strict=False) if len(old) < GUESS_ROWS / 8 else None
    if codes is None or codes.null_count() > text.null_count():
        old, codes = text.unique().drop_nulls(), None
    new = pl.Series(text.name, work(old.to_list()), pl.String)
    if new.equals(old):
        return text
    if codes is None:
        return text.replace_strict(old, new, default=None, return_dtype=pl.String)
    return new.gather(codes.to_physical())
