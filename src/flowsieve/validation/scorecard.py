"""Verdicts against labels: the figures of `evaluate` and `compare`."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from flowsieve.records.labels import ATTACK, name_key
from flowsieve.records.records import NORMAL
from flowsieve.validation import metrics

MATCHED_FALSE_ALARMS = (0.001, 0.01, 0.05)
"""The points of the ROC curve that papers usually quote."""


def outcomes(
    meta: pl.DataFrame, score: np.ndarray, said: pl.Series, attacks_seen: Collection[str]
) -> pl.DataFrame:
    """A row per labelled, scored record: its truth, its score and the category it was given."""
    known = {name_key(name) for name in (NORMAL, *attacks_seen)}
    unseen = [name for name in meta["label"].unique().drop_nulls() if name_key(name) not in known]
    # A bare "attack" may be any kind, so it cannot be told apart from a named one.
    if len(known) > 1:
        unseen = [] if known == {NORMAL, ATTACK} else [name for name in unseen if name != ATTACK]
    return (
        meta.select("file", "row", "label", "category", score=score, predicted=said)
        .drop_nulls(["label", "predicted"])
        .with_columns(unseen=pl.col("label").is_in(unseen))
    )


def scorecard(predictions: pl.DataFrame, categories: bool, family: str) -> dict[str, Any]:
    is_attack, flagged, score = verdict_arrays(predictions)
    binary = metrics.confusion_matrix(is_attack, flagged, 2)
    classes, confusion = _by_category(predictions) if categories else ([NORMAL, "attack"], binary)
    measures = metrics.class_measures(binary)
    unseen = predictions["unseen"].to_numpy()
    card: dict[str, Any] = {
        "rows": len(predictions),
        **measures,
        "detection_rate": measures["sensitivity"],
        "f1": measures["dice"],
        "roc_auc": metrics.roc_auc(is_attack, score),
        "pr_auc": metrics.pr_auc(is_attack, score),
        "mcc": metrics.mcc(binary),
        "unseen_detection_rate": metrics.ratio(flagged[unseen].sum(), unseen.sum()),
        "detection_at_false_alarms": {
            str(rate): metrics.detection_at(is_attack, score, rate) for rate in MATCHED_FALSE_ALARMS
        },
        "per_class": {
            name: {"rows": int(confusion[at].sum()), **metrics.class_measures(confusion, at)}
            for at, name in enumerate(classes)
            if confusion[at].any()
        },
        "averaged": metrics.averaged_measures(confusion),
        "per_attack": _per_attack(predictions),
        "confusion": {
            name: dict(zip(classes, counts.tolist(), strict=True))
            for name, counts in zip(classes, confusion, strict=True)
            if counts.any() or not categories
        },
    }
    if categories:
        # Labels that only say "attack" cannot tell whether a category was right.
        is_bare = ATTACK in classes and not confusion[:, classes.index(ATTACK)].any()
        is_named = set(predictions["predicted"].unique()) - {NORMAL}
        right = metrics.ratio(np.trace(confusion), len(predictions))
        card["category_accuracy"] = None if is_bare and is_named else right
        if family == "kdd":
            card["cost"] = metrics.cup_cost(confusion, classes)
    return card


def verdict_arrays(predictions: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows are attacks, which were flagged, and their scores."""
    is_attack, flagged = (
        (predictions[name] != NORMAL).to_numpy() for name in ("label", "predicted")
    )
    return is_attack, flagged, predictions["score"].to_numpy()


def _by_category(predictions: pl.DataFrame) -> tuple[list[str], np.ndarray]:
    named = {*predictions["category"].unique(), *predictions["predicted"].unique()}
    classes = [NORMAL, *sorted(named - {NORMAL})]
    truth, said = (
        predictions[name].cast(pl.Enum(classes)).to_physical().to_numpy()
        for name in ("category", "predicted")
    )
    return classes, metrics.confusion_matrix(truth, said, len(classes))


def _per_attack(predictions: pl.DataFrame) -> dict[str, dict[str, Any]]:
    attacks = predictions.filter(pl.col("label") != NORMAL).group_by("label")
    found = attacks.agg(
        rows=pl.len(),
        detection_rate=(pl.col("predicted") != NORMAL).mean(),
        unseen=pl.col("unseen").any(),
    ).sort("rows", "label", descending=[True, False])
    return {row.pop("label"): row for row in found.to_dicts()}
