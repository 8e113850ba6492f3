"""Finished files as batches of records: small files are joined, and logs are merged by time."""

import math
import os
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from flowsieve.readers.checks import InputChecks, checked_file
from flowsieve.readers.choosing import choose_files, in_reading_order, once_each
from flowsieve.readers.contract import Format
from flowsieve.readers.glances import TIMED, Glance, find_starts
from flowsieve.readers.joining import parse_together
from flowsieve.readers.lines import file_batches
from flowsieve.readers.merging import merge_by_time, merge_joined
from flowsieve.readers.registry import recognise
from flowsieve.readers.sorting import in_time_order, is_shuffled, sorted_by_end
from flowsieve.readers.sources import BLOCK_BYTES, Entry, list_entries, shown
from flowsieve.records.errors import InputError
from flowsieve.records.records import LATEST_LOGGING, Records

SMALLEST_BLOCK = 1 << 20
"""Logs that begin together share two blocks' worth of memory, down to this much each."""


def read_paths(paths: Sequence[str | os.PathLike[str]], checks: InputChecks) -> Iterator[Records]:
    """Checked batches: connection logs in order of time, and other files in the order given.

    Each folder, and each file that is named by itself, must hold records.
    """
    places, reader = [*map(list_entries, paths)], _Reader(checks)
    if len(places) == len(places[0]) == 1 and places[0][0].is_named:
        yield from reader.alone(places[0][0])
        return
    chosen, counts = choose_files(places, checks.options, hunting=False)
    for path, entries, glances in zip(paths, places, chosen, strict=True):
        if not (glances or any(entry.is_named for entry in entries)):
            raise _no_records(path, len(entries))
    for batch in reader.all_of(once_each([*chain.from_iterable(chosen)], may_repeat=True)):
        yield replace(batch, counts={**batch.counts, **counts}) if counts else batch
        counts = {}
    if not checks.rows:
        raise _no_records(paths[0], sum(map(len, places)))


class _Reader:
    def __init__(self, checks: InputChecks) -> None:
        self._checks = checks

    def all_of(self, glances: list[Glance]) -> Iterator[Records]:
        find_starts(glances, self._checks.options)
        for group in in_reading_order(glances):
            if (format := group[0].format) and format.read_many:
                yield from self._many(format, [glance.entry for glance in group])
            elif group[0].kind in TIMED:
                yield from chain.from_iterable(map(self._merged, _rounds(group)))
            else:
                for _, alike in groupby(group, lambda glance: glance.layout):
                    for bundle in _bundles(alike):
                        yield from self._together(bundle, is_merged=False)

    def alone(self, entry: Entry, block_bytes: int = BLOCK_BYTES) -> Iterator[Records]:
        source, options = entry.open(block_bytes, skip_zeros=True), self._checks.options
        format = recognise(source.head, source.name, options)
        batches = file_batches(source, format, options)
        batches = checked_file(source.name, batches, not entry.is_named)
        return map(self._checks.admit, in_time_order(batches, entry.is_pipe))

    def _many(self, format: Format, entries: list[Entry]) -> Iterator[Records]:
        assert format.read_many
        sources = (entry.open(skip_zeros=True) for entry in entries)
        batches = format.read_many(sources, self._checks.options)
        return map(self._checks.admit, checked_file(shown(entries[0].name), batches))

    def _merged(self, glances: list[Glance]) -> Iterator[Records]:
        bundles = _bundles(glances)
        starts = [bundle[0].start for bundle in bundles]

        def read(bundle: list[Glance]) -> Iterator[Records]:
            before, after = (bundle[0].start + side * LATEST_LOGGING for side in (-1, 1))
            concurrent = max(bisect(starts, after) - bisect(starts, before), 2)
            return self._together(bundle, True, max(2 * BLOCK_BYTES // concurrent, SMALLEST_BLOCK))

        return merge_by_time(map(read, bundles)) if len(bundles) > 1 else read(bundles[0])

    def _together(
        self, bundle: list[Glance], is_merged: bool, block_bytes: int = BLOCK_BYTES
    ) -> Iterator[Records]:
        if len(bundle) > 1 and (format := bundle[0].format):
            texts = [glance.whole_text() for glance in bundle]
            parsed = parse_together(texts, format, self._checks.options)
            empty = zip(bundle, parsed[1] == 0, strict=True) if parsed else ()
            if parsed and not any(none and each.entry.is_named for each, none in empty):
                records = parsed[0]
                if is_merged:
                    is_sortable = is_shuffled(records)
                    records = sorted_by_end(records) if is_sortable else merge_joined(*parsed)
                yield self._checks.admit(records)
                return
        files = (self.alone(glance.entry, block_bytes) for glance in bundle)
        if is_merged and len(bundle) > 1:
            yield from merge_by_time(files)
        else:
            yield from chain.from_iterable(files)


def _bundles(glances: Iterable[Glance]) -> list[list[Glance]]:
    """Small files of one layout, a block's worth to a bundle, and each other file by itself."""
    bundles: list[list[Glance]] = []
    filling: dict[tuple | None, tuple[list[Glance], int]] = {}
    for glance in glances:
        bundle, size = filling.get(glance.layout, ([], 0))
        if glance.size is None:
            bundles.append([glance])
            filling.pop(glance.layout, None)
            continue
        if not bundle or size + glance.size > BLOCK_BYTES:
            bundles.append(bundle := [])
            size = 0
        bundle.append(glance)
        filling[glance.layout] = bundle, size + glance.size
    return bundles


def _rounds(glances: list[Glance]) -> list[list[Glance]]:
    """Sets of logs to merge. A repeated log goes in a later set, or its windows would double."""
    rounds: dict[int, list[Glance]] = defaultdict(list)
    seen: Counter[int] = Counter()
    for glance in glances:
        rounds[seen[glance.fingerprint]].append(glance)
        seen[glance.fingerprint] += glance.start > -math.inf
    return list(rounds.values())


def _no_records(path: str | os.PathLike[str], count: int) -> InputError:
    return InputError(
        f"{os.fspath(path)}: no records in any of its {count:,} files. "
        "Give one of the files to see why."
    )
