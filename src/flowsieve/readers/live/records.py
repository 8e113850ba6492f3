"""Following logs for a detector: `LiveLogs(places, RecordReader(options), positions)`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby

import polars as pl

from flowsieve.readers.contract import Format, LineParser, ReadOptions, Source
from flowsieve.readers.file_names import without_copies
from flowsieve.readers.folders import Glance, Kind, choose, glance_at
from flowsieve.readers.lines import file_batches
from flowsieve.readers.live.parsing import Chosen
from flowsieve.readers.merging import merge_by_time
from flowsieve.readers.sorting import in_time_order
from flowsieve.readers.sources import Entry, entries_at, shown
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records, join_batches


class RecordReader:
    """A `parsing.Reader` of `Records`. It picks and orders files as `reading.stream` does."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._glances: dict[str, Glance] = {}
        """By name, so that a poll looks only into the files that changed."""

    def choose(self, entries: list[Entry], changed: list[Entry]) -> list[Chosen]:
        # Whether a file is a copy, or only notes, depends on the files beside it.
        entries, new = without_copies(entries), {entry.name: entry for entry in changed}
        self._glance(e for e in entries if e.name in new or e.name not in self._glances)
        glances = choose([self._glances[entry.name] for entry in entries])
        has_logs = any(glance.kind is Kind.LOG for glance in glances)
        return [
            Chosen(new[glance.entry.name], _lost_header(glance) if has_logs else None)
            for glance in glances
            if glance.entry.name in new
        ]

    def parser(self, format: Format, name: str, head: bytes) -> LineParser:
        assert format.parser
        return format.parser(name, head, self.options)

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

    def in_order(self, files: list[tuple[str, Iterator[Records]]]) -> Iterator[Records]:
        """One stream of some files' batches, in which one sensor's logs are merged by time."""
        if len(files) == 1:
            yield from in_time_order(files[0][1])
            return
        named = [(self._glance_at(name), in_time_order(batches)) for name, batches in files]
        named.sort(key=lambda file: file[0].start if file[0] else 0)
        for format, alike in groupby(named, lambda file: _merged_as(file[0])):
            streams = [batches for _, batches in alike]
            yield from merge_by_time(streams) if format and len(streams) > 1 else chain(*streams)

    def _glance(self, entries: Iterable[Entry]) -> None:
        for glance in glance_at(entries, self.options):
            self._glances[glance.entry.name] = replace(glance, text=None)

    def _glance_at(self, name: str) -> Glance | None:
        if name not in self._glances:
            with suppress(InputError), entries_at(name) as found:
                self._glance([found] if isinstance(found, Entry) else [])
        return self._glances.get(name)


def _lost_header(glance: Glance) -> str | None:
    """Among logs, a file that looks like a plain table is chosen only if it is a damaged one."""
    if glance.kind is not Kind.TEXT:
        return None
    return f"{shown(glance.entry.name)}: it has no header to say what its columns are."


def _merged_as(glance: Glance | None) -> Format | None:
    return glance.format if glance and glance.kind in (Kind.LOG, Kind.EXTRACT) else None
