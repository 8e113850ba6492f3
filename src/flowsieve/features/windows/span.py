"""Reading a span of time with the windows that its records had in the whole log."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flowsieve.features.windows.layouts import LAYOUTS
from flowsieve.features.windows.stream import WindowStream
from flowsieve.readers.checks import TimeRange
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.records.connections import FAMILY
from flowsieve.records.records import Records


def stream_span(sources: Any, options: ReadOptions, family: str) -> Iterator[Records]:
    """`stream`, with window columns added before records outside the span are dropped."""
    span = TimeRange(options.since, options.until)
    windows = WindowStream(family=family)
    for batch in stream(sources, replace(options, since=None, until=None)):
        if batch.schema.family == FAMILY and family in LAYOUTS:
            batch = _with_windows(batch, windows(batch), family)
        yield span.keep(batch)
    span.finish()


def _with_windows(batch: Records, windowed: Records, family: str) -> Records:
    """A layout's other columns are left for later, as they cannot be made twice."""
    new = set(windowed.table.columns) - set(batch.table.columns)
    added = [window.column for window in LAYOUTS[family].windows if window.name in new]
    table = batch.table.hstack([windowed.table[column.name] for column in added])
    return replace(batch, table=table, schema=batch.schema.extended(added))
