"""A file, a pipe or a gzip stream as blocks of bytes of a bounded size."""

import queue
import signal
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase

from isal import isal_zlib

from flowsieve.records.errors import InputError
from flowsieve.records.limits import check_unpacked
from flowsieve.runtime.threads import stop_if_cancelled

GZIP_MAGIC = b"\x1f\x8b"
FIRST_BLOCK_BYTES = 4 << 20
"""Of a gzip file, so that its reader can start while the rest is inflated."""
PIPE_READ_BYTES = 1 << 16
PIPE_PATIENCE = 0.1
"""Seconds for which a pipe's bytes are gathered into one block."""


def file_blocks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    while block := read(size):
        yield block


def pipe_blocks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    """Full blocks from a fast pipe, and from a slow one whatever has arrived."""
    arrived: queue.Queue[bytes | OSError] = queue.Queue(max(size // PIPE_READ_BYTES, 1))

    def pump() -> None:
        try:
            for piece in file_blocks(read, PIPE_READ_BYTES):
                arrived.put(piece)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    if hasattr(signal, "siginterrupt"):
        # Importing Polars makes waits resume after Ctrl-C, and this one may never end.
        signal.siginterrupt(signal.SIGINT, True)
    threading.Thread(target=pump, daemon=True).start()
    block, deadline = bytearray(), 0.0
    while True:
        stop_if_cancelled()
        patience = max(deadline - time.monotonic(), 0) if block else PIPE_PATIENCE
        try:
            piece = arrived.get(timeout=patience)
        except queue.Empty:
            piece = None
        if isinstance(piece, OSError):
            raise piece
        if piece and not block:
            deadline = time.monotonic() + PIPE_PATIENCE
        block += piece or b""
        if block and (not piece or len(block) >= size):
            yield bytes(block)
            block.clear()
        if piece == b"":
            return


def gunzipped(name: str, blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Decompress, twice as fast as zlib but with its error.

    Unlike `gzip.open`, this never waits for more input while it has output.
    """
    member = None
    compressed = unpacked = 0
    for pending in blocks:
        is_full = False
        while pending or is_full:
            if member is None or member.eof:
                # Files may be joined end to end, and padded with zeros.
                if not (pending := pending.lstrip(b"\0")):
                    break
                member = isal_zlib.decompressobj(wbits=31)
            compressed += len(pending)
            most = size if unpacked else min(size, FIRST_BLOCK_BYTES)
            try:
                block = member.decompress(pending, most)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise zlib.error(str(error)) from None
            pending = member.unused_data if member.eof else member.unconsumed_tail
            compressed, unpacked = compressed - len(pending), unpacked + len(block)
            check_unpacked(name, compressed, unpacked)
            is_full = len(block) == most
            if block:
                yield block
    if member and not member.eof:
        raise InputError(f"{name}: the gzip file is cut short. Copy or download it again.")


class BlockStream(BufferedIOBase):
    """Blocks as a file. `read1` gives at most one block, so it waits only if nothing is there."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = b""
        self._used = 0

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1, /) -> bytes:
        if self._used == len(self._block):
            self._block, self._used = next(self._blocks, b""), 0
        piece = self._block[self._used : None if size < 0 else self._used + size]
        self._used += len(piece)
        return piece

    def read(self, size: int | None = -1, /) -> bytes:
        pieces = []
        wanted = -1 if size is None else size
        while wanted and (piece := self.read1(wanted)):
            pieces.append(piece)
            wanted -= len(piece)
        return b"".join(pieces)
