"""ReliefF: a good feature differs between near rows of different classes, and not within one."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowsieve.learn.distance.cost import announce_pairs
from flowsieve.learn.distance.search import search
from flowsieve.learn.distance.tiles import CATEGORY, LANES, NUMBER, TILE_BYTES, to_tiles
from flowsieve.learn.distance.tree import grow_tree
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.inputs import categorical_mask, with_medians
from flowsieve.learn.selection.base import Selector
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import accumulate, fma, load, masked, repeat, widened
from flowsieve.runtime.threads import map_blocks, map_threads

BLOCK = 1024


class ReliefF(Selector):
    """Rank features by exact ReliefF (Kononenko, 1994).

    Two rows differ in a number by their gap over the feature's range, and in a category by 0 or 1.
    Their distance is the sum of those differences. A feature's score is the mean over rows of

        Σ over other classes c of P(c) / (1 − P(own class)) × mean difference to the nearest of c
        − mean difference to the nearest of the own class.

    ``n_neighbors=1`` on two classes is the original Relief. It finds features that only matter
    together, but copies of a feature all rank alike, and one wild value shrinks all of its
    feature's differences. The cost is at most distinct rows² × features, and far less where rows
    form clusters, as traffic does; memory grows with the rows alone.

    Distances are summed in float32, in column order. Of equally near rows the earlier is taken,
    with all copies of a row standing where the first does. A row's copies are its nearest hits.
    NaN counts as the column's median, or in a category as a value of its own.

    Parameters
    ----------
    n_neighbors : how many near rows to take from each class; all, from a class that has fewer.
    n_features_to_select : how many features `transform` keeps; by default the better half.
    categorical_features : a mask, numbers or names of the columns that hold category codes.
    max_samples : score only this many rows, drawn at random. Neighbours still come from all rows.
    random_state : seeds that draw.

    Attributes
    ----------
    feature_importances_ : the scores, from −1 to 1; higher is better.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ReliefF(n_neighbors=1).fit(X, [0, 0, 1, 1]).feature_importances_.tolist()
    [1.0, -1.0]
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        n_features_to_select: int | None = None,
        categorical_features: Any = None,
        *,
        max_samples: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_features_to_select = n_features_to_select
        self.categorical_features = categorical_features
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        for name in ("n_features_to_select", "max_samples"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, y = self._fit_input(X, y)
        classes = np.searchsorted(np.unique(y), y)
        if classes.max() == 0:
            raise ValueError("Features cannot be ranked from one class.")
        categorical = categorical_mask(self)
        scored = np.ones(len(X))
        if self.max_samples is not None:
            scored[
                check_random_state(self.random_state).permutation(len(X))[self.max_samples :]
            ] = 0

        scores = _scores(_scaled(X, categorical), categorical, classes, scored, self.n_neighbors)
        keep = self.n_features_to_select or max(1, len(scores) // 2)
        self.feature_importances_ = scores
        self.support_ = np.isin(np.arange(len(scores)), np.argsort(-scores, kind="stable")[:keep])
        return self


def _scaled(X: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Numbers from 0 to 2, and categories as 0, 2, 4 and so on: what the masks expect."""
    given, (low, high) = X, map_threads(lambda end: end(X, axis=0), (np.min, np.max))
    if np.isnan(low).any():
        X = with_medians(X)
        low, high = X.min(axis=0), X.max(axis=0)
    low = low.astype(np.float64)
    span = (high - low) / 2
    span[span == 0] = 1
    # `_add_differences` reads whole vectors, which may run past the last row.
    rows = np.zeros(X.size + LANES, np.float32)[: X.size].reshape(X.shape)

    def scale(start: int, stop: int) -> None:
        np.divide(X[start:stop] - low, span, out=rows[start:stop])

    def encode(column: int) -> None:
        codes = given[:, column].copy()
        rows[:, column] = 2 * np.searchsorted(np.unique(codes), codes)

    map_blocks(scale, len(X), 4 * BLOCK)
    map_threads(encode, np.flatnonzero(categorical).tolist())
    return rows


def _scores(
    rows: np.ndarray, categorical: np.ndarray, classes: np.ndarray, scored: np.ndarray, k: int
) -> np.ndarray:
    """`scored` is 1 for the rows to average over. Each distinct row is searched for just once."""
    first, inverse, counts = merge_duplicates(rows, classes)
    copies, times_scored = np.zeros(len(rows), np.float32), np.zeros(len(rows))
    copies[first], times_scored[first] = counts, np.bincount(inverse, scored)
    announce_pairs("ReliefF", int(np.count_nonzero(times_scored)), len(first), rows.shape[1])

    masks = np.pad(np.where(categorical, CATEGORY, NUMBER), (0, LANES))
    sizes = np.bincount(classes)
    members = [first[classes[first] == label] for label in range(len(sizes))]
    trees = map_threads(lambda ids: grow_tree(rows, ids, CATEGORY), members)
    queries = np.concatenate([tree.ids[times_scored[tree.ids] > 0] for tree in trees])

    def score_block(start: int, stop: int) -> np.ndarray:
        ids, sums = queries[start:stop], np.zeros(rows.shape[1] + LANES)
        tiles, own = to_tiles(rows, ids), classes[ids]
        for label, (tree, size) in enumerate(zip(trees, sizes, strict=True)):
            # One more than k in its own class, where a row finds itself.
            near, _ = search(tiles, len(ids), tree, min(k + (label in own), len(tree.ids)), masks)
            wanted = np.minimum(k, size - (own == label))
            shares = np.where(own == label, -1, size / (len(rows) - sizes[own]))
            weights = times_scored[ids] * shares / np.maximum(wanted, 1)
            _add_differences(rows, masks, ids, near, copies, wanted, weights, sums)
        return sums[:-LANES]

    return np.sum(map_blocks(score_block, len(queries), BLOCK), axis=0) / scored.sum()


@kernel(allocates=False)
def _add_differences(
    rows: np.ndarray,
    masks: np.ndarray,
    ids: np.ndarray,
    near: np.ndarray,
    copies: np.ndarray,
    wanted: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums += weight × differences to the `wanted` nearest rows, counting each one's copies."""
    width = rows.shape[1]
    for query in range(len(ids)):
        row = ids[query]
        for column in range(0, width, LANES):
            own, left = load(rows, row * width + column, TILE_BYTES), np.float32(wanted[query])
            total, mask = repeat(0, rows, TILE_BYTES), load(masks, column, TILE_BYTES)
            for rank in range(near.shape[1]):
                other = near[query, rank]
                taken = min(left, copies[np.uint64(other)] - np.float32(other == row))
                gap = own - load(rows, other * width + column, TILE_BYTES)
                total, left = fma(masked(gap, mask), taken, total), left - taken
            accumulate(sums, column, widened(total) * (weights[query] / 2))
