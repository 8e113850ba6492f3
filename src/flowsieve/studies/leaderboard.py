"""A comparison's runs, summed up per contender."""

from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student

from flowsieve.records.records import NORMAL
from flowsieve.studies.candidates import Run
from flowsieve.studies.folds import Fold
from flowsieve.validation.metrics import mean_of, wilson_interval
from flowsieve.validation.scorecard import scorecard

Standing = dict[str, Any]

MATCHED = "0.01"
INTERVALS_NOTE = (
    "Figures are means over the folds and repeats. Each 95% interval covers both the sampling of "
    "test rows (Wilson) and the spread between runs (Student's t)."
)


def standing(
    name: str, runs: list[Run], folds: list[Fold], categories: bool, family: str
) -> Standing:
    """Mean figures over the runs; the counts by class are those of the first repeat, pooled."""
    cards = [scorecard(run.judged, categories, family) for run in runs]
    first = pl.concat(run.judged for run, fold in zip(runs, folds, strict=True) if fold.repeat == 1)
    pooled = scorecard(first, categories, family)
    rates = [key for key, value in pooled.items() if value is None or isinstance(value, float)]
    distinct = first.unique(["file", "row"])
    attacks = int((distinct["label"] != NORMAL).sum())
    sizes = {
        "accuracy": len(distinct),
        "detection_rate": attacks,
        "false_alarm_rate": len(distinct) - attacks,
    }
    matched = "detection_at_false_alarms"
    return {
        "method": name,
        "train_seconds": float(np.mean([run.train_seconds for run in runs])),
        "detect_seconds": float(np.mean([run.detect_seconds for run in runs])),
        "features": round(np.mean([run.features for run in runs])),
        **pooled,
        **{key: mean_of([card[key] for card in cards]) for key in rates},
        matched: {
            rate: mean_of([card[matched][rate] for card in cards]) for rate in pooled[matched]
        },
        "intervals": {
            key: _interval([card[key] for card in cards], rows) for key, rows in sizes.items()
        },
        "folds": [
            {
                "repeat": fold.repeat,
                "fold": fold.name,
                **{key: card[key] for key in (*sizes, "roc_auc", matched)},
            }
            for fold, card in zip(folds, cards, strict=True)
        ],
    }


def _interval(rates: list[float | None], rows: int) -> list[float] | None:
    defined = [rate for rate in rates if rate is not None]
    if (sampling := wilson_interval(mean_of(rates), rows)) is None or len(defined) < 2:
        return sampling
    half = student.ppf(0.975, len(defined) - 1) * np.std(defined, ddof=1) / np.sqrt(len(defined))
    low, high = np.clip([np.mean(defined) - half, np.mean(defined) + half], 0, 1).tolist()
    return [min(low, sampling[0]), max(high, sampling[1])]


def finding(results: list[Standing]) -> str:
    best = max(results, key=lambda result: result["accuracy"])
    low, high = best["intervals"]["accuracy"]
    text = f"{best['method']} is the most accurate, at {best['accuracy']:.2%}"
    text += f" ({low:.2%} to {high:.2%})"
    close = [
        other["method"]
        for other in results
        if other is not best and other["intervals"]["accuracy"][1] >= low
    ]
    text += f", but its interval overlaps that of {', '.join(close)}." if close else "."
    keenest = max(results, key=lambda result: result["detection_at_false_alarms"][MATCHED] or 0)
    if (found := keenest["detection_at_false_alarms"][MATCHED]) is not None:
        text += f" At {float(MATCHED):.0%} false alarms, {keenest['method']} detects the most"
        text += f": {found:.1%}."
    return text
