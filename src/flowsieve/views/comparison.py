"""What `compare` shows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from flowsieve.studies.compare import Compared
from flowsieve.studies.folds import group_column
from flowsieve.studies.leaderboard import MATCHED, Entry
from flowsieve.validation.metrics import mean_of
from flowsieve.validation.scorecard import verdict_arrays
from flowsieve.views import scorecard
from flowsieve.views.audit import audit_exhibit
from flowsieve.views.exhibit import Chart, Columns, Exhibit, columns_of, figure
from flowsieve.views.messages import word
from flowsieve.views.messages.methods import SPLITS
from flowsieve.views.result import Result

HEADLINE_RATE = "0.01"
"""The false-alarm rate at which the finding compares detection: `auto`'s own budget."""
SIGNIFICANT = 0.05
"""The level that goes with 95% intervals."""
MOST_TABULATED = 4
"""With more methods, detection by attack is too wide for a table, and is only drawn."""
TESTS = {"corrected-t": "Nadeau and Bengio's corrected t-test", "mcnemar": "McNemar's exact test"}
FIGURES = {
    "detected": "detection_rate",
    "unseen": "unseen_detection_rate",
    "false alarms": "false_alarm_rate",
    "MCC": "mcc",
    "AUC": "roc_auc",
    "PR-AUC": "pr_auc",
    "categories": "category_accuracy",
    "cost": "cost",
}


def comparison_result(found: Compared) -> Result:
    values = {
        "results": found.entries,
        "paired_tests": found.tests,
        "split": found.split,
        "seed": found.options.seed,
        "warnings": list(dict.fromkeys(map(word, found.warnings))),
        "notes": notes(found),
    }
    title = "Comparison" + " on attacks left out of training" * bool(found.protocol.leave_out)
    return Result(title, finding(found), values, exhibits(found))


def best_of(entries: list[Entry]) -> Entry:
    return max(entries, key=lambda entry: entry["accuracy"])


def against_best(found: Compared) -> dict[str, dict[str, Any]]:
    """By rival, the paired test of its accuracy against the most accurate candidate's."""
    best = best_of(found.entries)["method"]
    return {
        test["against"] if test["method"] == best else test["method"]: test
        for test in found.tests
        if test["measure"] == "accuracy" and best in (test["method"], test["against"])
    }


def finding(found: Compared) -> str:
    best = best_of(found.entries)
    text = "{} is the most accurate, at {:.2%} ({:.2%} to {:.2%})".format(
        best["method"], best["accuracy"], *best["intervals"]["accuracy"]
    )
    tests = against_best(found).items()
    close = [name for name, test in tests if not is_significant(test["adjusted_p_value"])]
    text += f", but a paired test cannot tell it from {', '.join(close)}." if close else "."
    top = max(found.entries, key=lambda entry: entry[MATCHED][HEADLINE_RATE] or 0)
    if (share := top[MATCHED][HEADLINE_RATE]) is not None:
        text += f" At {float(HEADLINE_RATE):.0%} false alarms, {top['method']} detects the most"
        text += f": {share:.1%}."
    return text


def is_significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def protocol(found: Compared) -> str:
    """A sentence on how the rows were split."""
    plan, data, kind = found.protocol, found.data, found.split
    count = len(found.folds) // plan.repeats
    if plan.leave_out:
        normal = "the normal test records"
        if kind != "file":
            normal = f"normal records held out {SPLITS[kind]}"
        how = f"Each kind of attack was left out of training in turn, and tested beside {normal}"
    elif kind == "file":
        how = f"Trained on {len(data.train):,} records and tested on {len(data.test):,} others"
    elif kind == "own":
        by = " ".join(repr(plan.folds).split()) if hasattr(plan.folds, "split") else "the caller"
        how = f"Cross-validation on {count} folds, split by {by}"
    elif kind == "group" and (groups := group_column(data.train)) is not None:
        by = "group" if groups.name == "group" else "source address"
        how = f"Cross-validation on {count} folds, split by {by} ({groups.n_unique():,} in all)"
    elif kind == "forward":
        how = f"Each of {count} blocks of time was tested after training on all that came before"
    else:
        how = f"Cross-validation on {count} folds, split {SPLITS[kind]}"
    return f"{how}{f', {plan.repeats} times' * (plan.repeats > 1)}."


def notes(found: Compared) -> list[str]:
    budget = found.options.false_alarms
    shared = f"Each threshold was set for {100 * (budget or 0):g}% false alarms on training rows."
    return [
        f"{protocol(found)} All tuning saw only training rows.",
        *[shared] * bool(budget),
        *map(word, found.notes),
        "Figures are means over the folds and repeats. Each 95% interval covers both the sampling "
        "of test rows (Wilson) and the variation between folds (Student's t), in every repeat.",
    ]


def exhibits(found: Compared) -> Iterator[Exhibit]:
    entries = found.entries
    if found.protocol.leave_out:
        yield _left_out(entries)
    columns = columns_of(
        {"method": entry["method"], "accuracy": entry["accuracy"]}
        | {"interval": "{:.1%}–{:.1%}".format(*entry["intervals"]["accuracy"])}
        | {heading: entry.get(key) for heading, key in FIGURES.items()}
        for entry in entries
    )
    rates = ("accuracy", "detected", "unseen", "false alarms", "categories")
    yield Exhibit("results", "Results", columns, percent=rates)

    chart = Chart("intervals", "method", ("accuracy", "low", "high"))
    columns = columns_of(
        {"method": entry["method"], "accuracy": entry["accuracy"]}
        | dict(zip(chart.y[1:], entry["intervals"]["accuracy"], strict=True))
        for entry in sorted(entries, key=lambda entry: -entry["accuracy"])
    )
    yield figure("accuracy", "Accuracy, with 95% intervals", columns, chart, percent=chart.y)
    if found.tests:
        yield _paired(found)

    names: Columns = {"method": [entry["method"] for entry in entries]}
    matched = {
        f"at {float(rate):.1%}": [entry[MATCHED][rate] for entry in entries]
        for rate in entries[0][MATCHED]
    }
    note = "Read off each ROC curve, so these thresholds are the test set's and not the method's."
    yield _heatmap("matched", "Detection at matched false-alarm rates", names, matched, note)
    yield from _curves_and_scores(found)
    yield _by_attack(entries)
    yield _base_rates(entries)
    keys = ("method", "features", "train_seconds", "detect_seconds")
    columns = columns_of({key.replace("_", " "): entry[key] for key in keys} for entry in entries)
    yield Exhibit("times", "Cost of one run", columns, "Training includes selection and tuning.")
    yield audit_exhibit(found.audit, f"Of the {found.audit.rows:,} rows given for training.")


def _heatmap(name: str, title: str, labels: Columns, shares: Columns, note: str) -> Exhibit:
    chart = Chart("heatmap", next(iter(labels)), tuple(shares))
    return Exhibit(name, title, labels | shares, note, chart, chart.y)


def _paired(found: Compared) -> Exhibit:
    best, accuracy = best_of(found.entries), {e["method"]: e["accuracy"] for e in found.entries}
    columns = columns_of(
        {"method": name, "behind by": best["accuracy"] - accuracy[name]}
        | {"p": test["p_value"], "adjusted p": test["adjusted_p_value"]}
        for name, test in against_best(found).items()
    )
    note = f"{TESTS[found.tests[0]['test']]}, two-sided, adjusted by Holm's method for all pairs."
    title = f"Accuracy against {best['method']}"
    return Exhibit("paired", title, columns, note, percent=("behind by",))


def _curves_and_scores(found: Compared) -> Iterator[Exhibit]:
    """Each candidate's curves, and the confusion matrix and scores of the most accurate."""
    best = best_of(found.entries)
    whose, count = f": {best['method']}", len(found.folds) // found.protocol.repeats
    has_curves = best["folds"][0]["roc_auc"] is not None
    if has_curves:
        scored = {
            name: verdict_arrays(pl.concat(run.predictions for run in runs[:count]))[::2]
            for name, runs in found.runs.items()
        }
        yield from scorecard.curve_exhibits(scored, "The folds' scores, pooled." * (count > 1))
    yield scorecard.confusion_exhibit(best["confusion"], whose)
    if has_curves:  # Each fold has a threshold of its own, so their scores cannot share a plot.
        is_attack, flagged, score = verdict_arrays(found.runs[best["method"]][0].predictions)
        threshold = score[flagged].min() if flagged.any() else score.max()
        scores = scorecard.distribution_exhibit(is_attack, score, float(threshold), whose)
        first = f"The first fold ({found.folds[0].name}). " * (count > 1)
        yield replace(scores, note=first + scores.note)


def _base_rates(entries: list[Entry]) -> Exhibit:
    rates = {scorecard.one_in(rate): rate for rate in scorecard.ATTACK_RATES}
    columns = columns_of(
        {"method": entry["method"]}
        | {heading: scorecard.true_share(*pair, rate) for heading, rate in rates.items()}
        for entry in entries
        if None not in (pair := (entry["detection_rate"], entry["false_alarm_rate"]))
    )
    note = "The share of flagged records that would be attacks, were attacks this rare."
    return Exhibit("base_rates", "How many alerts would be true", columns, note, None, tuple(rates))


def _by_attack(entries: list[Entry]) -> Exhibit:
    attacks = entries[0]["per_attack"]
    found = {
        entry["method"]: [entry["per_attack"][name]["detection_rate"] for name in attacks]
        for entry in entries
    }
    # To an outlier detector every attack is unseen, so the mark goes only where all agree.
    labels = [
        name + " (unseen)" * all(entry["per_attack"][name]["unseen"] for entry in entries)
        for name in attacks
    ]
    note = "Percent detected at each method's own threshold, commonest first."
    exhibit = _heatmap("attacks", "Detection by attack", {"attack": labels}, found, note)
    return replace(exhibit, tabulate=len(found) <= MOST_TABULATED)


def _left_out(entries: list[Entry]) -> Exhibit:
    """Each left-out kind's detection at one false-alarm rate, which makes methods comparable."""
    kinds = list(dict.fromkeys(fold["fold"] for fold in entries[0]["folds"]))

    def detected(entry: Entry, kind: str) -> float | None:
        return mean_of([f[MATCHED][HEADLINE_RATE] for f in entry["folds"] if f["fold"] == kind])

    found = {entry["method"]: [detected(entry, kind) for kind in kinds] for entry in entries}
    title = f"Left-out attacks found at {float(HEADLINE_RATE):.0%} false alarms"
    note = "Each row is a model of its own, trained without that attack."
    return _heatmap("left_out", title, {"left out": kinds}, found, note)
