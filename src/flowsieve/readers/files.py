"""Paths to batches: choosing among files, joining small ones and merging logs by time."""

import math
import os
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

from flowsieve.readers.checks import InputChecks, checked_file
from flowsieve.readers.contract import Format
from flowsieve.readers.file_names import without_copies
from flowsieve.readers.folders import Glance, Kind, choose, glance_at
from flowsieve.readers.joining import parse_together
from flowsieve.readers.lines import file_batches
from flowsieve.readers.merging import merge_by_time, merge_joined
from flowsieve.readers.registry import recognise
from flowsieve.readers.sorting import in_time_order, is_shuffled, sorted_by_end
from flowsieve.readers.sources import BLOCK_BYTES, Entry, entries_at, shown
from flowsieve.records.errors import InputError
from flowsieve.records.records import LATEST_LOGGING, Records

SMALLEST_BLOCK = 1 << 20
"""Logs that begin together share two blocks' worth of memory, down to this much each."""

_MERGED = (Kind.LOG, Kind.EXTRACT)


def read_paths(paths: Sequence[str | os.PathLike[str]], checks: InputChecks) -> Iterator[Records]:
    """Checked batches: connection logs in order of time, and other files in the order given."""
    with ExitStack() as stack:
        found = [stack.enter_context(entries_at(path)) for path in paths]
        named = [entry for entry in found if isinstance(entry, Entry)]
        reader = _Reader(checks, {entry.name for entry in named})
        if len(found) == len(named) == 1:
            yield from reader.alone(named[0])
            return
        originals = {entry.name for entry in without_copies(named)}
        by_name = glance_at((entry for entry in named if entry.name in originals), checks.options)
        glances, each_named = [], iter(by_name)
        for path, entries in zip(paths, found, strict=True):
            if isinstance(entries, Entry):
                glances += [next(each_named)] if entries.name in originals else []
            elif chosen := choose(glance_at(without_copies(entries), checks.options)):
                glances += chosen
            else:
                raise _no_records(path, entries)
        glances = _once_each(glances, set(map(id, by_name))) if len(found) > 1 else glances
        entries = [e for each in found for e in ([each] if isinstance(each, Entry) else each)]
        counts = _passed_over(entries, glances)
        for batch in reader.all_of(glances):
            yield replace(batch, counts={**batch.counts, **counts}) if counts else batch
            counts = {}
        if not checks.rows:
            raise _no_records(paths[0], entries)


class _Reader:
    def __init__(self, checks: InputChecks, named: set[str]) -> None:
        """The files that the user `named` one by one must each hold records."""
        self._checks, self._named = checks, named

    def all_of(self, glances: list[Glance]) -> Iterator[Records]:
        if any(glance.kind in _MERGED for glance in glances):
            glances = sorted(glances, key=lambda glance: glance.start)
        # Sensors' columns differ, so each format's logs are merged only with one another.
        groups: dict[object, list[Glance]] = {}
        stretches = groupby(glances, lambda each: (each.format, each.kind in _MERGED))
        for at, ((format, is_merged), stretch) in enumerate(stretches):
            is_whole = is_merged or (format and format.read_many)
            groups.setdefault(format if is_whole else at, []).extend(stretch)
        for group in groups.values():
            if (format := group[0].format) and format.read_many:
                yield from self._many(format, [glance.entry for glance in group])
            elif group[0].kind in _MERGED:
                yield from chain.from_iterable(map(self._merged, _rounds(group)))
            else:
                for _, alike in groupby(group, lambda glance: glance.layout):
                    for bundle in _bundles(alike):
                        yield from self._together(bundle, is_merged=False)

    def alone(self, entry: Entry, block_bytes: int = BLOCK_BYTES) -> Iterator[Records]:
        source, options = entry.open(block_bytes, skip_zeros=True), self._checks.options
        format = recognise(source.head, source.name, options)
        batches = file_batches(source, format, options)
        batches = checked_file(source.name, batches, entry.name not in self._named)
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
            if parsed and not any(none and each.entry.name in self._named for each, none in empty):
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


def _once_each(glances: list[Glance], named: set[int]) -> list[Glance]:
    """Leave out the files of a folder that were also `named`, or reached through another."""
    seen = {glance.entry.identity for glance in glances if id(glance) in named}
    unique = []
    for glance in glances:
        if id(glance) in named or glance.entry.identity not in seen:
            unique.append(glance)
            seen.add(glance.entry.identity)
    return unique


def _passed_over(entries: list[Entry], glances: list[Glance]) -> dict[str, int]:
    chosen = {id(glance.entry) for glance in glances}
    if not (others := [entry.name for entry in entries if id(entry) not in chosen]):
        return {}
    example = shown(Path(min(others)).name)
    return {f"copies and files of other kinds passed over, such as {example}": len(others)}


def _no_records(path: str | os.PathLike[str], entries: list[Entry]) -> InputError:
    return InputError(
        f"{os.fspath(path)}: no records in any of its {len(entries):,} files. "
        "Give one of the files to see why."
    )
