"""The flow-log format: any number of files, of any layouts, as one stream of connections."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from flowsieve.readers.connection_values import TYPES
from flowsieve.readers.connections import as_records
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.flows.connections import as_table
from flowsieve.readers.flows.conversion import to_flows
from flowsieve.readers.flows.keys import with_keys
from flowsieve.readers.flows.layout import Layout, Unusable
from flowsieve.readers.flows.ordering import SPAN_FLOWS, in_time_order
from flowsieve.readers.flows.pairing import Pairing
from flowsieve.readers.flows.recognition import find_log, is_flow_log
from flowsieve.readers.traffic_batches import TrafficFormat, as_traffic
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
    return (records for records, _ in _batches(sources, options, span))


def _read_traffic(sources: Iterable[Source], options: ReadOptions) -> Iterator[Traffic]:
    for records, table in _batches(sources, options, SPAN_FLOWS):
        told = {name: table[name] for name in ("sampling", "resolution") if name in table}
        yield as_traffic(records, **told)


def _batches(
    sources: Iterable[Source], options: ReadOptions, span: int
) -> Iterator[tuple[Records, pl.DataFrame]]:
    """Each batch, and the wider table that it was taken from."""
    files = _Files()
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


class _Files:
    """Reads files into flows, and keeps what else was met until a batch can carry it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.skipped: list[pl.DataFrame] = []
        self._layout: Layout | None = None

    def flows_of(self, source: Source) -> Iterator[pl.DataFrame]:
        log = find_log(source.head, source.name)
        if log is None:
            raise InputError(
                f"{source.name}: not a flow log of nfdump, goflow2, AWS, Azure, Google Cloud or "
                "Suricata. Leave out --input-format."
            )
        self._layout = self._layout or log.layout
        # The same flows in two makers' logs were seen by two observers.
        maker = pl.lit(log.layout.name).hash()
        rows = damaged = 0
        try:
            for records in log.read(source):
                flows, faults, count = to_flows(records, log.layout, rows + 1, self.counts)
                rows, damaged = rows + count, damaged + faults.height
                self._skip(source, faults)
                if flows.height:
                    seen_by = pl.col("observer").xor(maker)
                    yield with_keys(flows.with_columns(file=pl.lit(source.name), observer=seen_by))
                if damaged > max(rows - damaged, _ENOUGH_DAMAGE):
                    raise InputError("most of its rows are damaged")
        except Unusable:
            raise
        except InputError as error:
            problem = str(error).removeprefix(source.name).lstrip(":, ").partition(". ")[0]
            reason = f"{problem.rstrip('.')}, so reading stopped after {rows:,} flows"
            self._skip(source, pl.DataFrame({"row": [rows + 1], "line": [None], "reason": reason}))

    def _skip(self, source: Source, faults: pl.DataFrame) -> None:
        if faults.height:
            self.skipped.append(faults.select(pl.lit(source.name).alias("file"), pl.all()))

    def records(self, table: pl.DataFrame, options: ReadOptions) -> Records:
        """The first file's layout names the records, and decides their opt-in columns."""
        assert self._layout
        columns = table.select(
            pl.col(name) if name in table else pl.lit(None, dtype).alias(name)
            for name, dtype in TYPES.items()
            if name not in _OPT_IN or name in self._layout.supplies
        )
        records = as_records(columns, "", options, table["row"].to_numpy(), self._layout.name)
        skipped = pl.concat([SKIPPED.to_frame(), *(part.cast(SKIPPED) for part in self.skipped)])
        meta, counts = records.meta.with_columns(table["file"]), dict(+self.counts)
        self.skipped.clear()
        self.counts.clear()
        return replace(records, meta=meta, skipped=skipped, counts=counts)


FLOWS = TrafficFormat("flows", is_flow_log, read_many=read_flows, traffic=_read_traffic)
