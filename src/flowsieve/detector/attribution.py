"""Which features drove a score: those that lower it most when given their usual value."""

import numpy as np

from flowsieve.detector.reasons import Usual
from flowsieve.methods.contract import Model

REASONS = 3
SHORTLIST = 6
TRIALS_PER_BLOCK = 100_000
NONE = -1
RARE = 0.01
"""Of a category's value; the same share of a number's values lies beyond each usual bound."""


def culprits(model: Model, matrix: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For each row, up to `REASONS` features in order of blame, padded with NONE."""
    from flowsieve.learn.duplicates import merge_duplicates

    if (blame := model.attribution(matrix)) is not None:
        ranked = np.argsort(-blame, axis=1, kind="stable")[:, :REASONS]
        return np.where(np.take_along_axis(blame, ranked, axis=1) > 0, ranked, NONE)
    first, inverse, _ = merge_duplicates(matrix)
    blocks = np.array_split(matrix[first], 1 + len(first) * len(usual) // TRIALS_PER_BLOCK)
    return np.concatenate([_undo_greedily(model, block, usual) for block in blocks])[inverse]


def plainest_first(blamed: np.ndarray, matrix: np.ndarray, usual: Usual) -> np.ndarray:
    """A value that is unusual in itself goes before one that tells only beside the others."""
    is_usual = (usual.low <= matrix) & (matrix <= usual.high)
    for at, shares in enumerate(usual.shares):
        if len(shares):
            is_usual[:, at] = shares[matrix[:, at].astype(int)] >= RARE
    is_later = np.take_along_axis(is_usual, blamed, axis=1) | (blamed == NONE)
    return np.take_along_axis(blamed, np.argsort(is_later, axis=1, kind="stable"), axis=1)


def _undo_greedily(model: Model, rows: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Reset the most telling feature and look again, since two can cover for each other."""
    rows = rows.copy()
    found = np.full((len(rows), REASONS), NONE)
    suspect = rows != usual
    # Where a score is flat, as under a rule, the more unusual value goes first.
    tie_break = 1e-9 * np.minimum(np.abs(rows - usual), 1).astype(float)
    score = model.score(rows).score if len(rows) else np.zeros(0)
    runner_up = np.full(len(rows), NONE)
    for turn in range(REASONS):
        row, feature = np.nonzero(suspect)
        if not len(row):
            break
        trials = rows[row]
        trials[np.arange(len(row)), feature] = usual[feature]
        after = np.full(rows.shape, np.inf)
        after[row, feature] = model.score(trials).score
        ranked = np.argsort(after - tie_break, axis=1, kind="stable")
        lowest = after[np.arange(len(rows)), ranked[:, 0]]
        if turn == 0 and rows.shape[1] > 1:
            runner_up = np.where(
                after[np.arange(len(rows)), ranked[:, 1]] < score, ranked[:, 1], NONE
            )
        # A record always gets a first reason; later ones must not speak in its favour.
        helped = np.flatnonzero(np.isfinite(lowest) if turn == 0 else lowest <= score)
        best = ranked[helped, 0]
        found[helped, turn], rows[helped, best], score[helped] = best, usual[best], lowest[helped]
        np.put_along_axis(suspect, ranked[:, SHORTLIST:], False, axis=1)
        suspect[helped, best] = False
        suspect[found[:, turn] == NONE] = False
    # Where one reset leaves nothing to lower, the next best single reset is the second reason.
    found[:, 1] = np.where(found[:, 1] == NONE, runner_up, found[:, 1])
    return found
