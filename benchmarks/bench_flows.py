"""Reading flow logs and captures. All the input is simulated."""

import struct
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.bench_traffic import START, connections
from benchmarks.harness import Row, best_time
from flowsieve import read
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_traffic, traffic_files
from flowsieve.readers.traffic_batches import join_traffic
from tests import flow_logs
from tests.captures import client_hello, dns


def _nfdump_csv(path):
    times = pl.col("ts", "te").str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)
    return pl.read_csv(path, comment_prefix="flows").with_columns(times)["ipkt"]


def _nfdump_json(path):
    times = pl.col("first", "last").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f")
    return pl.read_json(path).with_columns(times)["in_packets"]


LOGS = {
    "nfdump CSV": (lambda table: flow_logs.nfdump_csv(flow_logs.one_way(table)), _nfdump_csv),
    "nfdump JSON": (lambda table: flow_logs.nfdump_json(flow_logs.one_way(table)), _nfdump_json),
    "goflow2 JSON": (
        lambda table: flow_logs.goflow2_json(flow_logs.one_way(table)),
        lambda path: pl.read_ndjson(path)["packets"],
    ),
    "AWS VPC": (flow_logs.aws_text, lambda path: pl.read_csv(path, separator=" ")["packets"]),
}


def flow_log_rows(count, folder):
    """The peer only parses the text and the times. flowsieve also checks and pairs the flows."""
    table = connections(count).with_columns(pl.col("duration").fill_null(0))
    for name, (rewrite, parse) in LOGS.items():
        (path := folder / "flows").write_text(rewrite(table))
        seconds, records = best_time(lambda: read(path))
        peer_seconds, theirs = best_time(lambda: parse(path))  # noqa: B023
        packets = (records.table["orig_pkts"] + records.table["resp_pkts"]).sum()
        agreement = "same packets in all" if packets == theirs.sum() else "DIFFERENT packets"
        work = f"Reading and pairing {theirs.count():,} {name} flows"
        yield Row(work, seconds, "Polars only parsing", peer_seconds, 0.6, 0.9, agreement)


def write_capture(count, path):
    """`count` overlapping flows: TLS sessions, DNS look-ups and lone SYNs. Returns the packets.

    Each hello spans two packets, as those of browsers with post-quantum keys do.
    """
    random = np.random.default_rng(0)
    packets = []
    for flow in range(count):
        kind, server = random.choice(3, p=[0.5, 0.3, 0.2]), int(random.zipf(1.2)) % 20_000
        ends = [
            (0x0A140000 + int(random.integers(2_000)), 10_000 + flow % 50_000),
            (0xC6120000 + server, (443, 53, 23)[kind]),
        ]
        name = f"www.site-{server}.example"
        hello = client_hello(name, padding=1600)
        reply = [(1, 0x18, bytes(1200)), (0, 0x10, b"")] * int(random.integers(1, 7))
        web = [(0, 0x02, b""), (1, 0x12, b""), (0, 0x10, b"")]
        web += [(0, 0x10, hello[:1400]), (0, 0x18, hello[1400:]), *reply]
        web += [(0, 0x11, b""), (1, 0x11, b""), (0, 0x10, b"")]
        look_up = [(0, None, dns(name)), (1, None, dns(name, 1, [(1, bytes([198, 18, 0, 1]))]))]
        time, gap, numbers = flow * 2_000, int(random.integers(1_000, 100_000)), [1_000, 9_000]
        for side, flags, payload in (web, look_up, [(0, 0x02, b"")])[kind]:
            (source, sport), (target, dport) = ends[side], ends[1 - side]
            if flags is None:
                header = struct.pack("!HHHH", sport, dport, 8 + len(payload), 0)
            else:
                seq, ack = numbers[side], numbers[1 - side]
                header = struct.pack("!HHIIBBHI", sport, dport, seq, ack, 0x50, flags, 65535, 0)
                numbers[side] += len(payload) + bool(flags & 0x03)
            protocol, length = 17 if flags is None else 6, 20 + len(header) + len(payload)
            ip = struct.pack("!BxH4xBBxxII", 0x45, length, 64, protocol, source, target)
            packets.append((time := time + gap, bytes(12) + b"\x08\x00" + ip + header, payload))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for time, headers, payload in sorted(packets):
            length = len(headers) + len(payload)
            file.write(struct.pack("<IIII", START + time // 10**6, time % 10**6, length, length))
            file.write(headers + payload)
    return len(packets)


def with_names(path):
    (file,) = traffic_files(path, ReadOptions())
    return join_traffic(list(read_traffic(file, ReadOptions())))


def capture_rows(flows, folder):
    from nfstream import NFStreamer

    packets = write_capture(flows, path := folder / "simulated.pcap")
    with_names(path)  # Loads the kernels.

    def nfstream(dissections):
        streamer = NFStreamer(source=str(path), n_dissections=dissections, accounting_mode=1)
        return list(streamer)

    seconds, ours = best_time(lambda: read(path).table)
    peer_seconds, found = best_time(lambda: nfstream(0), repeats=2)
    mine = sorted(ours.select("id.orig_h", "id.orig_p", "orig_pkts", "resp_ip_bytes").rows())
    theirs = sorted((f.src_ip, f.src_port, f.src2dst_packets, f.dst2src_bytes) for f in found)
    agreement = "same flows, packets and bytes" if mine == theirs else "DIFFERENT flows"
    work = f"Capture of {packets:,} packets to {len(ours):,} connections"
    yield Row(work, seconds, "nfstream", peer_seconds, 5, 15, agreement)

    seconds, traffic = best_time(lambda: with_names(path))
    peer_seconds, found = best_time(lambda: nfstream(20), repeats=2)
    theirs = sorted(flow.requested_server_name for flow in found if flow.requested_server_name)
    is_same = traffic.events["name"].sort().to_list() == theirs
    agreement = "same names" if is_same else f"DIFFERENT names: nfstream has {len(theirs):,}"
    work = f"The same, with its {traffic.events.height:,} names"
    yield Row(work, seconds, "nfstream with nDPI", peer_seconds, 7.9, 15, agreement)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from flow_log_rows(500_000, Path(folder))
        yield from capture_rows(100_000, Path(folder))
