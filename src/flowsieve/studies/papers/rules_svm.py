"""The 2022 paper on gain ratio, rules and an SVM: 41 features of KDD99 against ten."""

import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from flowsieve.methods import rules_svm as method
from flowsieve.methods.contract import Model, TrainingSet, score_in_blocks
from flowsieve.methods.search import Search
from flowsieve.methods.svm import SvmModel, tune
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.studies.papers.sides import Sides, sampled_and_leak_free
from flowsieve.validation.metrics import Measures, ratio

RECORDS = 5000
"""The paper times the classification of this many."""
ALL, TEN = "all features", "ten features"
RULES, SVM, BOTH = "rules", "SVM", "rules then SVM"


@dataclass(frozen=True)
class Run:
    """One protocol's figures, by classifier and feature set."""

    split: Diagnostic
    settings: method.Settings
    kept: list[str]
    rates: dict[tuple[str, str], Measures]
    """Accuracy, false alarms, and the share of each attack class that was named rightly."""
    seconds: dict[tuple[str, str], Measures]
    """To train, and then to classify `RECORDS` records of each attack class."""


def run(paths: list[Path], seed: int) -> tuple[Run, Run]:
    paper, clean = sampled_and_leak_free(paths, 2 * RECORDS, seed)
    usual = method.Settings()
    competing = max(usual.features, len(paper.training.encoding.features) // 2)
    return _run(paper, method.Settings(most_nonzero=competing), seed), _run(clean, usual, seed)


def _run(sides: Sides, settings: method.Settings, seed: int) -> Run:
    found = method.select(sides.training, settings, seed)
    subsets = {ALL: sides, TEN: sides.keep(found.kept)}
    done = Run(sides.note, settings, found.findings["ranking"]["kept"], {}, {})
    for key in ((RULES, ALL), (RULES, TEN), (SVM, ALL), (SVM, TEN), (BOTH, TEN)):
        done.rates[key], done.seconds[key] = _measure(key[0], subsets[key[1]], seed)
    return done


def _fit(classifier: str, rows: TrainingSet, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    settings = method.Settings()
    if classifier == RULES:
        return method.learn_rules(rows, settings, []).predict
    if classifier == BOTH:
        return partial(_predict, method.fit(rows, settings, seed).model)
    tuned = tune(Search.of(rows, settings.search_rows, seed), settings)
    return partial(_predict, SvmModel.fit(rows, tuned))


def _predict(model: Model, matrix: np.ndarray) -> np.ndarray:
    decision = score_in_blocks(model, matrix)
    return np.where(decision.score > 0, decision.attack_class, 0)


def _measure(classifier: str, sides: Sides, seed: int) -> tuple[Measures, Measures]:
    start = time.perf_counter()
    predict = _fit(classifier, sides.training, seed)
    seconds: Measures = {"training": time.perf_counter() - start}
    matrix, truth = sides.test.matrix, sides.test.target
    predicted = predict(matrix)
    rates = {
        "accuracy": ratio(np.sum(predicted == truth), len(truth)),
        "false alarms": ratio(np.sum(predicted[truth == 0] != 0), np.sum(truth == 0)),
    }
    for label, name in enumerate(sides.training.classes[1:], start=1):
        rows = np.flatnonzero(truth == label)
        rates[name], seconds[name] = ratio(np.sum(predicted[rows] == label), len(rows)), None
        if len(rows):
            batch = matrix[np.resize(rows, RECORDS)]
            seconds[name] = min(timeit.repeat(partial(predict, batch), number=1, repeat=3))
    return rates, seconds
