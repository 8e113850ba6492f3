"""The flow-log format: any number of files, of any layouts, as one stream of connections."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from flowsieve.readers.connection_values import TYPES
from flowsieve.readers.connections import as_records
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.flows.connections import as_table
from flowsieve.readers.flows.files import STANDARD_INPUT, Files
from flowsieve.readers.flows.ordering import SPAN_FLOWS, in_time_order
from flowsieve.readers.flows.pairing import Pairing
from flowsieve.readers.flows.recognition import is_flow_log
from flowsieve.readers.flows.suricata import EventSpool
from flowsieve.readers.traffic_batches import TrafficFormat, as_traffic
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.threads import map_threads

ESTIMATED = "connections from sampled flows, whose counts are estimates"
_OPT_IN = ("uid", "service", "orig_bytes", "resp_bytes")
_BATCH = 1 << 18


def read_flows(
    sources: Iterable[Source], options: ReadOptions, span: int = SPAN_FLOWS
) -> Iterator[Records]:
    """Connections in the order in which they ended, whatever the order of files and rows.

    A file is read up to any damage, which is listed in `skipped`. One that lacks a needed field
    raises `InputError`. Memory holds `span` flows and the open connections.
    """
    return (records for records, _ in _batches(sources, Files(), options, span))


def _read_traffic(sources: Iterable[Source], options: ReadOptions) -> Iterator[Traffic]:
    """Here a file that is damaged or unusable gives a warning, and the others are still read."""
    files, spool = Files(warnings=[]), EventSpool()
    with spool:
        for records, table in _batches(map(spool.watch, sources), files, options, SPAN_FLOWS):
            told = {name: table[name] for name in ("sampling", "resolution") if name in table}
            counts = {what: n for what, n in records.counts.items() if not spool.counts(what)}
            yield as_traffic(replace(records, counts=counts), None, **told)
        yield from spool.events(options)
    yield Traffic(warnings=tuple(files.warnings or ()))


def _batches(
    sources: Iterable[Source], files: Files, options: ReadOptions, span: int
) -> Iterator[tuple[Records, pl.DataFrame]]:
    """Each batch, and the wider table that it was taken from."""
    pairing = Pairing(files.counts)
    sources = iter(sources)
    first = next(sources)
    flows = files.flows(chain([first], sources))
    for part, settled in in_time_order(flows, first.name == STANDARD_INPUT, span):
        pairs = pairing.add(part, settled)
        for table in map_threads(as_table, () if pairs is None else pairs.iter_slices(_BATCH)):
            files.counts[ESTIMATED] += table["sampling"].count()
            yield _records(table, files, options), table
    if files.layout and (+files.counts or files.skipped):
        empty = pl.DataFrame(schema={"file": pl.String, "row": pl.Int64, **TYPES})
        yield _records(empty, files, options), empty


def _records(table: pl.DataFrame, files: Files, options: ReadOptions) -> Records:
    """The first file's layout names the records, and decides their opt-in columns."""
    assert files.layout
    columns = table.select(
        pl.col(name) if name in table else pl.lit(None, dtype).alias(name)
        for name, dtype in TYPES.items()
        if name not in _OPT_IN or name in files.layout.supplies
    )
    records = as_records(columns, "", options, table["row"].to_numpy(), files.layout.name)
    skipped, counts = files.take_notes()
    return replace(
        records, meta=records.meta.with_columns(table["file"]), skipped=skipped, counts=counts
    )


FLOWS = TrafficFormat(
    "flows",
    is_flow_log,
    read_many=read_flows,
    traffic_many=_read_traffic,
)
