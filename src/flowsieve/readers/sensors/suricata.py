"""Suricata's EVE log: its flows, and its DNS, TLS, HTTP and alert events."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from flowsieve.readers.connection_values import A_COUNT, A_TIME, protocol_name, respelled, to_counts
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.sensors.flow_fields import (
    ETHERNET_BYTES,
    VLAN_BYTES,
    ZEEK_SERVICES,
    derive_state,
    from_hexadecimal,
    ip_bytes,
    is_ipv6,
    with_icmp_ports,
)
from flowsieve.readers.sensors.json_lines import Keys, read_objects
from flowsieve.readers.sensors.sensor_log import Lines, SensorLog
from flowsieve.readers.sensors.suricata_dns import DNS_KEYS, Lookups, dns_messages, from_client
from flowsieve.readers.sensors.zeek_logs import http_host
from flowsieve.readers.times import parse_times
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic

_TIMES = ("start", "end")
_COUNTS = ("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient")
_FLAGS = ("tcp_flags_ts", "tcp_flags_tc")
_FLOW = {
    **dict.fromkeys(("event_type", "src_ip", "dest_ip", "proto", "app_proto", "vlan"), pl.String),
    **dict.fromkeys(("src_port", "dest_port", "icmp_type", "icmp_code"), pl.Int64),
    "flow": {**dict.fromkeys((*_TIMES, "state"), pl.String), **dict.fromkeys(_COUNTS, pl.Float64)},
    "tcp": dict.fromkeys(_FLAGS, pl.String),
}
_NAMES = {
    **dict.fromkeys(("timestamp", "flow_id", "direction"), pl.String),
    "dns": DNS_KEYS,
    "tls": {"sni": pl.String},
    "quic": {"sni": pl.String},
    "http": dict.fromkeys(("hostname", "http_method", "url"), pl.String),
    "alert": {"signature": pl.String, "category": pl.String, "severity": pl.Int64},
}
_METHOD = pl.col("http.http_method")
_EVENT_COLUMNS = {
    "tls": {"kind": pl.lit("tls"), "name": pl.col("tls.sni")},
    "quic": {"kind": pl.lit("tls"), "name": pl.col("quic.sni")},
    "http": {
        "kind": pl.lit("http"),
        "name": http_host(_METHOD, pl.col("http.hostname"), pl.col("http.url")),
        "type": _METHOD,
    },
    "alert": {
        "kind": pl.lit("signature"),
        "name": pl.col("alert.signature"),
        "type": pl.col("alert.category").replace("", None),
        "priority": pl.col("alert.severity").cast(pl.Int32, strict=False),
    },
}
_TO_CLIENT = (pl.col("event_type") == "alert") & (pl.col("direction") == "to_client")
"""An alert has the endpoints of its packet, and other events have those of their flow."""
_TIMES_SAMPLED = 500


def recognises(head: bytes) -> bool:
    objects = re.findall(rb"(?m)^[ \t]*\{.*", head)
    return any(b'"event_type"' in line and b'"timestamp"' in line for line in objects)


class SuricataLog(SensorLog):
    sensor = "suricata"

    def __init__(self, name: str, head: bytes, options: ReadOptions) -> None:
        super().__init__(name, head, options)
        self._lookups = Lookups()

    def state(self) -> dict[str, Any]:
        return super().state() | {"lookups": self._lookups.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._lookups = Lookups(state.get("lookups"))

    def parse(self, chunk: bytes) -> Records:
        return self.prepare(chunk)()

    def prepare(self, chunk: bytes) -> Callable[[], Records]:
        return partial(self._finish, _read_events(chunk, _FLOW))

    def _finish(self, found: Lines) -> Records:
        flows = _flows(_only(found, ("flow",)))
        return self.records(replace(flows, frame=_in_zeek_terms(flows.frame)))

    def parse_traffic(self, chunk: bytes) -> Traffic:
        found = _read_events(chunk, _FLOW | _NAMES)
        now = _earliest(found.frame["timestamp"]) if chunk else math.inf
        found = _only(found, ("flow", "dns", *_EVENT_COLUMNS))
        # The decoder raises alerts on packets too broken to have an address.
        is_unplaced = (pl.col("event_type") == "alert") & pl.col("src_ip").is_null()
        unplaced = found.frame.select(pl.when(is_unplaced).then("event_type")).to_series()
        found = found.without(unplaced, "Suricata {} events with no address left out")
        kinds = found.frame["event_type"]
        flows = _flows(found.where(kinds == "flow"))
        table = _in_zeek_terms(flows.frame).with_columns(uid=flows.frame["flow_id"])
        shared = {"ts": pl.col("timestamp"), "uid": pl.col("flow_id"), **from_client(_TO_CLIENT)}
        events = [
            found.where(kinds == kind).select(shared | _EVENT_COLUMNS[kind])
            if kind != "dns"
            else dns_messages(found.where(kinds == kind), shared)
            for kind in kinds.filter(kinds != "flow").unique().sort()
        ]
        batch = self.traffic(found, replace(flows, frame=table), events)
        is_dns = pl.col("kind") == "dns"
        lookups = self._lookups.join(batch.events.filter(is_dns), now)
        return replace(batch, events=pl.concat([batch.events.filter(~is_dns), lookups]))


def _read_events(chunk: bytes, keys: Keys) -> Lines:
    found = read_objects(chunk, keys)
    if not found.frame["event_type"].has_nulls():
        return found
    # AWS Network Firewall wraps each event.
    wrapped = read_objects(chunk, {**keys, "event": keys})
    return wrapped.select(
        {name: pl.coalesce(name, f"event.{name}") for name in found.frame.columns}
    )


def _only(found: Lines, wanted: tuple[str, ...]) -> Lines:
    """The events of these types. The rest are counted."""
    kinds = respelled(found.frame["event_type"].fill_null("other"), lambda k: k.strip().lower())
    found = found.adding(event_type=pl.lit(kinds))
    return found.without(kinds.set(kinds.is_in(wanted), None), "Suricata {} events left out")


def _earliest(times: pl.Series) -> float:
    """Roughly: a sample is enough to tell how far the log has got."""
    sample = parse_times(times.gather_every(max(len(times) // _TIMES_SAMPLED, 1))).drop_nulls()
    return min(sample, default=-math.inf)


def _flows(found: Lines) -> Lines:
    found = found.converting((f"flow.{name}" for name in _TIMES), parse_times, A_TIME)
    found = found.converting((f"flow.{name}" for name in _COUNTS), to_counts, A_COUNT)
    flags = (f"tcp.{name}" for name in _FLAGS)
    return found.converting(flags, from_hexadecimal, "hexadecimal", needed=False)


def _in_zeek_terms(flows: pl.DataFrame) -> pl.DataFrame:
    flows = flows.with_columns(
        respelled(flows["proto"], protocol_name),
        respelled(flows["app_proto"], lambda name: ZEEK_SERVICES.get(name, name)),
    )
    proto = pl.col("proto")
    is_icmp, has_ports = proto == "icmp", proto != "unknown_transport"
    kind, code = (pl.col(name).cast(pl.Int64, strict=False) for name in ("icmp_type", "icmp_code"))
    ports = ("src_port", "dest_port")
    flows = with_icmp_ports(flows, ports, is_icmp, kind, code, is_ipv6("src_ip"))
    tags = pl.col("vlan").str.count_matches(r"\d+").fill_null(0)
    link = ETHERNET_BYTES + VLAN_BYTES * tags

    sent, received, bytes_sent, bytes_received = (pl.col(f"flow.{name}") for name in _COUNTS)
    # An ICMP error counts as a packet to the client, but only a real reply ends the state "new".
    is_refused = (proto == "udp") & (pl.col("flow.state") == "new") & (sent > 0)
    received, bytes_received = (
        pl.when(is_refused).then(0.0).otherwise(count) for count in (received, bytes_received)
    )
    orig_flags, resp_flags = (pl.col(f"tcp.{name}").fill_null(0) for name in _FLAGS)
    columns = {
        "ts": pl.col("flow.start"),
        "id.orig_h": pl.col("src_ip"),
        "id.orig_p": pl.when(has_ports).then("src_port"),
        "id.resp_h": pl.col("dest_ip"),
        "id.resp_p": pl.when(has_ports).then("dest_port"),
        "proto": proto,
        "service": pl.col("app_proto"),
        "duration": (pl.col("flow.end") - pl.col("flow.start")).round(6),
        "conn_state": derive_state(proto, orig_flags, resp_flags, sent > 0, received > 0),
        "orig_pkts": sent,
        "orig_ip_bytes": ip_bytes(bytes_sent, sent, proto, link),
        "resp_pkts": received,
        "resp_ip_bytes": ip_bytes(bytes_received, received, proto, link),
    }
    return flows.select(**columns)


SURICATA = Format("suricata", recognises, parser=SuricataLog)
