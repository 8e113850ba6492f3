"""Whatever a user gives, as files that can each be read alone into batches of `Traffic`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.folders import _is_packed_copy
from flowsieve.readers.lines import whole_lines
from flowsieve.readers.reading import _batches, _listed
from flowsieve.readers.registry import TABLE_FORMATS, recognise
from flowsieve.readers.sensors.zeek import ZEEK, ZeekLog
from flowsieve.readers.sensors.zeek_logs import CONNECTION_LOGS, EVENT_FIELDS, log_in_name
from flowsieve.readers.sources import HEAD_BYTES, Entry, entries_at, shown
from flowsieve.readers.tables.frames import FRAME_NAME, is_frame, read_frame
from flowsieve.readers.traffic_batches import TrafficFormat, TrafficParser, as_traffic
from flowsieve.records.connections import FAMILY
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic

_ENOUGH_DAMAGE = 100_000
"""With this many damaged rows, a mostly damaged file is given up."""
_WHAT_IS_READ = (
    "Give Zeek's conn, dns, ssl or http logs, Suricata's eve.json, flow logs or captures."
)


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """One file, or one frame. It can be pickled, and is opened only by `read_traffic`."""

    name: str
    size: int
    """In bytes, as stored; 0 for a pipe."""
    origin: Any = field(repr=False)
    """The path of the file or of its archive, or the frame."""
    has_connections: bool = True
    has_events: bool = True
    """Both are as far as the file's head shows, and true where it cannot tell."""
    problem: str | None = None
    """Why it cannot be read at all. Reading it gives only a warning."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Of the files beside it that were passed over, to go out with its first batch."""


def traffic_files(sources: Any, options: ReadOptions) -> list[TrafficFile]:
    """The files that hold connections or events, among anything that `read` takes.

    Only their heads are read. Raises `InputError` if a source is missing, or if none is usable.
    """
    if (options.since or float("-inf")) >= (options.until or float("inf")):
        raise InputError("--since must be earlier than --until.")
    options = replace(options, strict_labels=False)
    files: list[TrafficFile] = []
    entries: dict[str, tuple[Entry, bool]] = {}
    with ExitStack() as stack:
        for source in _listed(sources):
            if is_frame(source):
                _check_family(next(read_frame(source, options)), FRAME_NAME)
                files.append(TrafficFile(FRAME_NAME, 0, source, has_events=False))
                continue
            found = stack.enter_context(entries_at(source))
            for entry in [found] if isinstance(found, Entry) else found:
                entries.setdefault(entry.name, (entry, isinstance(found, Entry)))
        by_name = {name: entry for name, (entry, _) in entries.items()}
        passed = []
        for entry, is_named in entries.values():
            file = None if _is_copy(entry, by_name) else _describe(entry, options, is_named)
            files += [file] if file else []
            passed += [] if file else [entry.name]
    if all(file.problem for file in files):
        place = ", ".join(os.fspath(source) for source in _listed(sources)[:3])
        nothing = f"{place}: no connections or names in it. {_WHAT_IS_READ}"
        raise InputError(files[0].problem if files else nothing)
    if passed:
        what = f"copies and files of other kinds passed over, such as {Path(passed[0]).name}"
        files[0] = replace(files[0], counts={shown(what): len(passed)})
    return files


def read_traffic(file: TrafficFile, options: ReadOptions) -> Iterator[Traffic]:
    """One file's batches, of a bounded size. A damaged file ends with a warning, not an error."""
    options = replace(options, strict_labels=False)
    if file.counts:
        yield Traffic(counts=file.counts)
    rows = damaged = 0
    first_damage, problem = None, file.problem
    try:
        for batch in () if problem else _batches_of(file, options):
            rows += batch.connections.height + batch.events.height
            damaged += batch.skipped.height
            first_damage = first_damage or next(batch.skipped.iter_rows(named=True), None)
            yield within_span(batch, options)
            if damaged > max(rows, _ENOUGH_DAMAGE):
                raise InputError(f"{file.name}: most of its rows are damaged.")
    except InputError as error:
        problem = str(error)
    values = {"file": file.name, "rows": rows, "only_names": not file.has_connections}
    if problem:
        yield Traffic(warnings=(Diagnostic("reading.stopped", {**values, "problem": problem}),))
    elif first_damage and (damaged > rows or not file.has_connections):
        values |= {"damaged": damaged, "line": first_damage["line"]}
        values["reason"] = first_damage["reason"]
        yield Traffic(warnings=(Diagnostic("reading.damaged_rows", values),))


def within_span(batch: Traffic, options: ReadOptions) -> Traffic:
    """What started from `options.since` up to, but not including, `options.until`."""
    if options.since is None and options.until is None:
        return batch
    since = float("-inf") if options.since is None else options.since
    until = float("inf") if options.until is None else options.until
    inside = pl.col("ts").is_between(since, until, closed="left")
    connections, events = batch.connections.filter(inside), batch.events.filter(inside)
    outside = len(batch.connections) + len(batch.events) - len(connections) - len(events)
    counts = {"records outside --since and --until": outside} if outside else {}
    return replace(batch, connections=connections, events=events, counts={**batch.counts, **counts})


def _is_copy(entry: Entry, by_name: dict[str, Entry]) -> bool:
    try:
        return _is_packed_copy(entry, by_name)
    except InputError:
        return False


def _describe(entry: Entry, options: ReadOptions, is_named: bool) -> TrafficFile | None:
    """None for a file of another kind. `is_named` says that the user gave this very file."""
    origin = next(
        p
        for p in (Path(entry.name).expanduser(), *Path(entry.name).expanduser().parents)
        if p.exists()
    )
    if entry.is_pipe:
        if entry.name != "-" and not Path(entry.name).expanduser().exists():
            entry.open()  # Says that there is no such file.
        return TrafficFile(shown(entry.name), 0, entry.name)
    file = TrafficFile(shown(entry.name), origin.stat().st_size, (str(origin), entry.name))
    log = log_in_name(entry.name)
    try:
        source = entry.open(HEAD_BYTES)
        if not source.head.strip():
            return None
        format = recognise(source.head, source.name, options)
        if not is_named and not format.recognises(source.head):
            return None
        if format is ZEEK:
            return _describe_zeek(file, source, options)
        if format.read_many or format in TABLE_FORMATS:
            _check_family(_first_records(source, format, options), file.name)
    except InputError as error:
        is_log = bool(log) and ".log" in entry.name
        if not (is_named or is_log):
            return None
        has_events = log in EVENT_FIELDS
        return replace(
            file, has_connections=not has_events, has_events=has_events, problem=str(error)
        )
    return replace(file, has_events=isinstance(format, TrafficFormat) or format.name == "suricata")


def _describe_zeek(file: TrafficFile, source: Source, options: ReadOptions) -> TrafficFile | None:
    is_whole = len(source.head) < HEAD_BYTES
    lines = source.head + b"\n" if is_whole else source.head[: source.head.rfind(b"\n") + 1]
    logs = ZeekLog(source.name, source.head, options).logs_in(lines)
    has_connections, has_events = (
        not logs.isdisjoint(wanted) for wanted in (CONNECTION_LOGS, EVENT_FIELDS)
    )
    if has_connections or has_events:
        return replace(file, has_connections=has_connections, has_events=has_events)
    # Logs that were joined into one file may start with one of no use.
    is_one_log = is_whole or "other" in logs or any(log in Path(file.name).name for log in logs)
    return None if is_one_log else file


def _first_records(source: Source, format: Format, options: ReadOptions) -> Records:
    if format.read_many:
        return next(iter(format.read_many([source], options)))
    return next(_batches(source, format, options))


def _check_family(records: Records, name: str) -> None:
    if records.schema.family != FAMILY:
        raise InputError(
            f"{name}: these {records.schema.format} records are not connections. {_WHAT_IS_READ}"
        )


def _batches_of(file: TrafficFile, options: ReadOptions) -> Iterator[Traffic]:
    if is_frame(file.origin):
        yield from map(as_traffic, read_frame(file.origin, options))
        return
    place, name = (file.origin, file.origin) if isinstance(file.origin, str) else file.origin
    with entries_at(place) as found:
        entry = found if isinstance(found, Entry) else next(e for e in found if e.name == name)
        source = replace(entry.open(), name=file.name)
        format = recognise(source.head, source.name, options)
        parser = format.parser and format.parser(source.name, source.head, options)
        if isinstance(format, TrafficFormat) and format.traffic:
            yield from format.traffic(source, options)
        elif isinstance(parser, TrafficParser):
            try:
                yield from map(parser.parse_traffic, whole_lines(source))
            except InputError:
                yield parser.parse_traffic(b"")  # What it was holding back came before the damage.
                raise
            yield parser.parse_traffic(b"")
        else:
            for records in _batches(source, format, options):
                _check_family(records, source.name)
                yield as_traffic(records)
