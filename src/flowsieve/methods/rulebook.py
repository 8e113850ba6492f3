"""Rules run on the coded matrix; people read and write them in raw units and real names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flowsieve.features.encoding import Encoding, Feature
from flowsieve.learn.classifiers.rules import Condition, Rule, parse_number, parse_rules
from flowsieve.methods.contract import Findings, TrainingSet
from flowsieve.records.errors import InputError

MAX_FILE_BYTES = 2**20
"""Room for thousands of rules, and a quick refusal for a log given by mistake."""
OTHER = "(other)"
"""Stands for every value of a category that has no code of its own."""


def read_rules(path: str | Path, training: TrainingSet) -> list[Rule]:
    """A user's file of lines such as ``if count > 100 and flag = s0 then dos``."""
    classes = [name.lower() for name in training.classes]

    def read_label(text: str) -> int:
        if text.lower() not in classes:
            raise ValueError(
                f'"{text}" is not a class. Choose from {", ".join(classes)}, or change --classes'
            )
        return classes.index(text.lower())

    def read_condition(column: int, operator: str, text: str) -> Condition:
        feature = training.encoding.features[column]
        if feature.levels is None:
            return Condition(column, operator, _encode(feature, [parse_number(text)])[0])
        if operator not in ("=", "!="):
            raise ValueError(f"{feature.name} is a category, so compare it with = or !=")
        levels = [*(level.lower() for level in feature.levels), OTHER]
        if text.lower() not in levels:
            raise ValueError(
                f'{feature.name} is never "{text}" in training, or too rarely to have a code. '
                f"Choose from {', '.join(levels)}"
            )
        return Condition(column, operator, levels.index(text.lower()))

    try:
        with Path(path).open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the rules in {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the rules as that.") from error
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB for rules.")
    try:
        return parse_rules(text, training.encoding.names, read_label, read_condition)
    except ValueError as error:
        raise InputError(f"{path}, {error}") from error


def rounded(rules: Sequence[Rule], training: TrainingSet) -> list[Rule]:
    """Move each <= or > bound to the shortest raw number that splits the training rows alike."""

    def moved(condition: Condition) -> Condition:
        feature = training.encoding.features[condition.column]
        if feature.levels is not None or condition.operator not in ("<=", ">"):
            return condition
        values = training.matrix[:, condition.column]
        low = values.max(where=values <= condition.value, initial=-np.inf)
        high = values.min(where=values > condition.value, initial=np.inf)
        for coded in _encode(feature, _roundings(feature, condition.value)):
            if low <= coded < high:
                return replace(condition, value=coded)
        return condition

    return [replace(rule, conditions=tuple(map(moved, rule.conditions))) for rule in rules]


def premise(rule: Rule, encoding: Encoding) -> str:
    """The rule's conditions, as `read_rules` reads them."""

    def show(condition: Condition) -> str:
        feature = encoding.features[condition.column]
        if feature.levels is not None:
            return str(feature.decode(condition.value) or OTHER)
        raws = _roundings(feature, condition.value)
        exact = np.array(_encode(feature, raws), np.float32) == np.float32(condition.value)
        return f"{raws[exact.argmax() if exact.any() else -1]:.15g}"

    return rule.premise(encoding.names, show)


def rules_finding(rules: Sequence[Rule], training: TrainingSet, **more: Any) -> Findings:
    return {
        "premises": [premise(rule, training.encoding) for rule in rules],
        "classes": [training.classes[rule.label] for rule in rules],
        "support": [rule.support for rule in rules],
        "precision": [rule.precision for rule in rules],
        **more,
    }


def _roundings(feature: Feature, coded: float) -> list[float]:
    """The raw value to ever more significant digits, starting with none."""
    raw = feature.decode(coded)
    return [0.0, *(float(f"{raw:.{digits}g}") for digits in range(1, 16))]


def _encode(feature: Feature, raws: list[float]) -> list[float]:
    """Code raw values exactly as rows are coded, so that a bound equals a row of that value."""
    return Encoding((feature,)).matrix(pl.DataFrame({feature.name: raws})).ravel().tolist()
