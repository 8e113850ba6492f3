"""Connections as a plain table: under Zeek's column names, or those of KDD99 or Kyoto 2006+."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl

from flowsieve.detector.preparation import reading_diagnostics
from flowsieve.features.windows.layouts import LAYOUTS
from flowsieve.features.windows.stream import WindowStream
from flowsieve.readers.connection_values import ENDPOINTS, TYPES
from flowsieve.readers.connections import ATTACK_NAME, LABEL, SENSOR, UNSUPPLIED
from flowsieve.readers.tables.kdd import KDD
from flowsieve.readers.tables.kyoto import KYOTO
from flowsieve.records.community_id import community_ids
from flowsieve.records.connections import FAMILY
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.labels import ATTACK
from flowsieve.records.records import NORMAL, SKIPPED, Records
from flowsieve.records.schema import LEARNABLE, Role

_PUBLISHED = {"kdd": KDD.columns, "kyoto": KYOTO.columns}
_LARGEST_COUNT = 2.0**64 - 2048  # The last float that fits 64 bits.


class Extraction:
    """Turns batches into tables that all have the same columns, and keeps count."""

    def __init__(
        self, layout: str = FAMILY, label: Callable[[Records], Records] | None = None
    ) -> None:
        self._label = label
        self.rows = 0
        self._layout = layout
        self._windows = WindowStream(family=layout)
        self._columns: list[str] = []
        self._first_file = ""
        self._skipped = 0
        self._first_skipped = SKIPPED.to_frame()
        self._counts: Counter[str] = Counter()
        self._latest: Records | None = None

    def tables(self, batches: Iterable[Records]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            self._latest = batch
            self._skipped += len(batch.skipped)
            self._first_skipped = pl.concat([self._first_skipped, batch.skipped.head(3)]).head(3)
            self._counts.update(batch.counts)
            if len(batch):
                self.rows += len(batch)
                yield self._table(batch)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        if self._latest is None:
            return []
        read = replace(self._latest, skipped=self._first_skipped, counts=self._counts)
        found = reading_diagnostics(read, self._skipped)
        if absent := [name for name in self._features if name not in self._columns]:
            found.append(Diagnostic("windows.unsupplied", {"columns": absent}))
        return found

    @property
    def _features(self) -> list[str]:
        if self._layout == FAMILY:
            return [name for name in TYPES if name != "uid"]
        return [column.name for column in _PUBLISHED[self._layout] if column.role in LEARNABLE]

    def _table(self, batch: Records) -> pl.DataFrame:
        file = batch.meta["file"][0]
        if batch.schema.family != FAMILY:
            raise InputError(
                f"{file} holds {batch.schema.format} records, not connections. "
                "Give captures, flow logs, or Zeek, Suricata or Argus logs."
            )
        if self._label:
            batch = self._label(batch)
        table = self._as_zeek(batch) if self._layout == FAMILY else self._as_published(batch)
        if not self._columns:
            self._columns, self._first_file = table.columns, file
        if differing := sorted(set(self._columns).symmetric_difference(table.columns) - {"uid"}):
            raise InputError(
                f"Only one of {self._first_file} and {file} can supply {', '.join(differing)}. "
                "Extract each to a table of its own."
            )
        return _padded(table, ["uid"]).select(self._columns)

    def _as_zeek(self, batch: Records) -> pl.DataFrame:
        table = _padded(batch.table, UNSUPPLIED.get(batch.schema.format, ()))
        label = pl.lit(batch.meta["label"])
        return table.select(
            *(_typed(name) for name in TYPES if name in table.columns),
            community_ids(table),
            pl.lit(batch.schema.format).alias(SENSOR),
            pl.when(label != NORMAL).then(pl.lit(ATTACK)).otherwise(label).alias(LABEL),
            pl.when((label != NORMAL) & (label != ATTACK)).then(label).alias(ATTACK_NAME),
        )

    def _as_published(self, batch: Records) -> pl.DataFrame:
        table, layout = self._windows(batch).table, LAYOUTS[self._layout]
        made = {*layout.basics, *(window.name for window in layout.windows)} & {*table.columns}
        # Both data sets write the state in capitals, and counts as whole numbers.
        columns = (
            pl.col(column.name).str.to_uppercase()
            if column.name == "flag"
            else _whole(column.name)
            if column.role == Role.NUMBER and column.unit not in ("share", "seconds")
            else pl.col(column.name)
            for column in _PUBLISHED[self._layout]
            if column.name in made
        )
        return table.select(*columns, batch.meta["label"], "ts", *ENDPOINTS)


def _padded(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    absent = (name for name in names if name not in table.columns)
    return table.with_columns(pl.lit(None, TYPES[name]).alias(name) for name in absent)


def _typed(name: str) -> pl.Expr:
    return _whole(name) if name.endswith(("_bytes", "_pkts")) else pl.col(name)


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).round().clip(0, _LARGEST_COUNT).cast(pl.UInt64)
