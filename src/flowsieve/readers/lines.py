"""A file as chunks of whole lines."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Protocol, runtime_checkable

import numpy as np

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.records.limits import MAX_LINE_BYTES
from flowsieve.records.records import Records
from flowsieve.runtime.read_ahead import read_ahead

MOST_LINES = 500_000
"""In one chunk, as very short lines take far more memory than their bytes."""
TOO_LONG = f"(a line over the limit of {MAX_LINE_BYTES >> 20} MB)".encode()
_SAMPLE_STRIDE = 1009
"""For estimating a chunk's lines. A prime, so that short lines of one length cannot dodge it."""
_PIECE_BYTES = 1 << 18
"""Small enough for the processor's cache."""


class LastLine(bytes):
    """A file's last line, which had no newline of its own and so may have been cut."""


@runtime_checkable
class PreparingParser(Protocol):
    def prepare(self, chunk: bytes) -> Callable[[], Records]:
        """The first half of `parse`, and a function for the second.

        Each half takes the chunks in order, but the first may be ahead, on another thread.
        """


def file_batches(source: Source, format: Format, options: ReadOptions) -> Iterator[Records]:
    """All of one finished file, unchecked."""
    if format.read:
        yield from format.read(source, options)
    elif format.read_many:
        yield from format.read_many([source], options)
    elif format.parser:
        parser = format.parser(source.name, source.head, options)
        chunks = chain(whole_lines(source), [b""])
        if isinstance(parser, PreparingParser):
            yield from (finish() for finish in read_ahead(map(parser.prepare, chunks)))
        else:
            yield from map(parser.parse, chunks)


def whole_lines(source: Source) -> Iterator[bytes]:
    """Each chunk ends with a newline, and the first has no byte-order mark.

    A line over the limit becomes `TOO_LONG`, so that it costs one skipped row and not the run.
    """
    rest, mark, is_dropping = b"", BOM_UTF8, False
    while block := source.stream.read1():
        if is_dropping:
            is_dropping = (end := block.find(b"\n")) < 0
            block = b"" if is_dropping else block[end:]
        end = block.rfind(b"\n") + 1
        ended = block if end == len(block) else memoryview(block)[:end]
        chunk, rest = (rest + ended, block[end:]) if end else (b"", rest + block)
        if len(rest) > MAX_LINE_BYTES:
            rest, is_dropping = TOO_LONG, True
        if chunk:
            yield from _in_parts(_without_long_lines(chunk).removeprefix(mark))
            mark = b""
    if rest:
        yield LastLine(rest.removeprefix(mark) + b"\n")


def count_byte(chunk: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    if len(chunk) <= _PIECE_BYTES:
        return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character)))
    return sum(int(np.count_nonzero(part == ord(character))) for _, part in _pieces(chunk))


def find_bytes(chunk: bytes, is_wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The positions of the bytes that pass a test."""
    found = (start + np.flatnonzero(is_wanted(part)) for start, part in _pieces(chunk))
    return np.concatenate([np.arange(0), *found])


def _pieces(chunk: bytes) -> Iterator[tuple[int, np.ndarray]]:
    """The chunk as small arrays, each with its offset."""
    values, step = np.frombuffer(chunk, np.uint8), _PIECE_BYTES
    return ((start, values[start : start + step]) for start in range(0, len(chunk), step))


def _without_long_lines(chunk: bytes) -> bytes:
    parts, done, start = [], 0, 0
    while len(chunk) - start > MAX_LINE_BYTES:
        if (end := chunk.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)) < 0:
            parts += [chunk[done:start], TOO_LONG]
            done = end = chunk.find(b"\n", start)
        start = end + 1
    return b"".join([*parts, chunk[done:]]) if parts else chunk


def _in_parts(chunk: bytes) -> Iterator[bytes]:
    sample = np.frombuffer(chunk, np.uint8)[::_SAMPLE_STRIDE]
    count = np.count_nonzero(sample == ord("\n")) * _SAMPLE_STRIDE
    start = 0
    while count > MOST_LINES and (end := chunk.find(b"\n", start + MOST_LINES) + 1):
        yield chunk[start:end]
        start = end
    if start < len(chunk):
        yield chunk[start:]
