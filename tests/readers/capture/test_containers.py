import gzip
import struct
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowsieve as fs
from tests.captures import RAW_IP, START, batches, connections, conversation, pcap, pcapng, udp

PACKETS = [*conversation(">S <SA >A:300 <A:900 >FA <FA >A"), (7.5, udp()), (90.25, udp())]
PCAP, PCAPNG = pcap(PACKETS), pcapng(PACKETS)


def block(kind, body, order):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(packets, order="<", options=b"", ticks=10**6, epoch=START):
    """Its packets are on the second interface, and a block of another kind follows each."""
    parts = [
        block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order),
        block(1, struct.pack(order + "HxxI", 1, 0), order),
        block(1, struct.pack(order + "HxxI", RAW_IP, 0) + options, order),
    ]
    for time, frame in packets:
        high, low = divmod(epoch * ticks + round(time * ticks), 2**32)
        header = struct.pack(order + "5I", 1, high, low, len(frame), len(frame))
        parts += [block(6, header + frame, order), block(5, bytes(20), order)]
    return b"".join(parts)


@pytest.mark.parametrize(
    "content",
    [
        pcap(PACKETS, order=">"),
        pcap(PACKETS, nanoseconds=True),
        gzip.compress(PCAP),
        PCAPNG,
        section(PACKETS[:4], ">") + section(PACKETS[4:]),
        section(PACKETS, options=struct.pack("<HHI", 9, 1, 9), ticks=10**9),
        section(PACKETS, options=struct.pack("<HHq", 14, 8, START), epoch=0),
    ],
    ids=["big-endian", "nanoseconds", "gzip", "pcapng", "two sections", "resolution", "offset"],
)
def test_each_kind_of_file_gives_the_same_connections(content, tmp_path):
    (path := tmp_path / "capture").write_bytes(content)
    records = fs.read(path)
    assert records.schema.format == "pcap"
    assert records.table.equals(connections(PCAP).table)
    assert records.meta["time"].to_list() == [START, START + 7.5, START + 90.25]


@given(st.sampled_from([PCAP, PCAPNG]), st.lists(st.integers(0, len(PCAPNG))))
def test_where_the_bytes_are_cut_changes_nothing(content, cuts):
    pieces = (content[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
    pieced, whole = connections(*pieces), connections(content)
    assert pieced.table.equals(whole.table)
    assert pieced.meta.equals(whole.meta)


def test_a_record_longer_than_the_joint_between_blocks():
    content = section(PACKETS[:3]) + block(10, bytes(400_000), "<") + section(PACKETS[3:])
    assert connections(content[:999], content[999:]).table.equals(connections(PCAP).table)


@pytest.mark.parametrize("content", [PCAP, PCAPNG], ids=["pcap", "pcapng"])
def test_a_cut_capture_gives_its_connections_and_then_says_so(content):
    records = connections(content[:-5])
    assert records.table["conn_state"].to_list() == ["SF", "S0"]
    ((file, _, _, reason),) = records.skipped.rows()
    assert file == "simulated.pcap"
    assert "cut short after 8 packets" in reason


def test_an_impossible_length_is_refused_without_waiting_for_it():
    assert "damaged after 9 packets" in connections(PCAP + b"\xff" * 16).skipped["reason"].item()
    with pytest.raises(fs.InputError, match="damaged after 0 packets"):
        connections(pcap([]) + b"\xff" * 16)


def test_a_capture_with_nothing_usable_names_the_cause(tmp_path):
    (path := tmp_path / "usb.pcap").write_bytes(pcap(PACKETS, link=189))
    with pytest.raises(fs.InputError, match=r"no records.*link type"):
        fs.read(path)


def test_other_files_named_as_captures(tmp_path):
    (path := tmp_path / "notes").write_text("a,b,c\n1,2,3\n4,5,6\n")
    with pytest.raises(fs.InputError, match="not a pcap or pcapng file"):
        fs.read(path, input_format="pcap")


@given(
    st.sampled_from([PCAP, PCAPNG, section(PACKETS, options=struct.pack("<HHI", 9, 1, 6))]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4),
)
def test_a_damaged_capture_gives_sound_rows_or_an_input_error(content, edits):
    damaged = bytearray(content)
    for place, value in edits:
        damaged[place] = value
    with suppress(fs.InputError):
        for batch in batches(bytes(damaged)):
            assert (batch.table["duration"] >= 0).all()
            assert (batch.table["orig_pkts"] + batch.table["resp_pkts"] >= 1).all()
