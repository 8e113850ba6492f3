"""Argus flows as `ra` prints them, known as binetflow files."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.cells import decimal_mark
from flowsieve.readers.connection_values import (
    A_COUNT,
    A_PORT,
    A_TIME,
    protocol_name,
    respelled,
    to_counts,
    to_ports,
)
from flowsieve.readers.connections import LABEL
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.lines import find_bytes
from flowsieve.readers.sensors.argus_status import StatusRecords, with_deadlines
from flowsieve.readers.sensors.flow_fields import (
    ETHERNET_BYTES,
    FIN,
    RST,
    SYN,
    derive_state,
    from_hexadecimal,
    ip_bytes,
    is_ipv6,
    with_icmp_ports,
)
from flowsieve.readers.sensors.sensor_log import Lines, SensorLog
from flowsieve.readers.times import parse_times
from flowsieve.readers.traffic_batches import as_traffic
from flowsieve.records.factors import distinct_values
from flowsieve.records.labels import name_key
from flowsieve.records.limits import check_columns
from flowsieve.records.records import Records, join_batches
from flowsieve.records.traffic import Traffic

_REQUIRED = ("starttime", "proto", "srcaddr", "sport", "dstaddr", "dport", "state")
_NUMBERS = ("dur", "totpkts", "srcpkts", "dstpkts", "totbytes", "srcbytes", "dstbytes")
_SEPARATORS = ",\t;|"
_NOT_IP = ("man", "arp", "rarp", "llc", "stp", "lldp", "isis", "ipx/spx", "ipx", "eapol")
_LINK_ADDRESS = r"^\s*(?:[[:xdigit:]]{1,2}:){5}[[:xdigit:]]{1,2}\s*$"
_OVER_UDP = {"rtp": "udp", "rtcp": "udp", "udt": "udp"}
_PROTOCOL = pl.Enum(["tcp", "udp", "icmp", "unknown_transport"])
_FLAGS = {"F": FIN, "S": SYN, "R": RST}
# Without `ra -Z b`, a word stands in for each side's TCP flags.
_FLAGS_OF_WORD = {
    **dict.fromkeys(("REQ", "INT", "TIM"), "S_"),
    **dict.fromkeys(("ACC", "CON", "EST"), "S_S"),
    **dict.fromkeys(("FIN", "CLO"), "FS_FS"),
    "RST": "S_SR",
}
_STATE_FACTS = {
    **dict.fromkeys(("orig_flags", "resp_flags"), pl.Int16),
    **dict.fromkeys(("opens", "is_answered", "is_word", "is_reset"), pl.Boolean),
}
_SYN_BYTES, _RST_BYTES = 82, 64
"""The most that a frame with no payload takes: a SYN has options, and a reset only padding."""
_VERDICT = re.compile(r"(?:from-)?(normal|benign|legitimate|botnet|malware|malicious)", re.I)


def recognises(head: bytes) -> bool:
    return any(_read_header(line) for line in head.split(b"\n", 5)[:5])


def _read_header(line: bytes) -> tuple[str, list[str]] | None:
    text = line.decode(errors="replace").strip("\r\n")
    separator = max(_SEPARATORS, key=text.count)
    fields = [field.strip(' "') for field in text.split(separator)]
    return (separator, fields) if set(map(name_key, fields)).issuperset(_REQUIRED) else None


def _lines_with_start_time(chunk: bytes) -> list[tuple[int, int]]:
    """The start and end of each line that may be a header, as joined files repeat it."""

    def is_rt(piece: np.ndarray) -> np.ndarray:
        lower = piece | 0x20
        found = lower == ord("r")
        found[:-1] &= lower[1:] == ord("t")
        return found

    # Narrowing down by two letters first is twice as fast as searching for the word.
    places = find_bytes(chunk, is_rt).tolist()
    marks = (at for at in places if chunk[at - 2 : at + 2].lower() == b"tart")
    return sorted({(chunk.rfind(b"\n", 0, at) + 1, chunk.find(b"\n", at) + 1) for at in marks})


class ArgusLog(SensorLog):
    sensor = "argus"

    def __init__(self, name: str, head: bytes, options: ReadOptions) -> None:
        super().__init__(name, head, options)
        self._status, self._label = StatusRecords(), name_key(options.label or LABEL)
        self._used = {*_REQUIRED, *_NUMBERS, self._label}

    def state(self) -> dict[str, Any]:
        return super().state() | {"held": self._status.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._status = StatusRecords(state.get("held"))

    def parse(self, chunk: bytes) -> Records:
        return self.prepare(chunk)()

    def parse_traffic(self, chunk: bytes) -> Traffic:
        return as_traffic(self.parse(chunk))

    def prepare(self, chunk: bytes) -> Callable[[], Records]:
        runs, done = [], 0
        for start, end in _lines_with_start_time(chunk):
            if header := _read_header(chunk[start:end]):
                separator, fields = header
                check_columns(self.name, len(fields))
                found, old = self._split(chunk[done:start]), self.header.get("fields", [])
                # Rows cannot be joined across a change of columns.
                runs.append((replace(found, count=found.count + 1), old, fields != old))
                self.header, done = {"separator": separator, "fields": fields}, end
        runs.append((self._split(chunk[done:]), self.header.get("fields", []), not chunk))
        return lambda: join_batches(self._finish(*run) for run in runs)

    def _split(self, lines: bytes) -> Lines:
        """The IP flows in some lines, checked, with the columns that `StatusRecords` takes."""
        if not self.header:
            return Lines.nothing(lines.count(b"\n"), {})
        separator, keys = self.header["separator"], list(map(name_key, self.header["fields"]))
        wanted = {
            keys.index(key): (key, pl.Float64 if key in _NUMBERS else pl.String)
            for key in keys
            if key in self._used
        }
        found = _only_ip(Lines.split(lines, separator, len(keys), wanted))
        found = found.converting(["starttime"], parse_times, A_TIME)
        counts = partial(to_counts, decimal=_decimal(found.frame, separator))
        found = found.converting((key for key in _NUMBERS if key in keys), counts, A_COUNT)
        return found.converting(("sport", "dport"), _ports, f"{A_PORT} (use ra -n)", needed=False)

    def _finish(self, found: Lines, fields: list[str], is_last: bool) -> Records:
        if not fields:
            return self.records(found)
        frame = _in_zeek_terms(found.frame)
        if self._label in found.frame:
            frame = frame.with_columns(respelled(found.frame[self._label], _verdict).alias(LABEL))
        # Where they are what is left of a total, the destination's counts may be negative.
        replies = [name for name in ("resp_pkts", "resp_ip_bytes") if name in frame]
        found = replace(found, frame=with_deadlines(frame)).converting(replies, to_counts, A_COUNT)
        numbered, skipped = self.numbered(found)
        connections = _with_state(self._status.join(numbered, is_last))
        connections = connections.rename({LABEL: self._label}, strict=False)
        unread = [field for field in fields if name_key(field) not in self._used]
        return self.conformed(found, connections, skipped, unread)


def _only_ip(found: Lines) -> Lines:
    """`ra` writes "unas" for unknown IP protocols and link protocols alike: the address tells."""
    distinct, places = distinct_values(found.frame["proto"])
    names = distinct.str.strip_chars().str.to_lowercase()
    is_other = names.is_in(_NOT_IP).fill_null(False)[places]
    if len(unusual := (~names.is_in(("tcp", "udp", "icmp")))[places].arg_true()):
        is_link = found.frame["srcaddr"][unusual].str.contains(_LINK_ADDRESS).fill_null(False)
        is_other = is_other.scatter(unusual, is_other[unusual] | is_link)
    known = respelled(names, lambda name: _OVER_UDP.get(name) or protocol_name(name))
    protocols = pl.DataFrame(
        {
            "proto": known.cast(_PROTOCOL),
            "transport": names.zip_with(known.eq_missing("unknown_transport"), known),
            "is_ipv6_icmp": names.is_in(("ipv6-icmp", "58")),
        }
    )
    found = replace(found, frame=found.frame.with_columns(protocols[places]))
    if not is_other.any():
        return found
    return found.without(names[places].set(~is_other, None), "Argus {} rows left out")


def _in_zeek_terms(flows: pl.DataFrame) -> pl.DataFrame:
    """With what `StatusRecords` needs in place of the state."""
    proto, sport, dport = pl.col("proto"), pl.col("sport"), pl.col("dport")
    has_ports = proto != "unknown_transport"
    # For ICMP over IPv4, Sport holds the code in its high byte and the type in its low one.
    ipv6_icmp = pl.col("is_ipv6_icmp")
    kind = pl.when(ipv6_icmp).then(sport).otherwise(sport % 256)
    code = pl.when(ipv6_icmp).then(dport).otherwise(sport // 256)
    ports = ("sport", "dport")
    flows = with_icmp_ports(flows, ports, proto == "icmp", kind, code, is_ipv6("srcaddr"))
    columns = {
        "ts": pl.col("starttime"),
        "id.orig_h": pl.col("srcaddr"),
        "id.orig_p": pl.when(has_ports).then(sport),
        "id.resp_h": pl.col("dstaddr"),
        "id.resp_p": pl.when(has_ports).then(dport),
        "proto": proto,
        "transport": pl.col("transport"),
    }
    if "dur" in flows.columns:
        columns["duration"] = pl.col("dur")
    packets, sizes = _each_way(flows, "pkts"), _each_way(flows, "bytes")
    if packets:
        columns |= {"orig_pkts": packets[0], "resp_pkts": packets[1]}
    if packets and sizes:
        for side, size, count in zip(("orig", "resp"), sizes, packets, strict=True):
            columns[f"{side}_ip_bytes"] = ip_bytes(size, count, proto, pl.lit(ETHERNET_BYTES))
    distinct, places = distinct_values(flows["state"])
    states = pl.DataFrame(map(_read_state, distinct), _STATE_FACTS, orient="row")
    columns |= _tcp_flags(packets, sizes, states["is_word"].any())
    return flows.with_columns(states[places]).select(**columns)


def _read_state(logged: str | None) -> tuple[int | bool, ...]:
    """The `_STATE_FACTS` of one value in the State column."""
    state = (logged or "").strip().upper()
    sent, _, received = _FLAGS_OF_WORD.get(state, state).partition("_")
    orig, resp = (sum(_FLAGS[flag] for flag in _FLAGS.keys() & side) for side in (sent, received))
    is_word, is_request = state in _FLAGS_OF_WORD, state in ("REQ", "INT")
    opens = is_request or (not is_word and orig & SYN > 0)
    return orig, resp, opens, not (is_request or state.endswith("_")), is_word, state == "RST"


def _tcp_flags(packets: list[pl.Expr], sizes: list[pl.Expr], has_words: bool) -> dict[str, pl.Expr]:
    """Each side's flags. Where the state is only a word, the counts narrow them down."""
    orig, resp, opens, answered, _, is_reset = map(pl.col, _STATE_FACTS)
    asked, answered = (side > 0 for side in packets) if packets else (pl.lit(True), answered)
    if packets and has_words:
        # A refusal is a bare reset for each SYN.
        is_bare = packets[0] == 1
        if sizes:
            is_bare |= (sizes[0] <= _SYN_BYTES * packets[0]) & (sizes[1] <= _RST_BYTES * packets[1])
        is_refusal = is_reset & (packets[0] == packets[1]) & is_bare
        orig = pl.when(is_reset & ~answered).then(SYN | RST).otherwise(orig)
        resp = pl.when(is_refusal).then(RST).when(answered).then(resp).otherwise(0)
    flags = {"orig_flags": orig, "resp_flags": resp, "orig_spoke": asked, "resp_spoke": answered}
    return flags | {"opens": opens & (pl.col("proto") == "tcp")}


def _with_state(connections: pl.DataFrame) -> pl.DataFrame:
    evidence = ("orig_flags", "resp_flags", "orig_spoke", "resp_spoke")
    state = derive_state(pl.col("proto"), *map(pl.col, evidence))
    return connections.with_columns(conn_state=state).drop(*evidence, "opens", "transport")


def _decimal(flows: pl.DataFrame, separator: str) -> str | None:
    """Only the durations have fractions, so they tell whether 5.723 bytes are thousands."""
    if separator == ",":
        return "."
    return decimal_mark(flows["dur"].head(1_000).cast(pl.String)) if "dur" in flows else None


def _ports(text: pl.Series) -> pl.Series:
    ports = text.cast(pl.Int64, strict=False)
    if len(odd := (ports.is_null() & text.is_not_null()).arg_true()):
        rest = text[odd].str.strip_chars().replace("*", "0")
        hexadecimal = from_hexadecimal(rest.str.extract("^0x(.*)"))
        ports = ports.scatter(odd, hexadecimal.fill_null(to_ports(rest)))
    return ports


def _each_way(flows: pl.DataFrame, unit: str) -> list[pl.Expr]:
    """What the source and the destination sent, or nothing if the file does not tell them apart."""
    total, source, destination = (
        pl.col(side + unit) if side + unit in flows.columns else None
        for side in ("tot", "src", "dst")
    )
    if source is not None and destination is not None:
        return [source, destination]
    return [] if source is None or total is None else [source, total - source]


def _verdict(label: str) -> str | None:
    """The Stratosphere Laboratory's labels go on to describe the flow: "flow=From-Botnet-V42-TCP".

    Only flows from a known host have a verdict. The rest are unlabelled.
    """
    label = label.strip()
    if not label.lower().startswith("flow="):
        return label or None
    verdict = _VERDICT.match(label, len("flow="))
    return verdict[1] if verdict else None


ARGUS = Format("argus", recognises, parser=ArgusLog)
