"""The batches of `Records` of a run that goes on, or that carries on from an earlier one."""

import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from flowsieve.readers.contract import Format, LineParser, ReadOptions, Source
from flowsieve.readers.folders import choose_files
from flowsieve.readers.live.log_files import is_pipe, is_plain_file
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.readers.reading import stream
from flowsieve.readers.sources import Entry
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records, join_batches

POLL_SECONDS = 0.1
"""Between looks at a followed log: too short for a person to notice."""
POLL_SHARE = 0.05
"""Of the time, at most, goes to polls that find nothing, since a large folder is slow to list."""
LAST_WORDS_SECONDS = 1.0
"""How long a pipe is still read after a stop: Ctrl-C ends its writer too, which then flushes."""


@dataclass(frozen=True)
class RecordReader:
    """A `parsing.Reader` of `Records`."""

    options: ReadOptions

    def choose(self, entries: list[Entry], changed: list[Entry]) -> list[Entry]:
        # Whether a file is a copy, or only notes, depends on the files beside it.
        names = {entry.name for entry in changed}
        return [entry for entry in choose_files(entries, self.options) if entry.name in names]

    def parser(self, format: Format, name: str, head: bytes) -> LineParser:
        assert format.parser
        return format.parser(name, head, self.options)

    def read(self, format: Format, source: Source, done: int) -> Iterator[tuple[Records, int]]:
        if format.read:
            batches: Iterable[Records] = format.read(source, self.options)
        else:
            assert format.read_many
            # Such a format may give a file's rows in another order, so they go out together.
            parts = list(format.read_many([source], self.options))
            batches = [join_batches(parts)] if parts else []
        last = done
        for batch in batches:
            new = batch.take((batch.meta["row"] > done).to_numpy()) if done else batch
            new = replace(new, skipped=batch.skipped.filter(pl.col("row") > done)) if done else new
            last = int(
                max(part["row"].to_numpy().max(initial=last) for part in (new.meta, new.skipped))
            )
            yield new, last


class Feed:
    """Yields the records that `positions` have not passed, and None while there are none.

    With `follow` it ends only when `stop` is set. Files that cover the same hours are merged.
    """

    def __init__(
        self,
        files: Sequence[str],
        options: ReadOptions,
        positions: Iterable[Mapping[str, Any]],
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
        self.logs = LiveLogs(places, RecordReader(options), positions)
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

    def _poll(self) -> Iterator[Records]:
        for batch in chain.from_iterable(map(self._taken, self.logs.unread())):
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
            deadline = min(deadline, time.monotonic() + LAST_WORDS_SECONDS)
        try:
            if (item := arrived.get(timeout=POLL_SECONDS)) is None:
                return
        except queue.Empty:
            item = None
        if isinstance(item, Exception):
            raise item
        yield item
