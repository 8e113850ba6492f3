"""Finds the packets that hold names, and joins the TCP segments of a message that spans several.

Only the start of each message is kept, in a fixed table, so memory does not grow with the capture.
"""

import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

from flowsieve.readers.capture import messages
from flowsieve.readers.capture.decode import USED
from flowsieve.readers.capture.layouts import (
    SECOND,
    TCP,
    UDP,
    big_endian,
    hash_mix,
    helper,
    packet_kernel,
    row_type,
)
from flowsieve.runtime.jit import subroutine

DNS, TLS, HTTP, _NONE = range(4)
"""The first three are places in `records.traffic.EVENT_KINDS`."""
MESSAGE = row_type(
    time="i8",
    number="i8",  # Of the packet that completed it, from 1.
    source_high="i8",
    source_low="i8",
    target_high="i8",
    target_low="i8",
    source_port="u2",
    target_port="u2",
    id="u2",
    type="u2",  # The DNS record type, or a place in `messages.HTTP_METHODS`.
    status="u1",
    kind="u1",
    is_response="?",
)
_STREAM = row_type(key="i8", time="i8", seq="i8", filled="i8", wanted="i8", kind="i8")
_OUTPUT = row_type(count="i8", used="i8", packets="i8", seed="i8")

_DNS_PORT, _LOCAL_DNS_PORTS = 53, (5353, 5355)
_STREAMS, _WAYS, _STREAM_BYTES = 4096, 8, 8192
"""A message may take any of `_WAYS` slots. A hello with post-quantum keys is about 2 KB."""
_LOOK_BACK = 64
"""Packets searched for segments that overtook their message's first."""
_TIMEOUT = 120 * SECOND
_MESSAGES_IN_A_SEGMENT = 16
_BATCH, _TEXT_BYTES = 1 << 14, 1 << 21


class MessageFinder:
    """The DNS messages, TLS hellos and HTTP requests of one capture."""

    def __init__(self) -> None:
        self._output = np.zeros(1, _OUTPUT)
        # Nobody can then craft connections that crowd out a chosen one.
        self._output["seed"] = secrets.randbits(63)
        self._found, self._text = np.zeros(_BATCH, MESSAGE), np.empty(_TEXT_BYTES, np.uint8)
        self._streams = np.zeros(_STREAMS, _STREAM)
        # Each stream's bytes, then a mark for each that has arrived. The last row is spare room.
        self._buffers = np.zeros((_STREAMS + 1, 2 * _STREAM_BYTES), np.uint8)

    def add(
        self, data: np.ndarray, joined: bytes, packets: np.ndarray
    ) -> Iterator[tuple[np.ndarray, bytes]]:
        """Look at the next packets. Gives what `take` does whenever a batch is full.

        `joined` holds those that came in fragments, whose places count on from the end of `data`.
        """
        both = data, np.frombuffer(joined, np.uint8)
        done, tables = 0, (self._output, self._found, self._text, self._streams, self._buffers)
        while (done := _find_messages(*both, packets, done, *tables)) < len(packets):
            yield self.take()
        self._output["packets"] += len(packets)

    def take(self) -> tuple[np.ndarray, bytes]:
        """Rows of `MESSAGE`, and two lines of text for each."""
        count, used = self._output[["count", "used"]].item()
        self._output[["count", "used"]] = 0
        return self._found[:count].copy(), self._text[:used].tobytes()


@packet_kernel
def _find_messages(
    data: np.ndarray,
    joined: np.ndarray,
    packets: np.ndarray,
    first: int,
    output: np.ndarray,
    found: np.ndarray,
    text: np.ndarray,
    streams: np.ndarray,
    buffers: np.ndarray,
) -> int:
    """The packet to go on from once the output is taken."""
    out = output[0]
    for index in range(first, len(packets)):
        packet = packets[index]
        if packet.fate != USED or packet.payload_end <= packet.payload_start:
            continue
        room = min(len(found) - out.count, (len(text) - out.used) // messages.MOST_TEXT)
        if room < _MESSAGES_IN_A_SEGMENT:
            return index
        before = out.count
        if packet.protocol == UDP and (_is_dns(packet.source_port) or _is_dns(packet.target_port)):
            whole, shift = (data, 0) if packet.payload_start < len(data) else (joined, len(data))
            at, end = packet.payload_start - shift, packet.payload_end - shift
            event = found[out.count]
            if messages.read_dns(whole, at, end, event, text, out) == messages.FOUND:
                _note(event, out, DNS, packet.time)
        elif packet.protocol == TCP:
            slot = _join(data, joined, packets, index, out.seed, streams, buffers)
            if slot >= 0:
                _read_stream(streams[slot], buffers[slot], buffers[-1], found, text, out)
        for place in range(before, out.count):
            event = found[place]
            event.number = out.packets + index + 1
            event.source_high, event.source_low = packet.source_high, packet.source_low
            event.target_high, event.target_low = packet.target_high, packet.target_low
            event.source_port, event.target_port = packet.source_port, packet.target_port
    return len(packets)


@subroutine
def _is_dns(port: int) -> bool:
    return port == _DNS_PORT or port in _LOCAL_DNS_PORTS


@subroutine
def _note(event: Any, out: Any, kind: int, time: int) -> None:
    event.kind, event.time = kind, time
    out.count += 1


@subroutine
def _kind_begun(packet: Any) -> int:
    if messages.starts_tls(packet.lead, packet.payload):
        return TLS
    if messages.may_start_http(packet.lead):
        return HTTP
    return DNS if _DNS_PORT in (packet.source_port, packet.target_port) else _NONE


@subroutine
def _key(packet: Any, seed: int) -> Any:
    """One direction of a connection. Never 0, which an unused slot has."""
    ports = np.int64(packet.source_port) << 16 | np.int64(packet.target_port)
    source = hash_mix(hash_mix(seed ^ packet.source_high) ^ packet.source_low)
    return hash_mix(hash_mix(hash_mix(source ^ packet.target_high) ^ packet.target_low) ^ ports) | 1


@subroutine
def _offset(packet: Any, stream: Any) -> int:
    """Of a segment in its stream. A SYN that carries data takes a sequence number before it."""
    ahead = np.int64(packet.seq) + (packet.tcp_flags >> 1 & 1) - stream.seq
    return ((ahead + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@subroutine
def _join(
    data: np.ndarray,
    joined: np.ndarray,
    packets: np.ndarray,
    index: int,
    seed: int,
    streams: np.ndarray,
    buffers: np.ndarray,
) -> int:
    """The slot of the message that this segment starts or adds to, or -1."""
    packet = packets[index]
    key, kind = _key(packet, seed), _kind_begun(packet)
    slot = home = (key >> 8) % (len(streams) // _WAYS) * _WAYS
    for way in range(home, home + _WAYS):
        if streams[way].key == key:
            slot = way
            break
        if kind != _NONE and _worth(streams[way]) < _worth(streams[slot]):
            slot = way
    stream = streams[slot]
    if stream.key == key and packet.time - stream.time < _TIMEOUT:
        offset = _offset(packet, stream)
        is_another = kind in (TLS, HTTP) and offset > stream.filled
        if -_STREAM_BYTES < offset < stream.wanted and not is_another:
            filled = stream.filled
            _copy(data, joined, packet, stream, buffers[slot])
            return slot if stream.filled > filled else -1
        if not stream.wanted and -_STREAM_BYTES < offset < stream.filled:  # It was sent again.
            return -1
    if kind == _NONE:
        return -1
    stream.key, stream.time, stream.kind, stream.seq = key, packet.time, kind, 0
    stream.seq, stream.filled, stream.wanted = _offset(packet, stream), 0, _STREAM_BYTES
    buffers[slot, _STREAM_BYTES:] = 0
    for earlier in range(index, max(index - _LOOK_BACK, -1), -1):
        other = packets[earlier]
        is_alike = other.source_port == packet.source_port and other.protocol == TCP
        if is_alike and other.fate == USED and _key(other, seed) == key:
            _copy(data, joined, other, stream, buffers[slot])
    return slot


@subroutine
def _worth(stream: Any) -> int:
    """Finished messages give way first, and then the oldest."""
    return stream.time // 2 + (1 << 62 if stream.wanted else 0)


@helper
def _copy(
    data: np.ndarray, joined: np.ndarray, packet: Any, stream: Any, buffer: np.ndarray
) -> None:
    whole, shift = (data, 0) if packet.payload_start < len(data) else (joined, len(data))
    payload = whole[packet.payload_start - shift : packet.payload_end - shift]
    offset = _offset(packet, stream)
    first, last = max(offset, stream.filled), min(offset + len(payload), stream.wanted)
    if first >= last:
        return
    arrived = payload[first - offset :]
    kept, marks = buffer[first:last], buffer[_STREAM_BYTES + first : _STREAM_BYTES + last]
    for place in range(len(kept)):
        kept[place] = arrived[place]
    marks[:] = 1
    filled = last if first == stream.filled else stream.filled
    while filled < _STREAM_BYTES and buffer[_STREAM_BYTES + filled]:
        filled += 1
    stream.filled = filled


@subroutine
def _read_stream(
    stream: Any,
    buffer: np.ndarray,
    spare: np.ndarray,
    found: np.ndarray,
    text: np.ndarray,
    out: Any,
) -> None:
    """Parse what has arrived. A stream that needs no more has `wanted` set to 0."""
    if stream.kind == DNS:
        _read_dns_stream(stream, buffer, found, text, out)
        return
    event = found[out.count]
    event.is_response = False
    if stream.kind == TLS:
        result = messages.read_tls(buffer, stream.filled, spare, text, out)
    else:
        result = messages.read_http(buffer, stream.filled, event, text, out)
    if result == messages.FOUND:
        _note(event, out, stream.kind, stream.time)
    if result != messages.INCOMPLETE or stream.filled == _STREAM_BYTES:
        stream.wanted = 0


@subroutine
def _read_dns_stream(
    stream: Any, buffer: np.ndarray, found: np.ndarray, text: np.ndarray, out: Any
) -> None:
    """Each message follows its length. An unfinished one is moved to the buffer's start."""
    at: Any = np.int64(0)
    filled = stream.filled
    for _ in range(_MESSAGES_IN_A_SEGMENT):
        if at + 2 > filled:
            break
        end = min(at + 2 + big_endian(buffer, at, 2), at + _STREAM_BYTES)
        if end > filled:
            break
        if messages.read_dns(buffer, at + 2, end, found[out.count], text, out) == messages.FOUND:
            _note(found[out.count], out, DNS, stream.time)
        at = end
    if at == filled:
        stream.wanted = 0
    elif at:
        for place in range(filled - at):
            buffer[place] = buffer[at + place]
        buffer[_STREAM_BYTES + filled - at :] = 0
        stream.seq, stream.filled = stream.seq + at, filled - at
