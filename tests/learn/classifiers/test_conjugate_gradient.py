from itertools import islice

import numpy as np
from scipy.optimize import minimize, rosen, rosen_der

from flowsieve.learn.classifiers.conjugate_gradient import minimise


def rosenbrock(point):
    return rosen(point), rosen_der(point)


def test_a_quadratic_in_n_dimensions_takes_about_n_steps():
    random = np.random.default_rng(0)
    root, b = random.normal(size=(8, 8)), random.normal(size=8)
    A = root @ root.T + np.eye(8)
    path = list(islice(minimise(lambda w: (w @ A @ w / 2 - b @ w, A @ w - b), np.zeros(8)), 12))
    np.testing.assert_allclose(path[-1][0], np.linalg.solve(A, b), atol=1e-5)


def test_it_finds_the_minimum_that_scipy_finds_and_never_climbs():
    start = np.array([-1.2, 1.0, -0.5])
    points, errors, _ = zip(*islice(minimise(rosenbrock, start), 2000), strict=True)
    np.testing.assert_allclose(points[-1], minimize(rosenbrock, start, jac=True).x, atol=1e-4)
    assert (np.diff(errors) < 0).all()


def test_it_goes_downhill_where_the_curvature_is_negative():
    *_, (point, _, _) = minimise(lambda w: (np.cos(w[0]), -np.sin(w)), np.array([0.1]))
    np.testing.assert_allclose(point, np.pi, atol=1e-5)


def test_it_ends_when_no_step_helps():
    assert len(list(minimise(lambda w: (1.0, np.ones(2)), np.zeros(2)))) == 1
