"""Frames to packets: through link layers, IP and tunnels to the TCP, UDP or ICMP header.

Every read is checked against `end`, the end of the captured bytes.
"""

from typing import Any

import numpy as np

from flowsieve.readers.capture import links
from flowsieve.readers.capture.layouts import (
    ICMP,
    ICMP6,
    IPV4_PREFIX,
    PACKET,
    TCP,
    UDP,
    UNTIMED,
    big_endian,
    packet_kernel,
)
from flowsieve.records.connections import ICMP4_COUNTERPARTS, ICMP6_COUNTERPARTS
from flowsieve.runtime.jit import subroutine

# A packet's fate.
USED, FRAGMENT, ARP, NOT_IP, NO_PROTOCOL, OTHER_LINK, CUT, MALFORMED, NO_TIME, WIFI = range(10)
LEFT_OUT = {
    ARP: "ARP packets left out",
    NOT_IP: "other non-IP packets left out",
    NO_PROTOCOL: "IP packets left out that show no protocol (such as IPsec)",
    OTHER_LINK: "packets left out for their link type (such as USB or Bluetooth)",
    WIFI: "Wi-Fi frames left out that are encrypted or carry no data",
    CUT: "packets left out whose headers were not captured whole",
    MALFORMED: "malformed packets left out",
    NO_TIME: "packets left out that have no time",
}

_MOST_LAYERS = 32

_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_IPV4_INSIDE, _IPV6_INSIDE, _GRE = 4, 41, 47
_ESP, _NO_NEXT_HEADER, _MOBILITY = 50, 59, 135

_COUNTERPARTS = np.array(
    [
        [pairs.get(kind, -1) for kind in range(256)]
        for pairs in (ICMP4_COUNTERPARTS, ICMP6_COUNTERPARTS)
    ]
)


def decode(data: np.ndarray, frames: np.ndarray) -> np.ndarray:
    packets = np.zeros(len(frames), PACKET)
    _decode_all(data, frames, packets)
    return packets


@packet_kernel
def _decode_all(data: np.ndarray, frames: np.ndarray, packets: np.ndarray) -> None:
    for index in range(len(frames)):
        packet = packets[index]
        packet.time = frames[index].time
        for opens_tunnels in (True, False):
            packet.fate = _decode(data, frames[index], packet, opens_tunnels)
            # Whatever else is sent to a tunnel's port must not hide there.
            if not packet.tunnelled or packet.fate in (USED, FRAGMENT, ARP):
                break
            packet.tunnelled = packet.one_way = False


@subroutine
def _decode(data: np.ndarray, frame: Any, packet: Any, opens_tunnels: bool) -> int:
    if frame.link == UNTIMED:
        return NO_TIME
    end, wire_end = frame.start + frame.captured, frame.start + frame.length
    at, kind = links.skip_link(data, frame.start, end, frame.link)
    if kind == links.UNKNOWN_LINK:
        return OTHER_LINK
    if kind == links.UNREADABLE_WIFI:
        return WIFI
    for _ in range(_MOST_LAYERS):
        if kind in (links.ARP, links.RARP):
            return ARP
        if kind == links.UNKNOWN:
            return NOT_IP
        if at + links.LONGEST_TAG > end:
            return CUT
        if kind not in (links.IPV4, links.IPV6, links.ANY_IP):
            at, kind = links.skip_tag(data, at, kind)
            continue
        packet.ip_start, version = at - frame.start, data[at] >> 4
        if packet.tunnelled:  # A cloud's mirror may send only the start of each packet.
            length = (
                big_endian(data, at + 2, 2) if version == 4 else 40 + big_endian(data, at + 4, 2)
            )
            wire_end = max(wire_end, at + length)
        if version == 4:
            fate, at, wire_end = _read_ipv4(data, at, wire_end, packet)
        elif version == 6:
            fate, at, wire_end = _read_ipv6(data, at, end, wire_end, packet)
        else:
            return NOT_IP if kind == links.ANY_IP else MALFORMED
        packet.body_start, packet.payload = at - frame.start, wire_end - at
        end = min(end, wire_end)  # What follows is padding.
        if fate != USED:
            return CUT if fate == FRAGMENT and at > end else fate
        inside, kind = at, links.UNKNOWN
        if packet.protocol == _IPV4_INSIDE or packet.protocol == _IPV6_INSIDE:
            kind = links.ANY_IP
        elif packet.protocol == _GRE and at + 4 <= end:
            inside, kind = links.skip_gre(data, at)
        elif packet.protocol == UDP and opens_tunnels:
            inside, kind = links.skip_udp_tunnel(data, at, end)
            packet.tunnelled |= kind != links.UNKNOWN
        if kind == links.UNKNOWN:
            return _read_transport(data, at, end, packet)
        at = inside
    return MALFORMED


@subroutine
def _read_ipv4(data: np.ndarray, at: int, wire_end: int, packet: Any) -> tuple[int, Any, Any]:
    """The fate so far, and where the IP packet's data starts and ends."""
    header, total = 4 * (big_endian(data, at, 1) & 15), big_endian(data, at + 2, 2)
    if total == 0:  # Segmentation was left to the network card.
        total = min(wire_end - at, 1 << 30)
    if header < 20 or not header <= total <= wire_end - at:
        return MALFORMED, at, at
    packet.source_high, packet.source_low = 0, IPV4_PREFIX | big_endian(data, at + 12, 4)
    packet.target_high, packet.target_low = 0, IPV4_PREFIX | big_endian(data, at + 16, 4)
    packet.protocol, packet.ip_bytes = data[at + 9], total
    return FRAGMENT if big_endian(data, at + 6, 2) & 0x3FFF else USED, at + header, at + total


@subroutine
def _read_ipv6(
    data: np.ndarray, at: int, end: int, wire_end: int, packet: Any
) -> tuple[int, Any, Any]:
    """As `_read_ipv4`."""
    if at + 40 > end:
        return CUT, at, at
    total, kind = 40 + big_endian(data, at + 4, 2), big_endian(data, at + 6, 1)
    if total == 40 and kind == TCP:  # Segmentation was left to the network card.
        total = min(wire_end - at, 1 << 30)
    if total > wire_end - at:
        return MALFORMED, at, at
    packet.source_high, packet.source_low = (
        big_endian(data, at + 8, 8),
        big_endian(data, at + 16, 8),
    )
    packet.ip_bytes = total
    target, wire_end, at = at + 24, at + total, at + 40
    fate = USED
    while fate == USED and _is_extension(kind):
        if at + 8 > min(end, wire_end):
            return CUT if end < wire_end else MALFORMED, at, at
        size = 8 * (1 + big_endian(data, at + 1, 1))
        if kind == _AUTHENTICATION:
            size = 4 + size // 2
        elif kind == _FRAGMENT_HEADER:
            size = 8
            packet.ip_bytes -= size  # As it is once the fragments are joined.
            fate = FRAGMENT if big_endian(data, at + 2, 2) & 0xFFF9 else USED
        elif kind == _ROUTING and data[at + 2] <= 2 and data[at + 3] and 24 <= size <= end - at:
            target = at + size - 16  # The last stop on the route.
        kind, at = big_endian(data, at, 1), at + size
    packet.target_high, packet.target_low = (
        big_endian(data, target, 8),
        big_endian(data, target + 8, 8),
    )
    packet.protocol = kind
    return (fate, at, wire_end) if at <= wire_end else (MALFORMED, at, at)


@subroutine
def _is_extension(kind: int) -> bool:
    return kind in (_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION)


@subroutine
def _read_transport(data: np.ndarray, at: int, end: int, packet: Any) -> int:
    """Checksums go unchecked: a host that leaves them to its network card captures wrong ones."""
    protocol, length = packet.protocol, packet.payload
    if protocol in (_ESP, _NO_NEXT_HEADER, _MOBILITY):
        return NO_PROTOCOL
    if protocol not in (TCP, UDP, ICMP, ICMP6):
        packet.payload = 0  # Where its header ends is not known.
        return USED
    shortest = 20 if protocol == TCP else 8
    if at + shortest > end:
        return MALFORMED if length < shortest else CUT
    if protocol in (TCP, UDP):
        packet.source_port = big_endian(data, at, 2)
        packet.target_port = big_endian(data, at + 2, 2)
    else:
        counterpart = _COUNTERPARTS[1 if protocol == ICMP6 else 0, data[at]]
        packet.one_way = counterpart < 0
        packet.source_port = data[at]
        packet.target_port = big_endian(data, at + 1, 1) if counterpart < 0 else counterpart
    header = 4 * (big_endian(data, at + 12, 1) >> 4) if protocol == TCP else shortest
    if not shortest <= header <= length:
        return MALFORMED
    packet.payload = length - header
    if protocol == TCP:
        packet.seq, packet.ack = big_endian(data, at + 4, 4), big_endian(data, at + 8, 4)
        packet.tcp_flags = data[at + 13]
    elif protocol == UDP and big_endian(data, at + 4, 2) >= header:
        packet.payload = big_endian(data, at + 4, 2) - header
    packet.payload_start, packet.payload_end = at + header, min(at + header + packet.payload, end)
    known = min(end - at - header, 8)
    if known > 0:
        packet.lead = big_endian(data, at + header, known) << 8 * (8 - known)
    return USED
