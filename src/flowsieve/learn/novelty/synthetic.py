"""Made-up outliers, which teach a classifier that what is unlike normal rows is not normal."""

import numpy as np

MOST_CHANGED = 0.8
"""Each outlier has a share of its values changed, drawn evenly from 0 to this, and at least one."""
UNIFORM_SHARE = 0.3
"""Of the new values, from anywhere in the feature's range. The others come from other rows."""
OVERSHOOT = 1.2
"""That range ends this far up, where 1 is the largest value in training."""


def synthetic_outliers(
    normal: np.ndarray, categorical: np.ndarray, one_sided: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Normal rows with some values replaced. A `one_sided` feature is only ever raised."""
    random, (rows, features) = np.random.default_rng(seed), normal.shape
    shape, original = (count, features), normal[random.integers(rows, size=count)]
    changed = random.random(shape) < MOST_CHANGED * random.random((count, 1))
    changed[np.arange(count), random.integers(features, size=count)] = True
    borrowed = normal[random.integers(rows, size=shape), np.arange(features)]
    uniform = random.random(shape, np.float32)
    uniform = np.where(
        categorical, np.floor(uniform * (normal.max(axis=0) + 2)), uniform * OVERSHOOT
    )
    values = np.where(random.random(shape) < UNIFORM_SHARE, uniform, borrowed)
    return np.where(changed & ~(one_sided & (values < original)), values, original)
