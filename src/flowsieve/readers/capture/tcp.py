"""What a TCP packet does to its connection, by the rules that Zeek follows.

`own` is the side that sent the packet, and `peer` the other.
"""

from typing import Any

import numpy as np

from flowsieve.readers.capture.layouts import SECOND
from flowsieve.readers.sensors.flow_fields import ACK, FIN, RST, SYN
from flowsieve.records.connections import STATES
from flowsieve.runtime.jit import subroutine

# A side's state. A partial side was first seen in mid-stream.
SILENT, SYN_SENT, SYN_ACK_SENT, PARTIAL, ESTABLISHED, CLOSED, RESET = range(7)
# What a flow's deadline is for.
NO_TIMER, ATTEMPT_TIMER, CLOSE_TIMER, DNS_TIMER = range(4)
S0, S1, SF, REJ, S2, S3, RSTO, RSTR, RSTOS0, RSTRH, SH, SHR, OTH = range(len(STATES))

_GRACE = 5 * SECOND
"""How long an attempt waits for an answer, and a closed connection for stray packets."""
_FAR = 1 << 20
"""A SYN or RST this far from the last sequence number is not believed."""
_WRAP = 1 << 32


@subroutine
def _ahead(number: Any, mark: int) -> int:
    """How far a 32-bit sequence number is past a mark; negative if it is before it."""
    return ((number - mark + _WRAP // 2) & (_WRAP - 1)) - _WRAP // 2


@subroutine
def starts_anew(packet: Any, orig: Any, resp: Any) -> bool:
    """Whether the packet opens another connection between the same two ports."""
    acks = packet.tcp_flags & ACK
    if not packet.tcp_flags & SYN or (acks and orig.state != SILENT):
        return False
    if orig.closed or resp.closed:
        return True
    repeats = _ahead(packet.seq, resp.first_seq if acks else orig.first_seq) == 0
    return not repeats and not _was_overtaken(packet, resp, orig)


@subroutine
def _was_overtaken(packet: Any, own: Any, peer: Any) -> bool:
    """Whether this is a SYN that was captured after its own answer."""
    return (
        packet.tcp_flags & (SYN | ACK) == SYN
        and own.state == SILENT
        and peer.state == SYN_ACK_SENT
        and _ahead(packet.seq, own.first_seq) == 0
    )


@subroutine
def follow(packet: Any, flow: Any, own: Any, peer: Any, is_orig: bool) -> None:
    if not (own.closed and peer.closed):  # The last ACK adds nothing to the duration.
        flow.last = max(flow.last, packet.time)
    if is_orig and own.state != RESET:
        _note_only_syn(packet, flow, own.packets + peer.packets == 0)
    overtaken = not is_orig and _was_overtaken(packet, own, peer)
    _count_sequence(packet, own, peer)
    if overtaken:
        flow.origin ^= 1
        _become(peer, ESTABLISHED)
    if own.state == SILENT:
        _leave_silence(packet, flow, own, peer, is_orig)
    elif packet.tcp_flags & (SYN | ACK) == SYN and own.state == PARTIAL and peer.state == SILENT:
        _become(own, SYN_SENT)
    if flow.timer == ATTEMPT_TIMER and own.state != SILENT and peer.state != SILENT:
        flow.timer = NO_TIMER
    if packet.tcp_flags & (FIN | RST):
        _close(packet, flow, own, peer)


@subroutine
def _note_only_syn(packet: Any, flow: Any, is_first: bool) -> None:
    control = packet.tcp_flags & (SYN | FIN | RST)
    is_syn = control == SYN and not packet.tcp_flags & ACK
    is_bare_ack = control == 0 and packet.payload == 0 and packet.tcp_flags & ACK != 0
    if is_first:
        flow.only_syn = is_syn
    elif is_bare_ack or not (is_syn or control == 0 or control == RST):
        flow.only_syn = False


@subroutine
def _become(side: Any, state: int) -> None:
    if state != side.state:
        side.earlier_state, side.state = side.state, state


@subroutine
def _count_sequence(packet: Any, own: Any, peer: Any) -> None:
    """SYN and FIN each take a sequence number. A side first seen later is given a SYN's too."""
    syn, fin, rst = (
        packet.tcp_flags & SYN != 0,
        packet.tcp_flags & FIN != 0,
        packet.tcp_flags & RST != 0,
    )
    seq, ack = np.int64(packet.seq), np.int64(packet.ack)
    after = seq + (0 if rst else packet.payload) + syn + fin
    if syn and _is_fresh_syn(seq, own):
        own.first_seq, own.acked, own.last_seq = seq, seq, after
    elif own.state == SILENT:
        own.first_seq, own.acked, own.last_seq = seq - 1, seq - 1, seq
    own.sent_fin |= fin

    if packet.tcp_flags & ACK and peer.state == SILENT:
        peer.first_seq = peer.acked = peer.last_seq = ack - 1
    elif packet.tcp_flags & ACK and not rst:
        step = _ahead(ack, peer.acked)
        if step > 0 and not (ack == 0 and step > _FAR):
            peer.acked += step

    step = _ahead(after, own.last_seq)
    if (syn or rst) and abs(step) > _FAR:
        return
    if fin and own.last_seq == own.first_seq + 1:  # All since the SYN was missed, however much.
        own.last_seq += step & (_WRAP - 1)
    elif own.state != RESET and step > 0:
        own.last_seq += step


@subroutine
def _is_fresh_syn(seq: Any, own: Any) -> bool:
    if own.state == SYN_SENT or own.state == SYN_ACK_SENT:
        return _ahead(seq, own.first_seq) != 0
    return own.state != CLOSED and (own.state != RESET or own.earlier_state == SILENT)


@subroutine
def _leave_silence(packet: Any, flow: Any, own: Any, peer: Any, is_orig: bool) -> None:
    if packet.tcp_flags & SYN and is_orig:
        _become(own, SYN_ACK_SENT if packet.tcp_flags & ACK else SYN_SENT)
        if flow.timer == NO_TIMER:
            flow.timer, flow.deadline = ATTEMPT_TIMER, packet.time + _GRACE
    elif packet.tcp_flags & SYN:
        if peer.state == SYN_SENT:
            _become(peer, ESTABLISHED)
        _become(own, ESTABLISHED)
    elif packet.tcp_flags & (FIN | RST):
        return
    elif is_orig or packet.payload or peer.state != SYN_SENT:
        missed_syn = packet.tcp_flags & ACK and peer.state == ESTABLISHED
        _become(own, ESTABLISHED if missed_syn else PARTIAL)


@subroutine
def _close(packet: Any, flow: Any, own: Any, peer: Any) -> None:
    if own.state == RESET or (own.state == CLOSED and peer.state == CLOSED):
        return
    if packet.tcp_flags & RST:
        _become(own, RESET)
    elif own.state != CLOSED:
        is_open = own.state == ESTABLISHED or own.state == PARTIAL
        if is_open and peer.state == RESET and peer.earlier_state == CLOSED:
            _become(peer, CLOSED)  # Its RST only followed its FIN.
        _become(own, CLOSED)
    if own.closed:
        if own.state == RESET:
            flow.idle = _GRACE
    elif own.state == RESET or peer.closed or peer.state == SILENT:
        flow.timer, flow.deadline = CLOSE_TIMER, flow.last + _GRACE
    own.closed = True


@subroutine
def payload_size(own: Any, peer: Any) -> int:
    """From sequence numbers, so bytes that were sent twice count once, and missed ones count."""
    gave_up = own.state == RESET and own.earlier_state == SYN_SENT and peer.state == SILENT
    if gave_up and own.acked > own.first_seq + 1:
        return 0
    return max(max(own.last_seq, own.acked) - own.first_seq - 1 - own.sent_fin, 0)


@subroutine
def final_state(flow: Any, orig: Any, resp: Any) -> int:
    """The place in `STATES`, once each side's `payload` is known."""
    orig_unseen = orig.state == SILENT or orig.state == PARTIAL
    resp_unseen = resp.state == SILENT or resp.state == PARTIAL
    if resp.state == RESET:
        both_reset = orig.state == RESET and orig.payload == 0 and resp.payload == 0
        if orig.state == SYN_SENT or orig.state == SYN_ACK_SENT or both_reset:
            return REJ
        return RSTRH if orig_unseen else RSTR
    if orig.state == RESET:
        return (RSTOS0 if flow.only_syn else OTH) if resp_unseen else RSTO
    if orig.state == CLOSED:
        return SF if resp.state == CLOSED else SH if resp_unseen else S2
    if resp.state == CLOSED:
        return SHR if orig_unseen else S3
    if orig.state == SYN_SENT and resp.state == SILENT:
        return S0
    return S1 if orig.state == ESTABLISHED and resp.state == ESTABLISHED else OTH
