"""Kernel values and the vector exponential against their formulas."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from scipy import sparse

from flowsieve.learn.svm.evaluator import Evaluator, padded
from flowsieve.learn.svm.space import Formula
from flowsieve.runtime.fastmath import exp2
from flowsieve.runtime.simd import load, store
from tests.learn.svm.reference import gram

FORMULAS = [
    Formula(1.0, 0.5, 0.0, 1.0, 1.0, 2),
    Formula(0.7, 0.2, 0.1, 0.3, 2.0, 3),
    Formula(0.0, 1.0, 1.0, 1.0, 0.0, 1),
]


def mixed_rows(rows, columns):
    random = np.random.default_rng(0)
    return 1 - random.random((rows, columns)) * (
        random.random((rows, columns)) < random.random(columns)
    )


def values(X, formula, dtype):
    chosen = np.arange(X.shape[0])
    evaluator = Evaluator(X, chosen, formula, dtype)
    out = np.zeros((padded(len(chosen), evaluator.lanes),) * 2, dtype)
    evaluator.gram(chosen, out.ravel(), len(out))
    return evaluator, out[: len(chosen), : len(chosen)]


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (131, 67)])
def test_values_and_sums_follow_the_formula(shape, form, formula, dtype, error):
    X = mixed_rows(*shape)
    evaluator, found = values(form(X), formula, dtype)
    expected = gram(X, X, *formula)
    np.testing.assert_allclose(found, expected, rtol=error, atol=error / 100)
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(evaluator.diagonal(np.arange(len(X))), found.diagonal(), error)
    targets, sources = np.arange(len(X))[::-1].copy(), np.arange(0, len(X), 2)
    sums = evaluator.sums(targets, sources, sources + 1.0)
    np.testing.assert_allclose(sums, expected[np.ix_(targets, sources)] @ (sources + 1), rtol=error)


@pytest.mark.parametrize("given", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("formula", FORMULAS[:2])
def test_transposed_rows_give_the_sums_of_compressed_ones_to_the_bit(formula, dtype, given):
    X, everyone = mixed_rows(131, 67).astype(given), np.arange(131)
    evaluator, weights = Evaluator(X, everyone, formula, dtype), np.cos(everyone)
    expansion = evaluator.expansion([everyone], [weights[None]], np.zeros((1, 1), np.int64))
    evaluator.expand_matrix(expansion, X, out := np.empty((131, 1)))
    evaluator.expand(expansion, evaluator.rows, everyone, compressed := np.empty((131, 1)))
    np.testing.assert_array_equal(out, compressed)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("formula", FORMULAS)
def test_sources_stored_as_differences_follow_the_formula(formula, dtype, error):
    """Rows of a few kinds, each with two columns of its own, and some far longer than the rest."""
    random = np.random.default_rng(0)
    X = mixed_rows(9, 40)[random.integers(9, size=300)]
    X[:, :2] = random.random((300, 2))
    X[::50, 5] = 9
    everyone, outputs = np.arange(300), np.arange(300)[None]
    evaluator = Evaluator(X, everyone, formula, dtype)
    expansion = evaluator.expansion([everyone], [np.eye(300)], outputs)
    evaluator.expand_matrix(expansion, X, out := np.empty((300, 300)))
    np.testing.assert_allclose(out, gram(X, X, *formula), rtol=error, atol=error / 100)
    assert expansion.sources.starts[-1] < len(evaluator.rows.values) / 2


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("columns", [100, 600])
def test_dense_sources_follow_the_formula(formula, columns):
    X = np.random.default_rng(0).random((70, columns)) / 8
    evaluator, found = values(X, formula, np.float64)
    np.testing.assert_allclose(found, gram(X, X, *formula), rtol=1e-12)
    assert not evaluator.is_narrow


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_huge_column_does_not_swamp_small_distances(form):
    X = mixed_rows(50, 4)
    X[::2, 1] += 1e8
    X[1::4, 1] -= 1e8
    found = values(form(X), FORMULAS[0], np.float64)[1]
    np.testing.assert_allclose(found, gram(X, X, *FORMULAS[0]), atol=1e-6)


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float32, -100), (np.float64, -900)])
def test_exp2_is_right_to_the_last_places(dtype, lowest):
    @njit
    def powers(x):
        for at in range(0, len(x), 64 // x.itemsize):
            store(x, at, exp2(load(x, at, 64)))

    x = np.linspace(lowest - 20, 1, 2**16).astype(dtype)
    expected = np.exp2(np.maximum(x, lowest).astype(np.longdouble))
    powers(x)
    np.testing.assert_allclose(x, expected, rtol=2.5 * np.finfo(dtype).eps)


def test_a_build_for_the_plainest_processor_gives_the_same_answers(tmp_path):
    script = """
from flowsieve import HybridSVC
from tests.learn.svm.reference import optimality_gap, rings
X, y = rings(300, columns=70)
model = HybridSVC(poly_weight=0, gamma=0.1).fit(X, y)
assert optimality_gap(model, X, y) < 2e-3 and model.score(X, y) > 0.7
"""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | plain, check=True)
