"""A set of rows ready for the kernels, in float32 and, once that is too coarse, in float64."""

from functools import cached_property
from typing import Any

import numpy as np

from flowsieve.learn.svm.evaluator import Evaluator
from flowsieve.learn.svm.space import Formula

MAX_SINGLE = 1e5
"""With kernel values past this, float32 has nothing useful to say."""
MAX_DOUBLE = 1e150
"""Past this, the square of a kernel value overflows."""


class Precisions:
    """An `Evaluator` of ``X[chosen]`` in each precision."""

    def __init__(self, X: Any, chosen: np.ndarray, formula: Formula) -> None:
        self._X, self._chosen, self._formula = X, chosen, formula
        self.single = Evaluator(X, chosen, formula, np.float32)
        self.single_is_possible = bool((self.single.magnitudes < MAX_SINGLE).all())

    @cached_property
    def double(self) -> Evaluator:
        evaluator = Evaluator(self._X, self._chosen, self._formula, np.float64)
        if not (evaluator.magnitudes < MAX_DOUBLE).all():
            raise ValueError("The kernel overflows. Scale the columns, or lower degree.")
        return evaluator

    @property
    def quickest(self) -> Evaluator:
        return self.single if self.single_is_possible else self.double

    def precise_sums(
        self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """`Evaluator.sums` in float64, converting only the rows involved."""
        rows, places = np.unique(np.concatenate([targets, sources]), return_inverse=True)
        evaluator = Evaluator(self._X, self._chosen[rows], self._formula, np.float64)
        return evaluator.sums(places[: len(targets)], places[len(targets) :], weights)
