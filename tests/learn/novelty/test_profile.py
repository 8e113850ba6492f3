import numpy as np
import pytest

from flowsieve.learn.novelty.centres import BEND, Centres
from flowsieve.learn.novelty.profile import fit_profile
from flowsieve.learn.novelty.tail import TailProbability

CATEGORICAL = np.array([False, True, False])


@pytest.mark.parametrize("count", [1, 64, 70])
def test_distances_match_the_formula(count):
    random = np.random.default_rng(count)
    rows, points = (random.normal(size=(size, 3)) for size in (5000, count))
    for each in (rows, points):
        each[:, 1] = random.integers(4, size=len(each))
    weights, rises = random.uniform(0.5, 4, (count, 3)), np.array([1, 1, 3.0])
    gaps = rows[:, None] - points
    z = weights * np.where(gaps > 0, rises * gaps, -gaps)
    terms = np.where(CATEGORICAL, weights**2 * (gaps != 0), np.where(z > BEND, BEND * z, z**2))
    found = Centres(points, weights, CATEGORICAL, rises).distance(rows)
    assert found == pytest.approx(terms.sum(axis=2).min(axis=1), rel=1e-4, abs=1e-5)


def test_arrays_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="fit together"):
        Centres(np.ones((2, 3)), np.ones((2, 3)), CATEGORICAL, np.ones(2)).distance(np.ones((1, 3)))
    with pytest.raises(ValueError, match="3 columns"):
        Centres(np.ones((2, 3)), np.ones((2, 3)), CATEGORICAL, np.ones(3)).distance(np.ones((1, 4)))


def test_a_constant_feature_a_new_category_and_a_far_value_all_stand_out():
    rows = np.zeros((2000, 3), np.float32)
    rows[:, 0] = np.random.default_rng(0).random(2000)
    profile = fit_profile(rows[:1000], CATEGORICAL)
    odd = profile.distance(np.array([[0.5, 0, 0.1], [0.5, 1, 0], [3, 0, 0], [30, 0, 0]]))
    assert odd.min() > 10 * profile.distance(rows[1000:]).max()
    assert odd[3] > odd[2]


def test_the_level_of_an_exponential_tail_is_its_logarithm():
    tail = TailProbability.fit(np.random.default_rng(0).exponential(size=100_000))
    assert tail(np.log(10) * np.array([1, 2, 6])) == pytest.approx([1, 2, 6], rel=0.05)


@pytest.mark.parametrize("normal", [[1.0], [1.0] * 500, [0.0, 1.0, 9.0]])
def test_the_level_keeps_the_order_even_of_few_or_tied_scores(normal):
    assert (np.diff(TailProbability.fit(np.array(normal))(np.linspace(-20, 20, 400))) > 0).all()


def test_the_oddest_of_a_few_normal_rows_is_no_rarer_than_their_number_shows():
    scores = np.r_[np.random.default_rng(0).exponential(size=198), 300]
    assert TailProbability.fit(scores)(scores).max() == pytest.approx(np.log10(200))


@pytest.mark.parametrize(("size", "width"), [(1, 3), (33, 3), (40_000, 3), (500, 90)])
def test_skipping_far_centres_changes_no_distance_by_a_bit(size, width):
    random, categorical = np.random.default_rng(size), np.resize(CATEGORICAL, width)
    kinds = np.where(categorical, random.integers(30, size=(50, width)), random.random((50, width)))
    rows = kinds[random.integers(50, size=size + 2_000)]
    rows += ~categorical * random.standard_cauchy(rows.shape) / 100
    profile = fit_profile(rows[size:], categorical).ignoring_shortfall(np.arange(width) == 0)
    to_every_centre = profile.measure(rows[:size], lambda distances, _: distances)
    assert np.array_equal(profile.distance(rows[:size]), to_every_centre.min(axis=1))
