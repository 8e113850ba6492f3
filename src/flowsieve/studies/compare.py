"""`compare`: methods and baselines side by side, on the same folds."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings

import numpy as np
import polars as pl
from joblib import Parallel, delayed, parallel_config

from flowsieve.detector.preparation import check_same_normal, labelled_rows, reading_diagnostics
from flowsieve.detector.sample import Sample
from flowsieve.features.windows.stream import add_windows
from flowsieve.methods.registry import METHODS
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.labels import name_key
from flowsieve.records.records import Records, join_batches
from flowsieve.records.schema import Column, Role
from flowsieve.runtime.progress import announce
from flowsieve.studies import leaderboard
from flowsieve.studies.baselines import BASELINES
from flowsieve.studies.candidates import Candidate
from flowsieve.studies.cluster import on_cluster
from flowsieve.studies.folds import Data, Fold, Protocol
from flowsieve.studies.pipelines import is_pyod
from flowsieve.studies.runs import OUTLIER_FALSE_ALARMS, Options, Run, run
from flowsieve.validation.audit import Audit
from flowsieve.validation.splits import Splitter

LEAVE_OUT_DEFAULT = ("auto", "boosted-trees")
"""Leaving out attacks costs a fit for each kind, so by default few candidates run."""
WARM_UP_ROWS = 300
"""Enough for a fit to load its kernels, and too few to take noticeable time."""

_warmed_up: set[str] = set()


@dataclass(frozen=True)
class Compared:
    protocol: Protocol
    split: str
    """The `Protocol.kind`."""
    options: Options
    uses_pyod: bool
    data: Data
    folds: list[Fold]
    runs: dict[str, list[Run]]
    """By candidate, a run for each fold."""
    entries: list[leaderboard.Entry]
    tests: list[dict[str, Any]]
    audit: Audit
    notes: list[Diagnostic]
    warnings: list[Diagnostic]

    def predictions(self) -> pl.DataFrame:
        return pl.concat(
            each.predictions.select(
                pl.lit(name).alias("method"),
                pl.lit(fold.repeat).alias("repeat"),
                pl.lit(fold.name).alias("fold"),
                pl.all(),
            )
            for name, runs in self.runs.items()
            for fold, each in zip(self.folds, runs, strict=True)
        )


def candidates_of(methods: Any, leave_out: bool) -> list[Candidate]:
    """The candidates for a name or an estimator, a list of them, or a mapping from titles."""
    if methods is None or (isinstance(methods, list | tuple | Mapping) and not methods):
        methods = LEAVE_OUT_DEFAULT if leave_out else (*METHODS, *BASELINES)
    if isinstance(methods, str) or not isinstance(methods, Collection) or hasattr(methods, "fit"):
        methods = [methods]
    titled = methods if isinstance(methods, Mapping) else {str(each): each for each in methods}
    return [Candidate.of(str(title), given) for title, given in titled.items()]


def run_comparison(
    candidates: list[Candidate],
    sample: Sample,
    test: Any,
    common_features: bool,
    protocol: Protocol,
    options: Options,
    dask: str | None,
) -> Compared:
    """`sample` holds the prepared training records, and `test` is None or what `read` takes."""
    train = sample.records
    notes: list[Diagnostic] = []
    warnings = reading_diagnostics(train, sample.skipped)
    used = np.ones(len(train), bool)
    # With a test file, candidates that need no labels can learn from records that have no attacks.
    if test is None or train.is_attack.any() or any(each.needs_labels for each in candidates):
        used, train = train.is_labelled, labelled_rows(train, "compare")
    data = Data(train, train, used)
    if test is not None:
        test = _read_test(test, train)
        warnings += reading_diagnostics(test, len(test.skipped))
        held = _spelled_like(train, add_windows(test).take(test.is_labelled))
        train, notes = _shared_features(train, held, common_features)
        data = Data(train, held, used)
    audit = Audit.of(train, None if test is None else data.test)
    categories, leave_out = options.classes == "category", bool(protocol.leave_out)
    folds = protocol.make_folds(data, categories, options.seed)

    tasks = [(candidate, fold) for candidate in candidates for fold in folds]
    runs: dict[str, list[Run]] = {candidate.name: [] for candidate in candidates}
    with on_cluster(dask, shared=[data]):
        finished = Parallel(return_as="generator")(
            delayed(_run_fold)(candidate, data, fold, options) for candidate, fold in tasks
        )
        for done, ((candidate, _), each) in enumerate(zip(tasks, finished, strict=True), 1):
            announce(f"Compared {done} of {len(tasks)} fits, the last of them {candidate.name}")
            runs[candidate.name].append(each)

    entries = [
        leaderboard.entry(name, each, folds, categories, train.schema.family, leave_out)
        for name, each in runs.items()
    ]
    tests = leaderboard.paired_tests(entries, runs, folds, leave_out)
    warnings += audit.diagnostics()
    warnings += (warning for each in runs.values() for warning in each[0].warnings)
    if outliers := [each.name for each in candidates if each.finds_outliers]:
        budget = options.false_alarms or OUTLIER_FALSE_ALARMS
        notes.append(Diagnostic("studies.outliers", {"names": outliers, "budget": budget}))
    split, pyod = protocol.kind(data), any(is_pyod(each.estimator) for each in candidates)
    return Compared(
        protocol, split, options, pyod, data, folds, runs, entries, tests, audit, notes, warnings
    )


def _read_test(test: Any, train: Records) -> Records:
    schema = train.schema
    options = ReadOptions(normal=schema.normal, columns=schema.columns, roles=dict(schema.roles))
    records = join_batches(as_batches(test, options))
    check_same_normal(schema.normal, records)
    if not records.is_labelled.any():
        raise InputError("The test records have no labels. Name the label column with --label.")
    return records


def _spelled_like(train: Records, test: Records) -> Records:
    """Give the test records each feature that they spell another way, as SrcBytes for src_bytes."""
    theirs = {name_key(name): name for name in test.table.columns}
    copies = (
        pl.col(theirs[name_key(column.name)]).alias(column.name)
        for column in train.schema.features
        if column.name not in test.table.columns and name_key(column.name) in theirs
    )
    return replace(test, table=test.table.with_columns(copies))


def _shared_features(
    train: Records, test: Records, may_drop: bool
) -> tuple[Records, list[Diagnostic]]:
    """The training records without the features that the test records lack, if `may_drop`."""

    def is_shared(column: Column) -> bool:
        if column.name not in test.table.columns:
            return False
        values = test.table[column.name]
        if values.is_null().all():
            return not may_drop
        return column.role != Role.NUMBER or values.dtype.is_numeric() or values.dtype == pl.Boolean

    features = train.schema.features
    if not (missing := [column.name for column in features if not is_shared(column)]):
        return train, []
    if len(missing) == len(features):
        raise InputError("The training and the test records have no feature in common.")
    if not may_drop:
        raise InputError(
            f"The test records lack features of the training records: {', '.join(missing)}. "
            "To use only those that both have, add --common-features."
        )
    schema = train.schema.ignoring(dict.fromkeys(missing, "not in the test records"))
    note = Diagnostic("studies.common", {"kept": len(schema.features), "dropped": missing})
    return replace(train, schema=schema), [note]


def _run_fold(candidate: Candidate, data: Data, fold: Fold, options: Options) -> Run:
    fitting, testing = data.train.take(fold.train), data.test.take(fold.test)
    options = replace(options, seed=options.seed + fold.repeat - 1)
    # A fold stays on the machine that it was sent to.
    with parallel_config("threading", n_jobs=1):
        if candidate.is_built_in and candidate.name not in _warmed_up:
            # Otherwise the first to run would be timed loading or compiling everyone's kernels.
            few = fitting.take(Splitter.of(fitting).sample(WARM_UP_ROWS))
            with suppress(InputError), catch_warnings(action="ignore"):
                run(candidate, few, few, options)
            _warmed_up.add(candidate.name)
        return run(candidate, fitting, testing, options)
