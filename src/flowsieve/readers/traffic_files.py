"""Which of the files that a user gives hold traffic, going by their heads."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.file_names import without_copies
from flowsieve.readers.joining import Text
from flowsieve.readers.lines import file_batches
from flowsieve.readers.reading import listed_sources
from flowsieve.readers.registry import TABLE_FORMATS, recognise
from flowsieve.readers.sensors.suricata import SURICATA
from flowsieve.readers.sensors.zeek import JSON_KEY, ZEEK, ZeekLog
from flowsieve.readers.sensors.zeek_logs import CONNECTION_LOGS, EVENT_FIELDS, OTHER, log_in_name
from flowsieve.readers.sources import HEAD_BYTES, Entry, entries_at, shown
from flowsieve.readers.tables.frames import FRAME_NAME, is_frame, read_frame
from flowsieve.readers.traffic_batches import TrafficFormat
from flowsieve.records.connections import FAMILY
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records

SMALL_BYTES = 1 << 20
"""Unpacked. Parsing a file by itself has a fixed cost of about half this many bytes."""
_WHAT_IS_READ = (
    "Give Zeek's conn, dns, ssl or http logs, Suricata's eve.json, flow logs or captures."
)


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What can be read alone: a file, a frame, or all the files of a format that pairs flows.

    It can be pickled, and holds no file open.
    """

    name: str
    """The first file's, if there are several."""
    size: int
    """In bytes, as stored; 0 for a pipe or a frame."""
    places: tuple[tuple[str, str], ...] = ()
    """Each file's path, or that of its archive, and its full name."""
    frame: Any = field(default=None, repr=False)
    has_connections: bool = True
    has_events: bool = True
    """Both are as far as the file's head shows, and true where it cannot tell."""
    problem: str | None = None
    """Why it cannot be read at all. Reading it gives only a warning."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Of the files that were passed over, to go out with this one's first batch."""
    layout: tuple[bytes, str] | None = None
    """Equal for small Zeek logs that can be parsed as one text."""

    @property
    def is_pipe(self) -> bool:
        return not self.size and self.frame is None and not self.problem

    def sources(self, stack: ExitStack) -> Iterator[Source]:
        """Each file, opened when its turn comes. Archives stay open until `stack` closes."""
        opened: dict[str, dict[str, Entry]] = {}
        for path, name in self.places:
            if path not in opened:
                found = stack.enter_context(entries_at(path))
                opened[path] = {e.name: e for e in ([found] if isinstance(found, Entry) else found)}
            if name not in opened[path]:
                raise InputError(f"{name}: it has gone from its archive.")
            yield opened[path][name].open(skip_zeros=True)


def traffic_files(sources: Any, options: ReadOptions) -> list[TrafficFile]:
    """The files that hold connections or events, among anything that `read` takes.

    Only their heads are read. Raises `InputError` if a source is missing, or if none is usable.
    """
    options = replace(options, strict_labels=False)
    listed = listed_sources(sources)
    paths = [os.fspath(source) for source in listed if not is_frame(source)]
    files = [_describe_frame(source, options) for source in listed if is_frame(source)]
    together: dict[str, list[TrafficFile]] = {}
    passed = []
    known: dict[object, TrafficFile | None] = {}
    with ExitStack() as stack:
        for entry, is_named, is_copy in _entries(paths, stack):
            file, format = (None, None) if is_copy else _recalled(entry, options, is_named, known)
            if file is None:
                passed.append(entry.name)
            elif isinstance(format, TrafficFormat) and format.traffic_many:
                together.setdefault(format.name, []).append(file)
            else:
                files.append(file)
    for group in together.values():
        places = tuple(place for file in group for place in file.places)
        files.append(replace(group[0], size=sum(file.size for file in group), places=places))
    if all(file.problem for file in files):
        nothing = f"{', '.join(paths[:3])}: no connections or names in it. {_WHAT_IS_READ}"
        raise InputError(files[0].problem if files else nothing)
    if passed:
        what = f"copies and files of other kinds passed over, such as {Path(passed[0]).name}"
        files[0] = replace(files[0], counts={shown(what): len(passed)})
    return files


def check_family(records: Records, name: str) -> None:
    if records.schema.family != FAMILY:
        raise InputError(
            f"{name}: these {records.schema.format} records are not connections. {_WHAT_IS_READ}"
        )


def _entries(paths: list[str], stack: ExitStack) -> Iterator[tuple[Entry, bool, bool]]:
    """Each file once, with whether the user named that very file, and whether it is a copy."""
    entries: dict[object, tuple[Entry, bool]] = {}
    for path in paths:
        found = stack.enter_context(entries_at(path))
        for entry in [found] if isinstance(found, Entry) else found:
            entries.setdefault(entry.identity or entry.name, (entry, isinstance(found, Entry)))
    originals = {entry.name for entry in without_copies(entry for entry, _ in entries.values())}
    for entry, is_named in entries.values():
        yield entry, is_named, entry.name not in originals


def _describe_frame(frame: Any, options: ReadOptions) -> TrafficFile:
    check_family(next(read_frame(frame, options)), FRAME_NAME)
    return TrafficFile(FRAME_NAME, 0, frame=frame, has_events=False)


def small_text(entry: Entry) -> Text | None:
    """All of a small regular file, if it is whole lines with comments only at its ends."""
    if entry.path is None or entry.size > SMALL_BYTES:
        return None
    try:
        content, is_whole = entry.peek(SMALL_BYTES)
    except InputError:  # Reading it alone words the error.
        return None
    text = Text.of(shown(entry.name), content)
    has_comments = b"#" in text.body and re.search(rb'(?m)^[\s\0"]*#', text.body)
    return text if is_whole and content.endswith(b"\n") and not has_comments else None


def layout_of(text: Text) -> tuple[bytes, str]:
    """All that decides how a Zeek log is parsed: its header or first keys, and its log's name."""
    keys = b"" if text.header else b",".join(JSON_KEY.findall(text.body.partition(b"\n")[0]))
    return keys or text.layout, log_in_name(text.name)


def _recalled(
    entry: Entry, options: ReadOptions, is_named: bool, known: dict[object, TrafficFile | None]
) -> tuple[TrafficFile | None, Format | None]:
    """`describe_entry`, but only once for small Zeek logs that have one header and log name."""
    text, log = small_text(entry), log_in_name(entry.name)
    if text is None or not (b"\n#fields" in text.header or (log and not text.header)):
        return describe_entry(entry, options, is_named)
    layout = layout_of(text)
    if layout not in known:
        file, format = describe_entry(entry, options, is_named)
        # JSON has no header to vouch that the next file is of no use either.
        if format is not ZEEK or not (file or text.header):
            return file, format
        known[layout] = file
    if (file := known[layout]) is None:
        return None, ZEEK
    places = ((entry.name, entry.name),)
    return replace(file, name=text.name, size=entry.size, places=places, layout=layout), ZEEK


def describe_entry(
    entry: Entry, options: ReadOptions, is_named: bool
) -> tuple[TrafficFile | None, Format | None]:
    """No file for one of another kind, unless the user named it or it is named like a log."""
    if entry.is_pipe:
        return TrafficFile(shown(entry.name), 0, ((entry.name, entry.name),)), None
    path = entry.name
    while not Path(path).expanduser().exists():  # A member's name starts with its archive's.
        path = path.rpartition("/")[0]
    file = TrafficFile(shown(entry.name), entry.size, ((path, entry.name),))
    try:
        source = entry.open(HEAD_BYTES, skip_zeros=True)
        if not source.head.strip() and not entry.open(HEAD_BYTES).head.strip():
            return None, None
        format = recognise(source.head, source.name, options)
        if options.input_format and not is_named and not format.recognises(source.head):
            return None, None
        return _with_contents(file, source, format, options), format
    except InputError as error:
        log = log_in_name(entry.name) if ".log" in entry.name else ""
        if not (is_named or log or "eve" in Path(entry.name).name.split(".")[0].split("-")):
            return None, None
        is_names = log in EVENT_FIELDS
        return replace(file, has_connections=not is_names, problem=str(error)), None


def _with_contents(
    file: TrafficFile, source: Source, format: Format, options: ReadOptions
) -> TrafficFile | None:
    if format is SURICATA or isinstance(format, TrafficFormat):
        return file
    if format is not ZEEK:
        if format.read_many:
            check_family(next(iter(format.read_many([source], options))), file.name)
        elif format in TABLE_FORMATS:
            check_family(next(file_batches(source, format, options)), file.name)
        return replace(file, has_events=False)
    logs = ZeekLog(source.name, source.head, options).logs_in(source.head)
    has_connections = not logs.isdisjoint(CONNECTION_LOGS)
    if (has_events := not logs.isdisjoint(EVENT_FIELDS)) or has_connections:
        return replace(file, has_connections=has_connections, has_events=has_events)
    # Logs that were joined into one file may start with one of no use.
    is_named_for_it = any(log == OTHER or log in Path(file.name).name for log in logs)
    return None if is_named_for_it or len(source.head) < HEAD_BYTES else file
