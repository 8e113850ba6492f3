"""Grouping rows by whole-number and categorical keys, in NumPy.

Summaries have about three rows to a group and twenty columns. Polars' `group_by` takes four times
as long on those.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from flowsieve.records.factors import as_places, factorize, map_distinct

_CODES = 1 << 63


class Groups:
    """The rows of a frame that have equal keys. Each method gives a value for each group."""

    def __init__(self, rows: pl.DataFrame, keys: Sequence[str]) -> None:
        self._rows, self._keys = rows, keys
        self.heads, self.of_row = factorize(key_codes([rows[key] for key in keys]))
        """The place of one row of each group, and the group that each row is in."""

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_row)

    def totals(
        self,
        sums: Iterable[str] = (),
        minima: Iterable[str] = (),
        maxima: Iterable[str] = (),
        unions: Iterable[str] = (),
    ) -> pl.DataFrame:
        """The keys, and these whole-number columns reduced. A null counts as 0."""
        rules = {np.add: sums, np.minimum: minima, np.maximum: maxima, np.bitwise_or: unions}
        figures = [
            pl.Series(name, self._reduced(rule, whole_numbers(self._rows[name])))
            for rule, names in rules.items()
            for name in names
        ]
        return pl.DataFrame([*picked(self._rows, self._keys, self.heads), *figures])

    def least(self, *by: pl.Series) -> np.ndarray:
        """The place of the row that has the least of these values, the first of them on a tie."""
        places, groups = np.arange(self._rows.height), self.of_row
        for values in map(whole_numbers, by):
            values = values if len(places) == len(values) else values.take(places)
            kept = np.flatnonzero(values == self._lowest(values, groups).take(groups))
            places, groups = places.take(kept), groups.take(kept)
        return self._lowest(places, groups)

    def smallest(self, name: str, most: int, distinct: bool = False) -> pl.Series:
        """Up to `most` of the smallest values or list items, rising. Null is the largest.

        They are whole numbers from 0 to 2^48.
        """
        column, groups, sizes = self._rows[name], self.of_row, self.sizes
        if column.dtype == pl.List:
            groups = np.repeat(groups, np.maximum(whole_numbers(column.list.len()), 1))
            column, sizes = column.explode(keep_nulls=True, empty_as_null=True), np.bincount(groups)
        null = cast(int, column.max() or 0) + 1
        values = _sorted_within(groups, whole_numbers(column, null), null.bit_length())
        groups = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
        if distinct:
            is_new = np.ones(len(values), bool)
            is_new[1:] = (values[1:] != values[:-1]) | (groups[1:] != groups[:-1])
            groups, values = groups[is_new], values[is_new]
        members = pl.DataFrame({"group": groups, name: values})
        if sizes.max(initial=0) > most:
            is_kept = np.ones(len(values), bool)
            is_kept[most:] = groups[most:] != groups[:-most]
            members = members.filter(is_kept)
        if column.has_nulls():
            members = members.with_columns(pl.when(pl.col(name) != null).then(name))
        lists = members.lazy().set_sorted("group").group_by("group", maintain_order=True)
        return lists.agg(name).collect(engine="in-memory")[name]

    def _reduced(self, rule: np.ufunc, values: np.ndarray) -> np.ndarray:
        reduced = np.zeros(len(self.heads), np.int64)
        if not values.any():
            return reduced
        groups = self.of_row
        if rule is not np.add:
            reduced = values.take(self.heads)
        if rule is np.bitwise_or:  # NumPy's `at` is slow for it, and most rows add no bit.
            adding = np.flatnonzero(values & ~reduced.take(groups) != 0)
            groups, values = groups.take(adding), values.take(adding)
        rule.at(reduced, groups, values)
        return reduced

    def _lowest(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        lowest = np.full(len(self.heads), _CODES - 1)
        np.minimum.at(lowest, groups, values)
        return lowest


def sums_over(rows: pl.DataFrame, keys: Sequence[str], *values: pl.Expr) -> list[pl.Series]:
    """``value.sum().over(keys)`` for each, in half the time."""
    names = [str(place) for place in range(len(values))]
    groups = Groups(rows.select(*keys, **dict(zip(names, values, strict=True))), keys)
    return picked(groups.totals(names), names, groups.of_row)


def picked(rows: pl.DataFrame, names: Iterable[str], places: np.ndarray) -> list[pl.Series]:
    """These columns at these rows. Indexing the frame would first copy it into one piece."""
    indices = as_places(places)
    return [rows[name][indices] for name in names]


def alphabetical(names: pl.Series) -> pl.Series:
    """A number for each value of a categorical column, in the order of their text."""
    return map_distinct(names, lambda distinct: distinct.cast(pl.String).rank("dense"))


def whole_numbers(column: pl.Series, null: int = 0) -> np.ndarray:
    numbers = _physical(column)
    if numbers.has_nulls():
        numbers = numbers.cast(pl.Int64).fill_null(null)
    return numbers.to_numpy().astype(np.int64, copy=False)


def key_codes(columns: Sequence[pl.Series]) -> np.ndarray:
    """One number for each row, equal where all these columns are. Null equals null."""
    codes, count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(codes) else ():
        values = _physical(column)
        low, high = (cast(int, end or 0) for end in (values.min(), values.max()))
        if values.has_nulls():
            values = values.cast(pl.Int64).fill_null(high := high + 1)
        offsets, span = values.to_numpy(), high - low + 1
        # Keys leave most of their range unused, which matters only once the bits run out.
        if count * span >= _CODES:
            heads, codes = factorize(codes)
            count = len(heads)
        if count * span >= _CODES:
            heads, offsets = factorize(offsets.astype(np.int64))
            span = len(heads)
        # Leaving the lowest in shifts all codes alike, and so does any overflow.
        codes *= span
        codes += offsets
        count *= span
    return codes


def _physical(column: pl.Series) -> pl.Series:
    return column if column.dtype.is_integer() else column.to_physical()


def _sorted_within(groups: np.ndarray, values: np.ndarray, bits: int) -> np.ndarray:
    """The values, group after group and rising in each. Both go into one number to be sorted."""
    packed = (groups << bits | values).view(np.uint64)
    if last := int(groups.max(initial=0)) >> 64 - bits:  # Groups lost their high bits.
        laps = groups >> 64 - bits
        packed = np.concatenate([np.sort(packed.compress(laps == lap)) for lap in range(last + 1)])
    else:
        packed.sort()
    return packed.view(np.int64) & (1 << bits) - 1
