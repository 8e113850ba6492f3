"""The two kinds of batch that `LiveLogs` can give: `Records` to score, and `Traffic` to hunt in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Generic, TypeVar

import polars as pl

from flowsieve.readers.choosing import in_reading_order
from flowsieve.readers.contract import Format, LineParser, ReadOptions, Source
from flowsieve.readers.glances import TIMED, Glance, check_family, find_starts, glance_at
from flowsieve.readers.lines import file_batches
from flowsieve.readers.merging import merge_by_time
from flowsieve.readers.sorting import in_time_order
from flowsieve.readers.sources import Entry, entry_at
from flowsieve.readers.traffic import file_traffic
from flowsieve.readers.traffic_batches import TrafficParser, as_traffic
from flowsieve.records.records import Records, join_batches
from flowsieve.records.traffic import Traffic

Batch = TypeVar("Batch", covariant=True)


class Reader(ABC, Generic[Batch]):
    hunting = False

    def __init__(self, options: ReadOptions) -> None:
        self.options = options

    def glance_at(self, entries: list[Entry]) -> list[Glance]:
        return glance_at(entries, self.options, self.hunting)

    @abstractmethod
    def parse(self, parser: LineParser, name: str, lines: bytes) -> Batch: ...

    @abstractmethod
    def read(self, format: Format, source: Source, done: int) -> Iterator[tuple[Batch, int]]:
        """For a format not made of lines: the batches after row `done`, each with its last row."""


class RecordReader(Reader[Records]):
    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._glances: dict[str, Glance] = {}

    def glance_at(self, entries: list[Entry]) -> list[Glance]:
        find_starts(glances := super().glance_at(entries), self.options)
        self._glances |= {each.entry.name: replace(each, text=None) for each in glances}
        return glances

    def in_order(self, files: list[tuple[str, Iterator[Records]]]) -> Iterator[Records]:
        """One stream of some files' batches, in the order that finished files would have."""
        if len(files) > 1:
            self.glance_at([e for n, _ in files if n not in self._glances and (e := entry_at(n))])
        known, glances = {}, self._glances
        # A glance at a member of an archive would keep that archive open.
        self._glances = {name: glance for name, glance in glances.items() if glance.entry.path}
        for name, batches in files:
            if glance := glances.get(name):
                known[replace(glance)] = in_time_order(batches)
            else:
                yield from in_time_order(batches)
        for group in in_reading_order([*known]):
            streams = [known[glance] for glance in group]
            is_merged = group[0].kind in TIMED and len(group) > 1
            yield from merge_by_time(streams) if is_merged else chain(*streams)

    def parse(self, parser: LineParser, name: str, lines: bytes) -> Records:
        return parser.parse(lines)

    def read(self, format: Format, source: Source, done: int) -> Iterator[tuple[Records, int]]:
        batches = file_batches(source, format, self.options)
        if not format.read and (parts := list(batches)):
            # Flows come in another order than their rows, so a file's go out together.
            batches = iter([join_batches(parts)])
        last = done
        for batch in batches:
            if done:
                skipped = batch.skipped.filter(pl.col("row") > done)
                batch = replace(batch.take((batch.meta["row"] > done).to_numpy()), skipped=skipped)
            rows = pl.concat([batch.meta["row"], batch.skipped["row"].drop_nulls()])
            yield batch, (last := int(rows.to_numpy().max(initial=last)))


class TrafficReader(Reader[Traffic]):
    """Ignores `since` and `until`, as a line that was left out would never be read again."""

    hunting = True

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(replace(options, strict_labels=False, since=None, until=None))

    def parse(self, parser: LineParser, name: str, lines: bytes) -> Traffic:
        if isinstance(parser, TrafficParser):
            return parser.parse_traffic(lines)
        return as_traffic(check_family(parser.parse(lines), name))

    def read(self, format: Format, source: Source, done: int) -> Iterator[tuple[Traffic, int]]:
        """Connections, events and damaged rows all count as rows, in the order they come."""
        met = 0
        for batch in file_traffic(source, format, self.options):
            new = {}
            for name in ("connections", "events", "skipped"):
                new[name] = getattr(batch, name).slice(max(done - met, 0))
                met += getattr(batch, name).height
            if met > done or not done:
                yield replace(batch, **new), met
