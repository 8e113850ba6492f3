"""From records to a detector."""

import time
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from flowsieve.detector import fingerprints
from flowsieve.detector.baseline import MAX_ROWS, Baseline, SeenValues
from flowsieve.detector.detector import FittedDetector, TrainingSummary
from flowsieve.detector.drift import Histograms
from flowsieve.detector.preparation import labelled_rows, prepare, reading_diagnostics
from flowsieve.detector.sample import Sample
from flowsieve.detector.threshold import Calibration, check_budget
from flowsieve.methods.contract import Method, TrainingSet, score_in_blocks
from flowsieve.methods.registry import find_method
from flowsieve.methods.settings import make_settings
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import NORMAL, Records
from flowsieve.runtime.progress import announce
from flowsieve.validation.audit import Audit
from flowsieve.validation.splits import Splitter, draw_rows

Classes = Literal["binary", "category"]

MIN_ROWS = 30
"""With fewer, even the highest score of normal records is passed by 3% of the next ones."""
SAMPLE_ROWS = 500_000
"""The most rows that a method which needs no labels is fitted on. It bounds the memory."""
HELD_OUT_SHARE = 0.25
"""Of the normal records, to set the threshold on, for a method that is not cross-fitted."""
IN_SAMPLE_ROWS = 10_000
"""Scored when none is held out, so that the threshold can still be moved."""
MIN_SPAN = 60
"""Seconds of traffic. Fewer say nothing about a day."""


def train_detector(
    records: Records | Iterable[Records],
    method: str,
    classes: str,
    false_alarms: float | None,
    seed: int,
    include: Collection[str],
    exclude: Collection[str],
    settings: dict[str, Any],
) -> FittedDetector:
    """Read, audit and fit. Raises InputError for records or settings that cannot be used."""
    started, recipe, seen = time.perf_counter(), find_method(method), SeenValues()
    # Mistakes in the options are refused before the long part.
    make_settings(recipe.settings, settings)
    if false_alarms is not None:
        check_budget(false_alarms)
    announce("Reading records")
    batches = map(seen.add, as_batches(records, ReadOptions()))
    most_rows = None if recipe.needs_labels else SAMPLE_ROWS
    sample = prepare(batches, include, exclude, most_rows, seed)
    _check_enough(sample, recipe)
    announce("Looking for leaks")
    warnings = reading_diagnostics(sample.records, sample.skipped)
    warnings += Audit.of(sample.records).diagnostics()
    detector = _fit(sample, method, recipe, classes, false_alarms, seed, settings)
    training = replace(
        detector.training,
        warnings=[*warnings, *detector.training.warnings],
        train_seconds=time.perf_counter() - started,
    )
    baseline = replace(detector.baseline, seen=seen.checksums(detector.features))
    return replace(detector, training=training, baseline=baseline)


def fit_detector(
    records: Records,
    name: str,
    method: Method,
    classes: str = "binary",
    false_alarms: float | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
) -> FittedDetector:
    """Fit on records that have been through `prepare`, however few."""
    sample = Sample(records, dict(records.meta["label"].value_counts().iter_rows()), 0)
    return _fit(sample, name, method, classes, false_alarms, seed, settings or {})


def check_classes(classes: str) -> None:
    if classes not in ("binary", "category"):
        raise InputError(f'--classes is binary or category, not "{classes}".')


def _check_enough(sample: Sample, method: Method) -> None:
    labelled = sample.rows - sample.labels.get(None, 0)
    rows, kind = (labelled, "labelled ") if method.needs_labels and labelled else (sample.rows, "")
    if rows < MIN_ROWS:
        raise InputError(
            f"Too few records to train on: {rows} {kind}{'record' if rows == 1 else 'records'}, "
            f"and it takes at least {MIN_ROWS}. `flowsieve inspect` shows how a file was read."
        )


def _fit(
    sample: Sample,
    name: str,
    method: Method,
    classes: str,
    budget: float | None,
    seed: int,
    given: dict[str, Any],
) -> FittedDetector:
    check_classes(classes)
    settings = make_settings(method.settings, given)
    usable, notes = _usable_rows(sample, name, method)
    budget = _budget(budget, method, usable)
    aside = np.zeros(len(usable), bool)
    if method.contamination is not None and not usable.is_labelled.all():
        announce("Looking for attacks among the unlabelled records")
        aside = method.contamination(usable, settings, seed)
    records = usable.take(~aside) if aside.any() else usable
    is_normal, held = ~records.is_attack, np.zeros(len(records), bool)
    if budget is not None and not method.cross_fitted:
        held = held_out_normal(records, seed)
    rows = TrainingSet.of(records.take(~held) if held.any() else records, classes == "category")
    fitted = method.fit(rows, settings, seed)

    announce("Setting the threshold")
    encoding = rows.encoding.subset(fitted.features)

    def scores(chosen: Records) -> np.ndarray:
        return score_in_blocks(fitted.model, encoding.matrix(chosen.table)).score

    if fitted.normal_scores is not None:
        calibration = Calibration.of(fitted.normal_scores, True)
    else:
        chosen = held if held.any() else draw_rows(np.flatnonzero(is_normal), IN_SAMPLE_ROWS, seed)
        calibration = Calibration.of(scores(records.take(chosen)), bool(held.any()))
    threshold = 0.0 if budget is None else calibration.threshold(budget)
    warnings = [] if budget is None else calibration.caveats(budget)
    rate = worst_rate = None
    if calibration.held_out:
        rate = calibration.expected_rate(threshold)
        split = {"count": len(calibration.scores), "split": rows.splitter.kind}
        notes.append(Diagnostic(f"training.{'held_out' if held.any() else 'cross_fitted'}", split))
    if aside.any():
        flagged = scores(usable.take(aside)) > threshold
        warnings.insert(0, _set_aside(usable, aside, flagged))
        if rate is not None and flagged.mean() > rate:
            worst_rate = float(rate + (flagged - rate).sum() / (~usable.is_attack).sum())
    per_day = _per_day(rate, sample)
    headline = {
        "method": name,
        "rows": sample.rows,
        "format": records.schema.format,
        "selected": len(encoding.features),
        "offered": len(rows.encoding.features),
        "rate": rate,
        "per_day": per_day,
        "worst_rate": worst_rate,
    }
    training = TrainingSummary(
        rows=sample.rows,
        fitted_rows=len(rows),
        skipped_rows=sample.skipped,
        set_aside_share=float(aside.mean()),
        features=rows.encoding.names,
        ignored=records.schema.ignored,
        parameters={**asdict(settings), **fitted.chosen},
        seed=int(seed),
        false_alarms=budget,
        expected_false_alarm_rate=rate,
        expected_false_alarms_per_day=per_day,
        train_seconds=0.0,
        flowsieve_version=version("flowsieve"),
        headline=Diagnostic("training.trained", headline),
        warnings=warnings,
        notes=[*notes, *fitted.diagnostics],
        findings=fitted.findings,
    )
    profiled = rows.matrix[np.sort(draw_rows(len(rows), MAX_ROWS, seed))]
    remembered = sample.records.take(
        np.sort(draw_rows(len(sample.records), fingerprints.KEPT, seed))
    )
    return FittedDetector(
        method=name,
        family=records.schema.family,
        format=records.schema.format,
        label=records.schema.label,
        normal=records.schema.normal,
        roles=dict(records.schema.roles),
        encoding=encoding,
        model=fitted.model,
        classes=rows.classes,
        categories=classes == "category" and len(rows.classes) > 1,
        attacks_seen=tuple(records.meta["label"].filter(~is_normal).unique().sort()),
        threshold=threshold,
        calibration=calibration,
        baseline=Baseline.fit(
            records.table.select(encoding.inputs).filter(is_normal), encoding, seed
        ),
        histograms=Histograms.fit(np.take(profiled, fitted.features, axis=1), encoding),
        fingerprints=fingerprints.fingerprints(encoding.matrix(remembered.table), remembered.meta),
        training=training,
    )


def _budget(asked: float | None, method: Method, records: Records) -> float | None:
    """None keeps the method's own decision rule."""
    budget = method.false_alarms if asked is None else asked
    if budget is None and not records.is_attack.any():
        budget = method.unlabelled_false_alarms
    if budget is not None:
        check_budget(budget)
    return budget


def _usable_rows(sample: Sample, name: str, method: Method) -> tuple[Records, list[Diagnostic]]:
    """The rows to learn from, and what was assumed about them, in counts of the whole input."""
    records, unlabelled, notes = sample.records, sample.labels.get(None, 0), []
    has_attacks, has_normal = records.is_attack.any(), NORMAL in sample.labels
    if sample.rows > len(records):
        notes.append(Diagnostic("training.sampled", {"rows": sample.rows, "kept": len(records)}))
    # Without a contamination filter, unlabelled attacks would contradict the labelled ones.
    only_labelled = method.needs_labels or (has_attacks and has_normal and not method.contamination)
    if only_labelled or (has_attacks and not unlabelled):
        records = labelled_rows(records, name)
    elif has_normal and not has_attacks:
        notes.append(Diagnostic("training.only_normal"))
    if unlabelled:
        code = "unlabelled_unused" if only_labelled else "assumed_normal"
        notes.append(Diagnostic(f"training.{code}", {"count": unlabelled}))
    return records, notes


def held_out_normal(records: Records, seed: int) -> np.ndarray:
    """A mask of the normal records to set the threshold on. All attacks go to the fit."""
    held, is_normal = np.zeros(len(records), bool), ~records.is_attack
    held[Splitter.of(records).holdout(HELD_OUT_SHARE, seed)[1]] = True
    return held & is_normal & (is_normal & ~held).any()


def _set_aside(records: Records, aside: np.ndarray, flagged: np.ndarray) -> Diagnostic:
    examples = np.flatnonzero(aside)[flagged if flagged.any() else ...]
    example = records.meta.select("file", "row").row(int(examples[len(examples) // 2]), named=True)
    counts = {"count": aside, "of": ~records.is_labelled, "flagged": flagged}
    counted = {name: int(mask.sum()) for name, mask in counts.items()}
    return Diagnostic("training.set_aside", counted | example)


def _per_day(rate: float | None, sample: Sample) -> float | None:
    """The false alarms to expect in a day of traffic like the training traffic."""
    times = sample.records.meta["time"].drop_nulls().to_numpy()
    if rate is None or not len(times):
        return None
    # Quantiles, so that one wild timestamp cannot stretch the span.
    span = np.ptp(np.quantile(times, [0.01, 0.99])) / 0.98
    normal = sample.labels.get(NORMAL, 0) + sample.labels.get(None, 0)
    return float(rate * normal * 86_400 / span) if span >= MIN_SPAN else None
