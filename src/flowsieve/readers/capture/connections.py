"""A capture as batches of connections, each given out when it has ended."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from flowsieve.readers.capture.addresses import address_text
from flowsieve.readers.capture.containers import Container
from flowsieve.readers.capture.decode import FRAGMENT, LEFT_OUT, decode
from flowsieve.readers.capture.flows import Ended, FlowTable
from flowsieve.readers.capture.fragments import Fragments
from flowsieve.readers.capture.layouts import PACKET, SECOND, in_seconds
from flowsieve.readers.capture.names import Names
from flowsieve.readers.capture.services import name_services
from flowsieve.readers.capture.streams import MessageFinder
from flowsieve.readers.connection_values import TYPES, protocol_name
from flowsieve.readers.connections import as_records
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.damage import stopped_at
from flowsieve.readers.sources import BLOCK_BYTES
from flowsieve.readers.traffic_batches import as_traffic
from flowsieve.records.connections import STATES
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_OPEN_CONNECTIONS
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.read_ahead import read_ahead

ALL_PACKETS = "packets in all, with those left out"
LOST_FRAGMENTS = "fragments left out whose packet never came whole"
CROWDED_OUT = "connections ended early because too many were open"
_BATCHES_AHEAD = 16
_PROTOCOLS = pl.Series([protocol_name(str(number)) for number in range(256)])

_Messages = tuple[np.ndarray, bytes]


def read_capture(
    source: Source, options: ReadOptions, capacity: int = MAX_OPEN_CONNECTIONS
) -> Iterator[Records]:
    """A capture that is cut or damaged is read up to there, and the damage listed in `skipped`."""
    capture = _Capture(source, options, capacity)
    yield from (batch for batch in capture.batches(None) if isinstance(batch, Records))
    if capture.damage and not capture.rows:
        raise capture.damage
    if capture.damage:
        skipped = stopped_at(source.name, capture.rows, capture.damage)
        yield replace(capture.records(capture.table.take_ended()), skipped=skipped)


def read_capture_traffic(source: Source, options: ReadOptions) -> Iterator[Traffic]:
    """The connections, and the names that were looked up or asked for. Damage gives a warning."""
    capture = _Capture(source, options, MAX_OPEN_CONNECTIONS)
    finder, names = MessageFinder(), Names(source.name)
    for batch in capture.batches(finder):
        if isinstance(batch, Records):
            yield as_traffic(batch)
        else:
            yield Traffic(events=names.events(*batch))
    yield Traffic(events=names.events(*finder.take(), at_end=True))
    if capture.damage:
        stop = {"file": source.name, "rows": capture.rows, "only_names": False}
        problem = Diagnostic("reading.stopped", {**stop, "problem": str(capture.damage)})
        yield Traffic(warnings=(problem,))


class _Capture:
    """One file. Packets are decoded on one thread while their flows are followed on another."""

    def __init__(self, source: Source, options: ReadOptions, capacity: int) -> None:
        self._source, self._options = source, options
        self._fragments = Fragments()
        self._counts: Counter[str] = Counter()
        self.table = FlowTable(capacity)
        self.rows = 0
        self.damage: InputError | None = None

    def batches(self, finder: MessageFinder | None) -> Iterator[Records | _Messages]:
        fates = np.zeros(max(LEFT_OUT) + 1, np.int64)
        try:
            for item in read_ahead(self._decoded(finder), _BATCHES_AHEAD):
                if isinstance(item, np.ndarray):
                    fates += (met := np.bincount(item["fate"], minlength=len(fates)))
                    self._counts.update({why: int(met[fate]) for fate, why in LEFT_OUT.items()})
                    yield from map(self.records, self.table.add(item))
                elif item:
                    yield item
                elif len((ended := self.table.take_ended()).flows):
                    yield self.records(ended)
        except InputError as error:
            self.damage = error
        yield from map(self.records, self.table.add(np.zeros(0, PACKET), at_end=True))
        self._counts[LOST_FRAGMENTS] = self._fragments.finish()
        if self._counts[LOST_FRAGMENTS] or fates[list(LEFT_OUT)].any():
            self._counts[ALL_PACKETS] = int(fates.sum())
        self._counts[CROWDED_OUT] = self.table.crowded_out
        yield self.records(self.table.take_ended())

    def _decoded(self, finder: MessageFinder | None) -> Iterator[np.ndarray | _Messages | None]:
        """Packets, messages, and None wherever a pipe may be about to keep the reader waiting."""
        container = Container(self._source.name)
        while block := self._source.stream.read1():
            for data, frames in container.frames(block):
                packets, joined = decode(data, frames), b""
                if (packets["fate"] == FRAGMENT).any():
                    joined = self._fragments.join(data, frames, packets)
                if finder:
                    yield from finder.add(data, joined, packets)
                yield packets
            if len(block) < BLOCK_BYTES:
                yield None
        container.finish()

    def records(self, ended: Ended) -> Records:
        """The next rows, with the counts since the last."""
        numbers = np.arange(self.rows + 1, self.rows + len(ended.flows) + 1)
        records = as_records(_as_table(ended), self._source.name, self._options, numbers, "pcap")
        counts = dict(+self._counts)
        self._counts.clear()
        self.rows += len(numbers)
        return replace(records, counts=counts)


def _as_table(ended: Ended) -> pl.DataFrame:
    flows, orig, resp = ended
    duration = (flows["last"] - flows["start"]) / SECOND
    columns = {
        "ts": in_seconds(flows["start"]),
        "proto": _PROTOCOLS.gather(flows["protocol"].astype(np.uint32)),
        "service": name_services(ended),
        "duration": duration,
        "conn_state": pl.Series(STATES).gather(flows["state"].astype(np.uint32)),
    }
    for name, side in (("orig", orig), ("resp", resp)):
        columns |= {
            f"id.{name}_h": address_text(side["high"], side["low"]),
            f"id.{name}_p": side["port"].astype(np.int32),
            # Zeek leaves it unset for a lone packet, so a model trained on its logs expects that.
            f"{name}_bytes": pl.Series(
                np.where(duration > 0, side["payload"], np.nan), nan_to_null=True
            ),
            f"{name}_pkts": side["packets"].astype(float),
            f"{name}_ip_bytes": side["ip_bytes"].astype(float),
        }
    return pl.DataFrame({name: columns[name] for name in TYPES if name in columns})
