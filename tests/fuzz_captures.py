"""Feeds the capture parsers damaged input, which is never sent anywhere.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=/tmp/checked python -m tests.fuzz_captures ROUNDS [SEED]

Each input is an array of its own, so that a read past its end raises `IndexError`.
"""

import random
import sys
from contextlib import suppress

import numpy as np

from flowsieve.readers.capture import messages
from flowsieve.readers.capture.containers import Container
from flowsieve.readers.capture.decode import FRAGMENT, decode
from flowsieve.readers.capture.fragments import Fragments
from flowsieve.readers.capture.layouts import FRAME
from flowsieve.readers.capture.names import Names
from flowsieve.readers.capture.streams import _OUTPUT, MESSAGE, MessageFinder
from flowsieve.records.errors import InputError
from tests import captures
from tests.readers.capture.test_decode import FRAMES, fragments

ANSWERS = [
    (5, b"\x03cdn\xc0\x0c"),
    (1, bytes(4)),
    (28, bytes(16)),
    (16, b"\xff" * 256),
    (33, bytes(9)),
]
DNS = [captures.dns("a.example"), captures.dns("\x01" * 63 + ".example", 1, ANSWERS * 2)]
TLS = [captures.client_hello("a.example"), captures.client_hello("a.example", 300, 90)]
HTTP = [
    b"GET /a HTTP/1.1\r\nAccept: */*\r\nHost: a.example\r\n\r\n",
    b"GET http://me@a.example/ HTTP/1.1\r\n\r\n",
    b"CONNECT a.example:443 HTTP/1.0\n\n",
]
EXTREMES = (0, 1, 10, 12, 32, 63, 64, 0x7F, 0x80, 0xC0, 0xFF)


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.randrange(4)):
        at = draw.randrange(min(len(data), draw.choice((100, 1 << 20))) + 1)
        value = draw.choice((draw.randrange(256), draw.choice(EXTREMES)))
        data[at : at + draw.choice((0, 1, 1, 1, 3))] = bytes([value]) * draw.choice((0, 1, 1, 1, 2))
    return bytes(data[: draw.randrange(len(data) + 1)] if draw.random() < 0.3 else data)


def as_array(data):
    return np.frombuffer(data, np.uint8)


def fuzz_messages(draw):
    event, text = np.zeros(1, MESSAGE)[0], np.zeros(messages.MOST_TEXT, np.uint8)
    query, hello, request = (as_array(damaged(draw.choice(of), draw)) for of in (DNS, TLS, HTTP))
    hello, request = hello.copy(), request.copy()
    for parse, *arguments in (
        (messages.read_dns, query, 0, len(query), event),
        (messages.read_tls, hello, len(hello), hello.copy()),
        (messages.read_http, request, len(request), event),
    ):
        out = np.zeros(1, _OUTPUT)[0]
        is_found = parse(*arguments, text, out) == messages.FOUND
        assert text[: out["used"]].tobytes().decode("ascii").count("\n") == 2 * is_found


def seed_frames():
    streams = [
        *(captures.segments(b"".join(len(m).to_bytes(2) + m for m in DNS * 9), 700, 53)),
        *(packet for m in TLS + HTTP for packet in captures.segments(m, 150, seq=len(m) << 16)),
        *captures.segments(captures.client_hello("a.example", 9000), seq=1 << 30),
    ]
    datagram = captures.datagram(DNS[1], 53)
    pieces = [piece for ipv6 in (False, True) for piece in fragments(datagram, 17, 400, ipv6)]
    queries = [captures.udp(message, dport=53) for message in DNS]
    return [*FRAMES.values(), *((captures.RAW_IP, p) for p in streams + pieces + queries)]


def main(rounds, seed=0):
    try:
        messages.read_dns(
            as_array(b"\0"),
            0,
            99,
            np.zeros(1, MESSAGE)[0],
            np.zeros(9, np.uint8),
            np.zeros(1, _OUTPUT)[0],
        )
        sys.exit("Bounds are not checked. Set NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR.")
    except IndexError:
        pass
    draw, seeds = random.Random(seed), seed_frames()
    finder, names, joiner = MessageFinder(), Names("fuzzed"), Fragments()
    files = [
        write(captures.conversation(">S <SA >A:9")) for write in (captures.pcap, captures.pcapng)
    ]
    found = 0
    for turn in range(rounds):
        fuzz_messages(draw)
        link, frame = draw.choice(seeds)
        data = as_array(damaged(frame, draw))
        frames = np.array([(turn * 10**9, 0, len(data), max(len(frame), len(data)), link)], FRAME)
        packets = decode(data, frames)
        joined = joiner.join(data, frames, packets) if packets["fate"][0] == FRAGMENT else b""
        found += sum(len(names.events(*batch)) for batch in finder.add(data, joined, packets))
        with suppress(InputError):
            for data, frames in Container("fuzzed").frames(damaged(draw.choice(files), draw)):
                decode(data, frames)
    found += len(names.events(*finder.take(), at_end=True))
    assert found > rounds // 200
    print(f"{rounds:,} rounds, {found:,} events")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
