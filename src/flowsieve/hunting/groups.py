"""Grouping rows by whole-number and categorical keys, in NumPy.

Summaries have about three rows to a group and twenty columns. Polars' `group_by` takes three times
as long on those, and forgets the order of the keys, which here makes the next grouping cheap.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

_CODES = 1 << 63
_NEARLY_SORTED = 100
"""With runs of this many rows in order, merging them is quicker than sorting afresh."""


class Groups:
    """The rows of a frame that have equal keys. Each method gives a value for each group.

    Groups come in the order of their keys: nulls last, and categories by their inner numbers.
    """

    def __init__(self, rows: pl.DataFrame, keys: Sequence[str]) -> None:
        self._rows, self._keys = rows, keys
        self.order, self._is_start = _sorted(_key_codes(rows.select(keys)))
        """The rows' places, group after group."""
        self._starts = np.flatnonzero(self._is_start)
        self.heads = self.order[self._starts]
        """The place of one row of each group."""

    @cached_property
    def of_row(self) -> np.ndarray:
        """The group that each row is in."""
        return _ranks(self.order, self._is_start)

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
            pl.Series(name, self._reduced(rule, _numbers(self._rows[name])))
            for rule, names in rules.items()
            for name in names
        ]
        return self._rows.select(self._keys)[self.heads].hstack(figures)

    def least(self, *by: pl.Series) -> np.ndarray:
        """The place of the row that has the least of these values, the first of them on a tie."""
        places, groups = np.arange(self._rows.height), self.of_row
        for values in map(_numbers, by):
            values = values if len(places) == len(values) else values[places]
            kept = np.flatnonzero(values == self._lowest(values, groups)[groups])
            places, groups = places[kept], groups[kept]
        return self._lowest(places, groups)

    def smallest(self, name: str, most: int, distinct: bool = False) -> pl.Series:
        """Up to `most` of the smallest values or list items, in no order. Null is the largest."""
        values, groups = self._rows[name], self.of_row[self.order]
        values = values.rechunk().gather(self.order)
        if values.dtype == pl.List:
            groups = np.repeat(groups, np.maximum(_numbers(values.list.len()), 1))
            values = values.explode(keep_nulls=True, empty_as_null=True)
        members = pl.DataFrame({"group": groups, "value": values})
        # Sorting every group would double the cost, and few are too large.
        is_crowded = (np.bincount(groups) > (1 if distinct else most))[groups]
        if len(crowded := np.flatnonzero(is_crowded)):
            equal = Groups(members[crowded], members.columns)
            rising = crowded[equal.heads if distinct else equal.order]
            sizes = np.bincount(groups[rising])
            place = np.arange(len(rising)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            is_crowded[rising[place < most]] = False
            members = members.filter(~is_crowded)
        lists = members.lazy().set_sorted("group").group_by("group", maintain_order=True)
        return lists.agg("value").collect(engine="in-memory")["value"].alias(name)

    def _reduced(self, rule: np.ufunc, values: np.ndarray) -> np.ndarray:
        if not values.any():
            return np.zeros(len(self.heads), np.int64)
        if rule is np.bitwise_or:  # The only one that NumPy's `at` has no quick loop for.
            return rule.reduceat(values[self.order], self._starts)
        reduced = np.zeros(len(self.heads), np.int64) if rule is np.add else values[self.heads]
        rule.at(reduced, self.of_row, values)
        return reduced

    def _lowest(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        lowest = np.full(len(self.heads), _CODES - 1)
        np.minimum.at(lowest, groups, values)
        return lowest


def distinct_values(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Those of a categorical column, and each row's place among them."""
    codes = _numbers(column, null=-1) + 1
    places = np.zeros(codes.max(initial=0) + 1, np.uint32)
    places[codes] = np.arange(1, len(codes) + 1)
    used = np.flatnonzero(places)
    distinct = column.gather(places[used] - 1)
    places[used] = np.arange(len(used))
    return distinct, places[codes]


def alphabetical(names: pl.Series) -> pl.Series:
    """A number for each value of a categorical column, in the order of their text."""
    distinct, places = distinct_values(names)
    return distinct.cast(pl.String).rank("dense").gather(places)


def _numbers(column: pl.Series, null: int = 0) -> np.ndarray:
    numbers = column.to_physical()
    if numbers.has_nulls():
        numbers = numbers.cast(pl.Int64).fill_null(null)
    return numbers.to_numpy().astype(np.int64, copy=False)


def _key_codes(rows: pl.DataFrame) -> np.ndarray:
    """One number for each row, which sorts as its keys do."""
    codes, count = np.zeros(rows.height, np.int64), 1
    for column in rows if rows.height else ():
        values = column.to_physical()
        low, high = (cast(int, end or 0) for end in (values.min(), values.max()))
        if values.has_nulls():
            values = values.cast(pl.Int64).fill_null(high := high + 1)
        offsets, span = values.to_numpy(), high - low + 1
        # Keys leave most of their range unused, which matters only once the bits run out.
        if count * span >= _CODES:
            codes, count = _without_gaps(codes)
        if count * span >= _CODES:
            (offsets, span), low = _without_gaps(offsets), 0
        codes *= span
        codes -= low
        codes += offsets
        count *= span
    return codes


def _without_gaps(codes: np.ndarray) -> tuple[np.ndarray, int]:
    ranks = _ranks(*_sorted(codes))
    return ranks, int(ranks.max()) + 1


def _sorted(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts them, and whether each in that order differs from the one before."""
    runs = np.count_nonzero(codes[1:] < codes[:-1])
    order = np.argsort(codes, kind="stable" if runs * _NEARLY_SORTED < len(codes) else None)
    rising, is_start = codes[order], np.ones(len(codes), bool)
    np.not_equal(rising[1:], rising[:-1], out=is_start[1:])
    return order, is_start


def _ranks(order: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.cumsum(is_start) - 1
    return ranks
