"""Reasons as data: a feature, its value and what is usual. `views.reasons` words them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from flowsieve.detector.attribution import NONE
from flowsieve.detector.baseline import PORT, RARE, Baseline
from flowsieve.features.encoding import Encoding, as_symbols
from flowsieve.records.connections import ICMP4_COUNTERPARTS, ICMP6_COUNTERPARTS
from flowsieve.records.diagnostics import Diagnostic

PLACEHOLDER = re.compile(r"\{([\w.]+)\}")
"""In a feature's meaning, a column of the record: "connections to {id.resp_h}"."""
EXACT_BELOW = 10_000
"""Other numbers keep three digits, so that many records share one reason."""


@dataclass(frozen=True)
class Reasons:
    """The reasons of many records. Each is held once, however many records have it."""

    distinct: list[Diagnostic]
    index: np.ndarray
    """A row per record of positions in `distinct`, the weightiest first, padded with NONE."""
    context: pl.DataFrame
    """For each record, the columns that the features' meanings name, as text."""

    def per_row(self) -> list[list[Diagnostic]]:
        contexts = self.context.to_dicts() or [{}] * len(self.index)
        return [
            [
                Diagnostic(self.distinct[at].code, {**self.distinct[at].values, "context": context})
                for at in row
                if at != NONE
            ]
            for row, context in zip(self.index.tolist(), contexts, strict=True)
        ]


def explain(
    features: np.ndarray,
    matrix: np.ndarray,
    table: pl.DataFrame,
    encoding: Encoding,
    baseline: Baseline,
) -> Reasons:
    """The reasons for these records, from the `features` that attribution chose for each."""
    distinct: list[Diagnostic] = []
    index, groups, icmp = np.full(features.shape, NONE), baseline.groups(matrix), _icmp(table)
    for at in np.flatnonzero(np.bincount(features[features != NONE])).tolist():
        feature, (rows, slots) = encoding.features[at], np.nonzero(features == at)
        coded = matrix[rows, at]
        if feature.name in table.columns:
            raw = table[feature.name].gather(rows)
        else:
            raw = pl.Series([feature.decode(value) for value in coded])
        # What is unusual anywhere needs no peers; nor does a category that they find ordinary.
        with_peers = ~baseline.is_unusual(at, coded, 0)
        if feature.levels is not None:
            with_peers &= baseline.is_unusual(at, coded, groups[rows])
        cases = icmp[rows].with_columns(
            value=_rounded(raw) if feature.levels is None else as_symbols(raw),
            group=groups[rows] * with_peers,
            is_first=(slots == 0) & (feature.levels is not None),
        )
        numbered = cases.with_row_index().select(pl.col("index").min().over(cases.columns))
        first = numbered.to_series().to_numpy()
        is_example = first == np.arange(len(first))
        index[rows, slots] = len(distinct) + is_example.cumsum()[first] - 1
        distinct += _diagnostics(cases.filter(is_example), at, encoding, baseline)
    named = {name for each in encoding.features for name in PLACEHOLDER.findall(each.meaning)}
    context = table.select(sorted(named.intersection(table.columns))).cast(pl.String)
    return Reasons(distinct, index, context.fill_null("-"))


def _diagnostics(
    cases: pl.DataFrame, at: int, encoding: Encoding, baseline: Baseline
) -> Iterator[Diagnostic]:
    feature = encoding.features[at]

    @cache
    def usual(group: int) -> dict[str, Any]:
        values: dict[str, Any] = {"feature": feature.name, "meaning": feature.meaning}
        if group and baseline.group_by is not None:
            by = encoding.features[baseline.group_by]
            values["among"] = [by.name, by.decode((baseline.group_of == group).argmax())]
        if feature.levels is None:
            bounds = (baseline.low, baseline.typical, baseline.high)
            values["usual"] = [feature.decode(bound[group, at]) for bound in bounds]
            values["unit"] = feature.unit
        return values

    for kind, code, value, group, is_first in cases.iter_rows():
        values = {**usual(group), "value": value}
        if kind is not None or code is not None:
            values["icmp"] = [kind, code]
        name = "number"
        if value is None:
            name = "missing"
        elif feature.levels is not None:
            share = baseline.frequent[feature.name].get(value, 0.0)
            name, values["share"] = "rare", 0.0 if group else share
            if not group and share >= RARE:
                name = "combination" if is_first else "common"
            elif baseline.is_new(feature.name, value):
                name = "never_seen"
        yield Diagnostic(f"training.{name}", values)


def _icmp(table: pl.DataFrame) -> pl.DataFrame:
    """Each record's ICMP type and code, which connection logs keep in their port columns.

    Both are null for other protocols. So is the code of a type that has a counterpart, as an echo
    has its reply, since the counterpart takes its place.
    """
    if not {"proto", "id.orig_p", PORT}.issubset(table.columns):
        return pl.select(type=pl.repeat(None, len(table), dtype=pl.Int32), code=None)
    is_icmp = pl.col("proto").cast(pl.String).str.contains("icmp", literal=True)
    kind, code = (pl.col(name).cast(pl.Int32, strict=False) for name in ("id.orig_p", PORT))
    counterpart = kind.replace_strict(ICMP4_COUNTERPARTS | ICMP6_COUNTERPARTS, default=None)
    return table.select(
        type=pl.when(is_icmp).then(kind),
        code=pl.when(is_icmp & counterpart.ne_missing(code)).then(code),
    )


def _rounded(values: pl.Series) -> pl.Series:
    """JSON has no infinity, so the largest number stands for it."""
    largest = np.finfo(float).max
    value = pl.first().cast(pl.Float64).fill_nan(None)
    is_exact = (value.abs() < EXACT_BELOW) & (value % 1 == 0)
    shown = pl.when(is_exact).then(value).otherwise(value.round_sig_figs(3))
    return values.to_frame().select(shown.clip(-largest, largest)).to_series()
