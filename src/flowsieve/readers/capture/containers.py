"""Where the frames are in pcap and pcapng files, whose bytes may arrive in any pieces."""

import struct
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from flowsieve.readers.capture.layouts import (
    FRAME,
    SECOND,
    UNTIMED,
    big_endian,
    packet_kernel,
)
from flowsieve.readers.capture.magic import PCAP_KINDS, PCAPNG_SECTION, is_capture
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_CAPTURE_BLOCK_BYTES, MAX_CAPTURE_INTERFACES
from flowsieve.runtime.jit import subroutine

_PCAP_HEADER = 24
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_LATEST_SECOND = 1 << 32

_BATCH = 1 << 14
"""Frames at a time: few enough to stay in the processor's cache from step to step."""
_JOINT = 1 << 17
"""Bytes of a block that are copied to complete the last record of the block before."""

# Why a walk over the records stopped.
_MORE, _WAITING, _HEADER, _DAMAGED = range(4)


class Container:
    """One capture file, of either kind."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._count = 0
        self._order = ""
        self._pcap: tuple[int, int, int] | None = None
        self._interfaces: list[tuple[int, int, int]] = []
        self._rest = b""
        self._frames = np.empty(_BATCH, FRAME)

    def frames(self, block: bytes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Bytes, and the frames that they hold. Each batch is overwritten by the next."""
        view = memoryview(block)
        while view:
            carried = len(self._rest)
            data = self._rest + view[:_JOINT] if carried else view
            used = yield from self._walk(np.frombuffer(data, np.uint8))
            if carried and used >= carried:
                self._rest, view = b"", view[used - carried :]
            else:
                self._rest, view = bytes(data[used:]), view[len(data) - carried :]

    def finish(self) -> None:
        if self._rest:
            raise InputError(
                f"{self._name}: the capture is cut short after {self._count:,} packets. "
                "Copy it again, or keep the whole packets with `editcap IN OUT`."
            )

    def _walk(self, data: np.ndarray) -> Generator[tuple[np.ndarray, np.ndarray], None, int]:
        start, stop = 0, _MORE
        while stop != _WAITING:
            count, big = 0, self._order == ">"
            if not self._order:
                stop = _HEADER
            elif self._pcap:
                count, start, stop = _walk_pcap(data, start, big, *self._pcap, self._frames)
            else:
                interfaces = np.array(self._interfaces, np.int64).reshape(-1, 3)
                count, start, stop = _walk_pcapng(data, start, big, interfaces, self._frames)
            if count:
                self._count += count
                yield data, self._frames[:count]
            if stop == _DAMAGED:
                raise self._damaged()
            if stop == _HEADER:
                size = self._read_header(data[start:].data)
                start, stop = start + size, _MORE if size else _WAITING
        return start

    def _damaged(self) -> InputError:
        return InputError(
            f"{self._name}: the capture is damaged after {self._count:,} packets. "
            "Copy it again, in binary mode, or mend it with pcapfix."
        )

    def _read_header(self, data: memoryview) -> int:
        """The size of the file header, section header or interface block; 0 if it is not all in."""
        if len(data) < 12:
            return 0
        if not self._order and not is_capture(bytes(data[:4])):
            raise InputError(f"{self._name}: not a pcap or pcapng file. Leave out --input-format.")
        if data[:4] == PCAPNG_SECTION.to_bytes(4):
            if (order := _BYTE_ORDERS.get(bytes(data[8:12]))) is None:
                raise self._damaged()
            self._order, self._interfaces = order, []
        elif not self._order:
            return self._read_pcap_header(data)
        kind, size = struct.unpack_from(self._order + "II", data)
        if size % 4 or not 20 <= size <= MAX_CAPTURE_BLOCK_BYTES:
            raise self._damaged()
        if size > len(data):
            return 0
        if kind == _INTERFACE:
            self._add_interface(data[8 : size - 4])
        return size

    def _read_pcap_header(self, data: memoryview) -> int:
        if len(data) < _PCAP_HEADER:
            return 0
        self._order = ">" if int.from_bytes(data[:4]) in PCAP_KINDS else "<"
        magic, link = struct.unpack_from(self._order + "I16xI", data)
        self._pcap = (link & 0xFFFF, *PCAP_KINDS[magic])
        return _PCAP_HEADER

    def _add_interface(self, body: memoryview) -> None:
        (link,) = struct.unpack_from(self._order + "H", body)
        ticks, offset = 10**6, 0
        start = 8
        with suppress(struct.error):  # The options end where the block does.
            while True:
                code, size = struct.unpack_from(self._order + "HH", body, start)
                if code == _RESOLUTION_OPTION:
                    (power,) = struct.unpack_from("B", body, start + 4)
                    ticks = 2 ** (power - 128) if power >= 128 else 10**power
                elif code == _OFFSET_OPTION:
                    (offset,) = struct.unpack_from(self._order + "q", body, start + 4)
                start += 4 + (size + 3) // 4 * 4
        if len(self._interfaces) == MAX_CAPTURE_INTERFACES:
            raise InputError(
                f"{self._name}: more than the limit of {MAX_CAPTURE_INTERFACES:,} interfaces. "
                "Convert it with `editcap -F pcap IN OUT`."
            )
        if ticks >= 2**63 or abs(offset) > _LATEST_SECOND:
            raise self._damaged()
        self._interfaces.append((link, ticks, offset))


@subroutine
def _word(data: np.ndarray, start: int, big: bool) -> Any:
    word = big_endian(data, start, 4)
    swapped = (word & 0xFF) << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24
    return word if big else swapped


@packet_kernel
def _walk_pcap(
    data: np.ndarray, start: int, big: bool, link: int, tick: int, header: int, frames: np.ndarray
) -> tuple[int, int, int]:
    """How many frames were found, where the next record starts, and why the walk stopped."""
    for count in range(len(frames)):
        if start + header > len(data):
            return count, start, _WAITING
        captured = _word(data, start + 8, big)
        fraction = _word(data, start + 4, big) * tick
        if captured > MAX_CAPTURE_BLOCK_BYTES:
            return count, start, _DAMAGED
        if start + header + captured > len(data):
            return count, start, _WAITING
        frame = frames[count]
        frame.time = _word(data, start, big) * SECOND + fraction
        frame.start, frame.captured, frame.link = start + header, captured, link
        frame.length = max(_word(data, start + 12, big), captured)
        start += header + captured
    return len(frames), start, _MORE


@packet_kernel
def _walk_pcapng(
    data: np.ndarray, start: int, big: bool, interfaces: np.ndarray, frames: np.ndarray
) -> tuple[int, int, int]:
    """As `_walk_pcap`. A row of `interfaces` is a link type, ticks a second and a time offset."""
    count = 0
    while count < len(frames):
        if start + 12 > len(data):
            return count, start, _WAITING
        kind, size = _word(data, start, big), _word(data, start + 4, big)
        if kind in (PCAPNG_SECTION, _INTERFACE):
            return count, start, _HEADER
        if size % 4 or not 12 <= size <= MAX_CAPTURE_BLOCK_BYTES:
            return count, start, _DAMAGED
        if start + size > len(data):
            return count, start, _WAITING
        if _word(data, start + size - 4, big) != size:
            return count, start, _DAMAGED
        if kind == _SIMPLE_PACKET:
            frames[count].link = UNTIMED
            frames[count].time = frames[count].start = frames[count].captured = 0
            count += 1
        elif kind in (_PACKET, _OLD_PACKET):
            interface = _word(data, start + 8, big)
            if kind == _OLD_PACKET:  # It shares the word with a count of drops.
                interface = interface >> 16 if big else interface & 0xFFFF
            if (
                size < 32
                or interface >= len(interfaces)
                or _word(data, start + 20, big) > size - 32
            ):
                return count, start, _DAMAGED
            frame = frames[count]
            ticks = (_word(data, start + 12, big) & 0x7FFFFFFF) << 32 | _word(data, start + 16, big)
            frame.time = _nanoseconds(ticks, interfaces[interface, 1], interfaces[interface, 2])
            frame.start, frame.link = start + 28, interfaces[interface, 0]
            frame.captured = _word(data, start + 20, big)
            frame.length = max(_word(data, start + 24, big), frame.captured)
            count += 1
        start += size
    return count, start, _MORE


@subroutine
def _nanoseconds(ticks: int, ticks_a_second: int, offset: int) -> int:
    seconds = max(min(ticks // ticks_a_second, _LATEST_SECOND) + offset, 0)
    return seconds * SECOND + int(ticks % ticks_a_second * (SECOND / ticks_a_second))
