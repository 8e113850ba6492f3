"""What a table's names settle: its layout, and the roles that are declared for its columns."""

from dataclasses import dataclass, replace

import polars as pl

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.roles import column_as, find_column, given_roles
from flowsieve.readers.tables.cic import CIC
from flowsieve.readers.tables.kdd import KDD
from flowsieve.readers.tables.kyoto import KYOTO
from flowsieve.readers.tables.layout import Layout, count_features
from flowsieve.readers.tables.published import PUBLISHED
from flowsieve.readers.tables.roles import TIME, column_names, unused_name
from flowsieve.readers.tables.unsw import UNSW
from flowsieve.records.errors import InputError
from flowsieve.records.schema import ATTACK_NAMES, LEARNABLE, OTHER_LABEL, START, Column, Role

TABLE = Layout("table", ())
LAYOUTS = {
    "kdd99": KDD,
    "nsl-kdd": KDD,
    "kyoto": KYOTO,
    "unsw-nb15": UNSW,
    "cic": CIC,
    **PUBLISHED,
    "table": TABLE,
}
_MOST_FEATURES, _FEWEST_FEATURES = 0.6, 8
"""A layout is matched by this share of its features, or by this many with little else."""
_DEMOTED = {START: TIME, ATTACK_NAMES: OTHER_LABEL}


@dataclass(frozen=True)
class Header:
    file: str
    layout: Layout
    names: list[str]
    columns: list[Column | None]
    """None where the values must decide."""
    label: int | None
    """The label's position, unless the values must decide."""
    given: frozenset[int]
    """The positions that --role names."""


def read_header(
    file: str,
    header: list[str] | None,
    sample: pl.DataFrame,
    decimal: str | None,
    options: ReadOptions,
) -> Header:
    """Take each role from --role, or else from a model or an earlier file, or else the layout."""
    names = column_names(header or [""] * sample.width)
    layout, columns, is_by_name = _match(file, header, sample, decimal, options)
    if not layout.signature:
        taken = {column.name for column in columns if column}
        for position, column in enumerate(columns):
            names[position] = column.name if column else unused_name(names[position], taken)
            taken.add(names[position])
    known = {column.name: column for column in options.columns}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        earlier = known.get(name)
        is_retyped = (
            earlier and earlier.role in LEARNABLE and not (column and column.role == earlier.role)
        )
        if earlier and (layout.family == "table" or is_retyped):
            columns[position] = earlier
        elif column and layout.signature:
            columns[position] = replace(column, name=name, meaning=column.meaning or name)

    given = given_roles(file, options, header or [], names)
    labels = [p for p, c in enumerate(columns) if c and c.role == Role.LABEL and p not in given]
    label = _chosen_label(file, header, names, options)
    if label is None and labels and (layout.family == "table" or not is_by_name):
        label = next((p for p in labels if names[p] in known), labels[0])
    chosen = {position: column_as(names[position], word) for position, word in given.items()}
    outvoted = {column.meaning for column in chosen.values()} & _DEMOTED.keys()
    if layout.signature and labels != [label]:
        outvoted.add(ATTACK_NAMES)  # They go with the layout's own label.
    for position, column in enumerate(columns):
        if column and column.meaning in outvoted and column.role not in LEARNABLE:
            column = replace(column, meaning=_DEMOTED[column.meaning])
        columns[position] = chosen.get(position, column)
    return Header(file, layout, names, columns, label, frozenset(given))


def _match(
    file: str,
    header: list[str] | None,
    sample: pl.DataFrame,
    decimal: str | None,
    options: ReadOptions,
) -> tuple[Layout, list[Column | None], bool]:
    """The layout, its column at each position, and whether the names decided that."""
    asked = LAYOUTS.get(options.input_format or "")
    names = header or [""] * sample.width
    for layout in [asked] if asked else PUBLISHED.values():
        if layout.signature and header and (asked or layout.is_signed(header)):
            return layout, layout.by_name(header), True
    layouts = [asked] if asked else [KDD, KYOTO, UNSW, CIC]
    best = max(layouts, key=lambda layout: _likeness(layout, names))
    named = best.by_name(names)
    found = count_features(named)
    if best.family != "table":
        if found == best.feature_count:
            return best, named, True
        for layout in layouts:
            if placed := layout.by_position(names, sample, decimal):
                return layout, placed, False
        is_mostly_known = found >= _FEWEST_FEATURES and named.count(None) <= 1 + len(names) // 10
        if found >= _MOST_FEATURES * best.feature_count or is_mostly_known or (asked and found):
            return best, named, True
        if asked:
            raise InputError(
                f"{file}: its {sample.width} columns are not those of {options.input_format}. "
                "Leave out --input-format."
            )
    if header is None:
        raise InputError(
            f"{file}: {sample.width} columns with no header, in no layout that flowsieve knows. "
            "Add a first line of column names."
        )
    return TABLE, [None] * sample.width, True


def _likeness(layout: Layout, names: list[str]) -> tuple[int, bool]:
    """Nearly all of Kyoto's names are KDD's too, so a tie goes to the layout that is complete."""
    found = count_features(layout.by_name(names))
    return found, found >= layout.feature_count - 2


def _chosen_label(
    file: str, header: list[str] | None, names: list[str], options: ReadOptions
) -> int | None:
    if options.label is None:
        return None
    position = find_column(options.label, header or [], names)
    if position is None and options.strict_labels:
        raise InputError(
            f"{file}: no column is named {options.label}. "
            f"Give --label one of {', '.join(names[-60:])}."
        )
    return position
