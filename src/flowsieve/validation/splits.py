"""Splits that do not leak: blocks of time where there are times, else no copies on both sides."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.records.records import Records
from flowsieve.runtime.threads import map_blocks

HASHED_ROWS = 131_072
"""At a time, so that their hashes stay in the processor's cache from column to column."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
MOST_WEIGHT = 10
"""Identical rows count as at most this many, so that one much-copied row cannot fill a side."""


@dataclass(frozen=True)
class Splitter:
    """What a leak-free split needs to know about each row."""

    strata: np.ndarray
    """A code per label. Each label is split on its own, so that rare ones reach both sides."""
    bundles: np.ndarray
    """Rows with one code stay together: one group, or identical features."""
    times: np.ndarray | None = None

    @classmethod
    def of(cls, records: Records) -> "Splitter":
        meta = records.meta
        bundles = np.arange(len(records))
        if features := [records.table[column.name] for column in records.schema.features]:
            bundles = codes_of(pl.Series(row_hashes(features)))
        if meta["group"].null_count() < len(meta):
            bundles = _joined(bundles, meta["group"])
        times = meta["time"]
        timed = times.null_count() < len(times) / 2 and times.n_unique() > 2
        filled = times.forward_fill().backward_fill().to_numpy() if timed else None
        return cls(codes_of(meta["label"]), bundles, filled)

    def take(self, rows: np.ndarray) -> "Splitter":
        times = None if self.times is None else self.times[rows]
        return Splitter(self.strata[rows], self.bundles[rows], times)

    @property
    def kind(self) -> str:
        return "random" if self.times is None else "time"

    def holdout(self, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The rows to fit on, and about `share` held out: the latest, if there are times."""
        held = self._positions(seed) >= 1 - share
        return np.flatnonzero(~held), np.flatnonzero(held)

    def folds(self, count: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        fold = (self._positions(seed) * count).astype(int)
        return [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(count)]

    def sample(self, size: int, seed: int = 0, at_least: int = 20) -> np.ndarray:
        """About `size` rows in the labels' proportions, with `at_least` of each if it can."""
        rows = len(self.strata)
        if rows <= size:
            return np.arange(rows)
        counts = np.bincount(self.strata)
        floor = min(at_least, max(1, size // (2 * len(counts))))
        quota = np.maximum(np.round(counts * size / rows), floor)
        drawn = pl.DataFrame({"label": self.strata, "key": _random_keys(rows, seed, stream=1)})
        rank = drawn.select(pl.col("key").rank("ordinal").over("label")).to_series().to_numpy()
        return np.flatnonzero(rank <= quota[self.strata])

    def _positions(self, seed: int) -> np.ndarray:
        """Where each row stands among those of its label, from 0 to just under 1."""
        if self.times is None:
            _, first, unit, size = np.unique(
                self.bundles, return_index=True, return_inverse=True, return_counts=True
            )
            weight, order = np.minimum(size, MOST_WEIGHT), _random_keys(len(first), seed, stream=2)
        else:
            first = unit = np.arange(len(self.strata))
            weight, order = np.ones(len(first), int), self.times
        units = pl.DataFrame({"label": self.strata[first], "weight": weight, "order": order})
        before = pl.col("weight").cum_sum() - pl.col("weight")
        position = (before / pl.col("weight").sum()).over("label", order_by="order")
        return units.select(position).to_series().to_numpy()[unit]


def draw_rows(rows: np.ndarray | int, most: int, seed: int) -> np.ndarray:
    """Up to `most` of these positions, or of so many rows, in a random order."""
    return np.random.default_rng(seed).permutation(rows)[:most]


def row_hashes(columns: list[pl.Series]) -> np.ndarray:
    """A 64-bit hash of each row, in half the time of Polars' own, which first copies the rows."""

    def block(start: int, stop: int) -> np.ndarray:
        hashes, spare = np.zeros((2, stop - start), np.uint64)
        for column in columns:
            part = column.slice(start, stop - start)
            if part.dtype == pl.Float64:  # Adding zero gives -0.0 the bits of 0.0.
                np.add(part.to_numpy(), 0.0, out=spare.view(float))
                hashes ^= spare
            else:
                hashes ^= part.hash().to_numpy()
            hashes ^= np.right_shift(hashes, 32, out=spare)
            hashes *= _MIXER
        return hashes

    return np.concatenate(map_blocks(block, len(columns[0]), HASHED_ROWS) or [block(0, 0)])


def _random_keys(count: int, seed: int, stream: int) -> np.ndarray:
    """Drawn from a separate stream: rows simulated from the same seed must not match the keys."""
    return np.random.default_rng([seed, stream]).random(count)


def codes_of(values: pl.Series) -> np.ndarray:
    """A code per distinct value, in order of first appearance."""
    numbered = values.to_frame("value").with_row_index()
    codes = numbered.select(pl.col("index").min().over("value").rank("dense") - 1)
    return codes.to_series().to_numpy().astype(np.int64)


def _joined(bundles: np.ndarray, groups: pl.Series) -> np.ndarray:
    """Merge the bundles that share a group."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    grouped = groups.is_not_null().to_numpy()
    rows = len(bundles)
    ends = (bundles[grouped], rows + codes_of(groups)[grouped])
    links = coo_array((np.ones(grouped.sum()), ends), shape=(2 * rows, 2 * rows))
    return np.asarray(connected_components(links, directed=False)[1][bundles], np.int64)
