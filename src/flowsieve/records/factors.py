"""Numbering the distinct values of a column, so that work on each is done once."""

import os
from collections.abc import Callable

import numpy as np
import polars as pl

NAME = pl.Categorical()
"""For addresses and domains, which repeat: joins and groups then work on small integers."""

_SEED = int.from_bytes(os.urandom(8))
"""New in each process, so that nobody can prepare two names with one hash."""
_SAMPLE_STRIDE = 31
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""Odd, so that multiplying by it keeps different numbers different."""


def factorize(numbers: np.ndarray, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The place of one row for each distinct 64-bit number, and which of those each row has.

    A hash table, filled and read in whole-array steps, in a third of the time of a sort. Where few
    numbers are distinct it is quicker to fill it at first from rows a `stride` apart.
    """
    numbers = numbers.view(np.uint64)
    sample = np.arange(0, len(numbers), stride)
    bits = len(sample).bit_length() + 1
    slots = numbers * _MIXER
    slots = np.right_shift(slots, np.uint64(64 - bits), out=slots).view(np.int64)
    table = np.zeros(1 << bits, np.int64)
    table[slots[::stride]] = sample
    heads = np.flatnonzero(table.take(slots[::stride]) == sample) * stride
    table[slots.take(heads)] = np.arange(len(heads))
    codes = table.take(slots)
    # Numbers that have no slot, or lost it to another, try again. Each round settles most.
    if len(lost := np.flatnonzero(numbers.take(heads).take(codes) != numbers)):
        mixed = numbers.take(lost) * _MIXER
        more, later = factorize(mixed ^ mixed >> np.uint64(32))
        codes[lost] = later + len(heads)
        heads = np.concatenate([heads, lost.take(more)])
    return heads, codes


def distinct_values(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values, null among them, and each row's place among those.

    Text is told apart by a 64-bit hash, in half the time of a cast to categories. Among 100,000
    distinct values, the chance that any two are confused is one in three billion.
    """
    hashes = (column.to_physical() if column.dtype == NAME else column).hash(_SEED)
    heads, places = factorize(hashes.to_numpy(), _SAMPLE_STRIDE)
    return column[as_places(heads)], as_places(places)


def map_distinct(column: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """``work(column)``, for work that takes each value by itself. It sees each value once."""
    distinct, places = distinct_values(column)
    done = work(distinct)
    if done.equals(distinct, check_dtypes=True):
        return column
    return done[places].alias(column.name)


def as_names(column: pl.Series) -> pl.Series:
    """A cast to `NAME`, for text that repeats."""
    return column if column.dtype == NAME else map_distinct(column, lambda text: text.cast(NAME))


def as_places(places: np.ndarray) -> pl.Series:
    """For indexing a series, which checks and converts any other type of index more slowly."""
    return pl.Series(places.astype(np.uint32))
