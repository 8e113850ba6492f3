"""A scorecard's tables and plots."""

from typing import Any

import numpy as np
import polars as pl

from flowsieve.records.records import NORMAL
from flowsieve.validation import metrics
from flowsieve.validation.scorecard import verdict_arrays
from flowsieve.views.exhibit import Chart, Exhibit, columns_of, figure

ATTACK_RATES = (0.1, 0.01, 0.001, 0.0001)
"""Shares of attacks among real traffic, from a site under attack to a quiet one."""
SQUARE_CLASSES = 8
"""With more, a confusion matrix leaves out the verdicts that were never given."""
THRESHOLD = "threshold"


def scorecard_exhibits(
    card: dict[str, Any], predictions: pl.DataFrame, threshold: float
) -> list[Exhibit]:
    is_attack, _, score = verdict_arrays(predictions)
    exhibits = [_figures(card), _attacks(card["per_attack"]), confusion_exhibit(card["confusion"])]
    exhibits.append(distribution_exhibit(is_attack, score, threshold))
    if card["roc_auc"] is not None:
        scored = {"detector": (is_attack, score)}
        exhibits += [*curve_exhibits(scored, card=card), _base_rates(card, int((~is_attack).sum()))]
    return [*exhibits, _per_class(card)]


def curve_exhibits(
    scored: dict[str, tuple[np.ndarray, np.ndarray]],
    note: str = "",
    card: dict[str, Any] | None = None,
) -> list[Exhibit]:
    """The ROC and precision-recall curves of each named (is attack, score) pair.

    A scorecard marks where its threshold stands on them.
    """
    points = pl.concat(
        pl.DataFrame(metrics.roc_points(*pair)).with_columns(method=pl.lit(name))
        for name, pair in scored.items()
    )
    by = "method" if len(scored) > 1 else None
    marks = card or {}
    roc = Chart("roc", "false alarms", ("detection",), by, marks.get("false_alarm_rate"), THRESHOLD)
    recall = Chart("lines", "detection", ("precision",), by, marks.get("detection_rate"), THRESHOLD)

    def drawn(name: str, title: str, chart: Chart, rows: pl.DataFrame, remark: str) -> Exhibit:
        columns = rows.select("method", chart.x, *chart.y).to_dict(as_series=False)
        return figure(name, title, columns, chart, f"{note} {remark}".strip(), (chart.x, *chart.y))

    flagging = points.filter(pl.col("detection") > 0)  # Until then, precision is undefined.
    share = "At this file's share of attacks."
    return [
        drawn("roc", "ROC curve", roc, points, "False alarms are on a log scale above 0.1%."),
        drawn("precision_recall", "Precision and recall", recall, flagging, share),
    ]


def _figures(card: dict[str, Any]) -> Exhibit:
    rates = {
        "accuracy": "accuracy",
        "detection_rate": "attacks detected",
        "unseen_detection_rate": "unseen attacks detected",
        "false_alarm_rate": "false alarms",
        "precision": "precision",
        "category_accuracy": "category accuracy",
    }
    scores = {"f1": "F1", "mcc": "MCC", "roc_auc": "ROC AUC", "pr_auc": "PR-AUC"}
    scores |= {"kappa": "kappa", "cost": "KDD cup cost"}
    shown = {
        name: format(card[key], ".2%" if key in rates else ".4f")
        for key, name in (rates | scores).items()
        if card.get(key) is not None
    }
    columns = {"measure": list(shown), "value": list(shown.values())}
    return Exhibit("figures", "Figures", columns, headline=True)


def confusion_exhibit(confusion: dict[str, dict[str, int]], whose: str = "") -> Exhibit:
    said = {
        name: [row[name] for row in confusion.values()] for name in next(iter(confusion.values()))
    }
    if len(said) > SQUARE_CLASSES:
        said = {name: counts for name, counts in said.items() if any(counts)}
    columns: dict[str, list[Any]] = {"true class": list(confusion), **said}
    note = "Each row is a true class, and each column a verdict."
    chart = Chart("heatmap", "true class", tuple(said))
    return Exhibit("confusion", f"Confusion matrix{whose}", columns, note, chart)


def _per_class(card: dict[str, Any]) -> Exhibit:
    rows = {**card["per_class"], "(mean)": card["averaged"]}
    shares = ("sensitivity", "specificity", "precision", "dice", "jaccard")
    columns = {name: [row.get(name) for row in rows.values()] for name in ("rows", *shares)}
    return Exhibit(
        "per_class", "Each class against the rest", {"class": list(rows), **columns}, percent=shares
    )


def _attacks(per_attack: dict[str, dict[str, Any]]) -> Exhibit:
    columns = columns_of(
        {"attack": name, "unseen": "yes" if row["unseen"] else ""}
        | {"rows": row["rows"], "detected": row["detection_rate"]}
        for name, row in per_attack.items()
    )
    note = "Commonest first. An unseen attack has a name that was absent from training."
    chart = Chart("bars", "attack", ("detected",), by="unseen")
    return Exhibit("attacks", "Detection by attack", columns, note, chart, ("detected",))


def true_share(detection_rate: float, false_alarm_rate: float, attack_rate: float) -> float | None:
    """The share of flagged records that are attacks, by Bayes' rule."""
    true = attack_rate * detection_rate
    return metrics.ratio(true, true + (1 - attack_rate) * false_alarm_rate)


def one_in(rate: float) -> str:
    return f"1 in {round(1 / rate):,}"


def _base_rates(card: dict[str, Any], normal_rows: int) -> Exhibit:
    found, wrong = card["detection_rate"], card["false_alarm_rate"]
    _, worst = metrics.wilson_interval(wrong, normal_rows) or (0, 1)
    columns: dict[str, list[Any]] = {
        "attacks": list(map(one_in, ATTACK_RATES)),
        "caught": [round(1e6 * rate * found) for rate in ATTACK_RATES],
        "false alarms": [round(1e6 * (1 - rate) * wrong) for rate in ATTACK_RATES],
        "true share": [true_share(found, wrong, rate) for rate in ATTACK_RATES],
        "at worst": [true_share(found, worst, rate) for rate in ATTACK_RATES],
    }
    note = (
        "Attacks are rarer on real networks than in test files. Counts are per million records, "
        f"before grouping. At worst, false alarms are {worst:.2%}, the top of their 95% interval."
    )
    title = "How many alerts would be true"
    return Exhibit("base_rates", title, columns, note, percent=("true share", "at worst"))


def distribution_exhibit(
    is_attack: np.ndarray, score: np.ndarray, threshold: float, whose: str = ""
) -> Exhibit:
    low, high = np.quantile(score, [0.005, 0.995])
    low, high = min(low, threshold), max(high, threshold)
    edges = np.linspace(low, high if high > low else low + 1, 61)
    shares = {
        name: (np.histogram(score[side].clip(low, high), edges)[0] / side.sum()).tolist()
        for name, side in ((NORMAL, ~is_attack), ("attack", is_attack))
        if side.any()
    }
    columns = {"score": ((edges[:-1] + edges[1:]) / 2).tolist(), **shares}
    note = "The share of each class at each score. Records to the right of the line are flagged."
    chart = Chart("areas", "score", tuple(shares), mark=threshold, mark_name=THRESHOLD)
    return figure("scores", f"Scores and the threshold{whose}", columns, chart, note, shares)
