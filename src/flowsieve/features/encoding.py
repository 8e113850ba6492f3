"""A table of features to a matrix with one column per feature, and from there to one-hot form.

Selectors and reasons work on the first matrix, so users read ``service`` and never ``x0_17``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from flowsieve.features.ngrams import NGrams
from flowsieve.records.errors import InputError
from flowsieve.records.factors import distinct_values
from flowsieve.records.schema import Column, Role
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_blocks

MAX_LEVELS = 100
"""Only a category's commonest values get a code; all others share the next one."""
FARTHEST = 1e3
"""Scaled values stop this many training ranges out, so that squares stay finite in float32."""
BLOCK_ROWS = 65_536
"""Few enough to stay in the processor's cache."""
_LOGS_OF_COUNTS = np.log1p(np.arange(4096))
"""Most values are small counts, and looking one up is several times quicker than a logarithm."""


@dataclass(frozen=True)
class Feature:
    """How one feature is coded, as learned from the training rows."""

    name: str
    meaning: str = ""
    unit: str = ""
    levels: tuple[str, ...] | None = None
    """A category's values, commonest first; None for a number."""
    logged: bool = False
    low: float = 0.0
    span: float = 1.0
    median: float = 0.0
    """Scaled. It stands in for a missing number."""

    def code(self, values: pl.Series) -> np.ndarray:
        if self.levels is not None:
            distinct, places = distinct_values(values)
            codes = as_symbols(distinct).cast(pl.Enum(self.levels), strict=False).to_physical()
            known = np.nan_to_num(codes.to_numpy().astype(np.float32), nan=len(self.levels))
            return known.take(places.to_numpy())
        if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
            raise InputError(f"{self.name} held numbers in training, but here it does not.")
        raw = values.cast(pl.Float64).to_numpy().view()
        raw.flags.writeable = False  # Or the kernel would be compiled twice.
        coded = np.empty(len(raw), np.float32)
        numbers = float(self.low), float(self.span), float(self.median)
        _scale(raw, bool(self.logged), *numbers, _LOGS_OF_COUNTS, coded)
        return coded

    def decode(self, value: float) -> Any:
        """The raw value behind a coded one; None for a category that has no code of its own."""
        if self.levels is not None:
            return self.levels[int(value)] if value < len(self.levels) else None
        raw = float(value) * self.span + self.low
        return float(np.sign(raw) * np.expm1(min(abs(raw), 700))) if self.logged else raw


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    ngrams: NGrams | None = None

    @classmethod
    def fit(
        cls, table: pl.DataFrame, columns: Sequence[Column], log_scale: bool = True
    ) -> "Encoding":
        if not columns:
            raise InputError("These records have no column to learn from; `inspect` shows why.")
        ngrams = None
        if traces := [column for column in columns if column.role == Role.SEQUENCE]:
            ngrams = NGrams.fit(table[traces[0].name])
            table = table.hstack(ngrams.table(table))
            columns = [*(other for other in columns if other not in traces), *ngrams.columns]
        features = (
            _fit_category(table[column.name], column)
            if column.role == Role.CATEGORY
            else _fit_number(table[column.name], column, log_scale)
            for column in columns
        )
        return cls(tuple(features), ngrams)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def categorical(self) -> np.ndarray:
        return np.array([feature.levels is not None for feature in self.features])

    @property
    def emphasis(self) -> np.ndarray:
        """Weights for a distance, or a trace's hundreds of frequencies would drown all else."""
        shares = {column.name for column in self.ngrams.frequency_columns} if self.ngrams else set()
        return np.array([1 / len(shares) if name in shares else 1.0 for name in self.names])

    @property
    def inputs(self) -> list[str]:
        """The columns that a table must have."""
        if self.ngrams is None:
            return self.names
        made = {column.name for column in self.ngrams.columns}
        return [self.ngrams.source, *(name for name in self.names if name not in made)]

    def subset(self, keep: Sequence[int] | np.ndarray) -> "Encoding":
        """The encoding that ``matrix[:, keep]`` has."""
        return replace(self, features=tuple(self.features[index] for index in keep))

    def matrix(self, table: pl.DataFrame) -> np.ndarray:
        """A float32 column per feature: numbers scaled (0..1 in training), categories coded."""
        if missing := [name for name in self.inputs if name not in table.columns]:
            raise InputError(f"These records lack columns the model needs: {', '.join(missing)}.")
        if self.ngrams is not None:
            table = table.hstack(self.ngrams.table(table))
        matrix = np.empty((table.height, len(self.features)), np.float32)

        def fill(start: int, stop: int) -> None:
            block = table[start:stop]
            coded = [feature.code(block[feature.name]) for feature in self.features]
            matrix[start:stop] = np.array(coded).T

        map_blocks(fill, table.height, BLOCK_ROWS)
        return matrix

    @property
    def _level_counts(self) -> np.ndarray:
        return np.array([len(feature.levels or ()) for feature in self.features], np.int64)

    @property
    def groups(self) -> np.ndarray:
        """For each one-hot column, the feature that it belongs to."""
        return np.repeat(np.arange(len(self.features)), np.maximum(self._level_counts, 1))

    @property
    def one_hot_names(self) -> list[str]:
        return [
            feature.name if level is None else f"{feature.name}={level}"
            for feature in self.features
            for level in feature.levels or [None]
        ]

    def one_hot(self, matrix: np.ndarray) -> np.ndarray:
        """A column per number and per category value. A value without a code is all zeros."""
        if matrix.shape[1] != len(self.features):
            raise ValueError(f"expected {len(self.features)} columns, not {matrix.shape[1]}")
        wide = np.zeros((len(matrix), len(self.groups)), np.float32)
        _fill_one_hot(np.require(matrix, np.float32, ["C", "W"]), self._level_counts, wide)
        return wide


@kernel(allocates=False)
def _scale(
    raw: np.ndarray,
    logged: bool,
    low: float,
    span: float,
    median: float,
    logs: np.ndarray,
    coded: np.ndarray,
) -> None:
    """(value - low) / span, after sign(value) * log(1 + |value|) if `logged`."""
    for row in range(len(raw)):
        value = raw[row]
        if not math.isfinite(value):  # Infinity stands for the end of the training range.
            coded[row] = median if math.isnan(value) else 1.0 * (value > 0)
            continue
        if logged and 0 <= value < len(logs) and value == int(value):
            value = logs[int(value)]
        elif logged:
            value = math.copysign(math.log1p(abs(value)), value)
        coded[row] = min(max((value - low) / span, -FARTHEST), FARTHEST)


@kernel
def _fill_one_hot(matrix: np.ndarray, level_counts: np.ndarray, wide: np.ndarray) -> None:
    for row in range(matrix.shape[0]):
        start = 0
        for feature in range(matrix.shape[1]):
            value = matrix[row, feature]
            if level_counts[feature] == 0:
                wide[row, start] = value
            elif 0 <= value < level_counts[feature]:
                wide[row, start + int(value)] = 1
            start += max(level_counts[feature], 1)


def as_symbols(values: pl.Series) -> pl.Series:
    """A category's values as the text that `Feature.levels` holds.

    A missing category is a value of its own, and 80.0 is the same category as "80".
    """
    text = values.cast(pl.String)
    if values.dtype.is_float():
        text = text.str.strip_suffix(".0").replace("-0", "0")
    return text.fill_null("-") if text.has_nulls() else text


def _fit_category(values: pl.Series, column: Column) -> Feature:
    symbols = as_symbols(values).to_frame("symbol")
    counted = symbols.group_by("symbol").len().sort("len", "symbol", descending=[True, False])
    return Feature(column.name, column.meaning, levels=tuple(counted["symbol"].head(MAX_LEVELS)))


def _fit_number(values: pl.Series, column: Column, log_scale: bool) -> Feature:
    raw = values.cast(pl.Float64).to_numpy()
    raw = raw[np.isfinite(raw)]
    if not len(raw):
        raw = np.zeros(1)
    logs = np.sign(raw) * np.log1p(np.abs(raw))
    logged = log_scale and _is_heavy_tailed(raw, logs)
    seen = logs if logged else raw
    low, high = float(seen.min()), float(seen.max())
    span = min(high - low, float(np.finfo(float).max)) or 1.0
    # Halved, since the sum or the difference of two huge values would overflow.
    median = min((float(np.median(seen / 2)) - low / 2) / span * 2, 1.0)
    return Feature(column.name, column.meaning, column.unit, None, logged, low, span, median)


def _is_heavy_tailed(raw: np.ndarray, logs: np.ndarray) -> bool:
    """Whether logarithms leave the values no more lopsided. Shares are left as they are."""
    if raw.min() == raw.max():
        return True  # Nothing is known of its scale, and counts are the usual case.
    largest = np.abs(raw).max()
    if largest <= 1:
        return False
    return abs(pl.Series(logs).skew() or 0) <= abs(pl.Series(raw / largest).skew() or 0) + 1e-6
