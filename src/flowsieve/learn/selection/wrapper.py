"""What every selector that wraps a classifier shares: fit a subset of features, and score it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags

from flowsieve.learn.holdout import random_split
from flowsieve.learn.inputs import with_medians
from flowsieve.learn.selection.base import Selector
from flowsieve.learn.svm.classifier import HybridSVC
from flowsieve.runtime.threads import map_threads

Split = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and the rows to validate on."""
Subset = Sequence[int] | np.ndarray
"""Feature numbers."""

VALIDATION_SHARE = 0.3


@dataclass(frozen=True)
class Trial:
    """How one classifier did on the validation rows with one subset of the features."""

    features: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    fit_seconds: float
    predict_seconds: float
    solver_steps: int
    """1 for a classifier that does not count them."""
    support_vectors: int
    """1 for a classifier that has none."""

    @property
    def test_work(self) -> int:
        """Kernel evaluations times features, for one row."""
        return self.support_vectors * len(self.features)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.truth

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def balanced_accuracy(self) -> float:
        return float(self.correct @ balancing_weights(self.truth))

    @property
    def standard_error(self) -> float:
        """Of `accuracy`."""
        return float(np.sqrt(self.accuracy * (1 - self.accuracy) / len(self.truth)))


def balancing_weights(y: np.ndarray) -> np.ndarray:
    """Row weights that sum to one, the same for every class."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return 1 / (counts[codes] * len(counts))


class Bench:
    """Rows split once, on which classifiers and subsets of features are tried."""

    def __init__(
        self,
        estimator: Any,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray,
        split: Split,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.groups, self.n_jobs = estimator, groups, n_jobs
        self.n_features = int(groups.max()) + 1
        fit, held = split
        self.X_fit, self.y_fit, self.X_held, self.y_held = X[fit], y[fit], X[held], y[held]

    def try_subsets(self, subsets: Iterable[Subset]) -> list[Trial]:
        return self._run([(self.estimator, subset) for subset in subsets])

    def try_estimators(self, estimators: Iterable[Any]) -> list[Trial]:
        """Each on all the features."""
        return self._run([(estimator, range(self.n_features)) for estimator in estimators])

    def _run(self, tasks: list[tuple[Any, Subset]]) -> list[Trial]:
        # Separate arguments, because Dask sends an array to each worker once only if it sees it.
        data = (self.X_fit, self.y_fit, self.X_held, self.y_held, self.groups)
        if effective_n_jobs(self.n_jobs) == 1:
            return map_threads(lambda task: _try(*task, *data), tasks)
        return list(Parallel(self.n_jobs)(delayed(_try)(*task, *data) for task in tasks))


def _try(
    estimator: Any,
    subset: Subset,
    X_fit: np.ndarray,
    y_fit: np.ndarray,
    X_held: np.ndarray,
    y_held: np.ndarray,
    groups: np.ndarray,
) -> Trial:
    features = np.sort(np.asarray(subset, np.int64))
    if not len(features):
        classes, counts = np.unique(y_fit, return_counts=True)
        return Trial(features, y_held, np.full(len(y_held), classes[counts.argmax()]), 0, 0, 1, 1)
    columns = np.flatnonzero(np.isin(groups, features))
    X_fit, X_held = X_fit.take(columns, axis=1), X_held.take(columns, axis=1)
    start = time.perf_counter()
    model = clone(estimator).fit(X_fit, y_fit)
    fitted = time.perf_counter()
    predicted = model.predict(X_held)
    seconds = (fitted - start, time.perf_counter() - fitted)
    steps, vectors = (
        int(np.sum(getattr(model, count, 1)) or 1) for count in ("n_iter_", "n_support_")
    )
    return Trial(features, y_held, predicted, *seconds, steps, vectors)


class WrapperSelector(MetaEstimatorMixin, Selector):
    """A selector that judges subsets of features by a classifier's results on validation rows.

    Subclasses implement `_search`, and take these parameters among their own:

    estimator : any classifier; `HybridSVC` by default.
    groups : for each column, the feature that it belongs to, counting from 0, so that a one-hot
        category is ranked and dropped whole. By default each column is a feature.
    random_state : seeds the validation split when `fit` is given none.
    n_jobs : joblib workers. Without any, here or from ``joblib.parallel_config``, fits share
        flowsieve's threads.

    NaN reaches a classifier that takes it; any other gets the median of the fitting rows.

    After `fit`, `feature_importances_` has a score per feature, `selected_` the numbers of the
    features kept, and `support_` a flag per column.
    """

    estimator: Any
    groups: Any
    random_state: Any
    n_jobs: int | None
    feature_importances_: np.ndarray

    def fit(self, X: Any, y: Any, split: Split | None = None) -> Self:
        """`split` is the rows to fit on and those to validate on; by default 70/30 by class."""
        X, y = self._fit_input(X, y)
        if len(np.unique(y)) < 2:
            raise ValueError("Features cannot be selected from one class.")
        groups = np.arange(X.shape[1]) if self.groups is None else np.asarray(self.groups)
        if groups.shape != X.shape[1:] or set(groups) != set(range(len(set(groups)))):
            raise ValueError("groups must give each column a feature number, from 0 with no gaps.")
        estimator = HybridSVC() if self.estimator is None else self.estimator
        split = split or random_split(y, VALIDATION_SHARE, self.random_state)
        split = usable_split(y, split)
        if not accepts_nan(estimator):
            X = with_medians(X, split[0])
        self.selected_ = np.sort(self._search(Bench(estimator, X, y, groups, split, self.n_jobs)))
        self.support_ = np.isin(groups, self.selected_)
        return self

    def _search(self, bench: Bench) -> np.ndarray:
        """Set `feature_importances_`, and return the numbers of the features to keep."""
        raise NotImplementedError


def accepts_nan(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan


def usable_split(y: np.ndarray, split: Split) -> Split:
    """`split`, or every row on both sides when there are too few to hold any out."""
    fit, held = split
    if len(y[held]) and len(np.unique(y[fit])) > 1:
        return split
    return np.arange(len(y)), np.arange(len(y))
