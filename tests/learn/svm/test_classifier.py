"""What callers of HybridSVC rely on, beyond the optimum."""

import _thread
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from flowsieve import HybridSVC
from flowsieve.learn.svm import stalls, working_set
from tests.learn.svm.reference import kernel_of, optimality_gap, rings

pytestmark = pytest.mark.filterwarnings("error")


def three_classes(rows):
    X, y = rings(rows)
    return X, y + (X[:, 0] > 0.7).astype(int)


def test_the_gaussian_passes_the_estimator_checks_with_those_on_accuracy():
    check_estimator(HybridSVC(poly_weight=0), on_skip=None)


@pytest.mark.parametrize("problem", [rings, three_classes])
def test_neither_threads_nor_the_order_of_rows_change_a_fit(monkeypatch, problem):
    X, y = problem(6000)

    def fit(order):
        model = HybridSVC().fit(X[order], y[order])
        return (
            model.decision_function(X).tolist(),
            model.n_iter_.tolist(),
            model.n_kernel_evaluations_,
        )

    monkeypatch.setenv("FLOWSIEVE_THREADS", "1")
    alone = fit(np.arange(len(X)))
    monkeypatch.setenv("FLOWSIEVE_THREADS", "3")
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(fit, [np.arange(len(X)), np.arange(len(X))[::-1]])) == [alone] * 2


@pytest.mark.parametrize("settings", [{"poly_weight": 0}, {}, {"degree": 12, "poly_gamma": 0.01}])
@pytest.mark.parametrize("problem", [rings, three_classes])
def test_a_score_is_finite_and_the_same_in_any_batch(problem, settings):
    X, y = problem(400)
    model = HybridSVC(**settings).fit(X, y)
    T = (X - 0.5) * np.resize([1, 1, 1e3, 1, 1e30, 1e300, 1], len(X))[:, None]
    scores = model.decision_function(T)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(model.decision_function(T[::-1])[::-1], scores)
    np.testing.assert_array_equal(
        [model.decision_function(row[None])[0] for row in T[:70]], scores[:70]
    )


def test_far_records_keep_their_true_scores():
    X, y = rings(400)
    model, T = HybridSVC(degree=4, C=0.1).fit(X, y), (X - 0.5) * 1e3
    expected = kernel_of(model)(T, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(T), expected, rtol=1e-3)


def test_float32_read_only_and_fortran_input_score_alike():
    X, y = rings(300)
    X = X.astype(np.float32)
    model, frozen = HybridSVC().fit(X, y), np.asfortranarray(X, np.float64)
    frozen.flags.writeable = False
    np.testing.assert_array_equal(model.decision_function(frozen), model.decision_function(X))


def test_gamma_is_that_of_svc():
    X, y = rings(300)
    X = X.round(0)
    for rows in (X, sparse.csr_array(X)):
        assert HybridSVC().fit(rows, y).gamma_ == pytest.approx(1 / (4 * X.var()))
    model = HybridSVC(gamma="auto", poly_weight=0).fit(X, y)
    np.testing.assert_allclose(model.intercept_, SVC(gamma="auto").fit(X, y).intercept_, atol=0.01)


def test_a_class_with_no_weight_is_never_predicted():
    X, y = three_classes(300)
    model = HybridSVC().fit(X, y, y != 1)
    assert set(model.predict(X)) == {0, 2} and model.n_support_[1] == 0


def test_memory_stays_far_below_a_matrix_of_all_support_vectors():
    X, y = rings(12_000, columns=2, flipped=0.5)
    HybridSVC(poly_weight=0).fit(X[:3000], y[:3000])
    tracemalloc.start()
    model = HybridSVC(poly_weight=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.support_) > 11_000 and peak < 40e6


def test_a_fit_that_moves_few_rows_computes_only_their_kernel_values(monkeypatch):
    X = np.random.default_rng(0).random((2000, 4))
    y = X[:, 0] > X[:, 1]
    lazy = HybridSVC(C=10).fit(X, y)
    monkeypatch.setattr(working_set, "LAZY_SHARE", 0)
    eager = HybridSVC(C=10).fit(X, y)
    assert optimality_gap(lazy, X, y) < 2e-3
    assert 2000 * len(lazy.support_) <= lazy.n_kernel_evaluations_ < eager.n_kernel_evaluations_ / 2


def hopeless(classes):
    X = np.exp(np.random.default_rng(0).uniform(0, 20, (150 * classes, 4)))
    return X, np.arange(len(X)) % classes


def test_a_stall_is_a_warning_and_leaves_a_usable_model(monkeypatch):
    monkeypatch.setattr(stalls, "CHECK_INTERVAL", 10**5)
    X, y = hopeless(2)
    with pytest.warns(ConvergenceWarning, match="stalled .* Scale the columns"):
        model = HybridSVC(C=100, degree=4).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("classes", [2, 5])
def test_ctrl_c_stops_every_thread(monkeypatch, classes):
    monkeypatch.setenv("FLOWSIEVE_THREADS", "2")
    rounds, optimise, lock = [], working_set.WorkingSet.optimise, threading.Lock()

    def counted(*arguments):
        with lock:
            rounds.append(None)
            if len(rounds) == 3:
                _thread.interrupt_main()
        return optimise(*arguments)

    monkeypatch.setattr(working_set.WorkingSet, "optimise", counted)
    with pytest.raises(KeyboardInterrupt):
        HybridSVC(C=100, degree=4).fit(*hopeless(classes))
    threading.Event().wait(0.3)
    assert len(rounds) < 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": 0}, "C must be above 0"),
        ({"C": np.inf}, "C must be a finite"),
        ({"gamma": "wide"}, "gamma must be a finite"),
        ({"poly_weight": -1}, "poly_weight must be 0 or more"),
        ({"degree": 2.5}, "degree must be a whole"),
        ({"rbf_weight": 0, "poly_weight": 0}, "cannot both be 0"),
        ({"class_weight": {False: -1, True: 1}}, "Class weights"),
        ({"degree": 100, "poly_gamma": 1e9}, "overflows"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        HybridSVC(**settings).fit(*rings(20))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("gamma", ["scale", 1])
def test_values_that_are_not_finite_are_refused(form, value, gamma):
    X, y = rings(200)
    model = HybridSVC(gamma=gamma).fit(form(X), y)
    X[77, 2] = value
    for use in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            use(form(X))


@pytest.mark.parametrize("name", ["dual_coef_", "n_support_", "intercept_", "support_vectors_"])
def test_a_stored_model_is_checked_before_any_kernel_runs(name):
    X, y = three_classes(100)
    stored = pickle.loads(pickle.dumps(HybridSVC().fit(X, y)))
    setattr(stored, name, getattr(stored, name)[..., :-1])
    with pytest.raises(ValueError, match="do not fit together"):
        stored.predict(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("problem", [rings, three_classes])
def test_a_linear_kernel_has_the_coef_of_svc(problem, form):
    X, y = problem(200)
    y = y + 2 * (X[:, 1] > 0.5) if problem is three_classes else X[:, 0] > X[:, 1]
    model = HybridSVC(rbf_weight=0, degree=1, poly_gamma=0.5, poly_weight=2, tol=1e-6)
    expected = SVC(kernel="linear", tol=1e-6).fit(X, y).coef_
    np.testing.assert_allclose(model.fit(form(X), y).coef_, expected, atol=1e-3)
    assert not hasattr(HybridSVC().fit(X, y), "coef_")


def test_a_dense_noisy_fit_computes_fewer_values_the_more_it_may_store(monkeypatch):
    X, y = rings(4000, columns=150, flipped=0.2)
    counts = []
    for rows in (4000, 2600, 100):
        monkeypatch.setattr(working_set, "MAX_BYTES", 4 * rows**2)
        model = HybridSVC(C=10, gamma=0.1, poly_weight=0).fit(X, y)
        assert optimality_gap(model, X, y) < 2e-3
        counts.append(model.n_kernel_evaluations_ / len(X) ** 2)
    assert counts[0] < 0.6 < counts[1] < counts[2]
