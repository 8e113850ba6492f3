"""Window features for a stream of batches: the same for training, files and live input."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl

from flowsieve.features.windows.definition import Window
from flowsieve.features.windows.engine import Engine, map_if_large
from flowsieve.features.windows.fields import columns_behind, field_values
from flowsieve.features.windows.layouts import LAYOUTS, Layout
from flowsieve.features.windows.migration import from_format_1
from flowsieve.records.connections import FAMILY
from flowsieve.records.records import Records, start_and_end
from flowsieve.records.schema import Column

_FORGOTTEN = "records that left the windows early, as a flood of new channels filled their memory"


class WindowStream:
    """Call it on each batch in turn. The values never depend on where batches are cut.

    `family` is that of the records a model was trained on, and says which columns there are to
    add. `wanted` narrows them, and may name other columns too. Those that the connections cannot
    supply are left out. Records other than connections pass through.
    """

    def __init__(self, wanted: Collection[str] | None = None, family: str = FAMILY) -> None:
        self._layout = LAYOUTS.get(family, Layout(()))
        self._windows = [
            window for window in self._layout.windows if wanted is None or window.name in wanted
        ]
        self._engine: Engine | None = None
        self._supplied: list[Window] = []

    def __call__(self, records: Records) -> Records:
        if records.schema.family != FAMILY:
            return records
        # Polars copies a table whose columns are chunked unevenly at every `select`.
        as_read = records.table.rechunk()
        records = _with_basics(replace(records, table=as_read), self._layout)
        windows = [window for window in self._windows if _is_addable(window, records.table)]
        if not windows:
            return records
        columns = pl.DataFrame(schema={window.name: pl.Float32 for window in windows})
        counts = records.counts
        if len(records):
            engine = self._engine_for(windows)
            columns = self._compute(engine, records, *start_and_end(as_read))
            if engine.forgotten:
                counts, engine.forgotten = {**counts, _FORGOTTEN: engine.forgotten}, 0
        schema = records.schema.extended(window.column for window in windows)
        return replace(records, table=records.table.hstack(columns), schema=schema, counts=counts)

    def to_state(self) -> dict[str, np.ndarray]:
        """All that `from_state` needs to carry on from here. No array holds Python objects."""
        if self._engine is None:
            return {}
        names = np.array([window.name for window in self._supplied])
        return {"windows": names, **self._engine.to_state()}

    @classmethod
    def from_state(
        cls,
        state: Mapping[str, np.ndarray],
        wanted: Collection[str] | None = None,
        family: str = FAMILY,
    ) -> Self:
        """Takes the arrays of a format 1 state file too.

        Raises LookupError, TypeError or ValueError if they are not those of such a stream.
        """
        stream = cls(wanted, family)
        if state:
            known = {window.name: window for window in stream._windows}
            engine = stream._engine_for([known[name] for name in state["windows"].tolist()])
            if "dials" in state:
                state = from_format_1(state, [*engine.fields, *engine.flags], stream._layout.leap)
            engine.load(state)
        return stream

    def _engine_for(self, windows: list[Window]) -> Engine:
        if self._engine is None or windows != self._supplied:
            self._engine, self._supplied = Engine(windows, self._layout.leap), windows
        return self._engine

    def _compute(
        self, engine: Engine, records: Records, starts: np.ndarray, ends: np.ndarray
    ) -> pl.DataFrame:
        names = [*engine.fields, *engine.flags]
        values = map_if_large(lambda name: field_values(name, records.table), names, len(records))
        rows = records.meta["row"].fill_null(0).to_numpy()
        columns = pl.DataFrame(
            engine.push(dict(zip(names, values, strict=True)), starts, ends, rows)
        )
        if self._layout.decimals is None:
            return columns
        return columns.select(pl.all().cast(pl.Float64).round(self._layout.decimals))


def add_windows(records: Records, wanted: Collection[str] | None = None) -> Records:
    """A whole input with its window features."""
    return WindowStream(wanted)(records)


def _with_basics(records: Records, layout: Layout) -> Records:
    if not layout.basics:
        return records
    table, schema = records.table, records.schema
    made = {
        Column(name, role): expression.alias(name)
        for name, (role, expression) in layout.basics.items()
        if set(expression.meta.root_names()).issubset(table.columns)
    }
    # A column of the same name means something else, so it goes even if nothing replaces it.
    others = (column for column in schema.columns if column.name not in layout.basics)
    table = table.drop(layout.basics, strict=False).hstack(table.select(made.values()))
    return replace(records, table=table, schema=replace(schema, columns=(*others, *made)))


def _is_addable(window: Window, table: pl.DataFrame) -> bool:
    needed = {"ts"}.union(*map(columns_behind, window.fields))
    return window.name not in table.columns and needed.issubset(table.columns)
