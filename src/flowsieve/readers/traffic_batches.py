"""How a format hands connections and events to `readers.traffic`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import polars as pl

from flowsieve.readers.connection_values import respelled
from flowsieve.readers.contract import Format, LineParser, ReadOptions, Source
from flowsieve.records.factors import NAME, as_names, map_distinct
from flowsieve.records.records import Records
from flowsieve.records.traffic import CONNECTIONS, EVENTS, Traffic

NO_TRAFFIC = Traffic()
"""To `replace` parts of: making its empty frames again would take as long as a small file."""

_SIDES = ("local_orig", "local_resp")
_TRUTHS = {"t": "T", "true": "T", "1": "T", "f": "F", "false": "F", "0": "F"}
_PLAIN_NAME = r"^[a-z0-9_.-]*[a-z0-9_-]$"
_PORT_OR_BRACKETS = r"^(?:\[([^\]]*)\]|([^:]*))(?::\d*)?$"


@runtime_checkable
class TrafficParser(LineParser, Protocol):
    def parse_traffic(self, chunk: bytes) -> Traffic:
        """Like `parse`, with the events too. One file goes through only one of the two."""


@dataclass(frozen=True)
class TrafficFormat(Format):
    """A format, not made of lines, that holds more than its records show."""

    traffic: Callable[[Source, ReadOptions], Iterator[Traffic]] | None = None
    traffic_many: Callable[[Iterable[Source], ReadOptions], Iterator[Traffic]] | None = None
    """In place of `traffic`, where a connection may span files. It is given them all at once."""


def as_traffic(records: Records, events: pl.DataFrame | None = None, **columns: Any) -> Traffic:
    """Records of connections as a batch. `columns` are series or single values."""
    where = {"file": records.meta["file"], "row": records.meta["row"]}
    return Traffic(
        as_connections(records.table, **where, **columns),
        NO_TRAFFIC.events if events is None else events,
        records.skipped,
        records.counts,
    )


def join_traffic(batches: list[Traffic]) -> Traffic:
    """Any number of batches as one."""
    if len(batches) < 2:
        return batches[0] if batches else NO_TRAFFIC
    return Traffic(
        pl.concat(batch.connections for batch in batches),
        pl.concat(batch.events for batch in batches),
        pl.concat(batch.skipped for batch in batches),
        dict(sum((Counter(batch.counts) for batch in batches), Counter())),
        tuple(warning for batch in batches for warning in batch.warnings),
    )


def as_connections(table: pl.DataFrame, **columns: Any) -> pl.DataFrame:
    """A `CONNECTIONS` frame from checked columns. Those that are not given are null."""
    for name in _SIDES:
        if name in table and table[name].dtype != pl.Boolean:
            columns[name] = _truths(table[name].cast(pl.String))
    return _filled(table, CONNECTIONS, {"is_open": False, "duration": 0.0}, columns)


def as_events(table: pl.DataFrame, file: str, **columns: Any) -> pl.DataFrame:
    """An `EVENTS` frame, with each name in its one spelling. Columns not given are null."""
    events = _filled(table, EVENTS, {}, {"file": file, **columns})
    is_signature = events["kind"] == "signature"
    names = map_distinct(events["name"], _host_names)
    if is_signature.any():
        names = events["name"].zip_with(is_signature, names)
    return events.with_columns(names)


def _filled(
    table: pl.DataFrame, schema: pl.Schema, defaults: dict[str, Any], given: dict[str, Any]
) -> pl.DataFrame:
    values = defaults | table.to_dict() | given

    def column(name: str) -> pl.Series:
        if isinstance(value := values.get(name), pl.Series):
            return (as_names(value) if schema[name] == NAME else value.cast(schema[name])).alias(
                name
            )
        return pl.Series(name, [value], schema[name]).new_from_index(0, table.height)

    return pl.DataFrame([column(name) for name in schema])


def _truths(text: pl.Series) -> pl.Series:
    return respelled(text, lambda word: _TRUTHS.get(word.strip().lower())) == "T"


def _host_names(names: pl.Series) -> pl.Series:
    """In lower case, with no port, brackets or final dot. Only the odd ones are rewritten."""
    places = (~names.str.contains(_PLAIN_NAME)).arg_true()
    if places.is_empty():
        return names
    mended = (
        names[places].str.strip_chars().str.to_lowercase().str.replace(_PORT_OR_BRACKETS, "$1$2")
    )
    mended = mended.str.strip_suffix(".")
    return names.clone().scatter(places, mended.set(mended == "", None))
