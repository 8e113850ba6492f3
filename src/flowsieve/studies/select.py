"""`select`: rank the features of labelled records, without fitting a detector."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from flowsieve.detector.preparation import labelled_rows, prepare, reading_diagnostics
from flowsieve.detector.training import Classes, check_classes
from flowsieve.methods.contract import Findings, TrainingSet
from flowsieve.methods.registry import METHODS, find_method
from flowsieve.methods.search import Selection
from flowsieve.methods.settings import make_settings
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce
from flowsieve.studies.cluster import on_cluster
from flowsieve.validation.audit import Audit

# Each selector is the first step of a method, whose module has a `select` and whose settings apply.
SELECTORS = {
    "relief": "ehk-svm",
    "gain-ratio": "rules-svm",
    "delete-one": "delete-one",
    "ant-colony": "perceptron-kernel",
}


@dataclass(frozen=True)
class Selected:
    findings: Findings
    rows: int
    ignored: dict[str, str]
    notes: list[Diagnostic]
    warnings: list[Diagnostic]


def select_features(
    records: Records | Iterable[Records],
    selector: str,
    settings: Mapping[str, Any],
    classes: Classes,
    include: Collection[str],
    exclude: Collection[str],
    seed: int,
    dask: str | None,
) -> Selected:
    check_classes(classes)
    chosen = settings_for(selector, settings)
    with on_cluster(dask):
        announce("Reading records")
        sample = prepare(records, include, exclude, None, seed)
        labelled = labelled_rows(sample.records, "Selecting features")
        training = TrainingSet.of(labelled, categories=classes == "category")
        found = run_selector(selector, training, chosen, seed)
    notes = list(found.diagnostics)
    if unlabelled := len(sample.records) - len(labelled):
        notes.append(Diagnostic("studies.unlabelled", {"rows": unlabelled}))
    warnings = reading_diagnostics(sample.records, sample.skipped)
    warnings += Audit.of(sample.records).diagnostics()
    return Selected(found.findings, len(labelled), labelled.schema.ignored, notes, warnings)


def settings_for(selector: str, given: Mapping[str, Any]) -> Any:
    if selector not in SELECTORS:
        raise InputError(f'There is no selector "{selector}". Choose from {", ".join(SELECTORS)}.')
    return make_settings(find_method(SELECTORS[selector]).settings, given)


def run_selector(selector: str, training: TrainingSet, settings: Any, seed: int) -> Selection:
    found: Selection = import_module(METHODS[SELECTORS[selector]]).select(training, settings, seed)
    return found
