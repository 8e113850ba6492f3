"""A network with one hidden layer, trained by scaled conjugate gradient."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowsieve.learn.classifiers.common import ScoringClassifier, distinct_rows
from flowsieve.learn.classifiers.conjugate_gradient import minimise
from flowsieve.learn.holdout import random_split
from flowsieve.learn.inputs import sample_weights
from flowsieve.runtime.blas import one_blas_thread
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.threads import map_blocks

BLOCK_ROWS = 2048
FEWEST_VALIDATION_ROWS = 10
PROBE = {np.float32: 1e-3, np.float64: 1e-4}
"""Møller's σ. In float32 the gradients of closer points differ mostly by rounding."""


@dataclass(frozen=True)
class SquaredError:
    """A network's weighted mean squared error on some rows, as a function of its flat weights.

    H = tanh(XW + b),    O = HV + c,    E = Σᵢ shareᵢ · meanₖ (Oᵢₖ − Tᵢₖ)²
    """

    X: np.ndarray
    targets: np.ndarray
    shares: np.ndarray
    """Row weights that sum to one."""
    n_hidden: int

    def layers(self, flat: np.ndarray) -> list[np.ndarray]:
        """W, b, V and c."""
        hidden, outputs = self.n_hidden, self.targets.shape[1]
        W, b, V, c = np.split(flat, np.cumsum([self.X.shape[1] * hidden, hidden, hidden * outputs]))
        return [W.reshape(-1, hidden), b, V.reshape(hidden, -1), c]

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        W, b, V, c = self.layers(flat.astype(self.X.dtype))

        def on_block(start: int, stop: int) -> tuple[float, np.ndarray]:
            X = self.X[start:stop]
            # Units in rows, so that the element-wise steps run along long, contiguous lines.
            H = np.tanh(W.T @ X.T + b[:, None])
            residual = V.T @ H + c[:, None] - self.targets[start:stop].T
            at_output = residual * self.shares[start:stop]
            at_hidden = (V @ at_output) * (1 - H * H)
            parts = ((at_hidden @ X).T, at_hidden.sum(1), H @ at_output.T, at_output.sum(1))
            error = np.sum(at_output * residual, dtype=np.float64)
            return error, np.concatenate(parts, axis=None, dtype=np.float64)

        errors, gradients = zip(*map_blocks(on_block, len(self.X), BLOCK_ROWS), strict=True)
        return sum(errors) / len(c), np.sum(gradients, axis=0) * (2 / len(c))


class NetworkClassifier(ScoringClassifier):
    """Sigmoid (tanh) hidden units and a linear output per class, fitted by least squares.

    Each epoch is one step over all the rows, so time grows as rows × columns × `n_hidden` × epochs.
    Squared error neglects rare classes unless `sample_weight` lifts them.

    Parameters
    ----------
    n_hidden : hidden units.
    max_iter : the most epochs.
    patience : training stops after this many epochs with no new lowest validation error, and the
        weights that gave the lowest are kept.
    validation_fraction : the share of each class held out, unless that is fewer than ten rows.
    random_state : seeds the first weights and the validation rows.

    Attributes
    ----------
    coefs_, intercepts_ : the weights and biases of the two layers, for unscaled input.
    training_errors_, validation_errors_, gradient_norms_ : the training record, from epoch 0.
        With no validation rows, the training rows stand in for them.
    n_iter_, best_iter_ : the last epoch, and the one that was kept.
    """

    def __init__(
        self,
        n_hidden: int = 20,
        max_iter: int = 300,
        patience: int = 30,
        validation_fraction: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.max_iter = max_iter
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        split: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Self:
        """`split` is the rows to fit on and those to stop on, instead of a random choice."""
        X, y = self._fit_input(X, y)
        for name in ("n_hidden", "max_iter", "patience"):
            check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = sample_weights(sample_weight, len(y))
        random = check_random_state(self.random_state)
        if split is None:
            # Copies become weights, which also keeps them from both sides of the split.
            X, codes, weights = distinct_rows(X, codes, weights)
            split = random_split(codes, self.validation_fraction, random)
        fit, held = split
        if np.count_nonzero(weights[held]) < FEWEST_VALIDATION_ROWS or not weights[fit].any():
            fit, held = np.union1d(fit, held), held[:0]

        # Centred inputs of equal range condition the problem; the scaling is folded in afterwards.
        span = np.ptp(X, axis=0)
        varying = np.flatnonzero(span > 1e-30)
        centre, scale = X.mean(axis=0, dtype=np.float64).astype(X.dtype)[varying], 2 / span[varying]

        def error_on(rows: np.ndarray) -> SquaredError:
            inputs = X[np.ix_(rows, varying)]
            inputs -= centre
            inputs *= scale
            targets = np.eye(len(self.classes_), dtype=X.dtype)[codes[rows]]
            shares = (weights[rows] / weights[rows].sum()).astype(X.dtype)
            return SquaredError(inputs, np.asfortranarray(targets), shares, self.n_hidden)

        training = error_on(fit)
        with one_blas_thread():
            best = self._train(training, error_on(held) if len(held) else None, random)
            W, b, V, c = training.layers(best)
            unscaled = np.zeros((X.shape[1], self.n_hidden))
            unscaled[varying] = W * scale[:, None]
            self.coefs_, self.intercepts_ = [unscaled, V], [b - centre @ unscaled[varying], c]
        return self

    def _train(
        self, training: SquaredError, validation: SquaredError | None, random: np.random.RandomState
    ) -> np.ndarray:
        inputs, outputs = training.X.shape[1], training.targets.shape[1]
        best = random.uniform(-1, 1, (inputs + 1 + outputs) * self.n_hidden + outputs)
        W, _, V, c = training.layers(best)
        W *= np.sqrt(6 / (inputs + self.n_hidden))
        V /= self.n_hidden
        c[:] = training.shares @ training.targets

        record, lowest = [], np.inf
        epochs = islice(minimise(training, best, PROBE[training.X.dtype.type]), self.max_iter + 1)
        for epoch, (flat, error, gradient) in enumerate(epochs):
            checked = error if validation is None else validation(flat)[0]
            record.append((error, checked, np.linalg.norm(gradient)))
            if checked < lowest or epoch == 0:
                best, lowest, self.best_iter_ = flat, checked, epoch
            elif epoch - self.best_iter_ >= self.patience:
                break
        self.n_iter_ = len(record) - 1
        self.training_errors_, self.validation_errors_, self.gradient_norms_ = np.array(record).T
        return best

    def outputs(self, X: Any) -> np.ndarray:
        """A column per class: near 1 for a row's own class and near 0 for the others."""
        X = self._rows(X)
        (W, V), (b, c) = self.coefs_, self.intercepts_

        def on_block(start: int, stop: int) -> np.ndarray:
            return _layer(np.tanh(_layer(X[start:stop], W, b)), V, c)

        return np.concatenate(map_blocks(on_block, len(X), BLOCK_ROWS))


def _layer(X: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """XW + b. BLAS would round a row's sums differently from one batch to another."""
    if weights.shape != (X.shape[1], *biases.shape) or biases.ndim != 1:
        raise ValueError("The arrays of this network do not fit together.")
    sums = np.tile(biases.astype(np.float64), (len(X), 1))
    _add_products(X.astype(np.float64, order="C"), weights.astype(np.float64, order="C"), sums)
    return sums


@kernel
def _add_products(X: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = X[row, column]
            if value != 0:
                for unit in range(weights.shape[1]):
                    sums[row, unit] += value * weights[column, unit]
