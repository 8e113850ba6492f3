"""Whatever a user gives, as batches of `Traffic`: `traffic_files`, then `read_traffic` on each."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from flowsieve.readers.contract import Format, ReadOptions, Source
from flowsieve.readers.glances import SMALL_HUNTED_BYTES, check_family
from flowsieve.readers.joining import Text
from flowsieve.readers.lines import count_byte, file_batches, whole_lines
from flowsieve.readers.registry import recognise
from flowsieve.readers.sensors.zeek import ZeekLog
from flowsieve.readers.sources import BLOCK_BYTES, HEAD_BYTES, entry_at
from flowsieve.readers.tables.frames import read_frame
from flowsieve.readers.traffic_batches import NO_TRAFFIC, TrafficFormat, TrafficParser, as_traffic
from flowsieve.readers.traffic_files import (
    TrafficFile,
    layout_of,
    traffic_files,
)
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.factors import NAME
from flowsieve.records.limits import MAX_DAMAGED_ROWS
from flowsieve.records.traffic import Traffic

__all__ = ["TrafficFile", "read_files", "read_traffic", "traffic_files", "within_span"]

_RETRIED_PARTS = 16
"""More than halves, so that logs which are all damaged are parsed only a few times over."""


def read_traffic(file: TrafficFile, options: ReadOptions) -> Iterator[Traffic]:
    """One file's batches, of a bounded size. A damaged file ends with a warning, not an error."""
    options = replace(options, strict_labels=False)
    if file.counts:
        yield replace(NO_TRAFFIC, counts=file.counts)
    rows = damaged = 0
    first_damage, problem = None, file.problem
    try:
        for batch in () if problem else _batches_of(file, options):
            rows += batch.connections.height + batch.events.height
            damaged += batch.skipped.height
            first_damage = first_damage or next(batch.skipped.iter_rows(named=True), None)
            yield within_span(batch, options)
            if damaged > max(rows, MAX_DAMAGED_ROWS):
                raise InputError(f"{file.name}: most of its rows are damaged.")
    except InputError as error:
        problem = str(error)
    values = {"file": file.name, "rows": rows, "only_names": not file.has_connections}
    if problem:
        yield replace(
            NO_TRAFFIC, warnings=(Diagnostic("reading.stopped", {**values, "problem": problem}),)
        )
    elif first_damage and (damaged > rows or not file.has_connections):
        values |= {"damaged": damaged, "line": first_damage["line"]}
        values["reason"] = first_damage["reason"]
        yield replace(NO_TRAFFIC, warnings=(Diagnostic("reading.damaged_rows", values),))


def read_files(files: Iterable[TrafficFile], options: ReadOptions) -> Iterator[Traffic]:
    """The rows and warnings of `read_traffic` on each, in another order: small logs are joined."""
    alike: dict[object, list[TrafficFile]] = {}
    for file in files:
        if file.layout is None or file.counts:
            yield from read_traffic(file, options)
        else:
            alike.setdefault(file.layout, []).append(file)
    for group in alike.values():
        held: dict[TrafficFile, Text] = {}
        size = 0
        for file in group:
            if text := _text_of(file):
                held[file] = text
                size += len(text.body)
            else:
                yield from read_traffic(file, options)
            if held and (size >= BLOCK_BYTES or file is group[-1]):
                yield from _read_joined(held, options)
                held, size = {}, 0


def _text_of(file: TrafficFile) -> Text | None:
    """None if it has grown, changed or gone since it was listed."""
    with suppress(InputError):  # Reading it alone words the error.
        if entry := entry_at(file.places[0][0]):
            content, is_whole = entry.peek(SMALL_HUNTED_BYTES)
            text = Text.of(file.name, content)
            if is_whole and content.endswith(b"\n") and not text.has_comments:
                return text if layout_of(text) == file.layout else None
    return None


def _read_joined(held: dict[TrafficFile, Text], options: ReadOptions) -> Iterator[Traffic]:
    """As one text if every line is a sound row, and otherwise in parts, down to single files."""
    texts = list(held.values())
    if len(texts) == 1:
        yield from read_traffic(next(iter(held)), options)
        return
    lines = np.array([count_byte(text.body, "\n") for text in texts])
    content = b"".join([texts[0].header, *(text.body for text in texts)])
    try:
        batch = ZeekLog(texts[0].name, content[:HEAD_BYTES], options).parse_traffic(content)
    except InputError:
        batch = None
    if not batch or len(batch.skipped) or len(batch.connections) + len(batch.events) != lines.sum():
        step = -(-len(texts) // _RETRIED_PARTS)
        for start in range(0, len(texts), step):
            yield from _read_joined(dict(islice(held.items(), start, start + step)), options)
        return
    names, before = pl.Series([text.name for text in texts], dtype=NAME), np.cumsum(lines) - lines
    files = np.repeat(np.arange(len(texts), dtype=np.uint32), lines)

    def traced(rows: pl.DataFrame) -> pl.DataFrame:
        numbers = rows["row"].to_numpy()
        owners = files[numbers - 1]
        return rows.with_columns(file=names.gather(owners), row=numbers - before[owners])

    yield within_span(Traffic(traced(batch.connections), traced(batch.events)), options)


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


def file_traffic(
    first: Source, format: Format, options: ReadOptions, more: Iterable[Source] = ()
) -> Iterator[Traffic]:
    """All of a finished file, and of any `more` whose flows are to be paired with its own."""
    parser = format.parser and format.parser(first.name, first.head, options)
    if isinstance(format, TrafficFormat) and format.traffic_many:
        yield from format.traffic_many(chain([first], more), options)
    elif isinstance(format, TrafficFormat) and format.traffic:
        yield from format.traffic(first, options)
    elif isinstance(parser, TrafficParser):
        try:
            yield from map(parser.parse_traffic, whole_lines(first))
        except InputError:
            yield parser.parse_traffic(b"")  # What it was holding back came before the damage.
            raise
        yield parser.parse_traffic(b"")
    else:
        for records in file_batches(first, format, options):
            yield as_traffic(check_family(records, first.name))


def _batches_of(file: TrafficFile, options: ReadOptions) -> Iterator[Traffic]:
    if file.frame is not None:
        return map(as_traffic, read_frame(file.frame, options))
    first = next(sources := file.sources())
    return file_traffic(first, recognise(first.head, first.name, options), options, sources)
