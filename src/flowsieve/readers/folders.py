"""Which files of a folder or archive are read, and in what order.

Files with the same header and a like name are taken to be of one kind, so only one of them is
examined. A connection log that cannot be read is always chosen, so that reading it says why.
"""

import math
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from io import BytesIO

import numpy as np

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.file_names import (
    is_named_connection_log,
    is_named_other_log,
    series_of,
)
from flowsieve.readers.joining import Text, parse_together
from flowsieve.readers.merging import opening_times
from flowsieve.readers.registry import TABLE_FORMATS, UnknownFormat, recognise
from flowsieve.readers.sources import HEAD_BYTES, Entry, shown
from flowsieve.records.connections import FAMILY
from flowsieve.records.errors import InputError
from flowsieve.records.outputs import kind_of_file, kind_of_head
from flowsieve.records.records import Records, join_batches

SMALL_BYTES = 2 << 20
"""Unpacked. Files up to this size are parsed together; for larger ones it would save little."""
KEPT_BYTES = 128 << 20
"""This much of the small files is kept from the glance, and so is read only once."""
OPENING_BYTES = (300, 4_000, 32_000)
"""How much of each log is parsed to learn when it begins; more if that shows nothing."""
_FILES_AT_ONCE = 2_000
"""Whose openings are parsed in one call. It bounds the memory."""


class Kind(Enum):
    LOG = auto()
    """Connections, or a sensor's log that has none as yet."""
    EXTRACT = auto()
    """Connections that `extract` wrote, perhaps from the files beside it."""
    KNOWN = auto()
    """Other records: traces, a known layout, a workbook."""
    TEXT = auto()
    """Text with separators, of no known layout: perhaps only notes beside the records."""
    DAMAGED = auto()
    UNKNOWN = auto()
    OTHER = auto()
    """Empty, another of a sensor's logs, or one of flowsieve's other outputs."""


@dataclass(slots=True)
class Glance:
    """What a file's first bytes show."""

    entry: Entry
    kind: Kind
    format: Format | None = None
    layout: tuple | None = None
    """Equal for files whose lines can be parsed together."""
    size: int | None = None
    """Unpacked, if it is small and ends with a whole line."""
    text: Text | None = None
    """All of such a file, while `KEPT_BYTES` last."""
    tabs: int = 0
    """In its first line that is no comment."""
    fingerprint: int = 0
    """Equal for copies."""
    start: float = -math.inf
    """When its connections begin, if that is known."""

    def whole_text(self) -> Text:
        text, self.text = self.text, None
        return text or Text.of(shown(self.entry.name), self.entry.peek(SMALL_BYTES)[0])


def choose(glances: Sequence[Glance]) -> list[Glance]:
    """The files to read: logs and known records, or else extracted tables, or else other text."""
    kinds = {glance.kind for glance in glances}
    wanted = {Kind.LOG, Kind.KNOWN}
    if kinds.isdisjoint(wanted):
        wanted.add(Kind.EXTRACT)
    if kinds.isdisjoint({Kind.LOG, Kind.EXTRACT, Kind.KNOWN}):
        wanted.add(Kind.TEXT)
    logs = [glance for glance in glances if glance.kind is Kind.LOG]
    has_doubts = not kinds.isdisjoint({Kind.TEXT, Kind.UNKNOWN})
    series = {series_of(log.entry.name) for log in logs} if has_doubts else set()
    tabs = {log.tabs for log in logs} - {0}

    def is_damaged_log(glance: Glance) -> bool:
        name = glance.entry.name
        if glance.kind is Kind.DAMAGED:
            return not is_named_other_log(name)
        return glance.kind in (Kind.TEXT, Kind.UNKNOWN) and (
            is_named_connection_log(name)
            or series_of(name) in series
            or (glance.tabs in tabs and not is_named_other_log(name))
        )

    return [glance for glance in glances if glance.kind in wanted or is_damaged_log(glance)]


def glance_at(entries: Iterable[Entry], options: ReadOptions) -> list[Glance]:
    """Find each file's kind, format and start from its first bytes. Bad content never raises."""
    options = replace(options, strict_labels=False)
    label = (options.label or "label").lower().encode()
    glances, room = [], KEPT_BYTES
    examples: dict[tuple, Glance] = {}
    undated: dict[tuple, list[Glance]] = defaultdict(list)
    openings: dict[tuple, list[Text]] = defaultdict(list)
    for entry in entries:
        try:
            content, is_whole = (b"", False) if entry.is_pipe else entry.peek(SMALL_BYTES)
        except InputError:
            glances.append(Glance(entry, Kind.DAMAGED))
            continue
        text = Text.of(shown(entry.name), content)
        opening = text.first(OPENING_BYTES[0])
        is_labelled = not text.header and label in opening.body.lower()
        layout = series_of(entry.name), text.layout, is_labelled
        if example := examples.get(layout):
            glance = Glance(entry, example.kind, example.format, layout, tabs=example.tabs)
            if glance.kind in (Kind.LOG, Kind.EXTRACT):
                undated[layout].append(glance)
                openings[layout].append(opening)
        elif _represents_layout(glance := _examine(entry, content, is_whole, options), text):
            examples[layout], glance.layout = glance, layout
        if is_whole and glance.layout and glance.kind is not Kind.OTHER and content[-1:] == b"\n":
            glance.size = len(content)
            if (room := room - len(content)) > 0:
                glance.text = text
        glance.fingerprint = hash((entry.size, content[:1024]))
        glances.append(glance)
    for layout, alike in undated.items():
        for first in range(0, len(alike), _FILES_AT_ONCE):
            part = slice(first, first + _FILES_AT_ONCE)
            _date(alike[part], openings[layout][part], options)
    return glances


def _represents_layout(glance: Glance, text: Text) -> bool:
    """Whether other files of this layout can be given this file's kind without being examined.

    JSON has no header, so a file of other events says nothing about the next one.
    """
    if not (glance.format and text.body):
        return False
    if glance.kind is Kind.OTHER:
        return is_named_other_log(text.name) or (bool(text.header) and b"\n#" not in text.body)
    return bool(glance.format.parser or glance.format.read_many)


def _date(glances: list[Glance], openings: list[Text], options: ReadOptions) -> None:
    """Find when each of some like logs begins."""
    format = glances[0].format
    assert format
    for size in OPENING_BYTES:
        if not glances:
            return
        if size != OPENING_BYTES[0]:
            openings = [(each.text or each.whole_text()).first(size) for each in glances]
        if parsed := parse_together(openings, format, options):
            for glance, start in zip(glances, opening_times(*parsed).tolist(), strict=True):
                glance.start = -math.inf if math.isnan(start) else start
            pairs = zip(glances, openings, strict=True)
            glances = [glance for glance, text in pairs if glance.start == -math.inf and text.body]
    for glance in glances:
        glance.start = _examine(glance.entry, *glance.entry.peek(SMALL_BYTES), options).start


def _examine(entry: Entry, content: bytes, is_whole: bool, options: ReadOptions) -> Glance:
    head, name = content[:HEAD_BYTES], shown(entry.name)
    is_whole &= len(content) <= HEAD_BYTES
    first_row = next((line for line in head.split(b"\n", 20) if line[:1] != b"#"), b"")
    glance = Glance(entry, Kind.OTHER, tabs=first_row.count(b"\t"))
    output = kind_of_file(entry.name) if head.startswith(b"PAR1") else kind_of_head(head)
    if not head.strip() or output not in (None, "connections"):
        return glance
    try:
        format = recognise(head, name, options)
    except InputError as error:
        return replace(
            glance, kind=Kind.UNKNOWN if isinstance(error, UnknownFormat) else Kind.DAMAGED
        )
    if options.input_format and not format.recognises(head):
        return replace(glance, kind=Kind.UNKNOWN)
    is_table = format in TABLE_FORMATS
    glance.format, glance.kind = format, Kind.TEXT if is_table and format.parser else Kind.KNOWN
    if records := _first_records(name, head, is_whole, format, options):
        glance.kind = _kind_of(records[0], format, is_whole)
        start = opening_times(records[0], np.array([len(records[0])]))[0]
        glance.start = -math.inf if math.isnan(start) else start
    return replace(glance, kind=Kind.EXTRACT) if output else glance


def _first_records(
    name: str, head: bytes, is_whole: bool, format: Format, options: ReadOptions
) -> list[Records]:
    """One batch, or none if they cannot be had. Any error comes again if the file is read."""
    try:
        if format.parser:
            lines = head + b"\n" if is_whole else head[: head.rfind(b"\n") + 1]
            parser = format.parser(name, head, options)
            return [join_batches([parser.parse(lines.removeprefix(BOM_UTF8)), parser.parse(b"")])]
        if format.read and format not in TABLE_FORMATS:
            return [*format.read(Source(name, head, BytesIO(head)), options)][:1]
    except InputError:
        pass
    return []


def _kind_of(records: Records, format: Format, is_whole: bool) -> Kind:
    if format not in TABLE_FORMATS:
        has_only_others = records.counts and not len(records) and records.skipped.is_empty()
        is_settled = format.parser and (is_whole or format.has_one_kind)
        return Kind.OTHER if has_only_others and is_settled else Kind.LOG
    if records.schema.family != "table":
        return Kind.LOG if records.schema.family == FAMILY else Kind.KNOWN
    has_numbers = any(values.dtype.is_float() and values.count() for values in records.table)
    return Kind.TEXT if has_numbers else Kind.UNKNOWN
