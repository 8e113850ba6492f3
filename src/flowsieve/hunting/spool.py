"""Summaries of any size: in memory while they are small, and on disk beyond that."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import ceil
from threading import Lock
from typing import Self

import polars as pl

from flowsieve.hunting.size_limits import SizeCheck
from flowsieve.hunting.summary import Summary, merge
from flowsieve.records.factors import NAME, distinct_values
from flowsieve.runtime.read_ahead import read_ahead
from flowsieve.runtime.spill import Spill
from flowsieve.runtime.threads import map_threads

Spilled = dict[str, Callable[[], pl.DataFrame]]

MEMORY_BYTES = 320 << 20
PARTITION_BYTES = 96 << 20
"""Analysis takes about six times a summary's size, so a large site goes some hosts at a time."""


def size_of(summary: Summary) -> int:
    return sum(int(frame.estimated_size()) for frame in summary.values())


class Spool:
    """Threads may add to it at once, up to the limits of `SizeCheck`. Its exit frees the disk."""

    def __init__(self) -> None:
        self._held: list[Summary] = []
        self._files: list[Spilled] = []
        self._bytes = 0
        self._spill = Spill()
        self._size = SizeCheck()
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.__exit__()

    def add(self, summary: Summary) -> None:
        with self._lock:
            self._size.add(summary)
            self._held.append(summary)
            self._bytes += size_of(summary)
        # Merged first, as each file is later cut into a piece for every partition.
        while self._bytes > MEMORY_BYTES and (parts := self._take(PARTITION_BYTES // 2)):
            self._files.append(self._write(merge(parts)))

    def _take(self, least: int) -> list[Summary]:
        """The oldest summaries in memory, once they have that many bytes together."""
        with self._lock:
            sizes = accumulate(map(size_of, self._held))
            count = next((count for count, size in enumerate(sizes, 1) if size >= least), 0)
            taken, self._held = self._held[:count], self._held[count:]
        return taken

    def __iter__(self) -> Iterator[Summary]:
        if self._held:  # Merged once, in place of the parts, for every pass that follows.
            self._held = [merge(self._held)]
        yield from self._held
        yield from read_ahead(map(_read, self._files)) if self._files else ()

    def by_host(self, local: pl.Series) -> Iterator[Summary]:
        """Merged summaries, each with all the rows of some local hosts, inbound ones too."""
        if not self._files:
            yield merge(self._held)
            return
        count = ceil(self._bytes / PARTITION_BYTES)
        is_inbound = pl.col("peer").is_in(local.implode()) & ~pl.col("host").is_in(local.implode())
        owner = pl.when(is_inbound).then("peer").otherwise("host").to_physical().hash() % count
        partitions: list[list[Spilled]] = [[] for _ in range(count)]
        for summary in self:
            for name, frame in summary.items():
                if name == "answers":  # They belong to no host; the site has them.
                    continue
                pieces = frame.with_columns(partition=owner).partition_by(
                    "partition", as_dict=True, include_key=False
                )
                for (place,), read in zip(
                    pieces, map_threads(self._put, pieces.values()), strict=True
                ):
                    partitions[place].append({name: read})
        yield from read_ahead(merge(map(_read, files)) for files in partitions)

    def _write(self, summary: Summary) -> Spilled:
        return {name: self._put(frame) for name, frame in summary.items() if frame.height}

    def _put(self, frame: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        """Categories go as numbers, as their text would be written out and hashed again."""
        names = {each.name: distinct_values(each) for each in frame if each.dtype == NAME}
        read = self._spill.put(
            frame.with_columns(**{k: places for k, (_, places) in names.items()})
        )
        kept = [distinct for distinct, _ in names.values()]

        def restored() -> pl.DataFrame:
            rows = read()
            return rows.with_columns(distinct[rows[distinct.name]] for distinct in kept)

        return restored


def _read(spilled: Spilled) -> Summary:
    return {name: read() for name, read in spilled.items()}
