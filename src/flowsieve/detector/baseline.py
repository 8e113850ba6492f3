"""Baseline statistics of normal traffic, which reasons compare a record with."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from flowsieve.features.encoding import Encoding, as_symbols
from flowsieve.records.records import Records
from flowsieve.records.schema import Role

PORT = "id.resp_p"
RARE = 0.01
"""A category's value with a smaller share is unusual. So is this share of a number, at each end."""
LISTED = 0.001
"""The smallest share of a category's value that is worth a figure in a reason."""
MIN_PEERS = 50
"""The fewest rows whose range says what is usual."""
MAX_ROWS = 50_000
"""Enough to place a first or last percentile."""
MAX_SEEN = 200_000
"""Values remembered per category: every port, and no more than 1 MB."""


@dataclass(frozen=True)
class Baseline:
    """In coded values. Row 0 of each array is all normal traffic, and the others are peer groups.

    A peer group shares the value of one category, such as the destination port, because 5 kB is
    an ordinary size for a connection and a strange one for a name query.
    """

    typical: np.ndarray
    """Each number's median and each category's commonest code."""
    low: np.ndarray
    high: np.ndarray
    shares: list[np.ndarray]
    """For a category, each group's share of each code. Empty for a number."""
    group_by: int | None
    group_of: np.ndarray
    """For each code of the feature `group_by`, its group, or 0 if it has too few rows."""
    frequent: dict[str, dict[str, float]]
    """For each category, the share of each value that reaches `LISTED`."""
    seen: dict[str, np.ndarray] = field(default_factory=dict)
    """For each category whose values are all known, their sorted checksums."""

    @classmethod
    def fit(cls, normal: pl.DataFrame, encoding: Encoding, seed: int = 0) -> "Baseline":
        categories = {at: f for at, f in enumerate(encoding.features) if f.levels is not None}
        frequent = {f.name: _frequent(normal[f.name]) for f in categories.values()}
        matrix = encoding.matrix(normal.sample(min(len(normal), MAX_ROWS), seed=seed))

        def counts(rows: np.ndarray, at: int) -> np.ndarray:
            return np.bincount(rows[:, at].astype(int), None, len(categories[at].levels or ()) + 1)

        # The last code stands for many values, which are no group.
        large = {at: np.flatnonzero(counts(matrix, at)[:-1] >= MIN_PEERS) for at in categories}
        by = max(large, key=lambda at: (categories[at].name == PORT, len(large[at])), default=None)
        groups, group_of = [matrix], np.zeros(0, int)
        if by is not None:
            groups += [matrix[matrix[:, by] == code] for code in large[by]]
            group_of = np.zeros_like(counts(matrix, by))
            group_of[large[by]] = np.arange(1, len(groups))
        low, typical, high = np.stack(
            [np.quantile(rows, [RARE, 0.5, 1 - RARE], axis=0, method="nearest") for rows in groups],
            axis=1,
        )
        shares = [np.zeros((len(groups), 0), np.float32) for _ in encoding.features]
        for at in categories:
            shares[at] = np.array([counts(rows, at) / len(rows) for rows in groups], np.float32)
            typical[:, at] = shares[at].argmax(axis=1)
        if by is not None:  # Or the value that makes a group could never be a reason.
            typical[:, by] = typical[0, by]
        return cls(typical, low, high, shares, by, group_of, frequent)

    def groups(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's peer group."""
        if self.group_by is None:
            return np.zeros(len(matrix), int)
        return self.group_of[matrix[:, self.group_by].astype(int)]

    def is_unusual(self, at: int, values: np.ndarray, groups: np.ndarray | int) -> np.ndarray:
        """Which coded values of one feature are unusual in their groups."""
        if self.shares[at].size:
            is_uncoded = values == self.shares[at].shape[1] - 1
            return is_uncoded | (self.shares[at][groups, values.astype(int)] < RARE)
        return (values < self.low[groups, at]) | (values > self.high[groups, at])

    def is_new(self, name: str, symbol: str) -> bool:
        """Whether no normal or unlabelled training record had this value. False if unknown."""
        if (seen := self.seen.get(name)) is None:
            return False
        at = seen.searchsorted(checksum := np.uint32(zlib.crc32(symbol.encode())))
        return bool(at == len(seen) or seen[at] != checksum)


class SeenValues:
    """The values of each category outside labelled attacks, over a whole stream, sampled or not."""

    def __init__(self) -> None:
        self._values: dict[str, set[str]] = {}

    def add(self, batch: Records) -> Records:
        for column in batch.schema.columns:
            if column.role == Role.CATEGORY:
                known = self._values.setdefault(column.name, set())
                if len(known) <= MAX_SEEN:
                    values = batch.table[column.name].filter(~batch.is_attack)
                    known.update(as_symbols(values.unique()))
        return batch

    def checksums(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """For `Baseline.seen`. Two values with one checksum only turn "never seen" into "rare"."""
        found = ((name, self._values.get(name)) for name in names)
        return {name: _checksums(each) for name, each in found if each and len(each) <= MAX_SEEN}


def _checksums(symbols: Iterable[str]) -> np.ndarray:
    return np.sort(np.array([zlib.crc32(symbol.encode()) for symbol in symbols], np.uint32))


def _frequent(values: pl.Series) -> dict[str, float]:
    shares = as_symbols(values).rename("value").value_counts(normalize=True)
    return dict(shares.filter(pl.col("proportion") >= LISTED).sort("value").iter_rows())
