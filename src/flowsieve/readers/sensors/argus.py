"""Argus flows as `ra` prints them, known as binetflow files."""

import re
from dataclasses import replace
from functools import partial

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
from flowsieve.readers.contract import Format
from flowsieve.readers.sensors.flow_fields import (
    ETHERNET_BYTES,
    FIN,
    RST,
    SYN,
    derive_state,
    from_hexadecimal,
    icmp_reply_port,
    ip_bytes,
)
from flowsieve.readers.sensors.sensor_log import Lines, SensorLog
from flowsieve.readers.times import parse_times
from flowsieve.records.labels import name_key
from flowsieve.records.limits import check_columns
from flowsieve.records.records import Records, join_batches

_REQUIRED = ("starttime", "proto", "srcaddr", "sport", "dstaddr", "dport", "state")
_NUMBERS = ("dur", "totpkts", "srcpkts", "dstpkts", "totbytes", "srcbytes", "dstbytes")
_SEPARATORS = ",\t;|"
_NOT_IP = ("man", "arp", "rarp", "llc", "stp", "lldp", "isis", "ipx/spx", "ipx", "unas", "eapol")
_OVER_UDP = {"rtp": "udp", "rtcp": "udp", "udt": "udp"}
_FLAGS = {"F": FIN, "S": SYN, "R": RST}
# Without `ra -Z b`, a word stands in for each side's TCP flags.
_FLAGS_OF_WORD = {
    **dict.fromkeys(("REQ", "INT", "TIM"), "S_"),
    **dict.fromkeys(("ACC", "CON", "EST"), "S_S"),
    **dict.fromkeys(("FIN", "CLO"), "FS_FS"),
    "RST": "S_SR",
}
_VERDICT = re.compile(r"(?:from-)?(normal|benign|legitimate|botnet|malware|malicious)", re.I)


def recognises(head: bytes) -> bool:
    return any(_read_header(line) for line in head.split(b"\n", 5)[:5])


def _read_header(line: bytes) -> tuple[str, list[str]] | None:
    text = line.decode(errors="replace").strip("\r\n")
    separator = max(_SEPARATORS, key=text.count)
    fields = [field.strip(' "') for field in text.split(separator)]
    return (separator, fields) if set(map(name_key, fields)).issuperset(_REQUIRED) else None


class ArgusLog(SensorLog):
    sensor = "argus"

    def parse(self, chunk: bytes) -> Records:
        batches = []
        done = 0
        for mark in re.finditer(rb"tart.?time", chunk.lower()):
            start, end = chunk.rfind(b"\n", 0, mark.start()) + 1, chunk.find(b"\n", mark.end()) + 1
            if start >= done and (header := _read_header(chunk[start:end])):
                batches += [self._read(chunk[done:start])] if start > done else []
                check_columns(self.name, len(header[1]))
                self.header = {"separator": header[0], "fields": header[1]}
                self.lines += 1
                done = end
        return join_batches([*batches, self._read(chunk[done:])])

    def _read(self, lines: bytes) -> Records:
        if not self.header:
            return self.records(Lines.nothing(lines.count(b"\n"), {}))
        fields = self.header["fields"]
        keys = [name_key(field) for field in fields]
        label = name_key(self.options.label or LABEL)
        used = {*_REQUIRED, *_NUMBERS, label}
        wanted = {
            keys.index(key): (key, pl.Float64 if key in _NUMBERS else pl.String)
            for key in keys
            if key in used
        }
        found = Lines.split(lines, self.header["separator"], len(fields), wanted)
        proto = respelled(found.frame["proto"], lambda name: name.strip().lower())
        found = replace(found, frame=found.frame.with_columns(proto))
        found = found.without(proto.set(~proto.is_in(_NOT_IP), None), "Argus {} rows left out")
        found = found.converting(["starttime"], _times, A_TIME)
        counts = partial(to_counts, decimal=_decimal(found.frame, self.header["separator"]))
        found = found.converting((key for key in _NUMBERS if key in keys), counts, A_COUNT)
        found = found.converting(("sport", "dport"), _ports, f"{A_PORT} (use ra -n)", needed=False)
        frame = _in_zeek_terms(found.frame)
        if label in keys:
            frame = frame.with_columns(respelled(found.frame[label], _verdict))
        unread = [field for field, key in zip(fields, keys, strict=True) if key not in used]
        return self.records(replace(found, frame=frame), unread)


def _in_zeek_terms(flows: pl.DataFrame) -> pl.DataFrame:
    proto = pl.lit(
        respelled(flows["proto"], lambda name: _OVER_UDP.get(name) or protocol_name(name))
    )
    ipv6_icmp, icmp = pl.col("proto").is_in(("ipv6-icmp", "58")), proto == "icmp"
    has_ports = proto.is_in(("tcp", "udp"))

    # For ICMP over IPv4, Sport holds the code in its high byte and the type in its low one.
    sport, dport = pl.col("sport"), pl.col("dport")
    kind = pl.when(ipv6_icmp).then(sport).otherwise(sport % 256)
    code = pl.when(ipv6_icmp).then(dport).otherwise(sport // 256)
    reply_port = icmp_reply_port(kind, code, pl.col("srcaddr"))
    columns = {
        "ts": pl.col("starttime"),
        "id.orig_h": pl.col("srcaddr"),
        "id.orig_p": pl.when(icmp).then(kind).when(has_ports).then(sport),
        "id.resp_h": pl.col("dstaddr"),
        "id.resp_p": pl.when(icmp).then(reply_port).when(has_ports).then(dport),
        "proto": proto,
    }
    if "dur" in flows.columns:
        columns["duration"] = pl.col("dur")

    packets, sizes = _each_way(flows, "pkts"), _each_way(flows, "bytes")
    asked, answered = pl.lit(True), ~pl.col("state").str.contains("INT|REQ")
    if packets:
        asked, answered = (side > 0 for side in packets)
        columns |= {"orig_pkts": packets[0], "resp_pkts": packets[1]}
    if packets and sizes:
        for side, size, count in zip(("orig", "resp"), sizes, packets, strict=True):
            columns[f"{side}_ip_bytes"] = ip_bytes(size, count, proto, pl.lit(ETHERNET_BYTES))
    orig_flags, resp_flags = _flags(flows["state"])
    state = derive_state(proto, orig_flags, resp_flags, asked, answered)
    if packets:  # The word RST does not tell a refusal from a later reset, but the count does.
        is_refusal = (pl.col("state").str.strip_chars() == "RST") & (packets[1] == 1)
        state = pl.when(is_refusal & (packets[0] == 1)).then(pl.lit("REJ")).otherwise(state)
    columns["conn_state"] = state
    return flows.select(**columns)


def _decimal(flows: pl.DataFrame, separator: str) -> str | None:
    """Only the durations have fractions, so they tell whether 5.723 bytes are thousands."""
    if separator == ",":
        return "."
    return decimal_mark(flows["dur"].head(1_000).cast(pl.String)) if "dur" in flows else None


def _times(text: pl.Series) -> pl.Series:
    """With dashes, the usual 2019/04/04 takes the quick way."""
    return parse_times(text.str.replace_all("/", "-", literal=True))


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


def _flags(states: pl.Series) -> list[pl.Expr]:
    def bits(state: str, side: int) -> int:
        state = state.strip().upper()
        letters = _FLAGS_OF_WORD.get(state, state).partition("_")[2 * side]
        return sum(bit for letter, bit in _FLAGS.items() if letter in letters)

    distinct = states.unique().drop_nulls()
    return [
        pl.col("state").replace_strict(
            distinct, [bits(state, side) for state in distinct], default=0, return_dtype=pl.Int64
        )
        for side in (0, 1)
    ]


def _verdict(label: str) -> str | None:
    """The Stratosphere Laboratory's labels go on to describe the flow: "flow=From-Botnet-V42-TCP".

    Only flows from a known host have a verdict. The rest are unlabelled.
    """
    label = label.strip()
    if not label.lower().startswith("flow="):
        return label
    verdict = _VERDICT.match(label, len("flow="))
    return verdict[1] if verdict else None


ARGUS = Format("argus", recognises, parser=ArgusLog)
