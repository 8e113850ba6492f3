"""Decide once, from a table's header and a sample of its rows, how each column is read."""

from dataclasses import dataclass, replace

import polars as pl

from flowsieve.readers.cells import to_numbers, to_symbols
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.header import LAYOUTS, Header
from flowsieve.readers.tables.kdd import KDD
from flowsieve.readers.tables.label_columns import LabelColumns, find_label, find_names
from flowsieve.readers.tables.layout import LABEL, ignored
from flowsieve.readers.tables.roles import ADDRESS, column_by_name, infer_column, is_recurring
from flowsieve.readers.tables.time_columns import TimeColumns, find_time
from flowsieve.records.schema import (
    ATTACK_NAMES,
    LEARNABLE,
    OTHER_LABEL,
    SOURCE_ADDRESS,
    Column,
    Role,
)
from flowsieve.validation.leaks import Leak, LeakFinder, holds_dates, probe_rows

MOSTLY_TEXT = 0.9
"""Past this share of text, a column is not the one that a model learned numbers from."""


@dataclass(frozen=True)
class Plan:
    format: str
    columns: list[Column]
    labels: LabelColumns
    time: TimeColumns | None
    lenient: frozenset[str]
    """The number columns in which text is a missing value, and does not damage its row."""


def make_plan(
    header: Header, sample: pl.DataFrame, decimal: str | None, options: ReadOptions
) -> Plan:
    """`sample` has the rows in their order: all of them, or stretches from all over the file."""
    layout = header.layout
    sample = sample.rename(dict(zip(sample.columns, header.names, strict=True)))
    columns = [
        column or _undeclared(values, header, decimal)
        for column, values in zip(header.columns, sample, strict=True)
    ]
    labels = _find_labels(header, columns, sample, options)
    for position, column in enumerate(columns):
        if position == labels.label:
            columns[position] = Column(column.name, Role.LABEL, "label")
        elif position == labels.names:
            columns[position] = ignored(column.name, ATTACK_NAMES)
        elif position in labels.others and column.role != Role.IGNORED:
            columns[position] = ignored(column.name, OTHER_LABEL)
    _name_source(columns)
    doubtful = {
        position: to_numbers(values, decimal)[0] if column.role == Role.NUMBER else values
        for position, (column, values) in enumerate(zip(columns, sample, strict=True))
        if header.columns[position] is None and column.role in LEARNABLE and not column.declared
    }
    for position, values in doubtful.items():
        if columns[position].role == Role.NUMBER and holds_dates(values):
            columns[position] = columns[position].leaking(Leak.DATE)
    time = find_time(columns, sample, decimal, layout.day_first)
    if doubtful:
        rows = probe_rows(sample.height)
        keys = [sample[rows, c.name] for c in columns if c.meaning == SOURCE_ADDRESS][:1]
        keys = [key.cast(pl.String) for key in keys]
        canonical = labels.read(sample, header.file, layout, replace(options, strict_labels=False))
        finder = LeakFinder(
            canonical.get("label", pl.Series(dtype=pl.String).clear(sample.height)),
            [*keys, time.read(sample, rows)] if time else keys,
        )
        _mark_leaks(columns, doubtful, finder)
        time = time or find_time(columns, sample, decimal, layout.day_first)
    if layout is KDD and labels.label is not None and "label" not in header.names:
        columns[labels.label] = LABEL
    lenient = frozenset(
        column.name
        for column, declared, values in zip(columns, header.columns, sample, strict=True)
        if layout.family == "table" and column.role == Role.NUMBER
        if _is_lenient(column, declared is None, values, decimal, options)
    )
    return Plan(_format_name(header, sample, labels, options), columns, labels, time, lenient)


def _undeclared(values: pl.Series, header: Header, decimal: str | None) -> Column:
    column, family = infer_column(values.name, values, decimal), header.layout.family
    if family != "table" and column.role in LEARNABLE:
        return ignored(values.name, f"not a {family} column; --input-format table learns from it")
    return column


def _find_labels(
    header: Header, columns: list[Column], sample: pl.DataFrame, options: ReadOptions
) -> LabelColumns:
    candidates = {
        position: sample[:, position]
        for position, column in enumerate(header.columns)
        if position == header.label
        or (
            position not in header.given
            and (not column or column.role in (Role.LABEL, Role.IGNORED))
        )
    }
    found = find_label(header.file, candidates, options, header.layout.codes, header.label)
    declared = [
        position
        for position, column in enumerate(columns)
        if column.meaning == ATTACK_NAMES and position != found.label
    ]
    if declared:
        return replace(found, names=declared[0])
    texts = {p: values for p, values in candidates.items() if columns[p].role == Role.CATEGORY}
    return find_names(found, sample, texts, options, header.layout.codes)


def _name_source(columns: list[Column]) -> None:
    """Where no name says which address is the source's, it is the first."""
    if all(column.meaning != SOURCE_ADDRESS for column in columns):
        for position, column in enumerate(columns):
            if column.meaning == ADDRESS and column_by_name(column.name) is None:
                columns[position] = replace(column, meaning=SOURCE_ADDRESS)
                return


def _mark_leaks(columns: list[Column], doubtful: dict[int, pl.Series], finder: LeakFinder) -> None:
    for position, values in doubtful.items():
        column = columns[position]
        follows_address = position > 0 and columns[position - 1].meaning == SOURCE_ADDRESS
        if not column.leak and (leak := finder.find(column, values, follows_address, to_symbols)):
            columns[position] = column.leaking(leak)


def _is_lenient(
    column: Column, is_inferred: bool, values: pl.Series, decimal: str | None, options: ReadOptions
) -> bool:
    if column.opt_in or (is_inferred and options.columns):  # Nothing will be learned from it.
        return True
    numbers, bad = (values, None) if values.dtype.is_numeric() else to_numbers(values, decimal)
    if bad is None:
        return is_inferred and numbers.min() == numbers.max()
    is_a_models = not column.meaning
    is_foreign = is_a_models and bad.sum() > MOSTLY_TEXT * values.count()
    return is_recurring(values.filter(bad).cast(pl.String)) and not is_foreign


def _format_name(
    header: Header, sample: pl.DataFrame, labels: LabelColumns, options: ReadOptions
) -> str:
    if options.input_format in LAYOUTS:
        return options.input_format
    if header.layout is not KDD:
        return next(name for name, layout in LAYOUTS.items() if layout is header.layout)
    label = pl.Series(dtype=pl.String) if labels.label is None else sample[:, labels.label]
    has_anomalies = label.cast(pl.String).str.contains("(?i)anomaly").any()
    return "nsl-kdd" if "difficulty" in header.names or has_anomalies else "kdd99"
