"""The one path from whatever a user gives to batches of records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

from flowsieve.readers.checks import InputChecks, checked_file
from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.folders import choose_files
from flowsieve.readers.lines import whole_lines
from flowsieve.readers.registry import recognise
from flowsieve.readers.roles import with_roles
from flowsieve.readers.sources import Entry, entries_at
from flowsieve.readers.tables.frames import FRAME_NAME, is_frame, read_frame
from flowsieve.readers.times import parse_moment
from flowsieve.records.errors import InputError
from flowsieve.records.labels import normal_labels
from flowsieve.records.records import Records, join_batches


def read(
    source: Any,
    *,
    input_format: str | None = None,
    label: str | None = None,
    normal: str | int | Iterable[str | int] | None = None,
    roles: Mapping[str, str] | None = None,
    since: str | float | date | None = None,
    until: str | float | date | None = None,
    strict_labels: bool = True,
) -> Records:
    """Read a path, a pandas or Polars frame, or a list of them, all of one kind of record.

    A path is a file, a folder, a gzip or zip file, or "-" for standard input. The format is
    recognised from the content unless `input_format` names it. `label` names the label column
    and `normal` its normal value, or a list of them; without `strict_labels`, unclear labels are
    read as none. `roles` overrides what columns of a table are taken for: `{"port": "category"}`.
    Records are kept from `since` up to, but not including, `until`.

    Damaged rows are listed in `Records.skipped`. Input that cannot be used raises `InputError`.
    """
    options = ReadOptions(
        input_format,
        None if label is None else str(label),
        normal_labels(normal),
        parse_moment(since),
        parse_moment(until),
        strict_labels,
        roles={str(name): str(role) for name, role in (roles or {}).items()},
    )
    return join_batches(stream(source, options))


def stream(sources: Any, options: ReadOptions) -> Iterator[Records]:
    """What `read` reads, in batches of a bounded size. A batch may hold only skipped rows."""
    checks = InputChecks(options)
    for source in _listed(sources):
        if is_frame(source):
            batches = checked_file(FRAME_NAME, read_frame(source, checks.options))
        else:
            batches = _read_path(source, checks)
        for batch in map(checks.admit, batches):
            yield with_roles(batch, options)
    checks.finish()


def as_batches(given: Any, options: ReadOptions) -> Iterable[Records]:
    """Records, batches of them, or anything that `read` takes."""
    if isinstance(given, Records):
        return [given]
    is_read = isinstance(given, list | tuple) and given and isinstance(given[0], Records)
    return given if is_read or isinstance(given, Iterator) else stream(given, options)


def _listed(sources: Any) -> list[Any]:
    is_one = isinstance(sources, str | bytes) or is_frame(sources)
    listed = [sources] if is_one or not isinstance(sources, Iterable) else list(sources)
    if not listed:
        raise InputError("There is nothing to read. Give at least one file.")
    for source in listed:
        if not (isinstance(source, str | os.PathLike) or is_frame(source)):
            raise InputError(
                f"Cannot read a {type(source).__name__}. Give a path, or a pandas or Polars frame."
            )
    return listed


def _read_path(path: str | os.PathLike[str], checks: InputChecks) -> Iterator[Records]:
    with entries_at(path) as found:
        if isinstance(found, Entry):
            yield from _read_files([found], checks, may_be_empty=False)
            return
        chosen = choose_files(found, checks.options)
        others = sorted({entry.name for entry in found} - {entry.name for entry in chosen})
        counts = {}
        if others:
            example = Path(others[0]).name
            counts[f"copies and files of other kinds passed over, such as {example}"] = len(others)
        rows = 0
        for batch in _read_files(chosen, checks, may_be_empty=True):
            yield replace(batch, counts={**batch.counts, **counts})
            rows, counts = rows + len(batch), {}
        if not rows:
            raise InputError(
                f"{os.fspath(path)}: no records in any of its {len(found):,} files. "
                "Give one of the files to see why."
            )


def _read_files(entries: list[Entry], checks: InputChecks, may_be_empty: bool) -> Iterator[Records]:
    def format_of(source: Source) -> Format:
        return recognise(source.head, source.name, checks.options)

    for format, sources in groupby((entry.open() for entry in entries), format_of):
        if format.read_many:
            yield from checked_file(entries[0].name, format.read_many(sources, checks.options))
            continue
        for source in sources:
            batches = _batches(source, format, checks.options)
            yield from checked_file(source.name, batches, may_be_empty)


def _batches(source: Source, format: Format, options: ReadOptions) -> Iterator[Records]:
    if format.read:
        yield from format.read(source, options)
    elif format.parser:
        parser = format.parser(source.name, source.head, options)
        yield from map(parser.parse, whole_lines(source))
        yield parser.parse(b"")
