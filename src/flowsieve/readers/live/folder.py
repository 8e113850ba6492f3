"""What is new in a folder, an archive, a compressed file or a capture."""

import hashlib
import time
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Generic

from flowsieve.readers.choosing import CERTAIN, choose
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.file_names import series_of, without_copies
from flowsieve.readers.glances import Glance, Kind
from flowsieve.readers.live.archiving import Archiving, may_rotate
from flowsieve.readers.live.batches import Batch
from flowsieve.readers.live.bookmarks import Bookmark, fingerprint, place_of
from flowsieve.readers.live.log_files import (
    has_header,
    is_plain_file,
    is_same_file,
    opened,
    read_head,
)
from flowsieve.readers.live.parsing import Parsing, Progress
from flowsieve.readers.registry import FORMATS, recognise
from flowsieve.readers.sources import Entry, Stamp, entry_at, list_entries, shown
from flowsieve.records.errors import InputError

REMEMBERED_GONE = 1_000
"""Bookmarks of files that have left the folder, kept in case they come back under a new name."""
ENDED_SECONDS = 900
"""A followed file that has not changed for this long has ended, and its held rows go out."""

Index = dict[tuple[int, str], list[Bookmark]]
"""Bookmarks by their `start`."""


class LogFolder(Generic[Batch]):
    """Each file keeps its own name and row numbers. An unchanged file is not read again."""

    def __init__(self, name: str, progress: Progress[Batch]) -> None:
        self.name, self._progress, self._marks = name, progress, progress.marks
        self._seen = {mark.name: (mark.size, mark.modified) for mark in self._marks}
        self._unfinished: set[str] = set()
        self._growing: dict[Bookmark, tuple[Parsing[Batch], Stamp]] = {}
        """The files whose parsers may hold rows back."""
        self.present: set[str] | None = None
        """The digests of its files, once it has been listed."""
        self._archiving = Archiving(progress.archive_wait or 0)

    @property
    def unfinished_files(self) -> list[str]:
        """The files whose last line has no end yet."""
        return sorted(self._unfinished)

    def unread(self) -> dict[str, Iterator[Batch]]:
        """The new batches of each file. They may be taken in turns, and are read as they are."""
        entries = self._list()
        stamps = {place_of(entry.name): entry.stamp for entry in entries}
        passed, options = self._progress.passed, self._progress.reader.options
        digests = {name: digest(name, stamp, options) for name, stamp in stamps.items()}
        self.present = set(digests.values())
        changed = {
            name
            for name, stamp in stamps.items()
            if self._seen.get(name) != stamp and digests[name] not in (passed or ())
        }
        is_alone = any(entry.is_named for entry in entries)
        seeks = self._progress.archive_wait is not None and not is_alone
        if not changed and not (seeks and (self._archiving.sought or self._gone(stamps, ()))):
            ended = (time.time() - ENDED_SECONDS) * 1e9
            marks = [mark for mark, (_, stamp) in self._growing.items() if stamp[1] < ended]
            return {mark.name: self._flush(mark) for mark in marks}
        followed = {mark.name: mark for mark in self._marks if mark.format and not mark.finished}
        chosen = [Glance(entries[0])] if is_alone else self._choose(entries, changed, followed)
        passed_over = changed - {place_of(glance.entry.name) for glance in chosen}
        self._seen |= {name: stamps[name] for name in passed_over}
        if passed is not None:
            passed |= {digests[name] for name in passed_over}

        index: Index = {}
        for mark in filter(attrgetter("format"), self._marks):
            index.setdefault(mark.start, []).append(mark)
        moved = [mark for mark in self._marks if mark.name in changed or mark.name not in stamps]
        files: dict[Bookmark, list[Entry]] = {}
        for glance in chosen:
            entry, before = glance.entry, followed.get(place_of(glance.entry.name))
            try:
                if glance.problem:
                    raise InputError(glance.problem)
                files.setdefault(self._bookmark_of(entry, index, moved, before), []).append(entry)
            except InputError as error:
                self._report(entry, error, rows=0)
        if seeks:
            self._archiving.seek(self._gone(stamps, files, changed))
            self._add_archived(files, index, stamps)
        self._note_gaps(followed, files)
        self._forget_absent(stamps)
        return {
            copies[0].name: chain.from_iterable(map(partial(self._read, mark), copies))
            for mark, copies in files.items()
        }

    def flush(self) -> Iterator[Batch]:
        return chain.from_iterable(map(self._flush, list(self._growing)))

    def _flush(self, mark: Bookmark) -> Iterator[Batch]:
        parsing, (mark.size, mark.modified) = self._growing.pop(mark)
        yield from parsing.finish()

    def _list(self) -> list[Entry]:
        if self.present is not None and not Path(self.name).expanduser().exists():
            return []  # ZeekControl removes `current` while Zeek is stopped.
        with suppress(InputError):  # Rotation may remove a file while the folder is being listed.
            return list_entries(self.name)
        return list_entries(self.name)

    def _choose(
        self, entries: list[Entry], changed: set[str], followed: dict[str, Bookmark]
    ) -> list[Glance]:
        """The changed files that are to be read. It looks into few of the others."""
        reader, new, carried_on, logs = self._progress.reader, [], [], {}
        for entry in without_copies(entries):
            if (name := place_of(entry.name)) in changed:
                # A log that was truncated under its writer has no header to be chosen by.
                head = read_head(entry) if name in followed and is_plain_file(Path(name)) else b""
                if head and not has_header(head):
                    carried_on.append(Glance(entry))
                else:
                    new.append(entry)
            elif name in followed:
                logs[series_of(name)] = entry
        glances = reader.glance_at(new)
        has_doubts = any(glance.kind not in CERTAIN for glance in glances)
        beside = reader.glance_at([*logs.values()]) if has_doubts else []
        chosen = choose([*glances, *beside], reader.hunting)
        if any(glance.kind is Kind.LOG for glance in chosen):
            for glance in (each for each in chosen if each.kind is Kind.TEXT):
                name = shown(glance.entry.name)
                glance.problem = f"{name}: it has no header to say what its columns are."
        return [*(each for each in chosen if each not in beside), *carried_on]

    def _bookmark_of(
        self, entry: Entry, index: Index, moved: list[Bookmark], before: Bookmark | None
    ) -> Bookmark:
        """The bookmark of this content, made if it is new. `before` last had this name."""
        head = read_head(entry)
        grown = (mark for mark in reversed(moved) if mark.format and mark.starts(head))
        alike = chain(index.get(fingerprint(head), ()), grown)
        if not (mark := next(filter(partial(is_same_file, entry, head), alike), None)):
            mark = Bookmark(place_of(entry.name))
            if before and before.parser and not has_header(head):
                mark.format, mark.parser = before.format, before.parser | {"rows": 0, "lines": 0}
            else:
                mark.format = recognise(head, entry.name, self._progress.reader.options).name
            self._marks.append(mark)
        mark.name = place_of(entry.name)
        mark.remember_start(head)
        index.setdefault(mark.start, []).append(mark)
        return mark

    def _read(self, mark: Bookmark, entry: Entry) -> Iterator[Batch]:
        format = next((format for format in FORMATS if format.name == mark.format), None)
        self._unfinished.discard(entry.name)
        self._growing.pop(mark, None)
        is_only_renamed = mark.size == entry.stamp[0] and not is_plain_file(Path(entry.name))
        try:
            if format and not format.parser:
                yield from () if is_only_renamed else self._read_rows(entry, mark, format)
            elif not is_only_renamed:
                yield from self._read_lines(entry, mark)
        except InputError as error:
            self._report(entry, error, mark.rows)
            return
        self._seen[place_of(entry.name)] = entry.stamp
        if mark not in self._growing:  # Or else the next run must look at it again.
            mark.size, mark.modified = entry.stamp

    def _read_rows(self, entry: Entry, mark: Bookmark, format: Format) -> Iterator[Batch]:
        for batch, last_row in self._progress.reader.read(format, entry.open(), mark.offset):
            mark.offset = last_row
            yield batch

    def _read_lines(self, entry: Entry, mark: Bookmark) -> Iterator[Batch]:
        with opened(entry) as (head, read, blocks, may_grow):
            if not (mark.is_prefix_of(head) and mark.is_reached(read)):
                return  # It was rotated a moment ago, and the next poll will find it.
            parsing = Parsing(mark, entry.name, head, self._progress.reader)
            if (rest := (yield from parsing.read(blocks))) and may_grow:
                self._unfinished.add(entry.name)
            is_recent = entry.stamp[1] / 1e9 > time.time() - ENDED_SECONDS
            if may_grow and is_recent and self._progress.follows:
                self._growing[mark] = parsing, entry.stamp
            else:
                yield from parsing.finish(b"" if may_grow else rest)

    def _report(self, entry: Entry, error: InputError, rows: int) -> None:
        """Warn of a damaged file, so that the rest are read. It is tried again once it changes."""
        if entry.name == self.name:
            raise error
        self._seen[place_of(entry.name)] = entry.stamp
        now = entry_at(entry.name) if entry.path else entry
        if now and now.stamp == entry.stamp:  # Or else it is still being written.
            self._progress.warn("damaged_file", problem=str(error), rows=rows)

    def _gone(
        self, present: Container[str], found: Container[Bookmark], changed: Container[str] = ()
    ) -> list[Bookmark]:
        """The bookmarks of logs that were being written here, and are now under no name."""
        folder = place_of(self.name) + "/"
        return [
            mark
            for mark in self._marks
            if mark.name.startswith(folder) and (mark.name not in present or mark.name in changed)
            if mark.format and not mark.finished and mark not in found and may_rotate(mark.name)
        ]

    def _add_archived(
        self, files: dict[Bookmark, list[Entry]], index: Index, stamps: dict[str, Stamp]
    ) -> None:
        sought = list(self._archiving.sought)
        for entry in filter(None, map(entry_at, self._archiving.files())):
            if (name := place_of(entry.name)) not in stamps:
                stamps[name] = entry.stamp
                with suppress(InputError):  # It may be half compressed.
                    if self._seen.get(name) != entry.stamp and read_head(entry).strip():
                        mark = self._bookmark_of(entry, index, sought, None)
                        files.setdefault(mark, []).append(entry)

    def _note_lost(self, mark: Bookmark) -> None:
        was_finished, mark.finished = mark.finished, True
        if not was_finished and Path(mark.name).exists():
            file, folder = shown(mark.name), shown(self.name)
            self._progress.warn("replaced", file=file, rows=mark.rows, folder=folder)

    def _note_gaps(self, followed: dict[str, Bookmark], found: Collection[Bookmark]) -> None:
        """A file that is met under another name takes its bookmark along; any other is lost."""
        for name in {mark.name for mark in found} & followed.keys():
            mark = followed[name]
            is_sought = mark in found or mark in self._archiving.sought
            if not is_sought and is_plain_file(Path(name)):
                self._note_lost(mark)
        for mark in self._archiving.take_lost():
            self._note_lost(mark)

    def _forget_absent(self, present: Collection[str]) -> None:
        """Bounds the memory of a long run. A caller with `passed` drops bookmarks itself."""
        if self._progress.passed is not None:
            names = {mark.name for mark in self._marks}.union(present)
            self._seen = {name: self._seen[name] for name in names & self._seen.keys()}
            return
        inside = (mark for mark in self._marks if mark.name.startswith(place_of(self.name) + "/"))
        gone = [mark for mark in inside if mark.finished or mark.name not in present]
        if forgotten := set(gone[:-REMEMBERED_GONE]):
            self._marks[:] = [mark for mark in self._marks if mark not in forgotten]


def digest(name: str, stamp: Stamp, options: ReadOptions) -> str:
    text = ascii((name, stamp, options.input_format))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
