"""Suricata's one-way `netflow` events, which are also AWS Network Firewall's flow logs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from flowsieve.readers.blocks import BlockStream
from flowsieve.readers.connection_values import respelled
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.flows.layout import TCP, Layout, observer
from flowsieve.readers.lines import whole_lines
from flowsieve.readers.sensors.flow_fields import (
    ETHERNET_BYTES,
    VLAN_BYTES,
    ZEEK_SERVICES,
    ip_bytes,
)
from flowsieve.readers.sensors.suricata import SuricataLog
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.spill import Spill


def is_netflow(head: bytes) -> bool:
    """A log that has two-way `flow` events too is left to the sensor's own reader."""
    if b'"netflow"' not in head:
        return False
    kinds = set(re.findall(rb'"event_type"\s*:\s*"(\w*flow)"', head))
    return b"netflow" in kinds and b"flow" not in kinds


def _prepare(events: pl.DataFrame) -> pl.DataFrame:
    def label(kind: str) -> str | None:
        return None if kind == "netflow" else f"Suricata {kind[:40]} events left out"

    columns = []
    if "kind" in events:
        columns.append(respelled(events["kind"].fill_null("other"), label).alias("left out"))
    if "flags" in events:
        columns.append(("0x" + events["flags"].cast(pl.String)).alias("flags"))
    return events.with_columns(columns)


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    tags = (
        pl.col("vlan").cast(pl.String).str.count_matches(r"\d+") if "vlan" in flows else pl.lit(0)
    )
    link = ETHERNET_BYTES + VLAN_BYTES * tags.fill_null(0)
    protocol = pl.when(pl.col("protocol") == TCP).then(pl.lit("tcp")).otherwise(pl.lit("other"))
    if "service" in flows:
        flows = flows.with_columns(
            respelled(flows["service"], lambda name: ZEEK_SERVICES.get(name, name))
        )
    return flows.with_columns(
        bytes=ip_bytes(pl.col("bytes"), pl.col("packets"), protocol, link),
        observer=observer(flows, "firewall", "zone", "interface", "vlan"),
    )


SURICATA_NETFLOW = Layout(
    "suricata-netflow",
    {
        "start": "netflow.start",
        "end": "netflow.end",
        "source": "src_ip",
        "destination": "dest_ip",
        "source port": "src_port",
        "destination port": "dest_port",
        "protocol": "proto",
        "packets": "netflow.pkts",
        "bytes": "netflow.bytes",
        "flags": "tcp.tcp_flags",
        "icmp type": "icmp_type",
        "icmp code": "icmp_code",
        "service": "app_proto",
        "kind": "event_type",
        "firewall": "firewall_name",
        "zone": "availability_zone",
        "interface": "in_iface",
        "vlan": "vlan",
    },
    ("netflow.pkts",),
    _interpret,
    "Give Suricata's whole events.",
    _prepare,
    supplies=("service",),
)


class EventSpool(Spill):
    """Keeps the names and alerts among netflow events on disk, until the flows have been paired."""

    def __init__(self) -> None:
        super().__init__()
        self._files: list[tuple[str, list[Callable[[], bytes]]]] = []

    def watch(self, source: Source) -> Source:
        """The same source, copied as it is read if it has other events."""
        kinds = set(re.findall(rb'"event_type"\s*:\s*"(\w+)"', source.head))
        if kinds <= {b"netflow"}:
            return source
        chunks: list[Callable[[], bytes]] = []
        self._files.append((source.name, chunks))

        def copied() -> Iterator[bytes]:
            for chunk in whole_lines(source):
                chunks.append(self.put_bytes(chunk))
                yield chunk

        return replace(source, stream=BlockStream(copied()))

    def counts(self, what: str) -> bool:
        """Whether `events` gives its own account of what this label of `Records.counts` counts."""
        return bool(self._files) and what.startswith("Suricata ")

    def events(self, options: ReadOptions) -> Iterator[Traffic]:
        for name, chunks in self._files:
            parser = SuricataLog(name, b"", options)
            for chunk in chain((read() for read in chunks), [b""]):
                batch = parser.parse_traffic(chunk)
                counts = {what: n for what, n in batch.counts.items() if "netflow" not in what}
                yield Traffic(events=batch.events, counts=counts)
