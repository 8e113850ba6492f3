"""The plain classifiers and outlier detectors that methods are measured against. None is saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.tree import DecisionTreeClassifier

from flowsieve.learn.classifiers.probabilistic import ProbabilisticNetwork
from flowsieve.learn.novelty.estimator import ProfileDetector
from flowsieve.learn.selection.wrapper import VALIDATION_SHARE
from flowsieve.learn.svm.classifier import HybridSVC
from flowsieve.learn.svm.one_class import HybridOneClassSVM
from flowsieve.methods.contract import TrainingSet
from flowsieve.records.errors import InputError
from flowsieve.runtime.threads import thread_count

TUNING_ROWS = 8_000
"""A sample keeps the cost of a grid the same however large the training file is."""
PYOD = "pyod-"


@dataclass(frozen=True)
class Baseline:
    make: Callable[[], Any]
    """Gives an estimator over one-hot columns."""
    grid: dict[str, list[Any]] = field(default_factory=dict)

    def tuned(self, rows: TrainingSet, seed: int, given: Mapping[str, Any] | None = None) -> Any:
        """An unfitted estimator with the `given` parameters, and the rest of its grid tuned.

        The grid point is the most accurate on a hold-out of a sample of `rows`.
        """
        estimator = seeded(self.make().set_params(**(given or {})), seed)
        if not (grid := {name: self.grid[name] for name in self.grid if name not in (given or {})}):
            return estimator
        sample = rows.take(rows.splitter.sample(TUNING_ROWS, seed))
        fit, check = sample.splitter.holdout(VALIDATION_SHARE, seed)
        X, y = sample.one_hot(), sample.target

        def accuracy(point: dict[str, Any]) -> float:
            fitted = clone(estimator).set_params(**point).fit(X[fit], y[fit])
            return float(np.mean(fitted.predict(X[check]) == y[check]))

        best = max(ParameterGrid(grid), key=accuracy) if len(check) else {}
        return estimator.set_params(**best)


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, with `seed` wherever its owner left the randomness open."""
    fresh = clone(estimator)
    for path, value in fresh.get_params().items():
        name = path.rpartition("__")[2]
        if name == "random_state" and value is None:
            fresh.set_params(**{path: seed})
        elif name == "decision_function_shape":  # A score per class, and the same predictions.
            fresh.set_params(**{path: "ovr"})
        elif name == "novelty":  # Otherwise the local outlier factor cannot score new rows.
            fresh.set_params(**{path: True})
    return fresh


def _boosted_trees() -> Any:
    from lightgbm import LGBMClassifier

    # Without the penalty, leaves of very rare classes blow up.
    return LGBMClassifier(
        reg_lambda=1, n_jobs=thread_count(), verbose=-1, deterministic=True, force_col_wise=True
    )


BASELINES = {
    "gaussian-svm": Baseline(
        lambda: HybridSVC(poly_weight=0), {"C": [1, 10, 100], "gamma": [0.1, 1.0]}
    ),
    "naive-bayes": Baseline(GaussianNB, {"var_smoothing": [1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1]}),
    "probabilistic-network": Baseline(
        ProbabilisticNetwork, {"sigma": [0.02, 0.05, 0.1, 0.2, 0.4, 0.8]}
    ),
    "random-forest": Baseline(
        lambda: RandomForestClassifier(n_jobs=thread_count()),
        {"max_features": ["sqrt", 0.2], "min_samples_leaf": [1, 3, 10]},
    ),
    "boosted-trees": Baseline(
        _boosted_trees, {"num_leaves": [15, 31, 63], "min_child_samples": [5, 20]}
    ),
    "majority": Baseline(DummyClassifier),
}
"""Those that `compare` runs by default."""
ON_REQUEST = {
    "logistic-regression": Baseline(
        lambda: LogisticRegression(max_iter=1000), {"C": [0.1, 1, 10, 100]}
    ),
    "decision-tree": Baseline(
        DecisionTreeClassifier, {"max_depth": [8, 16, None], "min_samples_leaf": [1, 3, 10]}
    ),
    "nearest-neighbours": Baseline(KNeighborsClassifier, {"n_neighbors": [1, 3, 5, 11]}),
    # Outlier detectors see no attack, so there is nothing to tune them on.
    "isolation-forest": Baseline(IsolationForest),
    "local-outlier-factor": Baseline(LocalOutlierFactor),
    "profile": Baseline(ProfileDetector),
    "one-class-svm": Baseline(lambda: HybridOneClassSVM(poly_weight=0)),
}


def find_baseline(name: str) -> Baseline | None:
    """One of ours, or for ``pyod-NAME`` the detector in PyOD's module of that name."""
    if not name.startswith(PYOD):
        return (BASELINES | ON_REQUEST).get(name)
    short = name.removeprefix(PYOD).lower().replace("-", "_")
    try:
        module = import_module(f"pyod.models.{short}")
    except ImportError as error:
        if error.name == f"pyod.models.{short}":
            return None
        missing = (error.name or "pyod").partition(".")[0]
        raise InputError(f"{name} needs the package {missing}: pip install {missing}") from None
    classes = {key.lower(): value for key, value in vars(module).items() if isinstance(value, type)}
    detector = classes.get(short) or classes.get(short.replace("_", ""))
    return Baseline(detector) if detector else None
