"""A comparison's tables and plots."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from flowsieve.studies.candidates import Run
from flowsieve.studies.leaderboard import MATCHED, Standing
from flowsieve.validation import scorecard_exhibits as shared
from flowsieve.validation.metrics import mean_of
from flowsieve.validation.result import Chart, Exhibit
from flowsieve.validation.scorecard import verdict_arrays


def exhibits(results: list[Standing], runs: dict[str, list[Run]]) -> list[Exhibit]:
    def table(**columns: Callable[[Standing], Any]) -> dict[str, list[Any]]:
        filled = {
            heading.replace("_", " "): list(map(pick, results)) for heading, pick in columns.items()
        }
        kept = {heading: values for heading, values in filled.items() if set(values) != {None}}
        return {"method": [result["method"] for result in results], **kept}

    def key(name: str) -> Callable[[Standing], Any]:
        return lambda result: result.get(name)

    figures = table(
        accuracy=key("accuracy"),
        interval=lambda result: "{:.1%}–{:.1%}".format(*result["intervals"]["accuracy"]),
        detected=key("detection_rate"),
        unseen=key("unseen_detection_rate"),
        false_alarms=key("false_alarm_rate"),
        AUC=key("roc_auc"),
        categories=key("category_accuracy"),
        cost=key("cost"),
    )
    matched = {
        f"at {float(rate):.1%}": [result["detection_at_false_alarms"][rate] for result in results]
        for rate in results[0]["detection_at_false_alarms"]
    }
    times = table(
        features=key("features"),
        train_seconds=key("train_seconds"),
        detect_seconds=key("detect_seconds"),
    )
    return [
        Exhibit(
            "results",
            "Results",
            figures,
            percent=("accuracy", "detected", "unseen", "false alarms", "categories"),
        ),
        _accuracies(results),
        Exhibit(
            "matched",
            "Detection at matched false-alarm rates",
            {"method": figures["method"], **matched},
            "Read off each ROC curve, so these thresholds are the test set's and not the method's.",
            Chart("heatmap", "method", tuple(matched)),
            tuple(matched),
        ),
        *_close_up(results, runs),
        _by_attack(results),
        _base_rates(results),
        Exhibit("times", "Cost of one run", times, "Training includes selection and tuning."),
    ]


def _accuracies(results: list[Standing]) -> Exhibit:
    ranked = sorted(results, key=lambda result: -result["accuracy"])
    columns = {name: [result[name] for result in ranked] for name in ("method", "accuracy")}
    for at, end in enumerate(("low", "high")):
        columns[end] = [result["intervals"]["accuracy"][at] for result in ranked]
    rates = ("accuracy", "low", "high")
    chart = Chart("intervals", "method", rates)
    title = "Accuracy, with 95% intervals"
    return Exhibit("accuracy", title, columns, chart=chart, percent=rates, tabulate=False)


def _close_up(results: list[Standing], runs: dict[str, list[Run]]) -> list[Exhibit]:
    """Everyone's curves, and the verdicts and scores of the most accurate."""
    best = max(results, key=lambda result: result["accuracy"])
    whose = f": {best['method']}"
    folds = [fold["fold"] for fold in best["folds"] if fold["repeat"] == 1]
    several = len(folds) > 1
    confusion = shared.confusion_exhibit(best["confusion"], whose)
    if best["folds"][0]["roc_auc"] is None:
        return [confusion]
    scored = {}
    for name, each in runs.items():
        is_attack, _, score = verdict_arrays(pl.concat(run.judged for run in each[: len(folds)]))
        scored[name] = is_attack, score
    # Each fold has a threshold of its own, so their scores cannot share a plot.
    is_attack, flagged, score = verdict_arrays(runs[best["method"]][0].judged)
    threshold = score[flagged].min() if flagged.any() else score.max()
    scores = shared.distribution_exhibit(is_attack, score, float(threshold), whose)
    return [
        *shared.curve_exhibits(scored, "The folds' scores, pooled." * several),
        confusion,
        replace(scores, note=f"The first fold ({folds[0]}). " * several + scores.note),
    ]


def _base_rates(results: list[Standing]) -> Exhibit:
    known = [
        each for each in results if None not in (each["detection_rate"], each["false_alarm_rate"])
    ]
    shares = {
        shared.one_in(rate): [
            shared.true_share(each["detection_rate"], each["false_alarm_rate"], rate)
            for each in known
        ]
        for rate in shared.ATTACK_RATES
    }
    return Exhibit(
        "base_rates",
        "How many alerts would be true",
        {"method": [each["method"] for each in known], **shares},
        "The share of flagged records that would be attacks, were attacks this rare.",
        percent=tuple(shares),
    )


def _by_attack(results: list[Standing]) -> Exhibit:
    attacks = results[0]["per_attack"]
    found = {
        result["method"]: [
            result["per_attack"].get(name, {}).get("detection_rate") for name in attacks
        ]
        for result in results
    }
    columns: dict[str, list[Any]] = {
        "attack": [name + " (unseen)" * row["unseen"] for name, row in attacks.items()],
        **found,
    }
    chart = Chart("heatmap", "attack", tuple(found))
    return Exhibit(
        "attacks",
        "Detection by attack",
        columns,
        "Percent detected at each method's own threshold, commonest first.",
        chart,
        tuple(found),
        len(found) <= 4,
    )


def left_out(results: list[Standing]) -> Exhibit:
    """Each left-out kind's detection at one false-alarm rate, which makes methods comparable."""
    kinds = list(dict.fromkeys(fold["fold"] for fold in results[0]["folds"]))
    found = {
        result["method"]: [
            mean_of(
                [
                    fold["detection_at_false_alarms"][MATCHED]
                    for fold in result["folds"]
                    if fold["fold"] == kind
                ]
            )
            for kind in kinds
        ]
        for result in results
    }
    title = f"Left-out attacks found at {float(MATCHED):.0%} false alarms"
    columns: dict[str, list[Any]] = {"left out": kinds, **found}
    return Exhibit(
        "left_out",
        title,
        columns,
        "Each row is a model of its own, trained without that attack.",
        chart=Chart("heatmap", "left out", tuple(found)),
        percent=tuple(found),
    )
