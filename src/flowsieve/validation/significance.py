"""Two-sided paired tests of whether two methods differ."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def corrected_t_test(differences: Sequence[float], test_to_train: float) -> float | None:
    """The p-value of Nadeau and Bengio's corrected resampled t-test, from a difference per fold.

    Folds share training rows, so the variance of the mean is s²·(1/n + test rows / training rows)
    and not s²/n. None for one fold, and for equal differences, which give no variance to go by.
    """
    count, values = len(differences), np.asarray(differences)
    if count < 2:
        return None
    if np.allclose(values, values[0], rtol=1e-9, atol=0):
        return None if values[0] else 1.0
    error = np.sqrt(values.var(ddof=1) * (1 / count + test_to_train))
    return float(2 * stats.t.sf(abs(values.mean()) / error, count - 1))


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact p-value from the test rows that just one of the two methods got right."""
    wins, disputed = np.sum(first_right > second_right), np.sum(first_right != second_right)
    return float(stats.binomtest(int(wins), int(disputed)).pvalue) if disputed else 1.0


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment, which bounds the chance of any false finding among all the tests."""
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted, highest = list(p_values), 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return adjusted
