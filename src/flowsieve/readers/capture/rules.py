"""Which side of a flow is the originator, and when the flow is over, as Zeek decides them."""

from typing import Any

from flowsieve.readers.capture import tcp
from flowsieve.readers.capture.layouts import IPV4_PREFIX, SECOND, TCP, UDP
from flowsieve.readers.ports import DNS_PORTS, IS_SERVER_PORT
from flowsieve.runtime.jit import subroutine

_INTERACTIVE_PORTS = (21, 22, 23, 513)
_SSH = int.from_bytes(b"SSH-")
_BROADCAST = IPV4_PREFIX | 0xFFFFFFFF

_TCP_IDLE, _INTERACTIVE_IDLE, _OTHER_IDLE = 300 * SECOND, 3600 * SECOND, 60 * SECOND
_DNS_INTERVAL, _DNS_IDLE = 10 * SECOND, 9 * SECOND


@subroutine
def begin(packet: Any, flow: Any, sender: int) -> None:
    """Set up a flow from its first packet, which the side `sender` sent."""
    flipped = _looks_like_reply(packet)
    flow.start = flow.last = packet.time
    flow.protocol, flow.timer, flow.only_syn = packet.protocol, tcp.NO_TIMER, False
    flow.idle = _TCP_IDLE if packet.protocol == TCP else _OTHER_IDLE
    server = packet.source_port if flipped else packet.target_port
    if packet.protocol == UDP and server in DNS_PORTS:
        flow.timer, flow.deadline = tcp.DNS_TIMER, packet.time + _DNS_INTERVAL
        is_answer = packet.payload >= 12 and packet.lead >> 47 & 1
        if is_answer and not _is_multicast(packet):
            flipped = True
    flow.origin = sender ^ flipped


@subroutine
def _looks_like_reply(packet: Any) -> bool:
    if packet.protocol != TCP and packet.protocol != UDP:
        return False
    row = 0 if packet.protocol == TCP else 1
    if (
        not IS_SERVER_PORT[row, packet.source_port]
        or packet.tcp_flags & (tcp.SYN | tcp.ACK) == tcp.SYN
    ):
        return False
    if packet.target_high == 0 and packet.target_low == _BROADCAST:
        return False
    if not IS_SERVER_PORT[row, packet.target_port]:
        return True
    is_mid_stream = packet.protocol == TCP and not packet.tcp_flags & tcp.SYN
    return is_mid_stream and packet.source_port < packet.target_port


@subroutine
def _is_multicast(packet: Any) -> bool:
    if packet.target_high == 0:
        return packet.target_low >> 28 == IPV4_PREFIX >> 28 | 0xE
    return packet.target_high >> 56 == -1


@subroutine
def count(packet: Any, flow: Any, own: Any, peer: Any, is_orig: bool) -> None:
    """Add a packet to its flow. `own` is the side that sent it."""
    if packet.protocol == TCP:
        tcp.follow(packet, flow, own, peer, is_orig)
        accepted = packet.tcp_flags & tcp.SYN and not is_orig and own.port in _INTERACTIVE_PORTS
        if accepted or (own.payload == 0 and packet.lead >> 32 == _SSH):
            flow.idle = _INTERACTIVE_IDLE
    else:
        flow.last = max(flow.last, packet.time)
    if own.payload == 0:
        own.lead = packet.lead
    own.packets += 1
    own.ip_bytes += packet.ip_bytes
    own.payload += packet.payload


@subroutine
def due(flow: Any) -> int:
    silent = flow.last + flow.idle
    return silent if flow.timer == tcp.NO_TIMER else min(silent, flow.deadline)


@subroutine
def is_over(flow: Any, orig: Any, resp: Any, now: int) -> bool:
    """For a flow that is due. If it goes on, it is next due after `now`."""
    if flow.timer == tcp.CLOSE_TIMER or flow.last + flow.idle <= now:
        return True
    if flow.timer == tcp.DNS_TIMER:
        flow.deadline = now + _DNS_INTERVAL
        return now - flow.last >= _DNS_IDLE
    flow.timer = tcp.NO_TIMER
    return resp.state == tcp.SILENT and tcp.SYN_SENT <= orig.state <= tcp.SYN_ACK_SENT


@subroutine
def conclude(flow: Any, orig: Any, resp: Any) -> None:
    """Fill in the payload sizes and the state of a flow that is over."""
    if flow.protocol == TCP:
        orig.payload, resp.payload = tcp.payload_size(orig, resp), tcp.payload_size(resp, orig)
        flow.state = tcp.final_state(flow, orig, resp)
    elif flow.protocol == UDP:
        flow.state = tcp.SHR if orig.packets == 0 else tcp.SF if resp.packets else tcp.S0
    else:
        flow.state = tcp.OTH
