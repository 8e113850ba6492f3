"""NetFlow, IPFIX and sFlow as nfdump prints them, and nfcapd files by way of that program."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from flowsieve.readers.blocks import BlockStream, file_blocks
from flowsieve.readers.contract import Source
from flowsieve.readers.damage import Unusable
from flowsieve.readers.flows.json_records import json_frames
from flowsieve.readers.flows.layout import FlowLog, Layout, observer, router_observer
from flowsieve.readers.sources import BLOCK_BYTES, HEAD_BYTES
from flowsieve.records.errors import InputError

_NFCAPD_MAGICS = (b"\x0c\xa5\x01\x00", b"\x0c\xa5\x02\x00", b"\x0c\xa5\x03\x00")
_CLASSIC = (
    "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt in out sas das smk dmk dtos dir"
)
_CLASSIC_END = "ra eng exid tr"
_CLASSIC_WIDTH = 48
_LEAST_RATE, _ENOUGH_FLOWS = 8, 20
"""A common factor of packet counts is a sampling rate if it is this large, over so many flows."""


def _headerless(line: bytes) -> list[str] | None:
    """`nfdump -q -o csv` up to version 1.7.4."""
    if not re.match(rb"(\d{4}-\d\d-\d\d [\d:.]+,){2}", line) or line.count(b",") != 47:
        return None
    first, last = _CLASSIC.split(), _CLASSIC_END.split()
    return [*first, *map(str, range(_CLASSIC_WIDTH - len(first) - len(last))), *last]


def _prepare(flows: pl.DataFrame) -> pl.DataFrame:
    """Newer versions print ICMP's destination port as type.code."""
    port = flows["destination port"]
    if port.dtype != pl.String or not port.str.contains(".", literal=True).any():
        return flows
    is_icmp = pl.col("protocol").cast(pl.String).str.contains(r"(?i)icmp|^\s*(1|58)\s*$")
    parts = pl.col("destination port").str.extract_groups(r"^\s*(\d+)\.(\d+)\s*$").struct
    packed = parts[0].cast(pl.Int64, strict=False) * 256 + parts[1].cast(pl.Int64, strict=False)
    unpacked = pl.coalesce(pl.when(is_icmp).then(packed.cast(pl.String)), "destination port")
    return flows.with_columns(unpacked.alias("destination port"))


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    device = ("router", "exporter")
    seen_by = router_observer(flows, device, ("input", "output", "direction"))
    flows = flows.with_columns(observer=seen_by, device=observer(flows, *device))
    # nfcapd has already multiplied the counts by the rate, which it does not print.
    rates = {}
    for (name,), packets in flows.select("device", "packets").group_by("device"):
        rate = int(np.gcd.reduce(packets["packets"].to_numpy().astype(np.int64)))
        if rate >= _LEAST_RATE and len(packets) >= _ENOUGH_FLOWS:
            rates[name] = float(rate)
    if not rates:
        return flows
    return flows.with_columns(sampling=pl.col("device").replace_strict(rates, default=None))


NFDUMP = Layout(
    "nfdump",
    {
        "start": "t_first first t_event firstSeen ts",
        "end": "t_last last lastSeen te",
        "duration": "duration td",
        "source": "src4_addr src6_addr srcAddr sa",
        "destination": "dst4_addr dst6_addr dstAddr da",
        "source port": "srcPort src_port sp",
        "destination port": "dstPort dst_port dp",
        "protocol": "proto pr",
        "packets": "in_packets inPackets packets ipkt",
        "bytes": "in_bytes inBytes bytes ibyt",
        "reply packets": "out_packets opkt",
        "reply bytes": "out_bytes obyt",
        "flags": "tcp_flags flags flg",
        "icmp type": "icmp_type",
        "icmp code": "icmp_code",
        "router": "ip4_router ip6_router routerIP ra",
        "exporter": "export_sysid exid",
        "input": "input_snmp input in",
        "output": "output_snmp output out",
        "direction": "direction dir",
    },
    ("ts te td", "sa da ibyt", "firstSeen srcAddr", "firstSeen proto", "src4_addr", "src6_addr"),
    _interpret,
    "Write it with `nfdump -o json` and no aggregation, or give the nfcapd files.",
    _prepare,
    _headerless,
    re.compile(
        rb'(?mi)^"?(?:summary|flows\W+bytes|no matching flows|time window|total flows|sys:'
        rb"|\d+(?:\W+\d+){5}\W*?$).*"
    ),
)


def is_nfcapd(head: bytes) -> bool:
    return head.startswith(_NFCAPD_MAGICS)


def _read_nfcapd(source: Source) -> Iterator[pl.DataFrame]:
    """Runs `nfdump` on a copy, since the source may be compressed or a pipe."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "errors").open("w+b") as errors:
        damage = None
        with Path(folder, "flows").open("wb") as copy:
            try:
                while block := source.stream.read1():
                    copy.write(block)
            except InputError as error:
                damage = error
        with subprocess.Popen(
            ["nfdump", "-r", copy.name, "-o", "json"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**os.environ, "TZ": "UTC"},  # It prints local times, with no zone.
        ) as process:
            assert process.stdout
            head = process.stdout.read(HEAD_BYTES)
            if b"{" in head:
                rest = file_blocks(process.stdout.read, BLOCK_BYTES)
                stream = BlockStream(chain([head], rest))
                yield from json_frames(NFDUMP, replace(source, head=head, stream=stream))
        errors.seek(0)
        # nfdump ends with status 0 even when it could not read the file.
        said = re.search(rb"(?im)^.*(?:error|short read|corrupt|bad |unknown).*", errors.read(4096))
        if damage is None and (said or process.returncode):
            detail = said[0].decode(errors="replace").replace(copy.name, "it") if said else "failed"
            damage = InputError(
                f"{source.name}: the nfcapd file is damaged or cut short (nfdump: {detail[:100]})."
            )
        if damage:
            raise damage


def nfcapd_log(file: str) -> FlowLog:
    if shutil.which("nfdump") is None:
        raise Unusable(
            f"{file}: nfcapd files are read with the nfdump program, which is not installed. Get "
            "it from your system's packages, as with `apt install nfdump`, or run "
            "`nfdump -r FILE -o json` on the collector and give its output."
        )
    return FlowLog(NFDUMP, _read_nfcapd)
