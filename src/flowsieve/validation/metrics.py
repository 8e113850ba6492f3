"""The papers' measures. Rates are fractions, and one that is undefined is None."""

from collections.abc import Sequence

import numpy as np

Measures = dict[str, float | None]

CURVE_POINTS = 200
"""Enough for a smooth curve, and few enough to keep a page small."""

CUP_CLASSES = ("normal", "probe", "dos", "u2r", "r2l")
# Rows are the truth. The last column is ours: an attack verdict with no cup category is charged
# as the dearest wrong one.
CUP_COSTS = np.array(
    [
        [0, 1, 2, 2, 2, 2],
        [1, 0, 2, 2, 2, 2],
        [2, 1, 0, 2, 2, 2],
        [3, 2, 2, 0, 2, 2],
        [4, 2, 2, 2, 0, 2],
    ]
)


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts from class codes, with the truth in rows."""
    cells = truth.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def kappa(confusion: np.ndarray) -> float | None:
    total = float(confusion.sum())
    by_chance = float(confusion.sum(axis=0) @ confusion.sum(axis=1).astype(float))
    return ratio(total * np.trace(confusion) - by_chance, total * total - by_chance)


def mcc(confusion: np.ndarray) -> float | None:
    """Matthews' correlation for two classes: 0 if every verdict is the same, as is the custom."""
    (passes, false_alarms), (misses, hits) = counts = confusion.astype(float)
    if not counts.sum(axis=1).all():
        return None
    margins = np.sqrt(counts.sum(axis=0).prod() * counts.sum(axis=1).prod())
    return ratio(hits * passes - false_alarms * misses, margins) or 0.0


def class_measures(confusion: np.ndarray, positive: int = 1) -> Measures:
    """One class against the rest."""
    hits = confusion[positive, positive]
    misses = confusion[positive].sum() - hits
    false_alarms = confusion[:, positive].sum() - hits
    passes = confusion.sum() - hits - misses - false_alarms
    sensitivity, specificity = ratio(hits, hits + misses), ratio(passes, passes + false_alarms)
    both_occur = sensitivity is not None and specificity is not None
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "accuracy": ratio(hits + passes, confusion.sum()),
        "precision": ratio(hits, hits + false_alarms),
        "recall": sensitivity,
        "dice": ratio(2 * hits, 2 * hits + false_alarms + misses),
        "jaccard": ratio(hits, hits + false_alarms + misses),
        "kappa": kappa(np.array([[passes, false_alarms], [misses, hits]])),
        "false_alarm_rate": ratio(false_alarms, passes + false_alarms),
        "balanced_error": 1 - ((sensitivity or 0) + (specificity or 0)) / 2 if both_occur else None,
    }


def averaged_measures(confusion: np.ndarray) -> Measures:
    """The plain mean of `class_measures` over the classes that occur in the truth.

    A class that is never predicted counts with a precision of 0, so missing it earns nothing.
    """
    each = [class_measures(confusion, int(at)) for at in np.flatnonzero(confusion.sum(axis=1))]
    for measures in each:
        measures["precision"] = measures["precision"] or 0.0
    return {name: mean_of([measures[name] for measures in each]) for name in each[0]}


def mean_of(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return ratio(sum(defined), len(defined))


def cup_cost(confusion: np.ndarray, classes: Sequence[str]) -> float | None:
    """The KDD Cup 1999's mean cost per record; None if the truth has other categories."""
    names = [name.lower() for name in classes]
    at = np.array([CUP_CLASSES.index(name) if name in CUP_CLASSES else 5 for name in names])
    if confusion[at == 5].any():
        return None
    costs = CUP_COSTS[np.minimum(at, 4)][:, at]
    return ratio((confusion * costs).sum(), confusion.sum())


def roc_auc(is_attack: np.ndarray, score: np.ndarray) -> float | None:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(is_attack, score)) if 0 < is_attack.sum() < len(score) else None


def pr_auc(is_attack: np.ndarray, score: np.ndarray) -> float | None:
    """Average precision: the area under the precision-recall steps, with no interpolation."""
    from sklearn.metrics import average_precision_score

    both_occur = 0 < is_attack.sum() < len(score)
    return float(average_precision_score(is_attack, score)) if both_occur else None


def roc_points(is_attack: np.ndarray, score: np.ndarray) -> dict[str, list[float]]:
    """Evenly spaced points of the ROC and precision-recall curves."""
    from sklearn.metrics import roc_curve

    false_alarms, detected, _ = roc_curve(is_attack, score, drop_intermediate=False)
    length = np.sqrt(false_alarms) + detected  # The root favours the low false-alarm end.
    kept = np.unique(
        np.searchsorted(length, np.linspace(0, 2, CURVE_POINTS)).clip(max=len(length) - 1)
    )
    hits, wrong = detected[kept] * is_attack.sum(), false_alarms[kept] * (~is_attack).sum()
    precision = np.divide(hits, hits + wrong, out=np.ones(len(kept)), where=hits + wrong > 0)
    return {
        "false alarms": false_alarms[kept].tolist(),
        "detection": detected[kept].tolist(),
        "precision": precision.tolist(),
    }


def matched_threshold(normal_scores: np.ndarray, false_alarms: float) -> float:
    """The lowest score that at most this share of these records exceeds."""
    allowed = min(int(false_alarms * len(normal_scores) + 1e-9), len(normal_scores) - 1)
    return float(-np.partition(-normal_scores, allowed)[allowed])


def detection_at(is_attack: np.ndarray, score: np.ndarray, false_alarms: float) -> float | None:
    """The detection rate at one point of the ROC curve, for comparing detectors like for like."""
    if is_attack.all() or not is_attack.any():
        return None
    return float(np.mean(score[is_attack] > matched_threshold(score[~is_attack], false_alarms)))


def wilson_interval(rate: float | None, rows: int) -> list[float] | None:
    """The 95% confidence interval of a share of independent rows."""
    if rate is None or not rows:
        return None
    shrink = 1.959964**2 / rows
    centre, half = rate + shrink / 2, np.sqrt(shrink * (rate * (1 - rate) + shrink / 4))
    return [max(0.0, (centre - half) / (1 + shrink)), min(1.0, (centre + half) / (1 + shrink))]
