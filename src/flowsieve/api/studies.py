"""`select`, `compare` and `reproduce`."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import polars as pl

from flowsieve.detector.preparation import prepare
from flowsieve.detector.threshold import check_budget
from flowsieve.detector.training import Classes, check_classes
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.studies.compare import Compared, candidates_of, run_comparison
from flowsieve.studies.datasets import PAPER_DATA, locate
from flowsieve.studies.folds import Protocol, SplitName, fold_table
from flowsieve.studies.runs import Options
from flowsieve.studies.select import select_features
from flowsieve.views.comparison import comparison_result
from flowsieve.views.export import export
from flowsieve.views.result import Result
from flowsieve.views.selection import selection_result

FileName = str | os.PathLike[str]


class Comparison(Result):
    """A `Result` that also has the folds and every prediction, as Polars frames."""

    def __init__(self, found: Compared) -> None:
        shown = comparison_result(found)
        super().__init__(shown.title, shown.finding, shown, shown.exhibits.values())
        self._found = found

    @cached_property
    def folds(self) -> pl.DataFrame:
        return fold_table(self._found.folds, self._found.data)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        return self._found.predictions()

    def export(self, folder: FileName, inputs: FileName | Sequence[FileName] = ()) -> None:
        """Write what ``--export`` does. The hashes are of the `inputs`, or else of the records."""
        export(self._found, Path(folder), _paths(inputs))


def compare(
    records: Records,
    methods: Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    test: Records | Iterable[Records] | None = None,
    folds: Any = 3,
    split: SplitName = "auto",
    repeats: int = 1,
    leave_out: Literal["attack"] | None = None,
    common_features: bool = False,
    classes: Classes = "binary",
    false_alarms: float | None = None,
    seed: int = 0,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    dask: str | None = None,
) -> Comparison:
    """Train and test each of `methods` on the same folds, and test the differences.

    `methods` holds names such as ``"ehk-svm[C=10]"``, scikit-learn classifiers, and outlier
    detectors of scikit-learn or PyOD; a mapping gives them titles. `folds` is a count, or any
    scikit-learn splitter. It costs a full fit for each method, fold and repeat.

    An estimator gets the encoded one-hot matrix. A pipeline that starts with a `RecordEncoder` or
    a ``ColumnTransformer`` gets the features as a Polars frame instead. A classifier's classes are
    numbers: 0 is normal, and the attack categories follow in alphabetical order. An outlier
    detector is fitted on normal rows alone.
    """
    candidates = candidates_of(methods, bool(leave_out))
    protocol = Protocol(folds, split, repeats, leave_out)
    options = Options(classes, false_alarms, seed)
    protocol.check(test is not None)
    check_classes(classes)
    if false_alarms is not None:
        check_budget(false_alarms)
    if common_features and test is None:
        raise InputError("--common-features needs a --test file to have features in common with.")
    sample = prepare(records, include, exclude, seed=seed)
    found = run_comparison(candidates, sample, test, common_features, protocol, options, dask)
    return Comparison(found)


def select(
    records: Records | Iterable[Records],
    selector: str = "relief",
    *,
    classes: Classes = "binary",
    seed: int = 0,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    dask: str | None = None,
    **settings: Any,
) -> Result:
    """Rank features and choose a subset. Further keywords are those of the selector's method."""
    found = select_features(records, selector, settings, classes, include, exclude, seed, dask)
    return selection_result(found, selector, seed)


def reproduce(
    method: str, data: FileName | Sequence[FileName] | None = None, seed: int = 0
) -> Result:
    """Run a paper's protocol and a leak-free one, on its public data or on the files in `data`."""
    if method not in PAPER_DATA:
        raise InputError(f'There is no paper for "{method}". Choose from {", ".join(PAPER_DATA)}.')
    paths = _paths(data or ()) or [path for name in PAPER_DATA[method] for path in locate(name)]
    study, page = (
        import_module(f"flowsieve.{layer}.papers.{method.replace('-', '_')}")
        for layer in ("studies", "views")
    )
    result: Result = page.present(study.run(paths, seed))
    result.update(data=list(map(str, paths)), seed=seed)
    return result


def _paths(names: FileName | Sequence[FileName]) -> list[Path]:
    return [Path(names)] if isinstance(names, str | os.PathLike) else list(map(Path, names))
