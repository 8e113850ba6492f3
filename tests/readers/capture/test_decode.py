import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.captures import (
    CLIENT,
    CLIENT6,
    RAW_IP,
    SERVER,
    SERVER6,
    connections,
    conversation,
    datagram,
    ip,
    only,
    pcap,
    segment,
    udp,
)

MACS = bytes(range(12))
IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
PACKET = udp()
ALL = "packets in all, with those left out"


def tunnel(body, protocol):
    return ip(body, protocol, "203.0.113.1", "203.0.113.2")


def udp_tunnel(header, port):
    return tunnel(datagram(header, 50000, port), 17)


SNAP = b"\xaa\xaa\x03\x00\x00\x00" + IPV4
VXLAN = b"\x08\x00\x00\x00\x00\x00\x2a\x00" + MACS + IPV4
WIFI = b"\x88\x01" + bytes(24)
FRAMES = {
    "VN-Tag": (1, MACS + b"\x89\x26\x00\x00\x00\x01" + IPV4 + PACKET),
    "Cisco metadata": (1, MACS + b"\x89\x09\x01\x01\x00\x01\x00\x07" + IPV4 + PACKET),
    "FabricPath": (1, MACS + b"\x89\x03\x00\x60" + MACS + IPV4 + PACKET),
    "MAC in MAC": (1, MACS + b"\x88\xe7" + bytes(4) + MACS + IPV4 + PACKET),
    "NFLOG": (239, b"\x02\0\0\0" + b"\x05\0\x0a\0a\0\0\0" + b"\x25\0\x09\0" + PACKET),
    "big-endian NFLOG": (239, b"\x02\0\0\0" + b"\0\x05\0\x0aa\0\0\0" + b"\0\x25\0\x09" + PACKET),
    "pflog": (117, b"\x3d\x02" + bytes(62) + PACKET),
    "FDDI": (10, b"\x50" + MACS + SNAP + PACKET),
    "Wi-Fi": (105, b"\x08\x01" + bytes(22) + SNAP + PACKET),
    "radiotap": (127, b"\0\0\x08\0" + bytes(4) + WIFI + SNAP + PACKET),
    "VXLAN": (RAW_IP, udp_tunnel(VXLAN + PACKET, 4789)),
    "Geneve with options": (RAW_IP, udp_tunnel(b"\x02\0" + IPV4 + bytes(12) + PACKET, 6081)),
    "VXLAN in Geneve": (
        RAW_IP,
        udp_tunnel(
            b"\0\0\x65\x58" + bytes(4) + MACS + IPV4 + udp_tunnel(VXLAN + PACKET, 4789), 6081
        ),
    ),
    "GTP-U": (
        RAW_IP,
        udp_tunnel(b"\x34\xff\0\x29" + bytes(7) + b"\x85\x01\0\x01\0" + PACKET, 2152),
    ),
    "Ethernet with padding": (1, MACS + IPV4 + PACKET + bytes(13)),
    "two VLAN tags": (1, MACS + b"\x88\xa8\x00\x01\x81\x00\x00\x02" + IPV4 + PACKET),
    "two MPLS labels": (1, MACS + b"\x88\x47\x00\x01\x00\xff\x00\x02\x01\xff" + PACKET),
    "Ethernet over MPLS": (1, MACS + b"\x88\x47\x00\x02\x01\xff" + bytes(4) + MACS + IPV4 + PACKET),
    "PPPoE": (1, MACS + b"\x88\x64\x11\x00\x00\x01\x00\x23\x00\x21" + PACKET),
    "SNAP": (1, MACS + b"\x00\x29\xaa\xaa\x03\x00\x00\x00" + IPV4 + PACKET),
    "Linux cooked": (113, bytes(14) + IPV4 + PACKET),
    "Linux cooked 2": (276, IPV4 + bytes(18) + PACKET),
    "loopback": (0, b"\x02\x00\x00\x00" + PACKET),
    "PPP": (50, b"\xff\x03\x00\x21" + PACKET),
    "Cisco HDLC": (104, b"\x0f\x00" + IPV4 + PACKET),
    "IP in IP": (RAW_IP, tunnel(PACKET, 4)),
    "GRE with a key": (RAW_IP, tunnel(b"\x20\x00" + IPV4 + bytes(4) + PACKET, 47)),
    "ERSPAN": (RAW_IP, tunnel(b"\x10\x00\x88\xbe" + bytes(12) + MACS + IPV4 + PACKET, 47)),
}


@pytest.mark.parametrize("name", FRAMES)
def test_the_packet_is_found_in_any_wrapping(name):
    link, frame = FRAMES[name]
    assert only(pcap([(0, frame), (1, frame)], link)) == only(pcap([(0, PACKET), (1, PACKET)]))


@pytest.mark.parametrize("payload", [bytes(80), VXLAN + bytes(60), VXLAN[:8] + b"\xff" * 60])
def test_other_traffic_to_a_tunnels_port_is_a_connection_of_its_own(payload):
    row = only(pcap([(0, udp_tunnel(payload, 4789))]))
    assert (row["id.resp_h"], row["id.resp_p"]) == ("203.0.113.2", 4789)
    assert row["orig_ip_bytes"] == 28 + len(payload)


def test_a_mirror_that_sends_only_the_start_of_each_packet_loses_no_bytes():
    packets = conversation(">S <SA >A:1400 <A:900")
    mirrored = [(time, udp_tunnel(VXLAN + packet[:60], 4789)) for time, packet in packets]
    assert only(pcap(mirrored)) == only(pcap(packets))


def test_ipv6_extension_headers():
    hop_by_hop, options = bytes([60, 0]) + bytes(6), bytes([51, 1]) + bytes(14)
    authentication = bytes([17, 4]) + bytes(22)
    packet = ip(hop_by_hop + options + authentication + datagram(), 0, CLIENT6, SERVER6)
    row = only(pcap([(0, packet), (1, packet)]))
    assert (row["id.orig_h"], row["id.resp_h"], row["id.resp_p"]) == (CLIENT6, SERVER6, 7000)
    assert (row["orig_bytes"], row["orig_ip_bytes"]) == (10, 2 * (40 + 48 + 13))


def fragments(body, protocol, size, ipv6):
    for start in range(0, len(body), size):
        part, more = body[start : start + size], start + size < len(body)
        if ipv6:
            header = struct.pack("!BxHI", protocol, start | more, 7)
            yield ip(header + part, 44, CLIENT6, SERVER6)
        else:
            yield ip(part, protocol, id=7, mf=more, offset=start // 8)


@given(st.booleans(), st.sampled_from([8, 16, 1480]), st.integers(0, 3000), st.randoms())
def test_fragments_in_any_order_make_the_whole_packet(ipv6, size, payload, random):
    """Eight bytes at a time cuts even the TCP header in three, as `nmap -f` does."""
    body = segment("A", 1, 1, bytes(payload))
    hosts = (CLIENT6, SERVER6) if ipv6 else (CLIENT, SERVER)
    pieces = list(fragments(body, 6, size, ipv6))
    random.shuffle(pieces)
    before = (0, ip(segment("S"), 6, *hosts))
    joined = only(pcap([before, *((1, piece) for piece in pieces)]))
    assert joined == only(pcap([before, (1, ip(body, 6, *hosts))]))
    assert joined["orig_bytes"] == payload


def test_fragments_that_never_complete_are_counted():
    first, second, third = fragments(datagram(bytes(40)), 17, 16, ipv6=False)
    records = connections(pcap([(0, first), (1, second), (400, third)]))
    assert not len(records)
    assert records.counts == {"fragments left out whose packet never came whole": 3, ALL: 3}


def test_a_short_snap_length_loses_no_bytes():
    packets = conversation(">S <SA >A:1400 <A:900")
    assert only(pcap(packets, snap=40)) == only(pcap(packets))


def test_a_length_left_to_the_network_card():
    packet = ip(segment("A", 1, 1, bytes(9000)), 6)
    assert only(pcap([(0, packet[:2] + bytes(2) + packet[4:])]))["orig_ip_bytes"] == 9040


def test_icmp_pairs_a_request_with_its_reply_but_not_two_errors():
    def icmp(kind, code, *hosts):
        return ip(bytes([kind, code]) + bytes(14), 1, *hosts)

    there, back = (CLIENT, SERVER), (SERVER, CLIENT)
    messages = [icmp(8, 0, *there), icmp(0, 0, *back), icmp(3, 3, *there), icmp(3, 3, *back)]
    table = connections(pcap(enumerate(messages))).table
    assert table.select("id.orig_h", "id.orig_p", "id.resp_p", "resp_pkts", "outcome").rows() == [
        (CLIENT, 8, 0, 1, "completed"),
        (CLIENT, 3, 3, 0, "unanswered"),
        (SERVER, 3, 3, 0, "unanswered"),
    ]


@pytest.mark.parametrize(
    ("link", "frame", "reason"),
    [
        (1, MACS + b"\x08\x06" + bytes(28), "ARP packets"),
        (1, MACS + b"\x88\xcc" + bytes(46), "other non-IP packets"),
        (189, PACKET, "link type"),
        (105, b"\x88\x41" + bytes(24) + SNAP + PACKET, "encrypted"),
        (RAW_IP, ip(bytes(20), 50), "IPsec"),
        (RAW_IP, PACKET[:-1], "malformed"),
        (RAW_IP, ip(bytes(20), 6), "malformed"),
        (1, MACS + b"\x81\x00\x00\x01" * 40 + IPV4 + PACKET, "malformed"),
        (1, MACS, "not captured whole"),
    ],
)
def test_each_packet_left_out_has_its_reason(link, frame, reason):
    records = connections(pcap([(0, frame)], link))
    (counted,) = records.counts.keys() - {ALL}
    assert reason in counted
    assert (len(records), records.counts[counted], records.counts[ALL]) == (0, 1, 1)


@given(
    st.sampled_from([*FRAMES.values(), (RAW_IP, udp(source=CLIENT6, target=SERVER6))]),
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 255)), min_size=30, max_size=30),
    st.integers(0, 120),
)
def test_damaged_frames_are_accounted_for_and_do_not_depend_on_their_neighbours(
    wrapped, edits, snap
):
    link, frame = wrapped
    frames = [frame[:at] + bytes([value]) + frame[at + 1 :] for at, value in edits]
    records = connections(pcap(enumerate(frames), link, snap=snap))
    used = (records.table["orig_pkts"] + records.table["resp_pkts"]).sum()
    assert used + sum(count for what, count in records.counts.items() if what != ALL) == len(frames)
    # A read past a frame's end would see the next record's header, which this changes.
    again = connections(pcap(enumerate(frames), link, ">", snap=snap))
    assert again.table.equals(records.table)
    assert again.counts == records.counts
