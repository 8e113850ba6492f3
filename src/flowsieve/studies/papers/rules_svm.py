"""The 2022 paper on gain ratio, rules and an SVM: 41 features of KDD99 against ten."""

import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from flowsieve.methods import rules_svm
from flowsieve.methods.contract import Model, TrainingSet, score_in_blocks
from flowsieve.methods.search import Search
from flowsieve.methods.svm import SvmModel, tune
from flowsieve.studies.datasets import locate
from flowsieve.studies.papers.sides import Sides, read_sides
from flowsieve.studies.papers.table import Figure, reproduction
from flowsieve.validation.metrics import ratio
from flowsieve.validation.result import Chart, Exhibit, Result
from flowsieve.validation.splits import Splitter

RECORDS = 5000
"""The paper times the classification of this many."""
ALL, TEN = "all features", "ten features"
RULES, SVM, BOTH = "rules", "SVM", "rules then SVM"
ACCURACY, FALSE_ALARMS = "accuracy", "false alarms"

Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Outcome:
    rates: dict[str, float | None]
    """Accuracy, false alarms, and the share of each attack class that was named rightly."""
    seconds: dict[str, float | None]
    """To train, and to classify `RECORDS` records of each attack class."""


Run = dict[tuple[str, str], Outcome]
"""By classifier and feature set."""


def reproduce(paths: Sequence[Path] | None, seed: int) -> Result:
    files = read_sides(paths or locate("kdd99"))
    drawn = files[0].take(Splitter.of(files[0]).sample(2 * RECORDS, seed))
    paper_sides, sound_sides = (
        Sides.at_random(drawn, True, 0.5, seed),
        Sides.sound(files, True, seed),
    )
    competing = max(10, len(paper_sides.training.encoding.features) // 2)
    paper, paper_ten = _run(paper_sides, rules_svm.Settings(most_nonzero=competing), seed)
    sound, sound_ten = _run(sound_sides, rules_svm.Settings(), seed)

    figures = [
        Figure(f"{', '.join(key)}: {measure}", None, rate, sound[key].rates.get(measure))
        for key, outcome in paper.items()
        for measure, rate in outcome.rates.items()
    ]
    runs = {"paper protocol": paper, "sound protocol": sound}
    claims = {name: _claims(run) for name, run in runs.items()}
    finding = (
        "The paper gives no usable figures, so its claims are checked. On a sound protocol the SVM "
        f"names {sound[SVM, ALL].rates[ACCURACY]:.2%} of records rightly with all features and "
        f"{sound[SVM, TEN].rates[ACCURACY]:.2%} with ten; the rules "
        f"{sound[RULES, ALL].rates[ACCURACY]:.2%} and {sound[RULES, TEN].rates[ACCURACY]:.2%}."
    )
    notes = [
        f"Paper protocol: {paper_sides.note}. Scaling is plain min-max over every row, and only "
        f"the {competing} features with the most non-zero values compete. Rare attacks are drawn "
        "more often than their share, or some classes would have no test row.",
        f"Sound protocol: {sound_sides.note}. Every feature competes.",
        "An attack class's figure is the share of its test records that were given that class.",
        "The paper prints no rules and no SVM parameters. Both protocols learn the rules, and tune "
        "the SVM on validation rows.",
    ]
    verdicts = {
        name: ["yes" if held else "no" for held in run.values()] for name, run in claims.items()
    }
    exhibits = [
        Exhibit(
            "claims",
            "The paper's claims",
            {"claim": list(_claims(paper)), **verdicts},
            "By the figures as they stand, however small the gap.",
        ),
        *(
            _by_class(name, run, part)
            for name, run in runs.items()
            for part in ("rates", "seconds")
        ),
        Exhibit("kept", "The ten features", dict(zip(runs, (paper_ten, sound_ten), strict=True))),
    ]
    return reproduction("rules-svm", finding, figures, notes, exhibits)


def _run(sides: Sides, settings: rules_svm.Settings, seed: int) -> tuple[Run, list[str]]:
    found = rules_svm.select(sides.training, settings, seed)
    ten = sides.keep(found.kept)
    run = {}
    for classifier, fit in ((RULES, _fit_rules), (SVM, _fit_svm)):
        for subset, rows in ((ALL, sides), (TEN, ten)):
            run[classifier, subset] = _outcome(rows, partial(fit, settings=settings, seed=seed))
    run[BOTH, TEN] = _outcome(ten, partial(_fit_both, seed=seed))
    names = sides.training.encoding.names
    return run, [names[at] for at in sorted(found.kept, key=lambda at: -found.scores[at])]


def _fit_rules(training: TrainingSet, settings: rules_svm.Settings, seed: int) -> Predictor:
    return rules_svm.learn_rules(training, settings, []).predict


def _fit_svm(training: TrainingSet, settings: rules_svm.Settings, seed: int) -> Predictor:
    tuned = tune(Search.of(training, settings.search_rows, seed), settings)
    return partial(_predict, SvmModel.fit(training, tuned))


def _fit_both(ten: TrainingSet, seed: int) -> Predictor:
    return partial(_predict, rules_svm.fit(ten, rules_svm.Settings(), seed).model)


def _predict(model: Model, matrix: np.ndarray) -> np.ndarray:
    decision = score_in_blocks(model, matrix)
    return np.where(decision.score > 0, decision.attack_class, 0)


def _outcome(sides: Sides, fit: Callable[[TrainingSet], Predictor]) -> Outcome:
    start = time.perf_counter()
    predict = fit(sides.training)
    seconds: dict[str, float | None] = {"training": time.perf_counter() - start}
    matrix, truth = sides.test.matrix, sides.test.target
    predicted = predict(matrix)
    rates = {
        ACCURACY: ratio(np.sum(predicted == truth), len(truth)),
        FALSE_ALARMS: ratio(np.sum(predicted[truth == 0] != 0), np.sum(truth == 0)),
    }
    for label, name in enumerate(sides.training.classes[1:], start=1):
        rows = np.flatnonzero(truth == label)
        rates[name], seconds[name] = ratio(np.sum(predicted[rows] == label), len(rows)), None
        if len(rows):
            batch = matrix[np.resize(rows, RECORDS)]
            seconds[name] = min(timeit.repeat(partial(predict, batch), number=1, repeat=3))
    return Outcome(rates, seconds)


def _claims(run: Run) -> dict[str, bool]:
    def rate(classifier: str, subset: str, measure: str = ACCURACY) -> float:
        return run[classifier, subset].rates[measure] or 0

    def classifying(classifier: str, subset: str) -> float:
        return sum(filter(None, list(run[classifier, subset].seconds.values())[1:]))

    claims = {}
    for name in (RULES, SVM):
        claims[f"{name}: ten features classify faster"] = classifying(name, TEN) < classifying(
            name, ALL
        )
        claims[f"{name}: ten features are no less accurate"] = rate(name, TEN) >= rate(name, ALL)
        claims[f"{name}: false alarms fall"] = rate(name, TEN, FALSE_ALARMS) < rate(
            name, ALL, FALSE_ALARMS
        )
    for subset in (ALL, TEN):
        claims[f"the SVM beats the rules with {subset}"] = rate(SVM, subset) > rate(RULES, subset)
    return claims


def _by_class(protocol: str, run: Run, part: str) -> Exhibit:
    """The paper's Tables 2 and 3."""
    values: dict[str, dict[str, Any]] = {
        ", ".join(key): getattr(outcome, part) for key, outcome in run.items()
    }
    columns = {heading: list(column.values()) for heading, column in values.items()}
    what = (
        "Accuracy by class"
        if part == "rates"
        else f"Seconds to train, and to classify {RECORDS:,} records of a class"
    )
    return Exhibit(
        f"{protocol.split()[0]}_{part}",
        f"{what}: {protocol}",
        {"measure": list(next(iter(values.values()))), **columns},
        chart=Chart("bars", "measure", tuple(columns)),
        percent=tuple(columns) if part == "rates" else (),
    )
