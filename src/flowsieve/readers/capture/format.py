"""The capture format. Its decoder, and Numba with it, is imported only to read one."""

from collections.abc import Iterator

from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.traffic_batches import TrafficFormat
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic

PCAP_KINDS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}
"""For each magic number, the nanoseconds in a tick and the bytes in a packet's header."""
PCAPNG_SECTION = 0x0A0D0D0A


def is_capture(head: bytes) -> bool:
    magics = {int.from_bytes(head[:4], order) for order in ("big", "little")}
    return not magics.isdisjoint((*PCAP_KINDS, PCAPNG_SECTION))


def _read(source: Source, options: ReadOptions) -> Iterator[Records]:
    from flowsieve.readers.capture.connections import read_capture

    return read_capture(source, options)


def _read_traffic(source: Source, options: ReadOptions) -> Iterator[Traffic]:
    from flowsieve.readers.capture.connections import read_capture_traffic

    return read_capture_traffic(source, options)


CAPTURE = TrafficFormat("pcap", is_capture, read=_read, traffic=_read_traffic)
