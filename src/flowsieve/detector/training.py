"""`train`: from records to a detector."""

import time
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from flowsieve.detector.detector import Detector
from flowsieve.detector.drift import Spread
from flowsieve.detector.preparation import ignored_exhibit, labelled_rows, prepare, reading_warnings
from flowsieve.detector.reasons import Usual, amount
from flowsieve.detector.sample import Sample
from flowsieve.detector.threshold import Calibration, check_budget
from flowsieve.methods.contract import Method, TrainingSet, score_in_blocks
from flowsieve.methods.registry import find_method
from flowsieve.methods.settings import make_settings
from flowsieve.records.errors import InputError
from flowsieve.records.records import NORMAL, Records
from flowsieve.runtime.progress import announce
from flowsieve.validation.audit import audit
from flowsieve.validation.result import Exhibit
from flowsieve.validation.splits import Splitter

Classes = Literal["binary", "category"]

HELD_OUT_SHARE = 0.25
SAMPLE_ROWS = 500_000
"""The most rows that a method which needs no labels is fitted on."""
PROFILE_ROWS = 50_000
IN_SAMPLE_ROWS = 10_000


def train(
    records: Records | Iterable[Records],
    method: str = "auto",
    *,
    classes: Classes = "binary",
    false_alarms: float | None = None,
    seed: int = 0,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    **settings: Any,
) -> Detector:
    """Select features and fit a detector. Further keywords are the method's own parameters."""
    started = time.perf_counter()
    recipe = check_settings(method, settings)
    announce("Reading records")
    sample = prepare(records, include, exclude, None if recipe.needs_labels else SAMPLE_ROWS, seed)
    announce("Looking for leaks")
    doubts = [*reading_warnings(sample.records, sample.skipped), *audit(sample.records)]
    detector = fit_detector(sample.records, method, recipe, classes, false_alarms, seed, settings)
    training = {
        **detector.training,
        **_expectation(detector, sample),
        "rows": sample.rows,
        "skipped_rows": sample.skipped,
        "ignored": sample.records.schema.ignored,
        "warnings": [*doubts, *detector.training["warnings"]],
        "train_seconds": time.perf_counter() - started,
        "flowsieve_version": version("flowsieve"),
    }
    if sample.rows > len(sample.records):
        training["notes"].append(
            f"Of {sample.rows:,} records, a sample of {len(sample.records):,} spread over the "
            "whole input was used. Window features saw every record."
        )
    training["finding"] = _finding(detector, training)
    shown = detector.exhibits or (_features(detector),)
    exhibits = (*shown, ignored_exhibit(sample.records.schema), _parameters(training))
    return replace(detector, training=training, exhibits=exhibits)


def check_settings(method: str, settings: dict[str, Any]) -> Method:
    """The named method. A misspelling is refused here, before the long part."""
    recipe = find_method(method)
    make_settings(recipe.settings, settings)
    return recipe


def check_classes(classes: str) -> None:
    if classes not in ("binary", "category"):
        raise InputError(f'--classes is binary or category, not "{classes}".')


def fit_detector(
    records: Records,
    name: str,
    method: Method,
    classes: Classes = "binary",
    false_alarms: float | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
) -> Detector:
    """Fit on records that have been through `prepare`."""
    check_classes(classes)
    budget = method.false_alarms if false_alarms is None else false_alarms
    if budget is not None:
        check_budget(budget)
    chosen = make_settings(method.settings, settings or {})
    records, notes = _usable_rows(records, name, method)
    usable = len(records)
    records, doubts = _without_suspects(records, method, chosen, seed)
    fitting, held = (records, None) if budget is None else _hold_out(records, seed, notes)
    rows = TrainingSet.of(fitting, categories=classes == "category")
    fitted = method.fit(rows, chosen, seed)

    announce("Setting the threshold")
    encoding = rows.encoding.subset(fitted.features)
    drawn = np.random.default_rng(seed).permutation(len(rows))
    profile = np.take(rows.matrix[drawn[:PROFILE_ROWS]], fitted.features, axis=1)
    normal = np.take(
        rows.matrix[drawn[rows.target[drawn] <= 0][:PROFILE_ROWS]], fitted.features, axis=1
    )
    benchmark = normal[:IN_SAMPLE_ROWS] if held is None else encoding.matrix(held.table)
    calibration = Calibration.of(score_in_blocks(fitted.model, benchmark).score, held is not None)
    training = {
        "method": name,
        "format": records.schema.format,
        "label": records.schema.label,
        "normal": list(records.schema.normal),
        "fitted_rows": len(fitting),
        "set_aside_share": 1 - len(records) / usable,
        "classes": list(rows.classes),
        "features": rows.encoding.names,
        "parameters": {**asdict(chosen), **fitted.chosen},
        "seed": seed,
        "false_alarms": budget,
        "notes": [*notes, *fitted.notes],
        "warnings": doubts + ([] if budget is None else calibration.caveats(budget)),
    }
    return Detector(
        method=name,
        family=records.schema.family,
        format=records.schema.format,
        encoding=encoding,
        model=fitted.model,
        classes=rows.classes,
        categories=classes == "category" and len(rows.classes) > 1,
        attacks_seen=tuple(fitting.meta["label"].filter(fitting.is_attack).unique().sort()),
        threshold=0.0 if budget is None else calibration.threshold(budget),
        calibration=calibration,
        usual=Usual.fit(normal, encoding),
        spread=Spread.fit(profile, encoding),
        training=training,
        exhibits=tuple(fitted.exhibits),
    )


def _usable_rows(records: Records, name: str, method: Method) -> tuple[Records, list[str]]:
    """The rows to learn from, and what was assumed about them."""
    unlabelled = len(records) - int(records.is_labelled.sum())
    if not method.needs_labels and unlabelled and not (records.meta["label"] == NORMAL).any():
        return records, [
            f"{unlabelled:,} records have no label, and are assumed to be mostly normal."
        ]
    if method.needs_labels or records.is_attack.any():
        records = labelled_rows(records, name)
        notes = []
    else:
        records = records.take(records.is_labelled)
        notes = ["Every labelled record is normal, so whatever is unlike them will be flagged."]
    if unlabelled:
        notes.append(f"{unlabelled:,} unlabelled records were not learned from.")
    return records, notes


def _without_suspects(
    records: Records, method: Method, settings: Any, seed: int
) -> tuple[Records, list[str]]:
    """Set aside what looks like attacks among unlabelled records, and say so."""
    unlabelled = np.flatnonzero(~records.is_labelled)
    if method.suspects is None or not len(unlabelled):
        return records, []
    announce("Looking for attacks among the unlabelled records")
    suspects = unlabelled[method.suspects(records.take(unlabelled), settings, seed)]
    if not len(suspects):
        return records, []
    file, row = records.meta.select("file", "row").row(int(suspects[len(suspects) // 2]))
    return records.take(np.delete(np.arange(len(records)), suspects)), [
        f"{len(suspects):,} unlabelled records ({len(suspects) / len(unlabelled):.1%}), such as "
        f"row {row:,} of {file}, look like attacks and were not learned as normal. Their like will "
        "be flagged, on top of the false alarms expected. Run `detect` on the training files to "
        "see them; if they are harmless, train with --set set_aside=false."
    ]


def _hold_out(records: Records, seed: int, notes: list[str]) -> tuple[Records, Records | None]:
    """Keep back normal records to set the threshold on. All attacks go to the fit."""
    splitter = Splitter.of(records)
    _, held = splitter.holdout(HELD_OUT_SHARE, seed)
    held = held[~records.is_attack[held]]
    if not len(held) or len(held) == (~records.is_attack).sum():
        return records, None
    notes.append(
        f"The threshold was set on {len(held):,} normal records that the fit never saw, held out "
        f"{splitter.description}."
    )
    return records.take(np.delete(np.arange(len(records)), held)), records.take(held)


def _expectation(detector: Detector, sample: Sample) -> dict[str, float | None]:
    """The false alarms to expect on traffic like the training traffic."""
    rate = per_day = None
    if detector.calibration.held_out:
        rate = detector.calibration.expected_rate(detector.threshold)
        times = sample.records.meta["time"].drop_nulls().to_numpy()
        # Quantiles, so that one wild timestamp cannot stretch the span.
        if len(times) and (span := np.ptp(np.quantile(times, [0.01, 0.99])) / 0.98) >= 60:
            normal = sample.labels.get(NORMAL, 0) + sample.labels.get(None, 0)
            per_day = float(rate * normal * 86_400 / span)
    return {"expected_false_alarm_rate": rate, "expected_false_alarms_per_day": per_day}


def _features(detector: Detector) -> Exhibit:
    # A meaning is written to follow a value in a reason, which also fills in its host and port.
    meanings = [
        ("share " * feature.meaning.startswith("of ") + feature.meaning)
        .replace("{id.resp_h}", "host H")
        .replace("{id.resp_p}", "P")
        for feature in detector.encoding.features
    ]
    return Exhibit("kept", "Features watched", {"feature": detector.features, "meaning": meanings})


def _parameters(training: dict[str, Any]) -> Exhibit:
    parameters = training["parameters"]
    columns = {"parameter": list(parameters), "value": list(parameters.values())}
    return Exhibit("parameters", "Parameters, as given or tuned", columns, tabulate=False)


def _finding(detector: Detector, training: dict[str, Any]) -> str:
    finding = (
        f"Trained {detector.method} on {training['rows']:,} {detector.format} records, using "
        f"{len(detector.features)} of {len(training['features'])} features."
    )
    if (rate := training["expected_false_alarm_rate"]) is not None:
        finding += f" Expect it to flag {rate:.2%} of normal records"
        if (per_day := training["expected_false_alarms_per_day"]) is not None:
            finding += f", about {amount(per_day)} a day before they are grouped into alerts"
        finding += "."
        if aside := training["set_aside_share"]:
            most = aside + rate * (1 - aside)
            finding += f" If the records set aside are harmless, expect up to {most:.1%}."
    return finding
