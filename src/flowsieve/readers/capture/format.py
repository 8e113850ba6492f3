"""The capture format. Its decoder, and Numba with it, is imported only to read one."""

from collections.abc import Iterator

from flowsieve.readers.capture.magic import is_capture
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.traffic_batches import TrafficFormat
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic


def _read(source: Source, options: ReadOptions) -> Iterator[Records]:
    from flowsieve.readers.capture.connections import read_capture

    return read_capture(source, options)


def _read_traffic(source: Source, options: ReadOptions) -> Iterator[Traffic]:
    from flowsieve.readers.capture.connections import read_capture_traffic

    return read_capture_traffic(source, options)


CAPTURE = TrafficFormat("pcap", is_capture, read=_read, traffic=_read_traffic)
