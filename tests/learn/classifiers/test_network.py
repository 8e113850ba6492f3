from itertools import islice

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.datasets import make_blobs

from flowsieve.learn.classifiers.conjugate_gradient import minimise
from flowsieve.learn.classifiers.network import BLOCK_ROWS, NetworkClassifier, SquaredError


def problem(rows, hidden):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    targets = np.eye(3)[(X + random.normal(size=X.shape)).argmax(axis=1)]
    error = SquaredError(X, targets, random.dirichlet(np.ones(rows)), hidden)
    return error, random.normal(scale=0.3, size=7 * hidden + 3)


def test_error_and_gradient_match_the_formula_and_finite_differences():
    error, flat = problem(BLOCK_ROWS + 50, hidden=4)

    def naive(flat):
        W, b, V, c = error.layers(flat)
        squares = (np.tanh(error.X @ W + b) @ V + c - error.targets) ** 2
        return np.average(squares.mean(axis=1), weights=error.shares)

    assert error(flat)[0] == pytest.approx(naive(flat))
    np.testing.assert_allclose(error(flat)[1], approx_fprime(flat, naive), atol=1e-6)


def test_training_reaches_the_error_that_scipy_reaches():
    error, flat = problem(400, hidden=2)
    *_, (_, ours, _) = islice(minimise(error, flat), 1000)
    assert ours == pytest.approx(minimize(error, flat, jac=True).fun, rel=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_learns_xor_on_unscaled_columns(dtype):
    corners = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    y = np.where(corners.prod(axis=1) > 0, "same", "different")
    X = np.column_stack([corners * [1e4, 1e-2] + [5e4, 0], np.full(900, 7)]).astype(dtype)
    assert NetworkClassifier(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.92


def test_it_stops_on_validation_and_keeps_the_best_weights():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 10)), random.integers(2, size=200)
    y[X[:, 0] > 0.5] = 1
    held = np.arange(100, 200)
    network = NetworkClassifier(patience=6, random_state=0).fit(X, y, split=(held - 100, held))
    assert network.n_iter_ == network.best_iter_ + 6
    kept = np.mean((network.outputs(X[held]) - np.eye(2)[y[held]]) ** 2)
    assert kept == pytest.approx(network.validation_errors_.min())


def test_outputs_are_the_weighted_class_shares_where_rows_look_alike():
    network = NetworkClassifier(random_state=0).fit(np.ones((3, 1)), [0, 1, 2], [1, 2, 5])
    np.testing.assert_allclose(network.outputs([[1]]), [[1 / 8, 2 / 8, 5 / 8]], atol=1e-4)


def test_the_thread_count_does_not_change_the_weights(monkeypatch):
    X, y = make_blobs(3 * BLOCK_ROWS, random_state=0)
    fits = []
    for threads in "13":
        monkeypatch.setenv("FLOWSIEVE_THREADS", threads)
        fits.append(NetworkClassifier(max_iter=10, random_state=0).fit(X, y).coefs_[0])
    np.testing.assert_array_equal(*fits)
