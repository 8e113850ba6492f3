"""The batches of `Records` of a run that goes on, or that carries on from an earlier one."""

import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.batches import RecordReader
from flowsieve.readers.live.log_files import is_pipe, is_plain_file
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.readers.reading import stream
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records

POLL_SECONDS = 0.1
"""Between looks at a followed log: too short for a person to notice."""
POLL_SHARE = 0.05
"""Of the time, at most, goes to polls that find nothing, since a large folder is slow to list."""
DRAIN_SECONDS = 1.0
"""How long a pipe is still read after a stop: Ctrl-C ends its writer too, which then flushes."""


class Feed:
    """Yields the records that `positions` have not passed, and None while there are none.

    With `follow` it ends only when `stop` is set. Files that cover the same hours are merged.
    `positions` are None for a run that will not save them.
    """

    def __init__(
        self,
        files: Sequence[str],
        options: ReadOptions,
        positions: Iterable[Mapping[str, Any]] | None,
        follow: bool,
        stop: threading.Event,
    ) -> None:
        last = Path(files[-1])
        if follow and last.is_file() and not (is_pipe(files[-1]) or is_plain_file(last)):
            raise InputError(
                f"{last}: --follow needs a text log that is being written, or a folder, not a "
                "compressed file or a capture. Send live packets through standard input."
            )
        self._pipes = list(filter(is_pipe, files))
        self._options, self._stop = options, stop
        self.follows = follow and not is_pipe(files[-1])
        places = [name for name in files if name not in self._pipes]
        self._reader = RecordReader(options)
        self.logs = LiveLogs(places, self._reader, positions or (), self.follows)
        self._keeps_positions = positions is not None
        self._held = 0

    @property
    def is_settled(self) -> bool:
        """Whether the positions agree with what was yielded. A merge holds some rows back."""
        return not self._held

    def __iter__(self) -> Iterator[Records | None]:
        yield from self._poll()
        for name in self._pipes:
            yield from _piped(name, self._options, self._stop)
        pause = POLL_SECONDS
        while self.follows and not self._stop.wait(pause):
            started, is_idle = time.monotonic(), True
            for batch in self._poll():
                is_idle = False
                yield batch
            pause = max(POLL_SECONDS, is_idle * (time.monotonic() - started) / POLL_SHARE)
            yield None
        if self.follows and not self._keeps_positions:
            yield from self.logs.flush()

    def _poll(self) -> Iterator[Records]:
        files = [(name, self._taken(batches)) for name, batches in self.logs.unread()]
        for batch in self._reader.in_order(files):
            self._held -= len(batch) + len(batch.skipped)
            yield batch

    def _taken(self, batches: Iterator[Records]) -> Iterator[Records]:
        """Never takes a batch that it does not hand on, since its bookmark has already moved."""
        while not self._stop.is_set() and (batch := next(batches, None)) is not None:
            self._held += len(batch) + len(batch.skipped)
            yield batch


def _piped(name: str, options: ReadOptions, stop: threading.Event) -> Iterator[Records | None]:
    """Waits on a thread, so that a silent pipe cannot hold up a stop."""
    arrived: queue.Queue[Records | Exception | None] = queue.Queue(1)

    def read() -> None:
        try:
            for batch in stream(name, options):
                arrived.put(batch)
            arrived.put(None)
        except Exception as error:
            # After a stop, the writer may have been cut off in the middle of a record.
            arrived.put(None if stop.is_set() else error)

    threading.Thread(target=read, daemon=True).start()
    deadline = math.inf
    while time.monotonic() < deadline:
        if stop.is_set():
            deadline = min(deadline, time.monotonic() + DRAIN_SECONDS)
        try:
            if (item := arrived.get(timeout=POLL_SECONDS)) is None:
                return
        except queue.Empty:
            item = None
        if isinstance(item, Exception):
            raise item
        yield item
