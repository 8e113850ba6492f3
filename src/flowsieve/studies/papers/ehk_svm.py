"""Gopal and Rama Mohan Babu, 2021: Relief and a hybrid-kernel SVM on one day of Kyoto 2006+."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from flowsieve.learn.selection.elimination import RankedElimination
from flowsieve.learn.selection.relief import ReliefF
from flowsieve.methods.ehk_svm import Settings, eliminate
from flowsieve.methods.search import Search
from flowsieve.methods.svm import Kernel, Tuned, announce_cost, fit_svm, tune
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.records import NORMAL, Records
from flowsieve.records.schema import Column, Role
from flowsieve.studies.papers.sides import TEST_SHARE, Sides, read_sides

LABEL_INPUT = "the label"
KYOTO_EXTRAS = ("src_port", "duration_again")
"""The paper's inputs that flowsieve would not learn from."""


@dataclass(frozen=True)
class Run:
    """One protocol's results on its test rows."""

    split: Diagnostic
    ranking: list[str]
    """By Relief, best first."""
    curve: dict[str, list[Any]]
    """The accuracy and the seconds for each count of features."""
    choices: dict[str, tuple[int, float]]
    """The feature count and accuracy of the "best" and the "fastest" choice."""

    def at(self, measure: str, count: int | None) -> float | None:
        points = dict(zip(self.curve["features"], self.curve[measure], strict=True))
        return points.get(count or len(self.ranking))


@dataclass(frozen=True)
class Study:
    files: list[str]
    runs: tuple[Run, Run, Run]
    """The paper's protocol with the label as an input and without it, then the leak-free one."""
    kernels: dict[str, list[float]]
    """Each kernel's accuracy on all features, by the last two of those protocols."""
    majority: list[float]


def run(paths: list[Path], seed: int) -> Study:
    files = read_sides(paths)
    leaky, paper = (
        Sides.at_random(_paper_inputs(files[0], label), False, TEST_SHARE, seed)
        for label in (True, False)
    )
    clean = Sides.leak_free(files, False, seed)
    runs = _paper_run(leaky, seed), _paper_run(paper, seed), _leak_free_run(clean, seed)
    kernels = {
        kernel: [_test_accuracy(each, _tuned(each, kernel, seed)) for each in (paper, clean)]
        for kernel in get_args(Kernel)
    }
    majority = [
        float(np.mean(each.test.target == np.bincount(each.training.target).argmax()))
        for each in (paper, clean)
    ]
    return Study([path.name for path in paths], runs, kernels, majority)


def _paper_inputs(records: Records, with_label: bool) -> Records:
    """Every input as a number: symbols become their place in alphabetical order."""
    table = records.table
    extras = KYOTO_EXTRAS if records.schema.family == "kyoto" else ()
    columns = [
        *records.schema.features,
        *(Column(name, Role.CATEGORY) for name in extras if name in table),
    ]
    for position, column in enumerate(columns):
        if column.role == Role.CATEGORY:
            columns[position] = replace(column, role=Role.NUMBER)
            numbers = table[column.name].cast(pl.Float64, strict=False)
            is_numeric = numbers.null_count() == table[column.name].null_count()
            table = table.with_columns(numbers if is_numeric else table[column.name].rank("dense"))
    if with_label:
        codes = records.meta["label"].replace_strict({NORMAL: 1, "unknown_attack": -2}, default=-1)
        table = table.with_columns(codes.alias(LABEL_INPUT))
        columns.append(Column(LABEL_INPUT, Role.NUMBER))
    return replace(records, table=table, schema=replace(records.schema, columns=tuple(columns)))


def _tuned(sides: Sides, kernel: Kernel, seed: int) -> Tuned:
    settings = Settings(kernel=kernel)
    return tune(Search.of(sides.training, settings.search_rows, seed), settings)


def _test_curve(sides: Sides, tuned: Tuned, ranker: Any) -> Run:
    """Drop features in the ranker's order, and make each choice by its test accuracy."""
    names = sides.training.encoding.names
    announce_cost(f"Testing {len(names)} subsets", tuned, len(sides.training), len(names))
    tested = sides.as_search().select(RankedElimination(tuned.svm, ranker=ranker, choice="best"))
    ranking = [names[at] for at in np.argsort(-tested.feature_importances_, kind="stable")]
    accuracy = dict(zip(tested.curve_["features"], tested.curve_["accuracy"], strict=True))
    choices = {name: (count, accuracy[count]) for name, count in tested.choices_.items()}
    return Run(sides.note, ranking, tested.curve_, choices)


def _paper_run(sides: Sides, seed: int) -> Run:
    return _test_curve(sides, _tuned(sides, "hybrid", seed), ReliefF(n_neighbors=1))


def _leak_free_run(sides: Sides, seed: int) -> Run:
    """The choices are made, and their SVMs tuned again, exactly as `train` does it."""
    settings = Settings()
    search = Search.of(sides.training, settings.search_rows, seed)
    chosen, tuned = eliminate(search, settings)
    order = np.argsort(-chosen.feature_importances_, kind="stable")
    choices = {}
    for name, rule in (("best", "near-best"), ("fastest", "fastest")):
        kept = np.sort(order[: chosen.choices_[rule]])
        retuned = tune(search.keep(kept), settings, tuned.svm)
        choices[name] = len(kept), _test_accuracy(sides.keep(kept), retuned)
    return replace(_test_curve(sides, tuned, chosen.feature_importances_), choices=choices)


def _test_accuracy(sides: Sides, tuned: Tuned) -> float:
    return float(fit_svm(sides.training, tuned).score(sides.test.one_hot(), sides.test.target))
