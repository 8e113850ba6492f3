"""Which features drove a score: those that lower it most when given their usual value."""

import numpy as np

from flowsieve.detector.baseline import Baseline
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.methods.contract import Model

REASONS = 3
NONE = -1
SHORTLIST = 6
"""Features that are tried again after the first reason. It bounds the cost on wide tables."""
TRIALS_PER_BLOCK = 100_000
LEAST_FALL = 1e-3
"""Less is rounding, or a feature that the model all but ignores."""
UNUSUAL, ORDINARY_NUMBER, COMMON_CATEGORY = 1.0, 0.25, 0.05
"""What a fall in the score is worth to an analyst, who cannot act on a value that is common."""


def attribute(model: Model, matrix: np.ndarray, baseline: Baseline) -> np.ndarray:
    """For each row, up to `REASONS` features, padded with NONE. Unusual values come first.

    Unless the model has an attribution of its own, each distinct row is scored once per feature
    and about ten times more.
    """
    first, inverse, _ = merge_duplicates(matrix)
    blocks = np.array_split(matrix[first], 1 + len(first) * matrix.shape[1] // TRIALS_PER_BLOCK)
    return np.concatenate([_attribute_block(model, rows, baseline) for rows in blocks])[inverse]


def _attribute_block(model: Model, rows: np.ndarray, baseline: Baseline) -> np.ndarray:
    groups, worth = baseline.groups(rows), np.empty(rows.shape)
    for at, values in enumerate(rows.T):
        unusual = baseline.is_unusual(at, values, 0) | baseline.is_unusual(at, values, groups)
        otherwise = COMMON_CATEGORY if baseline.shares[at].size else ORDINARY_NUMBER
        worth[:, at] = np.where(unusual, UNUSUAL, otherwise)
    if (raised := model.attribution(rows)) is None:
        found = _reset_greedily(model, rows, baseline.typical[groups], worth)
    else:
        ranked = np.argsort(-raised * worth, axis=1, kind="stable")[:, :REASONS]
        found = np.where(np.take_along_axis(raised, ranked, axis=1) > 0, ranked, NONE)
    order = np.argsort(-np.take_along_axis(worth, found, 1) * (found != NONE), 1, kind="stable")
    return np.take_along_axis(found, order, axis=1)


def _reset_greedily(
    model: Model, rows: np.ndarray, typical: np.ndarray, worth: np.ndarray
) -> np.ndarray:
    """Reset the most telling feature and look again, since two can cover for each other."""
    rows, every = rows.copy(), np.arange(len(rows))
    found, runner_up = np.full((len(rows), REASONS), NONE), np.full(len(rows), NONE)
    candidate = rows != typical
    candidate[~candidate.any(axis=1)] = True
    # Where a score is flat, as under a rule, the more unusual value goes first.
    tie_break = 1e-9 * worth * np.minimum(np.abs(rows - typical), 1)
    score = model.margins(rows)
    start = score.copy()
    for turn in range(REASONS):
        row, feature = np.nonzero(candidate)
        if not len(row):
            break
        trials = rows[row]
        trials[np.arange(len(row)), feature] = typical[row, feature]
        fall = np.full(rows.shape, -np.inf)
        fall[row, feature] = score[row] - model.margins(trials)
        ranked = np.argsort(-np.minimum(fall * worth, fall / worth) - tie_break, 1, kind="stable")
        if turn == 0 and rows.shape[1] > 1:
            runner_up = np.where(fall[every, ranked[:, 1]] >= LEAST_FALL, ranked[:, 1], NONE)
        # A record always gets a first reason. Later ones must lower the score, unless nothing has.
        least = np.where(score < start, LEAST_FALL, 0)
        helped = every if turn == 0 else np.flatnonzero(fall[every, ranked[:, 0]] >= least)
        best = ranked[helped, 0]
        found[helped, turn], rows[helped, best] = best, typical[helped, best]
        score[helped] -= fall[helped, best]
        np.put_along_axis(candidate, ranked[:, SHORTLIST:], False, axis=1)
        candidate[helped, best] = False
        candidate[found[:, turn] == NONE] = False
    # Where one reset leaves nothing to lower, the next best single reset is the second reason.
    found[:, 1] = np.where(found[:, 1] == NONE, runner_up, found[:, 1])
    return found
