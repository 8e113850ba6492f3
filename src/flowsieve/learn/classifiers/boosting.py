"""Boosted trees: grown by LightGBM, kept as plain arrays, and scored without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import REGISTER_BYTES, load, repeat, store, where
from flowsieve.runtime.threads import map_blocks

ROUNDS, LEAVES = 60, 24
"""Scoring takes time in proportion to both, and 80 rounds did no better."""
FEATURE_SHARE, LEAST_FEATURES = 0.3, 8
"""What each tree sees. Without the most telling feature, it learns an attack's other signs."""
PARAMETERS = {
    "learning_rate": 0.2,
    "lambda_l2": 1.0,
    "min_gain_to_split": 0.3,
    "max_cat_to_onehot": 1024,  # So that a split on a category always tests for one value.
    # One thread gives the same trees everywhere, and keeps OpenMP from hanging after a fork.
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}
_BYTES = 8 * REGISTER_BYTES if REGISTER_BYTES == 64 else 4 * REGISTER_BYTES
LANES = _BYTES // 4
BLOCK = 8192


@dataclass(frozen=True)
class BoostedTrees:
    """Each array has a row per tree.

    A row starts at node 0. Split `s` applies to the rows at node ``parents[s]``, and moves those
    with ``lows[s] <= row[features[s]] <= highs[s]`` to node ``s + 1``; the others stay. Tree `t`
    adds the value of a row's last node to output ``t % outputs``.
    """

    parents: np.ndarray
    features: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    values: np.ndarray
    outputs: int
    gains: np.ndarray
    """For each feature, how far the splits on it lowered the training loss."""

    @classmethod
    def fit(
        cls,
        matrix: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        categorical: np.ndarray,
        seed: int = 0,
        rounds: int = ROUNDS,
    ) -> "BoostedTrees":
        """Two classes give one output, the log odds of class 1. More give an output each."""
        import lightgbm

        classes = int(target.max()) + 1
        goal = {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
        leaf_rows = int(np.clip(np.bincount(target).min() // 2, 1, 20))
        parameters = {"objective": "binary", **PARAMETERS, **goal, "seed": seed % 2**31}
        parameters |= {"num_leaves": LEAVES, "min_data_in_leaf": leaf_rows}
        parameters["feature_fraction"] = np.clip(
            LEAST_FEATURES / len(categorical), FEATURE_SHARE, 1
        )
        categories = np.flatnonzero(categorical).tolist()
        rows = lightgbm.Dataset(matrix, target, weight=weights, categorical_feature=categories)
        return cls.of(lightgbm.train(parameters, rows, rounds))

    @classmethod
    def of(cls, booster: Any) -> "BoostedTrees":
        trees = [_flattened(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
        parents, features, lows, highs, values = map(np.array, zip(*trees, strict=True))
        gains = booster.feature_importance("gain")
        return cls(parents, features, lows, highs, values, booster.num_model_per_iteration(), gains)

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """A column per output."""
        parents, features = (
            np.array(a, np.int32, order="C") for a in (self.parents, self.features)
        )
        lows, highs, values = (
            np.array(a, np.float32, order="C") for a in (self.lows, self.highs, self.values)
        )
        trees, splits = self.parents.shape
        if (
            any(array.shape != (trees, splits) for array in (self.features, self.lows, self.highs))
            or self.values.shape != (trees, splits + 1)
            or not 0 <= features.min() <= features.max() < matrix.shape[1]
            or not 0 < self.outputs <= trees
        ):
            raise ValueError("the trees' arrays and the rows do not fit together")
        rows = np.require(matrix, np.float32, ["C", "W"])
        sums = np.zeros((len(rows), self.outputs), np.float32)

        def add(start: int, stop: int) -> None:
            _add_trees(rows[start:stop], parents, features, lows, highs, values, sums[start:stop])

        map_blocks(add, len(rows), BLOCK)
        return sums


def _flattened(root: dict[str, Any]) -> tuple[np.ndarray, ...]:
    """One tree's arrays. Splits that it lacks come last, and have a parent of -1."""
    parents, features = np.full(LEAVES - 1, -1, np.int32), np.zeros(LEAVES - 1, np.int32)
    lows, highs = np.zeros((2, LEAVES - 1), np.float32)
    values = np.zeros(LEAVES, np.float32)
    waiting, split = [(root, 0)], 0
    while waiting:
        branch, node = waiting.pop()
        if "leaf_value" in branch:
            values[node] = branch["leaf_value"]
            continue
        parents[split], features[split] = node, branch["split_feature"]
        limit = float(branch["threshold"])
        high = np.float32(limit)
        highs[split] = high if float(high) <= limit else np.nextafter(high, np.float32(-np.inf))
        lows[split] = limit if branch["decision_type"] == "==" else -np.inf
        split += 1
        waiting += [(branch["left_child"], split), (branch["right_child"], node)]
    return parents, features, lows, highs, values


@kernel
def _add_trees(
    rows: np.ndarray,
    parents: np.ndarray,
    features: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Trying every split on many rows at once vectorises, and beats walking each row down."""
    columns = np.zeros((rows.shape[1], LANES), np.float32)
    totals = np.zeros((sums.shape[1], LANES), np.float32)
    for start in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - start)
        for lane in range(count):
            for feature in range(rows.shape[1]):
                columns[feature, lane] = rows[start + lane, feature]
        for tree in range(len(parents)):
            node, leaf = repeat(0, columns, _BYTES), repeat(values[tree, 0], columns, _BYTES)
            for split in range(parents.shape[1]):
                if parents[tree, split] < 0:  # Easy problems leave most trees small.
                    break
                value = load(columns, features[tree, split] * LANES, _BYTES)
                inside = (value >= lows[tree, split]) & (highs[tree, split] >= value)
                moves = (node == parents[tree, split]) & inside
                node = where(moves, split + 1, node)
                leaf = where(moves, values[tree, split + 1], leaf)
            at = tree % len(totals) * LANES
            store(totals, at, load(totals, at, _BYTES) + leaf)
        for output in range(len(totals)):
            for lane in range(count):
                sums[start + lane, output], totals[output, lane] = totals[output, lane], 0
