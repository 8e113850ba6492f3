"""Munawar, Nosheen and Babri, 2012: three encodings, a map and a network on NSL-KDD."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flowsieve.learn.classifiers.network import NetworkClassifier
from flowsieve.learn.classifiers.som_network import SOMNetworkClassifier
from flowsieve.methods.contract import Findings, TrainingSet
from flowsieve.methods.som_network import SymbolCoding, Symbols, map_finding
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.runtime.progress import announce
from flowsieve.studies.papers.sides import Sides, read_sides
from flowsieve.validation.metrics import Measures, class_measures, confusion_matrix, ratio

BASIC = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land",
    "wrong_fragment", "urgent",
)  # fmt: skip
NINE, ALL = "nine features", "all features"
ON_THE_MAP: tuple[SymbolCoding, ...] = ("indicators", "probabilities")
PARTS = ("training", "validation", "testing", "unseen")
PATIENCE = 6
"""That of the MATLAB toolbox which the paper used."""


@dataclass(frozen=True)
class UnitNetwork:
    """The paper's network, trained on the rows of the most-hit unit alone."""

    network: NetworkClassifier
    parts: list[Measures]
    """Counts and errors for each of `PARTS`."""


@dataclass(frozen=True)
class MapRun:
    """One encoding of one set of features, under one protocol."""

    figures: Measures
    columns: int
    seconds: float
    scores: np.ndarray
    in_unit: np.ndarray
    """Which test rows fall in the most-hit unit."""
    unit_scores: np.ndarray
    unit: UnitNetwork | None
    map: Findings


@dataclass(frozen=True)
class Study:
    """Each pair is the paper protocol's, then the leak-free one's."""

    split: Diagnostic
    is_attack: np.ndarray
    majority: float | None
    maps: dict[tuple[str, str], tuple[MapRun, MapRun]]
    """By feature set and encoding."""
    plain: dict[str, tuple[float, float]]
    """By feature set, the accuracy of a network on integer codes."""


def run(paths: list[Path], seed: int) -> Study:
    sides = Sides.leak_free(read_sides(paths), False, seed)
    names, subsets = sides.training.encoding.names, {ALL: sides}
    if set(BASIC) < set(names):
        subsets = {NINE: sides.keep([names.index(name) for name in BASIC]), **subsets}
    is_attack = sides.test.target > 0
    study = Study(sides.note, is_attack, _majority(is_attack), {}, {})
    for features, scaled in subsets.items():
        raw = replace(scaled, training=_unscaled(scaled.training), test=_unscaled(scaled.test))
        for coding in ON_THE_MAP:
            paper = _run_map(raw, coding, seed, as_published=True)
            study.maps[features, coding] = paper, _run_map(scaled, coding, seed, as_published=False)
        study.plain[features] = _plain_accuracy(raw, seed), _plain_accuracy(scaled, seed)
    return study


def _unscaled(rows: TrainingSet) -> TrainingSet:
    """Undo the encoding's scaling, within the range whose squares float32 can hold."""
    matrix = rows.matrix.astype(np.float64)
    for column, feature in zip(matrix.T, rows.encoding.features, strict=True):
        column[:] = column * feature.span + feature.low
        if feature.logged:
            column[:] = np.sign(column) * np.expm1(np.abs(column).clip(max=700))
    return replace(rows, matrix=matrix.clip(-1e15, 1e15).astype(np.float32))


def _run_map(sides: Sides, coding: SymbolCoding, seed: int, as_published: bool) -> MapRun:
    symbols, X = Symbols.fit(sides.training, coding, seed)
    if as_published:
        X = symbols.numbers(sides.training.matrix)
    y, unseen, truth = sides.training.target, symbols.numbers(sides.test.matrix), sides.test.target
    start = time.perf_counter()
    classifier = SOMNetworkClassifier(random_state=seed).fit(X, y)
    seconds = time.perf_counter() - start

    busiest = classifier.map_.hits_.argmax()
    in_unit, scores = classifier.apply(unseen) == busiest, classifier.decision_function(unseen)
    unit, unit_scores = None, scores[in_unit]
    if as_published:
        own = classifier.map_.labels_ == busiest
        unit, unit_scores = _fit_unit(X[own], y[own], unseen[in_unit], truth[in_unit], seed)
    inside = class_measures(confusion_matrix(truth[in_unit], unit_scores > 0, 2))
    overall = class_measures(confusion_matrix(truth, scores > 0, 2))
    figures = {
        "unit_accuracy": inside["accuracy"],
        "unit_majority": _majority(truth[in_unit] > 0),
        "unit_error": inside["balanced_error"],
        "accuracy": overall["accuracy"],
        "error": overall["balanced_error"],
    }
    found = map_finding(classifier.map_, X)
    return MapRun(figures, X.shape[1], seconds, scores, in_unit, unit_scores, unit, found)


def _fit_unit(
    X: np.ndarray, y: np.ndarray, unseen: np.ndarray, truth: np.ndarray, seed: int
) -> tuple[UnitNetwork, np.ndarray]:
    """Fit on a random 90/5/5 split. Also returns the scores of the `unseen` rows."""
    announce(f"Training a network on the {len(y):,} rows of the most-hit unit")
    order, twentieth = np.random.default_rng(seed).permutation(len(y)), len(y) // 20
    tested, checked, fitted = np.split(order, [twentieth, 2 * twentieth])
    network = NetworkClassifier(patience=PATIENCE, random_state=seed)
    network.fit(X, y, split=(fitted, checked))
    parts: list[Measures] = []
    for rows, classes in [*((X[at], y[at]) for at in (fitted, checked, tested)), (unseen, truth)]:
        outputs = np.zeros((len(rows), 2))  # For both classes, even if the unit has only one.
        if len(rows):
            outputs[:, network.classes_] = network.outputs(rows)
        normal, attacks = np.bincount(classes, minlength=2).tolist()
        error = ratio(np.sum((outputs - np.eye(2)[classes]) ** 2), outputs.size)
        wrong = ratio(np.sum(outputs.argmax(axis=1) != classes), len(classes))
        parts.append({"normal": normal, "attacks": attacks, "squared error": error, "wrong": wrong})
    return UnitNetwork(network, parts), np.diff(outputs)[:, 0]


def _plain_accuracy(sides: Sides, seed: int) -> float:
    announce("Training a plain network on integer codes")
    network = NetworkClassifier(random_state=seed).fit(sides.training.matrix, sides.training.target)
    return float(network.score(sides.test.matrix, sides.test.target))


def _majority(is_attack: np.ndarray) -> float | None:
    return ratio(max(is_attack.sum(), (~is_attack).sum()), len(is_attack))
