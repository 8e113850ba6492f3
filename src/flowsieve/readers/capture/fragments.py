"""IP fragments, joined into the packets that were sent. Only their first bytes are kept."""

from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from flowsieve.readers.capture.decode import FRAGMENT, MALFORMED, decode
from flowsieve.readers.capture.layouts import FRAME, SECOND
from flowsieve.readers.capture.links import RAW_IP
from flowsieve.records.limits import MAX_PARTIAL_DATAGRAMS

_TIMEOUT = 300 * SECOND
_KEPT_BYTES = 2048
"""Enough for a tunnel's headers and a whole packet inside it, or for a long DNS answer's start."""
_LONGEST = 0xFFFF


@dataclass(slots=True)
class _Datagram:
    time: int
    header: bytes = b""
    start: bytearray = field(default_factory=bytearray)
    arrived: int = 0
    """A bit for each eight bytes."""
    length: int | None = None
    fragments: int = 0


class Fragments:
    def __init__(self) -> None:
        self._waiting: OrderedDict[tuple[object, ...], _Datagram] = OrderedDict()
        self._lost = 0

    def join(self, data: np.ndarray, frames: np.ndarray, packets: np.ndarray) -> bytes:
        """Put each whole packet in the place of the fragment that completes it.

        Returns their bytes. Their payloads' places count as if these followed `data`.
        """
        places = np.flatnonzero(packets["fate"] == FRAGMENT)
        whole = {}
        columns = (
            *(frames[name][places].tolist() for name in ("time", "start", "captured")),
            *(packets[name][places].tolist() for name in ("ip_start", "body_start", "payload")),
        )
        for place, time, start, captured, ip, body, size in zip(places, *columns, strict=True):
            header = data[start + ip : start + body].tobytes()
            kept = data[start + body : start + min(captured, body + size, body + _KEPT_BYTES)]
            if (joined := self._add(time, header, kept.tobytes(), size)) is not None:
                whole[place] = (time, *joined)
        if whole:
            joined_packets = _decode_joined(list(whole.values()))
            for name in ("payload_start", "payload_end"):
                joined_packets[name] += len(data)
            packets[list(whole)] = joined_packets
        return b"".join(start for _, start, _ in whole.values())

    def finish(self) -> int:
        """How many fragments never became part of a whole packet."""
        return self._lost + sum(datagram.fragments for datagram in self._waiting.values())

    def _give_up_oldest(self) -> None:
        self._lost += self._waiting.popitem(last=False)[1].fragments

    def _add(self, time: int, header: bytes, kept: bytes, size: int) -> tuple[bytes, int] | None:
        """The start of the whole packet and its length, if this fragment completes it."""
        while self._waiting and (
            len(self._waiting) >= MAX_PARTIAL_DATAGRAMS
            or next(iter(self._waiting.values())).time + _TIMEOUT < time
        ):
            self._give_up_oldest()
        key, offset, is_last = _read_header(header)
        if offset + size + len(header) > _LONGEST:
            self._lost += 1
            return None
        datagram = self._waiting.get(key) or self._waiting.setdefault(key, _Datagram(time))
        datagram.fragments += 1
        datagram.arrived |= _bits(size) << offset // 8
        kept = kept[: max(_KEPT_BYTES - offset, 0)]
        if kept:
            datagram.start = datagram.start.ljust(offset, b"\0")
            datagram.start[offset : offset + len(kept)] = kept
        if offset == 0:
            datagram.header = header[:_KEPT_BYTES]
        if is_last:
            datagram.length = offset + size
        if (
            datagram.length is None
            or not datagram.header
            or _bits(datagram.length) & ~datagram.arrived
        ):
            return None
        del self._waiting[key]
        length = len(datagram.header) + datagram.length
        return (_whole_header(datagram.header, length) + datagram.start)[:length], length


def _bits(size: int) -> int:
    return (1 << (size + 7) // 8) - 1


def _read_header(header: bytes) -> tuple[tuple[object, ...], int, bool]:
    """Which datagram the fragment belongs to, its offset there, and whether it is the last."""
    if header[0] >> 4 == 4:
        word = int.from_bytes(header[6:8])
        return (header[12:20], header[4:6], header[9]), 8 * (word & 0x1FFF), not word & 0x2000
    word = int.from_bytes(header[-6:-4])
    return (header[8:40], header[-4:]), word & 0xFFF8, not word & 1


def _whole_header(first: bytes, length: int) -> bytes:
    """The first fragment's header, with the full length and no sign of more fragments."""
    if first[0] >> 4 == 4:
        return first[:2] + min(length, _LONGEST).to_bytes(2) + first[4:6] + b"\0\0" + first[8:]
    return first[:4] + min(length - 40, _LONGEST).to_bytes(2) + first[6:-6] + b"\0\0" + first[-4:]


def _decode_joined(joined: list[tuple[int, bytes, int]]) -> np.ndarray:
    times, starts, lengths = zip(*joined, strict=True)
    frames = np.zeros(len(joined), FRAME)
    frames["time"], frames["length"], frames["link"] = times, lengths, RAW_IP
    frames["captured"] = [len(start) for start in starts]
    frames["start"] = np.cumsum(frames["captured"]) - frames["captured"]
    packets = decode(np.frombuffer(b"".join(starts), np.uint8), frames)
    packets["fate"][packets["fate"] == FRAGMENT] = MALFORMED  # Fragments inside fragments.
    return packets
