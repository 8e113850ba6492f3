"""The paper on the integrated perceptron kernel classifier: KDD99 and ADFA-LD, by attack class."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flowsieve.methods import perceptron_kernel as method
from flowsieve.methods.contract import Decision, TrainingSet
from flowsieve.methods.search import Search
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce
from flowsieve.studies.baselines import BASELINES
from flowsieve.studies.papers.sides import TEST_SHARE, Sides, read_sides
from flowsieve.validation.metrics import Measures, averaged_measures, confusion_matrix, ratio

SETTINGS = method.Settings()
ENSEMBLE, PLAIN = "ensemble", "plain accuracy"
RIVALS = {
    "SVM": "gaussian-svm",
    "naive Bayes": "naive-bayes",
    "probabilistic network": "probabilistic-network",
    "majority class": "majority",
}
PATTERN_ROWS = 50_000
"""The probabilistic network's time is its rows times the test rows, so it gets a sample."""
RACE_SEEDS, RACE_ROWS = 5, 3000
"""The race runs three colonies for each seed, so on fewer rows than the method's own search."""


@dataclass(frozen=True)
class Outcome:
    """One set of features under one protocol."""

    measures: dict[str, Measures]
    """By classifier."""
    own_rows: Measures
    """The ensemble's, on the rows that it was fitted on."""
    by_class: dict[str, tuple[int, float | None]]
    """Each class's test rows, and the ensemble's sensitivity to it."""
    is_attack: np.ndarray
    score: np.ndarray
    features: list[str]


Run = dict[bool, Outcome]
"""With the colony and without."""


@dataclass(frozen=True)
class Study:
    """One data set. Each pair is the paper protocol's, then the leak-free one's."""

    format: str
    traces: bool
    splits: tuple[Diagnostic, Diagnostic]
    runs: tuple[Run, Run]
    race_search: Diagnostic
    race: dict[str, tuple[method.Settings, np.ndarray]]
    """Each colony's settings, and its best fitness by seed and round."""


def run(paths: list[Path], seed: int) -> list[Study]:
    """Traces of system calls and connection records are studied apart."""
    kinds: dict[bool, list[Path]] = {}
    for path in paths:
        family = next(iter(stream([path], ReadOptions()))).schema.family if paths[1:] else ""
        kinds.setdefault(family == "adfa-ld", []).append(path)
    return [_study(read_sides(files), seed) for files in kinds.values()]


def _study(files: list[Records], seed: int) -> Study:
    name, traces = files[0].schema.format, files[0].schema.family == "adfa-ld"
    loose = Sides.at_random(files[0], True, TEST_SHARE, seed)
    paper, _ = _run(loose, loose.as_search().rows, seed)
    sides = Sides.leak_free(list(map(_distinct, files)) if traces else files, True, seed)
    clean, seen = _run(sides, sides.training, seed)
    search = Search.of(seen, RACE_ROWS, seed)
    splits = loose.note, sides.note
    return Study(name, traces, splits, (paper, clean), search.note, _race(search, seed))


def _race(search: Search, seed: int) -> dict[str, tuple[method.Settings, np.ndarray]]:
    """Test whether velocity speeds convergence. Every colony gets the same rows, seeds and ants."""
    # A steady push builds up to step / (1 − momentum), so a plain colony is tried at that step too.
    longer = min(1, SETTINGS.step / (1 - SETTINGS.momentum))
    race = {}
    for name, settings in {
        "with velocity": SETTINGS,
        "plain": replace(SETTINGS, momentum=0),
        "plain, longer step": replace(SETTINGS, momentum=0, step=longer),
    }.items():
        colonies = (method.make_colony(settings, seed + each) for each in range(RACE_SEEDS))
        race[name] = settings, np.array([search.select(each).best_fitness_ for each in colonies])
    return race


def _distinct(records: Records) -> Records:
    features = records.table.select(column.name for column in records.schema.features)
    hashes = features.with_columns(records.meta["label"]).hash_rows()
    return records.take(hashes.is_first_distinct().to_numpy())


def _run(sides: Sides, seen: TrainingSet, seed: int) -> tuple[Run, TrainingSet]:
    """The clusters and the colony learn from `seen`, whose candidate features are also returned."""
    features = method.varying_features(seen)
    distinct, weights = method.without_copies(seen.keep(features))
    candidates = method.cluster(distinct, weights, SETTINGS, seed)
    seen, sides = candidates.rows(distinct), sides.keep(features)
    sides = replace(
        sides, training=candidates.rows(sides.training), test=candidates.rows(sides.test)
    )
    kept = method.select(seen, SETTINGS, seed).kept
    return {True: _outcome(sides.keep(kept), seed), False: _outcome(sides, seed)}, seen


def _outcome(sides: Sides, seed: int) -> Outcome:
    training, test, unseen = sides.training, sides.test, sides.test.one_hot()
    distinct, weights = method.without_copies(training)
    ensemble = method.fit_ensemble(distinct, weights, SETTINGS, seed)
    scores = ensemble.outputs(unseen)
    predicted = ensemble.classes_[scores.argmax(axis=1)]
    measures, by_class = {ENSEMBLE: _measures(test, predicted)}, {}
    for label, name in enumerate(test.classes):
        right = predicted[test.target == label] == label
        by_class[name] = len(right), ratio(right.sum(), len(right))
    own_rows = _measures(training, ensemble.predict(training.one_hot()))
    for name, baseline in RIVALS.items():
        announce(f"Fitting a baseline: {name}")
        rows = training
        if baseline == "probabilistic-network":
            rows = training.take(training.splitter.sample(PATTERN_ROWS, seed))
        fitted = BASELINES[baseline].tuned(distinct, seed).fit(rows.one_hot(), rows.target)
        measures[name] = _measures(test, fitted.predict(unseen))
    score = Decision.from_class_scores(scores).score
    return Outcome(measures, own_rows, by_class, test.target > 0, score, training.encoding.names)


def _measures(rows: TrainingSet, predicted: np.ndarray) -> Measures:
    # One more class, for test categories that training lacks.
    confusion = confusion_matrix(rows.target, predicted, len(rows.classes) + 1)
    return {**averaged_measures(confusion), PLAIN: float(np.trace(confusion) / len(rows))}
