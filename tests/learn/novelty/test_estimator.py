import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowsieve.learn.novelty.estimator import ProfileDetector


def ring(count, seed):
    random = np.random.default_rng(seed)
    angle, radius = random.uniform(0, 2 * np.pi, count), random.normal(1, 0.05, count)
    return np.c_[radius * np.cos(angle), 1000 * radius * np.sin(angle)]


def test_it_finds_the_hole_in_a_ring_better_than_an_isolation_forest():
    test, is_normal = np.r_[ring(200, 1), ring(50, 2) * 0.3], np.arange(250) < 200
    ours, forest = (
        roc_auc_score(is_normal, kind(random_state=0).fit(ring(2_000, 0)).score_samples(test))
        for kind in (ProfileDetector, IsolationForest)
    )
    assert ours > max(forest, 0.99)


def test_new_normal_rows_are_flagged_at_about_the_contamination():
    detector = ProfileDetector(contamination=0.05, random_state=0).fit(ring(20_000, 0))
    assert np.mean(detector.predict(ring(20_000, 1)) == -1) == pytest.approx(0.05, abs=0.015)


def test_a_new_code_between_two_known_ones_is_an_outlier_only_as_a_category():
    random = np.random.default_rng(0)
    rows = np.c_[random.choice([0, 2, 400], 1_000), random.normal(size=1_000)]
    for categorical, verdict in ((None, 1), ([0], -1), ([True, False], -1)):
        detector = ProfileDetector(categorical_features=categorical, random_state=0).fit(rows)
        assert detector.predict([[1, 0]]) == [verdict]


def test_nan_is_the_median_and_sparse_rows_score_as_dense_ones():
    rows = ring(501, 0)
    detector = ProfileDetector(random_state=0).fit(rows)
    missing, median = detector.score_samples([[np.nan, 0], [np.median(rows[:, 0]), 0]])
    assert missing == median
    assert (detector.score_samples(sparse.csr_array(rows)) == detector.score_samples(rows)).all()


def test_a_search_over_a_pipeline_prefers_enough_centres():
    rows, truth = np.r_[ring(1_200, 0), ring(50, 1) * 0.3], np.r_[np.ones(1_200), -np.ones(50)]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), ProfileDetector(random_state=0)),
        {"profiledetector__n_clusters": [1, 32]},
        scoring=lambda fitted, X, y: roc_auc_score(y, fitted.decision_function(X)),
        cv=[(np.arange(1_000), np.arange(1_000, 1_250))],
    )
    assert search.fit(rows, truth).best_params_ == {"profiledetector__n_clusters": 32}
