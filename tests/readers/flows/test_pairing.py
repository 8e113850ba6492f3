import time
from functools import partial

import numpy as np
import pytest

import flowsieve as fs
from flowsieve.readers.blocks import BlockStream
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.flows.format import read_flows
from flowsieve.readers.flows.pairing import COPIES, CROWDED_OUT, Pairing
from flowsieve.records.records import join_batches

T0 = 1_700_000_000.25
A, B, PUBLIC = "10.0.0.5", "198.51.100.7", "203.0.113.1"
HEADER = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,flags,packets,bytes,input\n"


def flow(start, source, target, flags="", duration=1, packets=5, interface=1, proto=None):
    """A TCP flow if it has flags, and otherwise UDP. Each end is written address:port."""
    ends = ",".join(end.replace(":", ",") for end in (source, target))
    proto = proto or (6 if flags else 17)
    counts = f"{packets},{packets * 99}"
    return f"{T0 + start},{duration},{proto},{ends},{flags or '.'},{counts},{interface}\n"


def source(name, *blocks):
    first, *rest = (block.encode() for block in blocks)
    return Source(
        name, HEADER.encode() + first, BlockStream(iter([HEADER.encode() + first, *rest]))
    )


def paired(*flows):
    return join_batches(read_flows([source("flows", "".join(flows))], ReadOptions()))


def summary(*flows, columns=("id.orig_h", "orig_pkts", "resp_pkts")):
    return paired(*flows).table.select(columns).rows()


@pytest.mark.parametrize(
    ("flows", "client"),
    [
        # A SYN alone outweighs the ports.
        ([flow(0, f"{B}:40000", f"{A}:53", "RA"), flow(0, f"{A}:53", f"{B}:40000", "S")], A),
        ([flow(0, f"{B}:443", f"{A}:900", "SAP"), flow(0.1, f"{A}:900", f"{B}:443", "SAP")], B),
        ([flow(0, f"{B}:443", f"{A}:2000", "SAP"), flow(0.1, f"{A}:2000", f"{B}:443", "SAP")], A),
        (
            [
                flow(0.1, f"{B}:50000", f"{A}:2000", "SAP"),
                flow(0, f"{A}:2000", f"{B}:50000", "SAP"),
            ],
            A,
        ),
        # In mid-stream, who spoke first says nothing.
        ([flow(0, f"{B}:4444", f"{A}:50000", "AP"), flow(0.1, f"{A}:50000", f"{B}:4444", "AP")], A),
        ([flow(0, f"{B}:20", f"{A}:50000", "SAP"), flow(0, f"{A}:50000", f"{B}:20", "SAP")], B),
        ([flow(0, f"{B}:123", f"{A}:123"), flow(0, f"{A}:123", f"{B}:123")], A),
        ([flow(0, f"{B}:53", f"{A}:50000")], A),
        ([flow(0, f"{A}:700", f"{B}:50000")], A),
        ([flow(0, f"{A}:67", "255.255.255.255:6800")], A),
        ([flow(0, f"{A}:0", f"{B}:0.0", proto=1), flow(0, f"{B}:0", f"{A}:8.0", proto=1)], B),
    ],
)
def test_who_began(flows, client):
    assert paired(*flows).table["id.orig_h"].item() == client


def test_icmp_has_zeeks_ports_and_an_error_is_no_reply():
    flows = [
        flow(at, f"{a}:0", f"{b}:{port}", proto=1)
        for at, (a, b, port) in enumerate([(A, B, 2048), (B, A, 0), (B, A, 769)])
    ]
    assert summary(*flows, columns=("id.orig_p", "id.resp_p", "resp_pkts")) == [
        (8, 0, 5),
        (3, 1, 0),
    ]


def test_pieces_join_but_a_new_syn_or_a_long_pause_starts_anew():
    there, back = (f"{A}:50000", f"{B}:22"), (f"{B}:22", f"{A}:50000")
    flows = [
        *(flow(0, *ends, "SAP", 1800) for ends in (there, back)),
        *(flow(1900, *ends, "APF", 100) for ends in (there, back)),
        flow(2010, *there, "S"),
        flow(2400, *there, "AP"),
    ]
    assert summary(*flows, columns=("duration", "orig_pkts", "conn_state")) == [
        (2000, 10, "SF"),
        (1, 5, "S0"),
        (1, 5, "OTH"),
    ]


def test_a_flow_that_two_interfaces_saw_counts_once_however_each_cut_it():
    ends = f"{A}:50000", f"{B}:7000"
    whole, halves = flow(0, *ends, "", 100, 20), (flow(at, *ends, "", 50, 9, 2) for at in (1, 51))
    records = paired(whole, *halves, whole)
    assert (records.table["orig_pkts"].item(), records.counts) == (20, {COPIES: 3})


def test_a_route_that_changes_and_packets_that_are_alike_all_count():
    ends = f"{A}:50000", f"{B}:7000"
    assert summary(flow(0, *ends), flow(30, *ends, interface=2)) == [(A, 10, 0)]
    assert summary(*[flow(0, *ends, duration=0, packets=1)] * 3) == [(A, 3, 0)]


def test_replies_to_a_translated_address_find_their_host():
    out, back = flow(0, f"{A}:50000", f"{B}:443", "S"), flow(0, f"{B}:443", f"{PUBLIC}:50000", "SA")
    assert summary(out, back) == [(A, 5, 5)]
    assert len(summary(out, flow(900, f"{B}:443", f"{PUBLIC}:50000", "SA"))) == 2
    assert len(summary(out, back, flow(0, f"{B}:443", f"{A}:50000", "SA"))) == 2


def busy_hour(seed):
    """Connections of one to forty pieces, some seen twice, and what each should add up to."""
    random, flows, expected = np.random.default_rng(seed), [], []
    for port in range(40000, 40150):
        start, pieces = int(random.integers(3600)), int(random.choice([1, 1, 2, 40]))
        ends = f"{A}:{port}", f"{B}:443"
        for piece in range(pieces):
            for interface in range(1 + port % 2):
                shape = "AP" if piece else "SAP", 50
                flows.append(flow(start + 60 * piece, *ends, *shape, 3, interface))
                flows.append(flow(start + 60 * piece, *ends[::-1], *shape, 7, interface))
        expected.append((port, T0 + start, 60 * pieces - 10, 3 * pieces, 7 * pieces))
    return flows, expected


@pytest.mark.parametrize("span", [10**6, 300])
def test_files_in_any_order_and_little_memory_change_nothing(span):
    flows, expected = busy_hour(0)
    parts = np.array_split(np.random.default_rng(1).permutation(flows), 9)
    sources = (source(f"file {n}", "".join(part)) for n, part in enumerate(parts))
    batches = list(read_flows(sources, ReadOptions(), span))
    records = join_batches(batches)
    columns = ("id.orig_p", "ts", "duration", "orig_pkts", "resp_pkts")
    assert sorted(records.table.select(columns).rows()) == expected
    assert (records.table["ts"] + records.table["duration"]).is_sorted()
    assert not records.meta.select("file", "row").is_duplicated().any()
    assert len(batches) > 5 or span > len(flows)


def test_too_many_open_connections_end_early_and_lose_no_packet(monkeypatch):
    monkeypatch.setattr("flowsieve.readers.flows.format.Pairing", partial(Pairing, capacity=5))
    flows, expected = busy_hour(0)
    once = [line for line in flows if line.endswith(",0\n")]
    records = join_batches(read_flows([source("flows", "".join(once))], ReadOptions(), 300))
    assert len(records) > len(expected)
    assert records.counts[CROWDED_OUT] > 0
    assert records.table["orig_pkts"].sum() == sum(row[3] for row in expected)


def test_files_named_one_by_one_are_paired_together(tmp_path):
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    paths[0].write_text(HEADER + flow(0, f"{A}:50000", f"{B}:443", "SAP"))
    paths[1].write_text(HEADER + flow(0, f"{B}:443", f"{A}:50000", "SAP"))
    assert len(fs.read(paths)) == len(fs.read(tmp_path)) == 1


def test_a_live_pipe_gives_connections_before_it_ends():
    now, read = time.time() - T0, []

    def blocks():
        for minute in range(-20, 0):
            read.append(minute)
            yield (
                HEADER * (minute == -20) + flow(now + 60 * minute, f"{A}:{-minute}", f"{B}:7")
            ).encode()

    batches = read_flows([Source("-", HEADER.encode(), BlockStream(blocks()))], ReadOptions())
    assert next(batches).table["id.orig_p"].to_list() == [20]
    assert len(read) < 6
    assert sum(map(len, batches)) == 19
