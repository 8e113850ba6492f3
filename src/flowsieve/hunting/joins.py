"""Joins of wide frames. Only their keys go through the join, which copies all that it is given."""

from collections.abc import Sequence

import polars as pl

_PLACE = "_place"


def joined(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """An inner join, for when few of the `rows` match."""
    if others.is_empty():
        rows = rows.clear()
    keys = rows.lazy().select(on).with_row_index(_PLACE)
    found = keys.join(others.lazy(), on=on).drop(on).collect()
    return rows[found[_PLACE]].hstack(found.drop(_PLACE))


def extended(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """A left join, which copies the `rows` only if one of them has several matches."""
    keys = rows.lazy().select(on).with_row_index(_PLACE)
    found = keys.join(others.lazy(), on=on, how="left", maintain_order="left").drop(on).collect()
    if found.height > rows.height:
        rows = rows[found[_PLACE]]
    return rows.hstack(found.drop(_PLACE))
