"""A short rule for each unit of a map: the few sides of its box that exclude other classes."""

from typing import Any

import numpy as np

from flowsieve.learn.classifiers.rules import OPERATORS, Condition, Rule, measured

MAX_CONDITIONS = 4
TRIMMED_SHARE = 0.01
"""The share of a unit's rows that each condition may leave out."""


def unit_rules(
    X: np.ndarray, y: np.ndarray, units: np.ndarray, normal: Any, categorical: np.ndarray
) -> dict[int, Rule]:
    """A rule for each unit whose commonest class is not `normal`, the most precise first.

    Each rule's support and precision are its own, over all the rows. `categorical` flags the
    columns that hold codes. A unit that no condition tells from the other classes has no rule.
    """
    X = np.asfortranarray(X)
    rules = {}
    for unit in np.unique(units).tolist():
        labels, counts = np.unique(y[units == unit], return_counts=True)
        if (label := labels.tolist()[counts.argmax()]) == normal:
            continue
        sides = _box(X[(units == unit) & (y == label)], categorical)
        if conditions := _excluding(X, np.flatnonzero(y != label), sides):
            [rules[unit]] = measured([Rule(conditions, label)], X, y)
    return dict(
        sorted(rules.items(), key=lambda item: (-(item[1].precision or 0), -item[1].support))
    )


def _box(members: np.ndarray, categorical: np.ndarray) -> list[Condition]:
    """Every condition on one column that nearly all the members meet."""
    lows = np.quantile(members, TRIMMED_SHARE, axis=0, method="lower").tolist()
    highs = np.quantile(members, 1 - TRIMMED_SHARE, axis=0, method="higher").tolist()
    sides = []
    for column, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if not categorical[column]:
            sides += [Condition(column, ">=", low), Condition(column, "<=", high)]
        elif low == high:
            sides.append(Condition(column, "=", low))
        elif low > 0:  # Code 0 is the one most worth ruling out where codes go by frequency.
            sides.append(Condition(column, "!=", 0))
    return sides


def _excluding(X: np.ndarray, others: np.ndarray, sides: list[Condition]) -> tuple[Condition, ...]:
    """Choose, one at a time, the side that leaves the fewest of the rows `others` inside."""
    chosen: list[Condition] = []
    while len(others) and sides and len(chosen) < MAX_CONDITIONS:
        inside = [OPERATORS[side.operator](X[:, side.column][others], side.value) for side in sides]
        best = int(np.argmin([np.count_nonzero(flags) for flags in inside]))
        if inside[best].all():
            break
        chosen.append(_widened(sides[best], X[others[~inside[best]], sides[best].column]))
        others = others[inside[best]]
    return tuple(chosen)


def _widened(side: Condition, outside: np.ndarray) -> Condition:
    """Move a bound halfway to the nearest value that it excludes."""
    if side.operator == "<=":
        return Condition(side.column, "<=", _between(side.value, outside.min()))
    if side.operator == ">=":
        return Condition(side.column, ">", _between(outside.max(), side.value))
    return side


def _between(low: Any, high: Any) -> float:
    """In the column's own precision, where the middle of two close values can round up."""
    middle = low / 2 + high / 2
    return float(middle if middle < high else low)
