"""The layers below IP: link headers, tags and tunnels.

Each function returns where the next layer starts and its kind: an EtherType, or one of the values
past 0xFFFF below. Those that take no `end` read at most `LONGEST_TAG` bytes.
"""

from typing import Any

import numpy as np

from flowsieve.readers.capture.layouts import big_endian
from flowsieve.runtime.jit import subroutine

ANY_IP, UNKNOWN, UNKNOWN_LINK, UNREADABLE_WIFI, CUT_SHORT = range(0x10000, 0x10005)
_PPP, _NFLOG, _PFLOG, _WIFI, _RADIO = range(0x10005, 0x1000A)
IPV4, IPV6, ARP, RARP = 0x0800, 0x86DD, 0x0806, 0x8035
_ETHERNET, _PPPOE, _MPLS, _MPLS_MULTICAST = 0x6558, 0x8864, 0x8847, 0x8848
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100, 0x9200)
_VN_TAG, _CISCO_METADATA, _FABRIC_PATH, _BACKBONE_BRIDGE = 0x8926, 0x8909, 0x8903, 0x88E7
_ERSPAN_2, _ERSPAN_3, _PPP_IN_GRE = 0x88BE, 0x22EB, 0x880B
_LLC, _LONGEST_802_3, _SNAP = 0, 1500, 0xAAAA03000000
_NFLOG_PAYLOAD = 9
_VXLAN_PORTS, _GENEVE_PORT, _GTP_PORT = (4789, 8472), 6081, 2152
LONGEST_TAG = 20
"""Bytes, which is also the shortest IP header that could follow one."""

RAW_IP = 101
# Each link type's header size, and what follows: a kind, or minus one minus where one is written.
_LINK_TYPES = {
    1: (0, _ETHERNET),
    **dict.fromkeys((0, 108), (4, ANY_IP)),  # Loopback.
    **dict.fromkeys((12, 14, RAW_IP, 228, 229), (0, ANY_IP)),
    **dict.fromkeys((9, 50), (0, _PPP)),
    10: (13, _LLC),  # FDDI.
    51: (0, _PPPOE),
    104: (4, -3),  # Cisco HDLC.
    105: (0, _WIFI),
    113: (16, -15),  # Linux cooked.
    117: (0, _PFLOG),
    127: (0, _RADIO),
    239: (4, _NFLOG),
    276: (20, -1),  # Linux cooked, version 2.
}
_LINKS = np.array(
    [_LINK_TYPES.get(link, (0, UNKNOWN_LINK)) for link in range(max(_LINK_TYPES) + 2)]
)


@subroutine
def skip_link(data: np.ndarray, start: int, end: int, link: int) -> tuple[int, Any]:
    row = min(link, len(_LINKS) - 1)
    at, kind = start + _LINKS[row, 0], _LINKS[row, 1]
    if kind in (UNKNOWN_LINK, _ETHERNET):
        return at, kind
    if at + 4 > end:
        return at, CUT_SHORT
    if kind < 0:
        return at, big_endian(data, start - 1 - kind, 2)
    if kind == _NFLOG:
        return _skip_nflog(data, at, end)
    if kind == _PFLOG:
        return at + (big_endian(data, at, 1) + 3) // 4 * 4, ANY_IP
    if kind == _RADIO:
        at += big_endian(data, at + 2, 1) + 256 * big_endian(data, at + 3, 1)
    if kind in (_RADIO, _WIFI):
        return _skip_wifi(data, at, end)
    return at, kind


@subroutine
def _skip_nflog(data: np.ndarray, at: int, end: int) -> tuple[int, Any]:
    """Attributes, each a length and a type in the byte order of the host that captured them."""
    while at + 4 <= end:
        size, kind = big_endian(data, at, 2), big_endian(data, at + 2, 2)
        if data[at + 2] & 0x3F:  # Types are small, so their low byte came first.
            size, kind = size >> 8 | (size & 0xFF) << 8, kind >> 8
        if kind == _NFLOG_PAYLOAD:
            return at + 4, ANY_IP
        at += max((size + 3) // 4 * 4, 4)
    return at, UNKNOWN


@subroutine
def _skip_wifi(data: np.ndarray, at: int, end: int) -> tuple[int, Any]:
    if at + 34 > end:
        return at, UNREADABLE_WIFI
    kind, flags = big_endian(data, at, 1), big_endian(data, at + 1, 1)
    if kind & 0x4F != 0x08 or flags & 0x40:  # Not data, or protected.
        return at, UNREADABLE_WIFI
    at += 30 if flags & 3 == 3 else 24
    if kind & 0x80:  # Quality of service, perhaps with HT control and an aggregate's header.
        at += 2 + (4 if flags & 0x80 else 0) + (14 if data[at] & 0x80 else 0)
    is_padded = at + 8 <= end and big_endian(data, at + 2, 6) == _SNAP
    return at + (2 if is_padded else 0), _LLC


@subroutine
def skip_tag(data: np.ndarray, at: int, kind: int) -> tuple[int, Any]:
    if kind == _ETHERNET:
        return at + 14, big_endian(data, at + 12, 2)
    if kind in _VLAN_TAGS:
        return at + 4, big_endian(data, at + 2, 2)
    if kind == _VN_TAG:
        return at + 6, big_endian(data, at + 4, 2)
    if kind == _CISCO_METADATA:
        return at + 8, big_endian(data, at + 6, 2)
    if kind in (_FABRIC_PATH, _BACKBONE_BRIDGE):
        return at + (2 if kind == _FABRIC_PATH else 4), _ETHERNET
    if kind in (_MPLS, _MPLS_MULTICAST):
        if not data[at + 2] & 1:  # Not the bottom of the stack of labels.
            return at + 4, _MPLS
        return (at + 4, ANY_IP) if data[at + 4] >> 4 else (at + 8, _ETHERNET)
    if kind == _PPPOE:
        return at + 6, _PPP
    if kind in (_PPP, _PPP_IN_GRE):
        at += 2 if big_endian(data, at, 2) == 0xFF03 else 0
        at += 1 if data[at] == 0 else 0  # The protocol may be written in one byte or two.
        return at + 1, ANY_IP if data[at] == 0x21 or data[at] == 0x57 else UNKNOWN
    if kind == _ERSPAN_2:
        return at + 8, _ETHERNET
    if kind == _ERSPAN_3:
        return at + (20 if data[at + 11] & 1 else 12), _ETHERNET
    if kind <= _LONGEST_802_3 and big_endian(data, at, 6) == _SNAP:
        return at + 8, big_endian(data, at + 6, 2)
    return at, UNKNOWN


@subroutine
def skip_gre(data: np.ndarray, at: int) -> tuple[int, Any]:
    """Reads four bytes."""
    flags, kind = big_endian(data, at, 2), big_endian(data, at + 2, 2)
    checksum, key, sequence, ack = flags >> 15, flags >> 13 & 1, flags >> 12 & 1, flags >> 7 & 1
    if kind == _ERSPAN_2 and not sequence:  # The first version has no header of its own.
        kind = _ETHERNET
    return at + 4 * (1 + checksum + key + sequence + ack), kind


@subroutine
def skip_udp_tunnel(data: np.ndarray, at: int, end: int) -> tuple[int, Any]:
    """From a UDP header, past VXLAN, Geneve or GTP-U. `UNKNOWN` if it holds none of them."""
    if at + 16 + LONGEST_TAG > end:
        return at, UNKNOWN
    port, flags = big_endian(data, at + 2, 2), big_endian(data, at + 8, 1)
    if port in _VXLAN_PORTS and flags & 0x0C == 0x08:
        return at + 16, _ETHERNET
    if port == _GENEVE_PORT and flags >> 6 == 0:
        return at + 16 + 4 * flags, big_endian(data, at + 10, 2)
    if port != _GTP_PORT or flags & 0xF0 != 0x30 or data[at + 9] != 0xFF:
        return at, UNKNOWN
    at += 20 if flags & 7 else 16
    while flags & 4 and at < end and data[at - 1] and data[at]:  # Extension headers.
        at += 4 * big_endian(data, at, 1)
    return at, ANY_IP
