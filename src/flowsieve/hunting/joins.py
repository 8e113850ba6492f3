"""Joins of wide frames. Only one number for each row goes through the join, which copies all that
it is given, and is several times slower on several keys."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from flowsieve.hunting.groups import key_codes


def joined(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """An inner join, for when few of the `rows` match."""
    own, theirs = _matches(rows, others, on, "inner")
    return rows[own].hstack(others.drop(on)[theirs])


def extended(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """A left join, which copies the `rows` only if one of them has several matches."""
    own, theirs = _matches(rows, others, on, "left")
    return (rows[own] if len(own) > rows.height else rows).hstack(others.drop(on)[theirs])


def is_among(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> pl.Series:
    """Whether each of the `rows` has a match."""
    own, theirs = _keys(rows, others, on)
    if len(own) < len(theirs):  # Hashing costs several times as much as looking up.
        theirs = theirs.filter(theirs.is_in(own.implode()))
    return own.is_in(theirs.implode())


def _matches(
    rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str], how: Literal["inner", "left"]
) -> list[pl.Series]:
    own, theirs = (keys.to_frame().lazy().with_row_index() for keys in _keys(rows, others, on))
    found = own.join(theirs, on="key", how=how, maintain_order="left")
    return found.drop("key").collect(engine="in-memory").get_columns()


def _keys(rows: pl.DataFrame, others: pl.DataFrame, on: Sequence[str]) -> tuple[pl.Series, ...]:
    """A null matches nothing, as in any join."""
    if others.is_empty():
        return pl.zeros(rows.height, pl.Int64, eager=True).alias("key"), pl.Series(
            "key", [], pl.Int64
        )
    codes = pl.Series("key", key_codes([pl.concat([rows[key], others[key]]) for key in on]))
    theirs = codes.slice(rows.height)
    for key in on:
        if others[key].has_nulls():
            theirs = theirs.set(others[key].is_null(), None)
    return codes.head(rows.height), theirs
