"""`compare`: methods and baselines side by side, on the same folds."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import polars as pl
from joblib import Parallel, delayed, parallel_config

from flowsieve.detector.preparation import (
    check_same_normal,
    labelled_rows,
    prepare,
    reading_warnings,
)
from flowsieve.detector.training import Classes, check_classes
from flowsieve.features.windows.stream import add_windows
from flowsieve.methods.registry import METHODS
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records, join_batches
from flowsieve.runtime.progress import announce
from flowsieve.studies import leaderboard, standings_exhibits
from flowsieve.studies.baselines import BASELINES
from flowsieve.studies.candidates import Run, check_contender, run
from flowsieve.studies.cluster import on_cluster
from flowsieve.studies.folds import Fold, fold_table, make_folds
from flowsieve.validation.audit import Audit
from flowsieve.validation.result import Result
from flowsieve.validation.splits import Splitter

LEAVE_OUT_DEFAULT = ("auto", "boosted-trees")
WARM_UP_ROWS = 300

_warmed_up: set[str] = set()


@dataclass(frozen=True)
class _Data:
    train: Records
    test: Records


class Comparison(Result):
    """A `Result` that also has the folds and every prediction, as Polars frames."""

    _data: _Data
    _folds: list[Fold]
    _runs: dict[str, list[Run]]

    @cached_property
    def folds(self) -> pl.DataFrame:
        return fold_table(self._folds, self._data.train, self._data.test)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        return pl.concat(
            each.judged.select(
                pl.lit(name).alias("method"),
                pl.lit(fold.repeat).alias("repeat"),
                pl.lit(fold.name).alias("fold"),
                pl.all(),
            )
            for name, runs in self._runs.items()
            for fold, each in zip(self._folds, runs, strict=True)
        )


def compare(
    records: Records,
    methods: Mapping[str, Any] | Sequence[str] | None = None,
    *,
    test: Records | None = None,
    folds: int = 3,
    repeats: int = 1,
    leave_out: Literal["attack"] | None = None,
    classes: Classes = "binary",
    seed: int = 0,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    dask: str | None = None,
) -> Comparison:
    """Train and test each of `methods`: names, or a mapping to names and scikit-learn classifiers.

    A classifier gets the encoded one-hot matrix. A pipeline that starts with a `RecordEncoder` or
    a ``ColumnTransformer`` gets the features as a Polars frame instead. Its classes are numbers:
    0 is normal, and the attack categories follow in alphabetical order.
    """
    names: Any = methods or (LEAVE_OUT_DEFAULT if leave_out else (*METHODS, *BASELINES))
    if isinstance(names, str) or not isinstance(names, Collection) or hasattr(names, "fit"):
        names = [names]
    contenders = dict(names) if isinstance(names, Mapping) else {str(each): each for each in names}
    for contender in contenders.values():
        check_contender(contender)
    check_classes(classes)
    if folds < 2 or repeats < 1 or leave_out not in (None, "attack"):
        raise InputError(
            'compare needs 2 or more folds, 1 or more repeats, and leave_out "attack" or None.'
        )
    data, warnings = _prepared(records, test, include, exclude, seed)
    audit = Audit.of(data.train, None if test is None else data.test)
    warnings += audit.doubts()
    plan = [
        fold
        for repeat in range(repeats)
        for fold in make_folds(
            data.train, data.test, folds, bool(leave_out), repeat + 1, seed + repeat
        )
    ]
    tasks = [(name, fold) for name in contenders for fold in plan]
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    with on_cluster(dask, shared=[data]):
        finished = Parallel(return_as="generator")(
            delayed(_run_fold)(
                contenders[name], data, fold.train, fold.test, classes, seed + fold.repeat - 1
            )
            for name, fold in tasks
        )
        for done, ((name, _), each) in enumerate(zip(tasks, finished, strict=True), 1):
            announce(f"Compared {done} of {len(tasks)} fits, the last of them {name}")
            runs[name].append(each)

    family = data.train.schema.family
    results = [
        leaderboard.standing(name, each, plan, classes == "category", family)
        for name, each in runs.items()
    ]
    exhibits = standings_exhibits.exhibits(results, runs)
    exhibits.append(audit.exhibit(f"Of the {audit.rows:,} labelled rows given for training."))
    if leave_out:
        exhibits.insert(0, standings_exhibits.left_out(results))
    notes = [_protocol(data, folds, repeats, leave_out), leaderboard.INTERVALS_NOTE]
    values = {"results": results, "seed": seed, "warnings": warnings, "notes": notes}
    title = "Comparison on attacks left out of training" if leave_out else "Comparison"
    comparison = Comparison(title, leaderboard.finding(results), values, exhibits)
    comparison._data, comparison._folds, comparison._runs = data, plan, runs
    return comparison


def _prepared(
    records: Records,
    test: Records | None,
    include: Collection[str],
    exclude: Collection[str],
    seed: int,
) -> tuple[_Data, list[str]]:
    sample = prepare(records, include, exclude, seed=seed)
    train = labelled_rows(sample.records, "compare")
    warnings = reading_warnings(sample.records, sample.skipped)
    if test is None:
        return _Data(train, train), warnings
    options = ReadOptions(normal=train.schema.normal, columns=train.schema.columns)
    test = join_batches(as_batches(test, options))
    check_same_normal(train.schema.normal, test)
    if not test.is_labelled.any():
        raise InputError("The test records have no labels. Name the label column with --label.")
    held = add_windows(test).take(test.is_labelled)
    if missing := [
        column.name for column in train.schema.features if column.name not in held.table.columns
    ]:
        raise InputError(
            f"The test records lack features of the training records: {', '.join(missing)}."
        )
    return _Data(train, held), [
        *warnings,
        *reading_warnings(test, len(test.skipped)),
    ]


def _run_fold(
    contender: Any, data: _Data, train: Any, test: Any, classes: Classes, seed: int
) -> Run:
    fitting, testing = data.train.take(train), data.test.take(test)
    # A fold stays on the machine that it was sent to.
    with parallel_config("threading", n_jobs=1):
        if isinstance(contender, str) and contender not in _warmed_up:
            # Otherwise the first to run would be timed loading or compiling everyone's kernels.
            few = fitting.take(Splitter.of(fitting).sample(WARM_UP_ROWS))
            with suppress(InputError):
                run(contender, few, few, classes, seed)
            _warmed_up.add(contender)
        return run(contender, fitting, testing, classes, seed)


def _protocol(data: _Data, folds: int, repeats: int, leave_out: str | None) -> str:
    split = Splitter.of(data.train).description
    if leave_out:
        normal = (
            f"normal records held out {split}"
            if data.test is data.train
            else "the normal test records"
        )
        how = f"Each kind of attack was left out of training in turn, and tested beside {normal}"
    elif data.test is data.train:
        how = f"Cross-validation on {folds} folds, split {split}"
    else:
        how = f"Trained on {len(data.train):,} records and tested on {len(data.test):,} others"
    return f"{how}{f', {repeats} times' * (repeats > 1)}. All tuning saw only training rows."
