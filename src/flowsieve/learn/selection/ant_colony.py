"""Feature selection by an ant colony whose pheromone has momentum."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowsieve.learn.selection.wrapper import Bench, WrapperSelector
from flowsieve.runtime.progress import announce

ELITE_SHARE = 0.2
"""Of the ants, those that deposit: few enough to select, and enough to average out luck."""


class AntColonySelector(WrapperSelector):
    """Ants try subsets of features, and the fittest ones make their features likelier next time.

    Each ant takes each feature with the probability of its pheromone τ. The fittest fifth of a
    round's ants and the best so far then deposit: d is the share of them that took the feature.

        velocity ← momentum · velocity + step · (d − τ),    τ ← τ + velocity

    With no momentum that is the plain colony, τ ← (1 − step) τ + step · d. Fitness is balanced
    accuracy on the validation rows, less a cost per feature. A search is up to ants × rounds
    fits, so wrap a quick classifier. It can keep a useless feature that helped by luck.

    Parameters
    ----------
    estimator, groups, random_state, n_jobs : see `WrapperSelector`.
    step : the evaporation rate, above 0 and at most 1.
    momentum : the share of the velocity carried over, from 0 to just under 1.
    cost : the fitness that taking every feature costs; each one costs its share.

    Attributes
    ----------
    feature_importances_ : half the feature's mean pheromone, plus a half if the best ant took it.
    pheromone_ : τ at the end.
    best_fitness_, mean_fitness_, best_size_ : by round, the best fitness so far, the ants' mean,
        and how many features the best has.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_ants: int = 16,
        n_rounds: int = 25,
        step: float = 0.15,
        momentum: float = 0.5,
        cost: float = 0.05,
        groups: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_ants = n_ants
        self.n_rounds = n_rounds
        self.step = step
        self.momentum = momentum
        self.cost = cost
        self.groups = groups
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _search(self, bench: Bench) -> np.ndarray:
        self._check_parameters()
        random, features = check_random_state(self.random_state), bench.n_features
        # Pheromone never quite settles: an ant still differs from the trail in about one feature.
        floor = min(0.25, 1 / features)
        pheromone, velocity = np.full(features, 0.5), np.zeros(features)
        known: dict[bytes, float] = {}
        best = np.zeros((0, features), bool)
        trails, record = [], []
        for number in range(1, self.n_rounds + 1):
            announce(f"Ant colony: round {number} of {self.n_rounds}")
            ants = np.vstack([best, _walk(pheromone, self.n_ants, random)])
            fitness = self._fitness(ants, bench, known)
            elite = np.argsort(-fitness, kind="stable")[: 1 + round(ELITE_SHARE * self.n_ants)]
            best = ants[elite[:1]]
            velocity = self.momentum * velocity + self.step * (ants[elite].mean(axis=0) - pheromone)
            pheromone = np.clip(pheromone + velocity, floor, 1 - floor)
            trails.append(pheromone)
            record.append((fitness.max(), fitness[-self.n_ants :].mean(), best.sum()))
        self.best_fitness_, self.mean_fitness_, sizes = np.array(record).T
        self.best_size_, self.pheromone_ = sizes.astype(np.int64), pheromone
        self.feature_importances_ = (np.mean(trails, axis=0) + best[0]) / 2
        return np.flatnonzero(best[0])

    def _fitness(self, ants: np.ndarray, bench: Bench, known: dict[bytes, float]) -> np.ndarray:
        """`known` remembers subsets, which ants repeat more and more."""
        new = {ant.tobytes(): np.flatnonzero(ant) for ant in ants if ant.tobytes() not in known}
        for key, trial in zip(new, bench.try_subsets(new.values()), strict=True):
            known[key] = trial.balanced_accuracy - self.cost * len(new[key]) / bench.n_features
        return np.array([known[ant.tobytes()] for ant in ants])

    def _check_parameters(self) -> None:
        for name in ("n_ants", "n_rounds"):
            check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        if not 0 < self.step <= 1:
            raise ValueError(f"step must be above 0 and at most 1, not {self.step}.")
        if not 0 <= self.momentum < 1:
            raise ValueError(f"momentum must be from 0 to just under 1, not {self.momentum}.")
        if not self.cost >= 0:
            raise ValueError(f"cost must be 0 or more, not {self.cost}.")


def _walk(pheromone: np.ndarray, ants: int, random: np.random.RandomState) -> np.ndarray:
    """A row of flags per ant. One that would take nothing takes its nearest miss."""
    margins = pheromone - random.random_sample((ants, len(pheromone)))
    return (margins > 0) | (margins == margins.max(axis=1, keepdims=True))
