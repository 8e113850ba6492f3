"""The flow events of Suricata's EVE log."""

import re
from dataclasses import replace

import polars as pl

from flowsieve.readers.connection_values import A_COUNT, A_TIME, respelled, to_counts
from flowsieve.readers.contract import Format
from flowsieve.readers.sensors.flow_fields import (
    ETHERNET_BYTES,
    derive_state,
    from_hexadecimal,
    icmp_reply_port,
    ip_bytes,
)
from flowsieve.readers.sensors.json_lines import read_objects
from flowsieve.readers.sensors.sensor_log import SensorLog
from flowsieve.readers.times import parse_times
from flowsieve.records.records import Records

_TIMES = ("start", "end")
_COUNTS = ("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient")
_FLAGS = ("tcp_flags_ts", "tcp_flags_tc")
_EVENT = {
    **dict.fromkeys(("event_type", "src_ip", "dest_ip", "proto", "app_proto", "vlan"), pl.String),
    **dict.fromkeys(("src_port", "dest_port", "icmp_type", "icmp_code"), pl.Int64),
    "flow": {**dict.fromkeys(_TIMES, pl.String), **dict.fromkeys(_COUNTS, pl.Float64)},
    "tcp": dict.fromkeys(_FLAGS, pl.String),
}
_ZEEK_SERVICES = {"tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc", "failed": None, "unknown": None}
_VLAN_BYTES = 4


def recognises(head: bytes) -> bool:
    objects = re.findall(rb"(?m)^[ \t]*\{.*", head)
    return any(b'"event_type"' in line and b'"timestamp"' in line for line in objects)


class SuricataLog(SensorLog):
    sensor = "suricata"

    def parse(self, chunk: bytes) -> Records:
        # AWS Network Firewall wraps each event.
        wrapped = b'"event"' in chunk
        found = read_objects(chunk, {**_EVENT, "event": _EVENT} if wrapped else _EVENT)
        if wrapped:
            names = [name for name in found.frame.columns if not name.startswith("event.")]
            unwrapped = found.frame.select(pl.coalesce(name, f"event.{name}") for name in names)
            found = replace(found, frame=unwrapped)
        kinds = respelled(found.frame["event_type"].fill_null("other"), _other_kind)
        found = found.without(kinds, "Suricata {} events left out")
        found = found.converting((f"flow.{name}" for name in _TIMES), parse_times, A_TIME)
        found = found.converting((f"flow.{name}" for name in _COUNTS), to_counts, A_COUNT)
        flags = (f"tcp.{name}" for name in _FLAGS)
        found = found.converting(flags, from_hexadecimal, "hexadecimal", needed=False)
        return self.records(replace(found, frame=_in_zeek_terms(found.frame)))


def _other_kind(event_type: str) -> str | None:
    kind = event_type.strip().lower()
    return None if kind == "flow" else kind


def _in_zeek_terms(flows: pl.DataFrame) -> pl.DataFrame:
    flows = flows.with_columns(
        respelled(flows["proto"], str.lower),
        respelled(flows["app_proto"], lambda name: _ZEEK_SERVICES.get(name, name)),
    )
    proto = pl.col("proto")
    is_icmp = proto.is_in(("icmp", "ipv6-icmp", "1", "58"))
    kind, code = (pl.col(name).cast(pl.Int64, strict=False) for name in ("icmp_type", "icmp_code"))
    reply_port = icmp_reply_port(kind, code, pl.col("src_ip"))
    tags = pl.col("vlan").str.count_matches(r"\d+").fill_null(0)
    link = ETHERNET_BYTES + _VLAN_BYTES * tags

    sent, received, bytes_sent, bytes_received = (pl.col(f"flow.{name}") for name in _COUNTS)
    orig_flags, resp_flags = (pl.col(f"tcp.{name}").fill_null(0) for name in _FLAGS)
    columns = {
        "ts": pl.col("flow.start"),
        "id.orig_h": pl.col("src_ip"),
        "id.orig_p": pl.when(is_icmp).then(kind).otherwise("src_port"),
        "id.resp_h": pl.col("dest_ip"),
        "id.resp_p": pl.when(is_icmp).then(reply_port).otherwise("dest_port"),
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
