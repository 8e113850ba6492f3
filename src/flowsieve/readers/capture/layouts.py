"""The rows that pass between the steps: frames, packets, and the two sides of each flow."""

from typing import Any

import numpy as np

from flowsieve.runtime.jit import kernel, subroutine

packet_kernel = kernel(allocates=False)
"""These kernels allocate nothing, and counting references to arrays would double their time."""
helper = packet_kernel
"""For a long function with several callers, which would be slow to compile into each."""

SECOND = 1_000_000_000
"""Times are whole nanoseconds since 1970."""
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
IPV4_PREFIX = 0xFFFF << 32
"""An address is two 64-bit halves. IPv4 is held as ::ffff:a.b.c.d."""


def row_type(**fields: str) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


FRAME = row_type(time="i8", start="i8", captured="i8", length="i8", link="i8")
UNTIMED = -1
"""In place of the link type of a frame that was saved without its time."""

PACKET = row_type(
    time="i8",
    source_high="i8",
    source_low="i8",
    target_high="i8",
    target_low="i8",
    lead="i8",  # The first eight bytes of the payload.
    payload_start="i8",  # Where the captured part of the payload lies in the batch's bytes.
    payload_end="i8",
    seq="u4",
    ack="u4",
    ip_bytes="i4",
    payload="i4",
    ip_start="i4",  # Where in its frame a fragment's IP header starts, and its share of the data.
    body_start="i4",
    source_port="u2",
    target_port="u2",
    protocol="u1",
    tcp_flags="u1",
    one_way="?",  # An ICMP message of a type that has no reply.
    tunnelled="?",  # It was taken out of a UDP tunnel.
    fate="u1",
)

FLOW = row_type(
    start="i8",
    last="i8",
    deadline="i8",  # When it ends, or is looked at again, however busy it is.
    idle="i8",  # How long it may stay silent.
    next="i4",  # The next flow in its hash bucket, or the next free slot.
    bucket="i4",
    protocol="u1",
    origin="u1",  # Which of its two sides is the originator.
    timer="u1",  # What the deadline is for.
    only_syn="?",  # The originator sent a SYN, and nothing else that tells before any RST.
    state="u1",  # Once it has ended: its place in STATES.
)

SIDE = row_type(
    high="i8",
    low="i8",
    packets="i8",
    ip_bytes="i8",
    payload="i8",
    lead="i8",
    first_seq="i8",  # TCP sequence numbers, counted on past 2^32.
    last_seq="i8",
    acked="i8",
    port="u2",
    state="u1",
    earlier_state="u1",
    closed="?",
    sent_fin="?",
)


@subroutine
def big_endian(data: np.ndarray, start: Any, size: int) -> Any:
    value = np.int64(0)
    for place in range(start, start + size):
        value = value << 8 | np.int64(data[np.uint64(place)])
    return value


@subroutine
def hash_mix(value: Any) -> Any:
    value = (value ^ value >> 29 & 0x7FFFFFFFF) * 0x2545F4914F6CDD1D
    return value ^ value >> 32 & 0xFFFFFFFF


def in_seconds(times: np.ndarray) -> np.ndarray:
    """Nanoseconds as seconds, converted in two parts since a float has too few digits."""
    return times // SECOND + times % SECOND / SECOND
