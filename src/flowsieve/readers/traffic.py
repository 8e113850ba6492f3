"""Whatever a user gives, as batches of `Traffic`: `traffic_files`, then `read_traffic` on each."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

import polars as pl

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.lines import file_batches, whole_lines
from flowsieve.readers.registry import recognise
from flowsieve.readers.tables.frames import read_frame
from flowsieve.readers.traffic_batches import NO_TRAFFIC, TrafficFormat, TrafficParser, as_traffic
from flowsieve.readers.traffic_files import TrafficFile, check_family, traffic_files
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic

__all__ = ["TrafficFile", "read_traffic", "traffic_files", "within_span"]

_ENOUGH_DAMAGE = 100_000
"""With this many damaged rows, a mostly damaged file is given up."""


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
            if damaged > max(rows, _ENOUGH_DAMAGE):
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


def _batches_of(file: TrafficFile, options: ReadOptions) -> Iterator[Traffic]:
    if file.frame is not None:
        yield from map(as_traffic, read_frame(file.frame, options))
        return
    with ExitStack() as stack:
        sources = file.sources(stack)
        source = next(sources)
        format = recognise(source.head, source.name, options)
        parser = format.parser and format.parser(source.name, source.head, options)
        if isinstance(format, TrafficFormat) and format.traffic_many:
            yield from format.traffic_many(chain([source], sources), options)
        elif isinstance(format, TrafficFormat) and format.traffic:
            yield from format.traffic(source, options)
        elif isinstance(parser, TrafficParser):
            try:
                yield from map(parser.parse_traffic, whole_lines(source))
            except InputError:
                yield parser.parse_traffic(b"")  # What it was holding back came before the damage.
                raise
            yield parser.parse_traffic(b"")
        else:
            for records in file_batches(source, format, options):
                check_family(records, source.name)
                yield as_traffic(records)
