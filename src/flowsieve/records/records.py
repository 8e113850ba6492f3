"""`Records`: a table, its schema, and where each row came from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from flowsieve.records.schema import Schema

NORMAL = "normal"
UNKNOWN = "unknown"
"""The category of a flagged record that is merely unlike those in training."""
LATEST_LOGGING = 600.0
"""Seconds. With their usual timeouts, sensors log a connection within this long of its end."""

META = pl.Schema(
    {
        "file": pl.String,
        "row": pl.Int64,  # From 1 in each file, counting skipped records too.
        "time": pl.Float64,  # The start, in seconds since 1970 UTC; null where there is none.
        "group": pl.String,  # Rows that a split must keep together, such as one attack run.
        "label": pl.String,  # NORMAL, an attack's name in canonical spelling, or null: unlabelled.
        "category": pl.String,  # NORMAL, or the attack's category (its name, if it has none).
    }
)
SKIPPED = pl.Schema({"file": pl.String, "row": pl.Int64, "line": pl.Int64, "reason": pl.String})


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """A whole input, or one batch of it.

    In `table`, number columns are numeric, category columns are lower-case text or integers,
    and a missing value is null.
    """

    table: pl.DataFrame
    schema: Schema
    meta: pl.DataFrame
    """A row of `META` for each row of `table`."""
    skipped: pl.DataFrame = field(default_factory=SKIPPED.to_frame)
    """The damaged records that are not in `table`."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Whatever else a user should know was met, such as ``{"ARP packets left out": 12}``."""

    def __len__(self) -> int:
        return self.table.height

    def __repr__(self) -> str:
        return f"<Records: {len(self):,} {self.schema.format} rows, {len(self.skipped):,} skipped>"

    def __getitem__(self, key: Any) -> "Records":
        """`take`, as scikit-learn calls it to cut folds: ``records[rows, ...]``."""
        rows = key[0] if isinstance(key, tuple) else key
        if np.ndim(rows) != 1:
            raise TypeError("Records take a list of rows or a mask. Their columns are in `table`.")
        return self.take(rows)

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @property
    def is_labelled(self) -> np.ndarray:
        return self.meta["label"].is_not_null().to_numpy()

    @property
    def is_attack(self) -> np.ndarray:
        """False for normal rows, and for unlabelled ones."""
        return (self.meta["label"] != NORMAL).fill_null(False).to_numpy()

    def take(self, rows: ArrayLike) -> "Records":
        """The rows at these positions, or where this mask is true."""
        given = np.asarray(rows)
        if given.dtype == bool:
            return replace(self, table=self.table.filter(given), meta=self.meta.filter(given))
        places = given if given.size else given.astype(int)
        return replace(self, table=self.table[places], meta=self.meta[places])


def make_meta(height: int, **columns: Any) -> pl.DataFrame:
    """A `META` frame from series, arrays or single values. Rows count from 1; the rest is null."""
    columns.setdefault("row", np.arange(1, height + 1))

    def filled(name: str) -> pl.Series:
        values = columns.get(name)
        if isinstance(values, pl.Series | np.ndarray | list):
            return pl.Series(name, values).cast(META[name])
        return pl.Series(name, [values], META[name]).new_from_index(0, height)

    return pl.DataFrame([filled(name) for name in META])


def join_batches(batches: Iterable[Records]) -> Records:
    """One or more batches of one family as a whole."""
    parts = list(batches)
    if len(parts) == 1:
        return parts[0]
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.counts)
    filled = [part for part in parts if len(part)] or parts[:1]
    columns = {column.name: column for part in filled for column in part.schema.columns}
    tables = [part.table for part in filled]
    is_alike = all((t.columns, t.dtypes) == (tables[0].columns, tables[0].dtypes) for t in tables)
    return Records(
        pl.concat(tables, how="vertical" if is_alike else "diagonal_relaxed"),
        replace(filled[0].schema, columns=tuple(columns.values())),
        pl.concat([part.meta for part in filled]),
        pl.concat([part.skipped for part in parts]),
        dict(counts),
    )


def start_and_end(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each connection's times, NaN where unknown. A duration that makes no sense counts as 0."""
    starts = table["ts"].cast(pl.Float64).to_numpy()
    starts = np.where(np.isfinite(starts), starts, np.nan)
    if "duration" not in table.columns:
        return starts, starts
    durations = table["duration"].cast(pl.Float64).to_numpy()
    return starts, starts + np.where((durations > 0) & (durations < 1e10), durations, 0)
