"""The one path from whatever a user gives to batches of records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import chain, groupby
from typing import Any

from flowsieve.readers.checks import InputChecks, checked_file
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.files import read_paths
from flowsieve.readers.roles import with_roles
from flowsieve.readers.tables.frames import FRAME_NAME, is_frame, read_frame
from flowsieve.readers.times import parse_moment
from flowsieve.records.errors import InputError
from flowsieve.records.labels import normal_labels
from flowsieve.records.records import Records, join_batches
from flowsieve.runtime.forks import require_polars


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

    Connection logs come in order of time, merged where they cover the same hours.

    Damaged rows are listed in `Records.skipped`. Input that cannot be used raises `InputError`.
    """
    require_polars()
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
    require_polars()
    return _stream(sources, options)


def _stream(sources: Any, options: ReadOptions) -> Iterator[Records]:
    checks = InputChecks(options)
    for are_frames, alike in groupby(listed_sources(sources), is_frame):
        if are_frames:
            frames = (checked_file(FRAME_NAME, read_frame(each, checks.options)) for each in alike)
            batches: Iterable[Records] = map(checks.admit, chain.from_iterable(frames))
        else:
            batches = read_paths(list(alike), checks)
        yield from (with_roles(batch, options) for batch in batches)
    checks.finish()


def as_batches(given: Any, options: ReadOptions) -> Iterable[Records]:
    """Records, batches of them, or anything that `read` takes."""
    if isinstance(given, Records):
        return [given]
    is_read = isinstance(given, list | tuple) and given and isinstance(given[0], Records)
    return given if is_read or isinstance(given, Iterator) else stream(given, options)


def listed_sources(sources: Any) -> list[Any]:
    """The paths and frames in whatever `read` takes."""
    is_one = isinstance(sources, str | bytes) or is_frame(sources)
    found = [sources] if is_one or not isinstance(sources, Iterable) else list(sources)
    if not found:
        raise InputError("There is nothing to read. Give at least one file.")
    for source in found:
        if not (isinstance(source, str | os.PathLike) or is_frame(source)):
            raise InputError(
                f"Cannot read a {type(source).__name__}. Give a path, or a pandas or Polars frame."
            )
    return found
