"""What the first bytes of some files show: their kind, their format and when they begin.

Files with the same header and a like name are taken to be of one kind, so only one of them is
examined. With `hunting`, logs of names and of open connections count, and tables do not.
"""

import math
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from io import BytesIO
from pathlib import Path

import numpy as np

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.file_names import log_named, series_of
from flowsieve.readers.joining import Text, parse_together
from flowsieve.readers.lines import file_batches
from flowsieve.readers.merging import opening_times
from flowsieve.readers.registry import TABLE_FORMATS, UnknownFormat, recognise
from flowsieve.readers.sensors.zeek import ZEEK, ZeekLog
from flowsieve.readers.sensors.zeek_logs import CONN, CONNECTION_LOGS, EVENT_FIELDS, OTHER
from flowsieve.readers.sources import HEAD_BYTES, Entry, shown
from flowsieve.readers.traffic_batches import TrafficFormat
from flowsieve.records.connections import FAMILY
from flowsieve.records.errors import InputError
from flowsieve.records.outputs import kind_of_file, kind_of_head
from flowsieve.records.records import Records, join_batches

SMALL_BYTES = 2 << 20
"""Unpacked. Files up to this size are parsed together; for larger ones it would save little."""
SMALL_HUNTED_BYTES = 1 << 20
"""The same for a hunt, whose fixed cost for each file is about half this many bytes."""
KEPT_BYTES = 128 << 20
"""This much of the small files is kept from the glance, and so is read only once."""
OPENING_BYTES = (300, 4_000, 32_000)
"""How much of each log is parsed to learn when it begins; more if that shows nothing."""
_FILES_AT_ONCE = 2_000
"""Whose openings are parsed in one call. It bounds the memory."""
WHAT_IS_HUNTED = (
    "Give Zeek's conn, dns, ssl or http logs, Suricata's eve.json, flow logs or captures."
)


class Kind(Enum):
    LOG = auto()
    """A sensor's log that is of use, or that may come to be."""
    EXTRACT = auto()
    """Connections that `extract` wrote, perhaps from the files beside it."""
    KNOWN = auto()
    """Other records: flows, traces, a known layout, a workbook."""
    TEXT = auto()
    """Text with separators, of no known layout: perhaps only notes beside the records."""
    DAMAGED = auto()
    UNKNOWN = auto()
    OTHER = auto()
    """Empty, another of a sensor's logs, or one of flowsieve's other outputs."""


TIMED = (Kind.LOG, Kind.EXTRACT)
"""The kinds that are read in order of time."""


@dataclass(slots=True, eq=False)
class Glance:
    entry: Entry
    kind: Kind = Kind.OTHER
    format: Format | None = None
    problem: str | None = None
    """Why it cannot be read, in a sentence that names it."""
    has_connections: bool = True
    has_events: bool = True
    """Both are true where the head cannot tell."""
    tabs: int = 0
    """In its first line that is no comment."""
    layout: tuple | None = None
    """Equal for files whose lines can be parsed together."""
    opening: Text | None = None
    """The first lines of a file that has a layout."""
    size: int | None = None
    """Of such a file, unpacked, if it is small and ends with a whole line."""
    text: Text | None = None
    """All of that small file, while `KEPT_BYTES` last."""
    fingerprint: int = 0
    """Equal for copies."""
    start: float = -math.inf
    """When its connections begin, if `find_starts` has found that."""

    def whole_text(self) -> Text:
        text, self.text = self.text, None
        return text or Text.of(shown(self.entry.name), self.entry.peek(SMALL_BYTES)[0])


def logs_read(hunting: bool) -> set[str]:
    """The names of the Zeek logs that are read."""
    return {*CONNECTION_LOGS, *EVENT_FIELDS} if hunting else {CONN}


def check_family(records: Records, name: str) -> Records:
    """The same records, if they are connections."""
    if records.schema.family != FAMILY:
        raise InputError(
            f"{name}: these {records.schema.format} records are not connections. {WHAT_IS_HUNTED}"
        )
    return records


def glance_at(entries: Iterable[Entry], options: ReadOptions, hunting: bool) -> list[Glance]:
    """A glance for each entry. Bad content never raises."""
    options = replace(options, strict_labels=False)
    label = (options.label or "label").lower().encode()
    most, room = (SMALL_HUNTED_BYTES, 0) if hunting else (SMALL_BYTES, KEPT_BYTES)
    glances, examples = [], dict[tuple, Glance]()
    for entry in entries:
        try:
            content, is_whole = (b"", False) if entry.is_pipe else entry.peek(most)
        except InputError as error:
            glances.append(Glance(entry, Kind.DAMAGED, problem=str(error)))
            continue
        text = Text.of(shown(entry.name), content)
        opening = text.first(OPENING_BYTES[0])
        is_labelled = not text.header and label in opening.body.lower()
        layout = series_of(entry.name), text.layout, is_labelled
        has_rows = bool(text.body) and not text.has_comments
        if has_rows and layout in examples:
            glance = replace(examples[layout], entry=entry)
        else:
            glance = _examine(entry, content, is_whole, options, hunting)
            if has_rows and _is_example(glance, text, hunting):
                examples[layout] = replace(glance)
        if has_rows and layout in examples and glance.kind is not Kind.OTHER:
            glance.layout, glance.opening = layout, opening
            if is_whole and content.endswith(b"\n"):
                glance.size, room = len(content), room - len(content)
                glance.text = text if room > 0 else None
        glance.fingerprint = hash((entry.size, content[:1024]))
        glances.append(glance)
    return glances


def find_starts(glances: Iterable[Glance], options: ReadOptions) -> None:
    """Set each log's `start`. It costs a parse for each layout, and for each file that has none."""
    options, layouts = replace(options, strict_labels=False), defaultdict(list)
    for glance in glances:
        if glance.kind in TIMED:
            layouts[glance.layout].append(glance)
    for alike in layouts.values():
        for first in range(0, len(alike), _FILES_AT_ONCE):
            with suppress(InputError):  # Rotation has removed one. Reading it says so.
                _find_starts(alike[first : first + _FILES_AT_ONCE], options)


def _find_starts(glances: list[Glance], options: ReadOptions) -> None:
    openings = [glance.opening for glance in glances if glance.opening]
    for size in OPENING_BYTES if openings else ():
        if not (glances and (format := glances[0].format)):
            return
        if size != OPENING_BYTES[0]:
            openings = [(each.text or each.whole_text()).first(size) for each in glances]
        if parsed := parse_together(openings, format, options):
            for glance, start in zip(glances, opening_times(*parsed).tolist(), strict=True):
                glance.start = start
            glances = [glance for glance in glances if glance.start == -math.inf]
    for glance in glances:
        records = _first_records(glance, *glance.entry.peek(HEAD_BYTES), options)
        if records is not None:
            glance.start = opening_times(records, np.array([len(records)]))[0]


def _is_example(glance: Glance, text: Text, hunting: bool) -> bool:
    """Whether other files of this layout can be given this file's kind without being examined."""
    if glance.problem or not (glance.format and (glance.format.parser or glance.format.read_many)):
        return False
    if text.header:
        return True
    # JSON has no header, so only its name can vouch for the events in the next file.
    if glance.kind is Kind.OTHER:
        return log_named(text.name) not in ("", CONN)
    return bool(log_named(text.name)) or not (hunting and glance.format is ZEEK)


def _examine(
    entry: Entry, content: bytes, is_whole: bool, options: ReadOptions, hunting: bool
) -> Glance:
    head, name = content[:HEAD_BYTES], shown(entry.name)
    first_row = next((line for line in head.split(b"\n", 20) if line[:1] != b"#"), b"")
    glance = Glance(entry, tabs=first_row.count(b"\t"))
    output = kind_of_file(entry.name) if head.startswith(b"PAR1") else kind_of_head(head)
    if entry.is_pipe:
        return replace(glance, kind=Kind.UNKNOWN)
    try:
        # Nothing but zeros is a log that was lost, and not an empty one.
        is_empty = not head.strip() and not entry.open(HEAD_BYTES).head.strip()
        if is_empty or output not in (None, "connections"):
            return glance
        glance.format = format = recognise(head, name, options)
        if options.input_format and not entry.is_named and not format.recognises(head):
            return replace(glance, kind=Kind.UNKNOWN)
        if format is ZEEK:
            return _zeek_glance(glance, ZeekLog(name, head, options).logs_in(head), head, hunting)
    except InputError as error:
        kind = Kind.UNKNOWN if isinstance(error, UnknownFormat) else Kind.DAMAGED
        return replace(glance, kind=kind, problem=str(error))
    glance.kind = _kind_of(glance, head, is_whole and head == content, options, hunting)
    glance.has_events = format not in TABLE_FORMATS
    if hunting and glance.kind is not Kind.LOG and not isinstance(format, TrafficFormat):
        try:
            check_family(next(file_batches(entry.open(skip_zeros=True), format, options)), name)
        except InputError as error:
            return replace(glance, kind=Kind.UNKNOWN, problem=str(error))
        glance.kind = Kind.KNOWN
    return replace(glance, kind=Kind.EXTRACT) if output else glance


def _zeek_glance(glance: Glance, logs: set[str], head: bytes, hunting: bool) -> Glance:
    if read := logs & logs_read(hunting):
        glance.has_connections = not read.isdisjoint(CONNECTION_LOGS)
        glance.has_events = not read.isdisjoint(EVENT_FIELDS)
    # Logs that were joined into one file may start with one of no use.
    is_named_for_it = any(log == OTHER or log in Path(glance.entry.name).name for log in logs)
    may_follow = len(head) == HEAD_BYTES and not is_named_for_it if hunting else not logs
    return replace(glance, kind=Kind.LOG) if read or may_follow else glance


def _kind_of(
    glance: Glance, head: bytes, is_whole: bool, options: ReadOptions, hunting: bool
) -> Kind:
    format = glance.format
    assert format
    if format not in TABLE_FORMATS:
        if format.read_many:
            return Kind.KNOWN
        may_be_other = format.parser and is_whole and not hunting
        if not may_be_other or (records := _first_records(glance, head, True, options)) is None:
            return Kind.LOG
        has_only_others = records.counts and not len(records) and records.skipped.is_empty()
        return Kind.OTHER if has_only_others else Kind.LOG
    if (records := _first_records(glance, head, is_whole, options)) is None:
        return Kind.TEXT if format.parser else Kind.KNOWN
    if records.schema.family != "table":
        return Kind.LOG if records.schema.family == FAMILY else Kind.KNOWN
    has_numbers = any(values.dtype.is_float() and values.count() for values in records.table)
    return Kind.TEXT if has_numbers else Kind.UNKNOWN


def _first_records(
    glance: Glance, head: bytes, is_whole: bool, options: ReadOptions
) -> Records | None:
    """The records in the head; None on an error, which comes again if the file is read."""
    name, format = shown(glance.entry.name), glance.format
    with suppress(InputError):
        if format and format.parser:
            lines = head + b"\n" if is_whole else head[: head.rfind(b"\n") + 1]
            parser = format.parser(name, head, options)
            return join_batches([parser.parse(lines.removeprefix(BOM_UTF8)), parser.parse(b"")])
        if format and format.read and format not in TABLE_FORMATS:
            return next(format.read(Source(name, head, BytesIO(head)), options), None)
    return None
