"""How a public data set's columns are declared, and how a file is matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from flowsieve.readers.cells import to_numbers, to_symbols
from flowsieve.records.labels import name_key
from flowsieve.records.schema import LEARNABLE, Column, Role

_MOST_ADDED_COLUMNS = 6
"""Room for the indexes and extra labels that copies of a data set gain."""

LABEL = Column("label", Role.LABEL, "label")


def number(name: str, meaning: str, unit: str = "") -> Column:
    return Column(name, Role.NUMBER, meaning, unit=unit)


def share(name: str, meaning: str) -> Column:
    return number(name, meaning, "share")


def category(name: str, meaning: str) -> Column:
    return Column(name, Role.CATEGORY, meaning)


def context(name: str, meaning: str) -> Column:
    return Column(name, Role.CONTEXT, meaning)


def ignored(name: str, reason: str) -> Column:
    return Column(name, Role.IGNORED, reason)


@dataclass(frozen=True, eq=False)
class Layout:
    family: str
    columns: tuple[Column, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A column's other names, space-separated. Letter case and punctuation never matter."""
    orders: tuple[Sequence[str], ...] = ()
    """The published orders of columns, for files whose own names say nothing."""
    telltales: Mapping[str, str] = field(default_factory=dict)
    """Columns with their usual values, by which such a file is recognised."""
    categories: Mapping[str, str] | None = None
    codes: Mapping[str, str] | None = None
    """What numeric labels mean, unless 0 is normal and 1 an attack."""
    day_first: bool | None = None
    signature: tuple[str, ...] = ()
    """For a layout that declares only some of its columns: the names that mark it."""

    def is_signed(self, names: Sequence[str]) -> bool:
        return set(map(name_key, self.signature)) <= set(map(name_key, names))

    @cached_property
    def _by_key(self) -> dict[str, Column]:
        return {
            name_key(name): column
            for column in self.columns
            for name in (column.name, *self.aliases.get(column.name, "").split())
        }

    @cached_property
    def feature_count(self) -> int:
        return count_features(self.columns)

    def by_name(self, names: Sequence[str]) -> list[Column | None]:
        """The column that each name stands for. A name's second use stands for none."""
        found = [self._by_key.get(name_key(name)) for name in names]
        return [
            column if column and found.index(column) == index else None
            for index, column in enumerate(found)
        ]

    def by_position(
        self, names: Sequence[str], sample: pl.DataFrame, decimal: str | None
    ) -> list[Column | None] | None:
        """The columns, if the values fit a published order and no feature's name denies it."""
        named = self.by_name(names)
        for order in sorted(self.orders, key=lambda order: abs(len(order) - sample.width)):
            columns = [self._by_key[name_key(name)] for name in order]
            needed = max(i for i, column in enumerate(columns) if column.role in LEARNABLE) + 1
            if sample.width > len(order) + _MOST_ADDED_COLUMNS:
                continue
            for index_columns in range(min(3, sample.width - needed + 1)):
                padded = [*[None] * index_columns, *columns, *[None] * sample.width]
                placed = padded[: sample.width]
                is_denied = any(
                    by_name and by_name.role in LEARNABLE and by_name != by_place
                    for by_name, by_place in zip(named, placed, strict=True)
                )
                if not is_denied and self._fits(placed, sample, decimal):
                    return placed
        return None

    def _fits(self, placed: list[Column | None], sample: pl.DataFrame, decimal: str | None) -> bool:
        pairs = [pair for pair in zip(placed, sample.head(50), strict=True) if pair[0]]
        for column, values in pairs:
            if column and (usual := self.telltales.get(column.name)):
                is_usual = to_symbols(values).is_in(usual.split())
                if 2 * is_usual.sum() < max(is_usual.count(), 1):
                    return False
        numbers = [values for column, values in pairs if column and column.role == Role.NUMBER]
        _, bad = to_numbers(pl.concat([part.cast(pl.String) for part in numbers]), decimal)
        return bad is None or 10 * bad.sum() <= len(bad)


def count_features(columns: Sequence[Column | None]) -> int:
    return sum(column.role in LEARNABLE for column in columns if column)
