"""Reasons as data: a feature, its value and what is usual. `views.reasons` words them."""

import re
from dataclasses import dataclass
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


Case = tuple[int, int, bool, float | None, str | None, int | None, int | None]
"""All that a reason depends on: the feature, the peer group, whether it is a category that comes
first, its value as a number or as a symbol, and the record's ICMP type and code."""
_NO_USES = pl.DataFrame(
    schema=dict.fromkeys(("row", "slot", "feature", "group"), pl.Int64)
    | {"is_first": pl.Boolean, "number": pl.Float64, "symbol": pl.String}
)


@dataclass(frozen=True)
class Reasons:
    """The reasons of many records. Each is held once, however many records have it."""

    explainer: "Explainer"
    distinct: list[Case]
    index: np.ndarray
    """A row per record of positions in `distinct`, the weightiest first, padded with NONE."""
    context: pl.DataFrame
    """For each record, the columns that the features' meanings name, as text."""

    def per_row(self) -> list[list[Diagnostic]]:
        contexts = self.context.to_dicts() or [{}] * len(self.index)
        return [
            [self.explainer.reason(self.distinct[at], context=context) for at in row if at != NONE]
            for row, context in zip(self.index.tolist(), contexts, strict=True)
        ]


class Explainer:
    def __init__(self, encoding: Encoding, baseline: Baseline) -> None:
        self.encoding, self._baseline = encoding, baseline
        self._usual: dict[tuple[int, int], dict[str, Any]] = {}

    def explain(self, features: np.ndarray, matrix: np.ndarray, table: pl.DataFrame) -> Reasons:
        """The reasons for these records, from the `features` that attribution chose for each."""
        groups, used = self._baseline.groups(matrix), np.bincount(features[features != NONE])
        parts = (
            self._uses(at, features, matrix, table, groups) for at in np.flatnonzero(used).tolist()
        )
        uses = pl.concat([_NO_USES, *parts], how="diagonal_relaxed")
        rows, slots = uses["row"].to_numpy(), uses["slot"].to_numpy()
        cases = uses.select("feature", "group", "is_first", _rounded(pl.col("number")), "symbol")
        cases = cases.hstack(_icmp(table)[rows])
        numbered = cases.with_row_index().select(pl.col("index").min().over(cases.columns))
        first = numbered.to_series().to_numpy()
        is_example, index = first == np.arange(len(first)), np.full(features.shape, NONE)
        index[rows, slots] = is_example.cumsum()[first] - 1
        meanings = " ".join(feature.meaning for feature in self.encoding.features)
        named = sorted(set(PLACEHOLDER.findall(meanings)).intersection(table.columns))
        context = table.select(pl.col(named).cast(pl.String).fill_null("-"))
        return Reasons(self, cases[np.flatnonzero(is_example)].rows(), index, context)

    def reason(self, case: Case, **more: Any) -> Diagnostic:
        at, group, is_first, number, symbol, kind, code = case
        if (at, group) not in self._usual:
            self._usual[at, group] = self._usual_values(at, group)
        values = {**self._usual[at, group], "value": number if symbol is None else symbol, **more}
        if kind is not None or code is not None:
            values["icmp"] = [kind, code]
        name = "missing" if number is None else "number"
        if symbol is not None:
            share = self._baseline.frequent[values["feature"]].get(symbol, 0.0)
            name, values["share"] = "rare", 0.0 if group else share
            if not group and share >= RARE:
                name = "combination" if is_first else "common"
            elif self._baseline.is_new(values["feature"], symbol):
                name = "never_seen"
        return Diagnostic(f"training.{name}", values)

    def _uses(
        self,
        at: int,
        features: np.ndarray,
        matrix: np.ndarray,
        table: pl.DataFrame,
        groups: np.ndarray,
    ) -> pl.DataFrame:
        """A row for each record that has the feature `at` as a reason."""
        feature, (rows, slots) = self.encoding.features[at], np.nonzero(features == at)
        coded = matrix[rows, at]
        if feature.name in table.columns:
            raw = table[feature.name].gather(rows)
        else:
            raw = pl.Series([feature.decode(value) for value in coded])
        # What is unusual anywhere needs no peers; nor does a category that they find ordinary.
        with_peers = ~self._baseline.is_unusual(at, coded, 0)
        if is_category := feature.levels is not None:
            with_peers &= self._baseline.is_unusual(at, coded, groups[rows])
        columns = {
            "row": rows,
            "slot": slots,
            "feature": np.full(len(rows), at),
            "group": groups[rows] * with_peers,
            "is_first": (slots == 0) & is_category,
        }
        value = {"symbol": as_symbols(raw)} if is_category else {"number": raw.cast(pl.Float64)}
        return pl.DataFrame(columns | value)

    def _usual_values(self, at: int, group: int) -> dict[str, Any]:
        feature, baseline = self.encoding.features[at], self._baseline
        values: dict[str, Any] = {"feature": feature.name, "meaning": feature.meaning}
        if group and baseline.group_by is not None:
            by = self.encoding.features[baseline.group_by]
            values["among"] = [by.name, by.decode((baseline.group_of == group).argmax())]
        if feature.levels is None:
            bounds = (baseline.low, baseline.typical, baseline.high)
            values["usual"] = [feature.decode(bound[group, at]) for bound in bounds]
            values["unit"] = feature.unit
        return values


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


def _rounded(number: pl.Expr) -> pl.Expr:
    """JSON has no infinity, so the largest number stands for it."""
    largest, value = np.finfo(float).max, number.fill_nan(None)
    is_exact = (value.abs() < EXACT_BELOW) & (value % 1 == 0)
    return pl.when(is_exact).then(value).otherwise(value.round_sig_figs(3)).clip(-largest, largest)
