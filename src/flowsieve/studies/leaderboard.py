"""A comparison's runs, summed up for each candidate and tested pair by pair."""

from collections import defaultdict
from itertools import combinations, groupby
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student

from flowsieve.records.records import NORMAL
from flowsieve.studies.folds import Fold
from flowsieve.studies.runs import Run
from flowsieve.validation.metrics import mean_of, wilson_interval
from flowsieve.validation.scorecard import scorecard, verdict_arrays
from flowsieve.validation.significance import corrected_t_test, holm, mcnemar_test

Entry = dict[str, Any]
"""One candidate's figures, as the JSON output has them."""

MATCHED = "detection_at_false_alarms"
RATES = ("accuracy", "detection_rate", "false_alarm_rate")
"""The measures that get an interval."""
TESTED = ("accuracy", "mcc", "roc_auc", "pr_auc")
"""The measures that get a paired test."""


def entry(
    name: str, runs: list[Run], folds: list[Fold], categories: bool, family: str, leave_out: bool
) -> Entry:
    """Mean figures over the runs; the counts by class are those of the first repeat, pooled."""
    cards = [scorecard(run.predictions, categories, family) for run in runs]
    firsts = [run.predictions for run, fold in zip(runs, folds, strict=True) if fold.repeat == 1]
    first = pl.concat(firsts)
    pooled = scorecard(first, categories, family)
    means = [key for key, value in pooled.items() if value is None or isinstance(value, float)]
    distinct = first.unique(["file", "row"])
    attacks = int((distinct["label"] != NORMAL).sum())
    sizes = dict(zip(RATES, (len(distinct), attacks, len(distinct) - attacks), strict=True))
    # A splitter that tests each row five times has only a fifth as many independent folds.
    independent = 1 if leave_out else len(distinct) / len(first)
    by_fold: list[Entry] = [
        {"repeat": fold.repeat, "fold": fold.name, "parameters": run.parameters}
        | {key: card[key] for key in (*RATES, *TESTED, MATCHED)}
        for fold, run, card in zip(folds, runs, cards, strict=True)
    ]
    repeats = [list(rows) for _, rows in groupby(by_fold, lambda row: row["repeat"])]
    return {
        "method": name,
        "train_seconds": float(np.mean([run.train_seconds for run in runs])),
        "detect_seconds": float(np.mean([run.detect_seconds for run in runs])),
        "features": round(np.mean([run.features for run in runs])),
        **pooled,
        **{key: mean_of([card[key] for card in cards]) for key in means},
        MATCHED: {at: mean_of([card[MATCHED][at] for card in cards]) for at in pooled[MATCHED]},
        "intervals": {
            key: _interval([[row[key] for row in rows] for rows in repeats], size, independent)
            for key, size in sizes.items()
        },
        "folds": by_fold,
    }


def _interval(
    repeats: list[list[float | None]], rows: int, independent: float
) -> list[float] | None:
    """Span every repeat's 95% intervals: Wilson's for its rows and Student's for its folds.

    Repeats test the same rows again, so they can widen an interval but never narrow it.
    """
    ends: list[float] = []
    for rates in ([rate for rate in each if rate is not None] for each in repeats):
        ends += wilson_interval(mean_of(rates), rows) or ()
        if len(rates) > 1:
            folds = len(rates) * independent
            half = student.ppf(0.975, max(folds - 1, 1)) * np.std(rates, ddof=1) / np.sqrt(folds)
            ends += np.clip([np.mean(rates) - half, np.mean(rates) + half], 0, 1).tolist()
    return [min(ends), max(ends)] if ends else None


def paired_tests(
    entries: list[Entry], runs: dict[str, list[Run]], folds: list[Fold], leave_out: bool
) -> list[dict[str, Any]]:
    """Test each pair of candidates. Repeats of one fold are averaged, and count as one fold.

    With a single fold only accuracy is tested, by McNemar's test on the first repeat's rows.
    """
    repeated = defaultdict(list)
    for at, fold in enumerate(folds):
        repeated[fold.name if leave_out else hash(fold.test.tobytes())].append(at)
    single = len(repeated) == 1
    test_to_train = float(np.mean([len(fold.test) / len(fold.train) for fold in folds]))
    tests: list[dict[str, Any]] = []
    for measure in TESTED[:1] if single else TESTED:
        family: list[Entry] = []
        for one, other in combinations(entries, 2):
            differences = [
                np.mean([one["folds"][at][measure] - other["folds"][at][measure] for at in same])
                for same in repeated.values()
                if all(one["folds"][at][measure] is not None for at in same)
            ]
            if single:
                sides = (
                    verdict_arrays(runs[each["method"]][0].predictions) for each in (one, other)
                )
                p: float | None = mcnemar_test(*(truth == flagged for truth, flagged, _ in sides))
            else:
                p = corrected_t_test(differences, test_to_train)
            pair = {"method": one["method"], "against": other["method"], "measure": measure}
            test = "mcnemar" if single else "corrected-t"
            family.append(pair | {"test": test, "difference": mean_of(differences), "p_value": p})
        adjusted = holm([each["p_value"] for each in family])
        tests += (each | {"adjusted_p_value": p} for each, p in zip(family, adjusted, strict=True))
    return tests
