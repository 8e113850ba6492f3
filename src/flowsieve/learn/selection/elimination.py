"""Rank the features, drop them from the bottom up, and keep the best subset on the way."""

from typing import Any

import numpy as np
from sklearn.base import clone

from flowsieve.learn.inputs import with_medians
from flowsieve.learn.selection.relief import ReliefF
from flowsieve.learn.selection.wrapper import Bench, Trial, WrapperSelector, accepts_nan
from flowsieve.runtime.progress import announce

CHOICES = ("near-best", "fastest", "best")
ONE_AT_A_TIME = 64
"""With more features than this, each step drops a tenth of them."""


class RankedElimination(WrapperSelector):
    """Fit a classifier on the best k features of a ranking, for every k, and choose one k.

    It costs one fit per feature. It cannot repair a poor ranking: a useless feature that is ranked
    above a needed one is kept.

    Parameters
    ----------
    ranker : a score per feature, or an estimator that gives `feature_importances_` or `coef_`;
        `ReliefF` by default. It sees only the fitting rows, a one-hot group as a column of codes.
    choice : "near-best" is the smallest subset within one standard error of the best validation
        accuracy; "fastest" the smallest within one of that of all features; "best" the smallest
        with the best accuracy.
    estimator, groups, random_state, n_jobs : see `WrapperSelector`.

    Attributes
    ----------
    curve_ : lists of "features" (a count, rising), "accuracy", "standard_error" and "seconds".
    choices_ : the feature count that each `choice` gives.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((300, 5))
    >>> RankedElimination().fit(X, X[:, 3] > 0.5).selected_.tolist()
    [3]

    Gopal and Rama Mohan Babu, "An ensemble feature selection approach using hybrid kernel based
    SVM for network intrusion detection system", 2021.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        ranker: Any = None,
        choice: str = "near-best",
        groups: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.ranker = ranker
        self.choice = choice
        self.groups = groups
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _search(self, bench: Bench) -> np.ndarray:
        if self.choice not in CHOICES:
            raise ValueError(f"choice must be one of {', '.join(CHOICES)}, not {self.choice!r}.")
        self.feature_importances_ = self._rank(bench)
        order = np.argsort(-self.feature_importances_, kind="stable")
        counts = _feature_counts(bench.n_features)
        announce(f"Dropping the lowest-ranked features: {len(counts)} fits")
        trials = bench.try_subsets(order[:count] for count in counts)
        self.curve_: dict[str, list[Any]] = {
            "features": counts,
            "accuracy": [trial.accuracy for trial in trials],
            "standard_error": [trial.standard_error for trial in trials],
            "seconds": [trial.fit_seconds + trial.predict_seconds for trial in trials],
        }
        self.choices_ = _choices(trials)
        return order[: self.choices_[self.choice]]

    def _rank(self, bench: Bench) -> np.ndarray:
        ranker = ReliefF() if self.ranker is None else self.ranker
        if hasattr(ranker, "fit"):
            ranker = clone(ranker)
            categorical = np.bincount(bench.groups) > 1
            if categorical.any() and "categorical_features" in ranker.get_params():
                ranker.set_params(categorical_features=categorical)
            codes = _as_codes(bench)
            ranker.fit(codes if accepts_nan(ranker) else with_medians(codes), bench.y_fit)
            if hasattr(ranker, "coef_"):
                ranker = np.abs(np.atleast_2d(ranker.coef_)).sum(axis=0)
            else:
                ranker = ranker.feature_importances_
        scores = np.array(ranker, np.float64)
        if scores.shape != (bench.n_features,):
            raise ValueError(f"ranker must give a score to each of {bench.n_features} features.")
        return scores


def _as_codes(bench: Bench) -> np.ndarray:
    """The fitting rows with a column per feature. A one-hot row of zeros has a code of its own."""
    blocks = (bench.X_fit[:, bench.groups == feature] for feature in range(bench.n_features))
    columns = [
        block[:, 0] if block.shape[1] == 1 else block.argmax(axis=1) + block.any(axis=1)
        for block in blocks
    ]
    return np.column_stack(columns).astype(bench.X_fit.dtype)


def _feature_counts(n_features: int) -> list[int]:
    counts = [n_features]
    while (count := counts[-1]) > 1:
        counts.append(count - 1 if count <= ONE_AT_A_TIME else max(ONE_AT_A_TIME, count * 9 // 10))
    return counts[::-1]


def _choices(trials: list[Trial]) -> dict[str, int]:
    """`trials` go from the smallest subset to all the features."""
    best, full = max(trials, key=lambda trial: trial.accuracy), trials[-1]
    floors = {
        "near-best": best.accuracy - best.standard_error,
        "fastest": full.accuracy - full.standard_error,
        "best": best.accuracy,
    }
    return {
        choice: next(len(trial.features) for trial in trials if trial.accuracy >= floor)
        for choice, floor in floors.items()
    }
