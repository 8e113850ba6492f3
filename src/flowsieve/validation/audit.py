"""The leak audit: ways in which a table can make a detector look better than it is."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.factors import as_places
from flowsieve.records.labels import same_label, speaks_of_normal
from flowsieve.records.limits import MAX_LABELS
from flowsieve.records.records import NORMAL, Records
from flowsieve.records.schema import Column, Role
from flowsieve.runtime.threads import map_threads
from flowsieve.validation.bookkeeping import ENOUGH_ROWS
from flowsieve.validation.label_copies import places_of
from flowsieve.validation.leaks import LeakFinder, probe_rows
from flowsieve.validation.splits import row_hashes

TELLING_ACCURACY = 0.98
"""Few honest features reach it alone."""
MANY_COPIES = 0.05
"""Below this share, repeated rows hardly move a score."""
BINS = 64
SAMPLE_ROWS = 40_000
"""Enough to measure such an accuracy, with about 300 rows to fit each of the `BINS`."""
_CODE = np.uint64((2 << MAX_LABELS.bit_length()) - 1)
"""The bits of a row's key that hold its label."""


def leaking_columns(records: Records) -> dict[str, str]:
    """The features that are times, counters, ids or copies of the label, with the reason.

    Readers check each file alone. This sees them together, so it also finds a column that is
    constant in each file but tells the files apart.
    """
    schema = records.schema
    # A layout says what its columns measure, however well one predicts the label.
    doubtful = [
        column
        for column in _plain_features(records)
        if not column.declared and (schema.family == "table" or not column.meaning)
    ]
    if not doubtful:
        return {}
    keys = [records.meta["time"], *records.table.select(schema.source_host or [])]
    finder = LeakFinder(records.meta["label"], [key[probe_rows(len(key))] for key in keys])
    leaks = {column.name: finder.find(column, records.table[column.name]) for column in doubtful}
    return {name: str(leak) for name, leak in leaks.items() if leak}


@dataclass(frozen=True)
class Audit:
    rows: int
    copies: int = 0
    """Rows whose features repeat an earlier row's."""
    disputed: int = 0
    """Rows that share their features with a row of another label."""
    telling: tuple[tuple[str, float], ...] = ()
    """The features that all but give the label, with their balanced accuracy."""
    normal_sounding: tuple[str, ...] = ()
    unused_normal: tuple[str, ...] = ()
    """Values of --normal that no row has."""
    test_rows: int = 0
    shared: int = 0
    """Test rows that are identical to a training row."""

    @classmethod
    def of(
        cls, records: Records, test: Records | None = None, keys: np.ndarray | None = None
    ) -> "Audit":
        """`keys` are the `row_keys` of the larger input that `records` are a sample of."""
        if not records.schema.features:
            return cls(len(records))
        labels = records.meta["label"]
        if keys is None:
            keys = row_keys(records, (places_of(labels) + 1) * records.is_labelled)
        attacks = sorted(set(labels.unique().drop_nulls()) - {NORMAL})
        return cls(
            len(keys),
            *_copies(keys),
            tuple(telling_columns(records).items()),
            tuple(filter(speaks_of_normal, attacks)),
            _unused_normal(records),
            *(() if test is None else (len(test), shared_rows(records, test))),
        )

    def diagnostics(self) -> list[Diagnostic]:
        """A warning for each check that found something."""
        found: list[tuple[str, dict[str, object]]] = []
        if self.copies > MANY_COPIES * self.rows:
            found.append(("copies", {"copies": self.copies, "rows": self.rows}))
        if self.disputed:
            found.append(("disputed", {"rows": self.disputed}))
        found += [("telling", {"column": name, "accuracy": share}) for name, share in self.telling]
        if self.normal_sounding:
            found.append(("normal_sounding", {"labels": list(self.normal_sounding[:8])}))
        found += [("unused_normal", {"label": label}) for label in self.unused_normal]
        if self.shared:
            found.append(("shared", {"shared": self.shared, "rows": self.test_rows}))
        return [Diagnostic(f"audit.{name}", values) for name, values in found]


def shared_rows(records: Records, test: Records) -> int:
    """How many test rows have the same features as some training row."""
    if any(column.name not in test.table.columns for column in records.schema.features):
        return 0
    seen = pl.Series(_identities(records, records)).implode()
    return int(pl.Series(_identities(test, records)).is_in(seen).sum())


def telling_columns(records: Records) -> dict[str, float]:
    """The features that all but give the label: binned on half the rows, scored on the others."""
    rows = np.flatnonzero(records.is_labelled)
    rows = np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)
    is_scored, rows = np.argsort(rows) % 2, np.sort(rows)  # Gathering in order is quicker.
    # Each row's part: normal to fit, attack to fit, normal to score, or attack to score.
    parts = 2 * is_scored + (records.meta["label"].gather(rows) != NORMAL).to_numpy()
    if (sizes := np.bincount(parts, minlength=4)).min() < ENOUGH_ROWS:
        return {}

    def accuracy(column: Column) -> float:
        cells = 4 * _bins(records.table[column.name][places], column) + parts
        shares = np.bincount(cells, minlength=cells.max() // 4 * 4 + 4).reshape(-1, 4) / sizes
        false_alarms, detected = shares[shares[:, 1] > shares[:, 0], 2:].sum(axis=0)
        return float(min((detected + 1 - false_alarms) / 2, 1))

    columns, places = _plain_features(records), as_places(rows)
    found = zip(columns, map_threads(accuracy, columns), strict=True)
    return {column.name: share for column, share in found if share >= TELLING_ACCURACY}


def row_keys(records: Records, codes: np.ndarray) -> np.ndarray:
    """A hash of each row's features, whose last bits are its label's code: 0 for no label."""
    return _identities(records, records) & ~_CODE | codes.astype(np.uint64) & _CODE


def _copies(keys: np.ndarray) -> tuple[int, int]:
    """How many rows repeat another, and how many share their features with another label."""
    keys.sort()
    changed = keys[1:] ^ keys[:-1]
    repeats = changed <= _CODE
    before = keys[:-1][repeats & (changed > 0)]
    mixed = np.unique(before[before & _CODE > 0] & ~_CODE)
    sizes = np.searchsorted(keys, mixed | _CODE, "right") - np.searchsorted(keys, mixed, "right")
    return int(np.count_nonzero(repeats)), int(sizes.sum())


def _unused_normal(records: Records) -> tuple[str, ...]:
    """The values of --normal that no row has. A misspelt one would turn its rows into attacks."""
    wanted, column = records.schema.normal, records.schema.label
    if len(wanted) < 2 or column is None:
        return ()
    present = records.table[column].unique().cast(pl.String).fill_null("")
    return tuple(one for one in wanted if not any(same_label(raw, one) for raw in present))


def _plain_features(records: Records) -> list[Column]:
    return [column for column in records.schema.features if column.role != Role.SEQUENCE]


def _identities(records: Records, like: Records) -> np.ndarray:
    """A hash of each row's features that does not depend on how a file's columns were typed."""
    types = {
        Role.NUMBER: pl.Float64(),
        Role.CATEGORY: pl.String(),
        Role.SEQUENCE: pl.List(pl.Int64),
    }
    table, features = records.table, like.schema.features
    return row_hashes([table[c.name].cast(types[c.role], strict=False) for c in features])


def _bins(values: pl.Series, column: Column) -> np.ndarray:
    """A bin for each value, or for each of `BINS` quantiles if there are more. 0 is missing."""
    if column.role == Role.CATEGORY:
        return places_of(values)
    numbers = values.cast(pl.Float64).to_numpy()
    ordered = np.sort(numbers)
    if len(edges := ordered[np.r_[True, ordered[1:] > ordered[:-1]]]) > BINS:
        edges = ordered[(np.ceil(np.arange(1, BINS + 1) * len(numbers) / BINS) - 2).astype(int)]
    return np.where(np.isnan(numbers), 0, 1 + np.searchsorted(edges, numbers))
