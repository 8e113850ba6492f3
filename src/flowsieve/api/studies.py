"""`select`, `compare` and `reproduce`."""

import os
from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from flowsieve.detector.training import Classes
from flowsieve.records.records import Records
from flowsieve.studies.compare import compare
from flowsieve.studies.inspection import inspect
from flowsieve.studies.reproduce import run_paper
from flowsieve.studies.select import select_features
from flowsieve.validation.result import Result
from flowsieve.views.selection import selection_result

__all__ = ["compare", "inspect", "reproduce", "select"]

FileName = str | os.PathLike[str]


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
    given = [data] if isinstance(data, str | os.PathLike) else data or []
    found, paths = run_paper(method, list(map(Path, given)), seed)
    page = import_module(f"flowsieve.views.papers.{method.replace('-', '_')}")
    result: Result = page.present(found)
    result.update(data=list(map(str, given or paths)), seed=seed)
    return result
