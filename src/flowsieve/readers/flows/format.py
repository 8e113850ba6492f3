"""The flow-log format: any number of files, of any layouts, as one stream of connections."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from flowsieve.readers.connection_values import TYPES
from flowsieve.readers.connections import as_records
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.damage import stopped_at
from flowsieve.readers.flows.connections import as_table
from flowsieve.readers.flows.conversion import to_flows
from flowsieve.readers.flows.keys import with_keys
from flowsieve.readers.flows.layout import Layout, Unusable
from flowsieve.readers.flows.ordering import SPAN_FLOWS, in_time_order
from flowsieve.readers.flows.pairing import Pairing
from flowsieve.readers.flows.recognition import find_log, is_flow_log
from flowsieve.readers.flows.suricata import EventSpool
from flowsieve.readers.traffic_batches import TrafficFormat, as_traffic
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import SKIPPED, Records
from flowsieve.records.traffic import Traffic

ESTIMATED = "connections from sampled flows, whose counts are estimates"
_OPT_IN = ("uid", "service", "orig_bytes", "resp_bytes")
_BATCH = 1 << 18
_ENOUGH_DAMAGE = 100_000
"""With this many damaged rows, a mostly damaged file is given up."""


def read_flows(
    sources: Iterable[Source], options: ReadOptions, span: int = SPAN_FLOWS
) -> Iterator[Records]:
    """Connections in the order in which they ended, whatever the order of files and rows.

    A file is read up to any damage, which is listed in `skipped`. One that lacks a needed field
    raises `InputError`. Memory holds `span` flows and the open connections.
    """
    return (records for records, _ in _batches(sources, _Files(), options, span))


def _read_traffic(sources: Iterable[Source], options: ReadOptions) -> Iterator[Traffic]:
    """Here a file that is damaged or unusable gives a warning, and the others are still read."""
    files = _Files(warnings=[])
    with EventSpool() as spool:
        for records, table in _batches(map(spool.watch, sources), files, options, SPAN_FLOWS):
            told = {name: table[name] for name in ("sampling", "resolution") if name in table}
            counts = {what: n for what, n in records.counts.items() if not spool.counts(what)}
            yield as_traffic(replace(records, counts=counts), None, **told)
        yield from spool.events(options)
    yield Traffic(warnings=tuple(files.warnings or ()))


def _batches(
    sources: Iterable[Source], files: "_Files", options: ReadOptions, span: int
) -> Iterator[tuple[Records, pl.DataFrame]]:
    """Each batch, and the wider table that it was taken from."""
    pairing = Pairing(files.counts)
    sources = iter(sources)
    first = next(sources)
    flows = chain.from_iterable(map(files.flows_of, chain([first], sources)))
    for part, settled in in_time_order(flows, first.name == "-", span):
        pairs = pairing.add(part, settled)
        for batch in () if pairs is None else pairs.iter_slices(_BATCH):
            table = as_table(batch)
            files.counts[ESTIMATED] += table["sampling"].count()
            yield files.records(table, options), table
    if +files.counts or files.skipped:
        empty = pl.DataFrame(schema={"file": pl.String, "row": pl.Int64, **TYPES})
        yield files.records(empty, options), empty


@dataclass
class _Files:
    """Reads files into flows, and keeps what else was met until a batch can carry it."""

    warnings: list[Diagnostic] | None = None
    """If given, it takes whatever stops a file, which is otherwise skipped or raised."""
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[pl.DataFrame] = field(default_factory=list)
    layout: Layout | None = None

    def flows_of(self, source: Source) -> Iterator[pl.DataFrame]:
        rows = damaged = 0
        try:
            log = find_log(source.head, source.name)
            if log is None:
                raise Unusable(
                    f"{source.name}: not a flow log of nfdump, goflow2, AWS, Azure, Google Cloud "
                    "or Suricata. Leave out --input-format."
                )
            self.layout = self.layout or log.layout
            # The same flows in two makers' logs were seen by two observers.
            seen_by = pl.col("observer").xor(pl.lit(log.layout.name).hash())
            for records in log.read(source):
                flows, faults, count = to_flows(records, log.layout, rows + 1, self.counts)
                rows, damaged = rows + count, damaged + faults.height
                self._skip(source, faults)
                if flows.height:
                    yield with_keys(flows.with_columns(file=pl.lit(source.name), observer=seen_by))
                if damaged > max(rows - damaged, _ENOUGH_DAMAGE):
                    raise InputError(f"{source.name}: most of its rows are damaged.")
        except InputError as error:
            if self.warnings is not None:
                stop = {"file": source.name, "rows": rows, "only_names": False}
                self.warnings.append(Diagnostic("reading.stopped", {**stop, "problem": str(error)}))
            elif isinstance(error, Unusable):
                raise
            else:
                self.skipped.append(stopped_at(source.name, rows, error))

    def _skip(self, source: Source, faults: pl.DataFrame) -> None:
        if faults.height:
            self.skipped.append(faults.select(pl.lit(source.name).alias("file"), pl.all()))

    def records(self, table: pl.DataFrame, options: ReadOptions) -> Records:
        """The first file's layout names the records, and decides their opt-in columns."""
        assert self.layout
        columns = table.select(
            pl.col(name) if name in table else pl.lit(None, dtype).alias(name)
            for name, dtype in TYPES.items()
            if name not in _OPT_IN or name in self.layout.supplies
        )
        records = as_records(columns, "", options, table["row"].to_numpy(), self.layout.name)
        skipped = pl.concat([SKIPPED.to_frame(), *(part.cast(SKIPPED) for part in self.skipped)])
        meta, counts = records.meta.with_columns(table["file"]), dict(+self.counts)
        self.skipped.clear()
        self.counts.clear()
        return replace(records, meta=meta, skipped=skipped, counts=counts)


FLOWS = TrafficFormat(
    "flows",
    is_flow_log,
    read_many=read_flows,
    traffic_many=_read_traffic,
)
