"""HybridOneClassSVM against scikit-learn's OneClassSVM, and against the optimality conditions."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.matrices import load
from flowsieve.learn.svm.one_class import HybridOneClassSVM
from tests.learn.svm.reference import kernel_of, rings

pytestmark = pytest.mark.filterwarnings("error")


def optimality_gap(model, X, weights):
    """The largest violation by any pair of rows, in float64. Checks the constraints on the way."""
    alpha = np.zeros(len(X))
    alpha[model.support_] = model.dual_coef_[0]
    assert (alpha >= 0).all() and (alpha <= weights * (1 + 1e-12)).all()
    assert alpha.sum() == pytest.approx(model.nu * weights.sum(), rel=1e-8)
    scores = kernel_of(model)(X, model.support_vectors_) @ model.dual_coef_[0]
    np.testing.assert_allclose(model.score_samples(X), scores, atol=1e-3)
    return scores[alpha > 0].max() - scores[alpha < weights * (1 - 1e-7)].min()


@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5])
def test_agrees_with_scikit_learn_on_nsl_kdd(data, nu):
    rows = load("nsl-kdd/KDDTrain+_20Percent.txt.gz")
    X, T = rows.X[~rows.attack][:3000], rows.X[-3000:]
    model, peer = HybridOneClassSVM(nu, 0.5, 0).fit(X), OneClassSVM(nu=nu, gamma=0.5).fit(X)
    assert np.mean(model.predict(T) == peer.predict(T)) >= 0.998
    np.testing.assert_allclose(model.decision_function(T), peer.decision_function(T), atol=5e-3)
    np.testing.assert_allclose(model.offset_, peer.offset_, atol=5e-3)


@pytest.mark.parametrize(
    "settings",
    [{}, {"nu": 0.05}, {"nu": 0.9, "poly_weight": 0}, {"rbf_weight": 0, "degree": 1, "tol": 1e-5}],
)
def test_weighted_and_repeated_rows_end_at_the_optimum(settings):
    X = rings(2500)[0].round(1)
    weights = np.random.default_rng(0).integers(0, 4, len(X)).astype(float)
    model = HybridOneClassSVM(**settings).fit(X, sample_weight=weights)
    assert optimality_gap(model, X, weights) < 2 * model.tol
    assert np.average(model.decision_function(X) < -0.01, weights=weights) <= model.nu


def test_with_nu_of_one_every_row_is_a_support_vector():
    X = rings(100)[0]
    model = HybridOneClassSVM(nu=1, poly_weight=0).fit(X)
    np.testing.assert_allclose(model.dual_coef_, np.ones((1, 100)))
    assert model.decision_function(X).max() == pytest.approx(0, abs=1e-3)


def test_sparse_rows_and_a_stored_model_score_alike():
    X = sparse.random_array((300, 20), density=0.2, rng=0, format="csr")
    model = pickle.loads(pickle.dumps(HybridOneClassSVM().fit(X)))
    expected = HybridOneClassSVM().fit(X.toarray()).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=5e-3)


@pytest.mark.parametrize("nu", [0, 1.5, "half"])
def test_a_bad_nu_is_named(nu):
    with pytest.raises(ValueError, match="nu must be"):
        HybridOneClassSVM(nu).fit([[0], [1]])


@pytest.mark.parametrize("poly_weight", [0, 1])
def test_passes_the_estimator_checks(poly_weight):
    check_estimator(HybridOneClassSVM(poly_weight=poly_weight), on_skip=None)
