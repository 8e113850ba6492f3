import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder

from flowsieve.learn.conditional_probability import ConditionalProbabilityEncoder


def test_probabilities_match_scikit_learn_for_seen_and_unseen_symbols():
    random = np.random.default_rng(0)
    X = random.choice(["tcp", "udp", "icmp", "gre"], (300, 2), p=[0.7, 0.2, 0.09, 0.01])
    y = random.choice(["normal", "dos", "probe"], 300)
    new = np.vstack([X, [["sctp", "a"]]])
    np.testing.assert_allclose(
        ConditionalProbabilityEncoder(smooth=3).fit(X, y).transform(new),
        TargetEncoder(smooth=3).fit(X, y).transform(new),
    )


def test_a_row_never_sees_its_own_label():
    y = np.random.default_rng(0).integers(2, size=1000)
    ids = np.arange(1000)[:, None]
    encoder = ConditionalProbabilityEncoder(random_state=0)
    assert roc_auc_score(y, encoder.fit_transform(ids, y)[:, 1]) == pytest.approx(0.5, abs=0.01)
    assert roc_auc_score(y, encoder.transform(ids)[:, 1]) == 1


@pytest.mark.parametrize("strength", [1, 8])
def test_the_default_smoothing_recovers_the_prior_that_made_the_data(strength):
    random = np.random.default_rng(0)
    X = np.repeat(np.arange(1000), 20)[:, None]
    y = random.random(len(X)) < random.beta(strength / 2, strength / 2, 1000)[X[:, 0]]
    ideal = ConditionalProbabilityEncoder(smooth=strength).fit(X, y).transform(X)
    estimated = ConditionalProbabilityEncoder().fit(X, y).transform(X)
    np.testing.assert_allclose(estimated, ideal, atol=0.015)


def test_with_a_fold_per_row_each_is_coded_from_all_the_others():
    X, y = np.array([["a"], ["a"], ["a"], ["b"], ["b"]]), np.array([0, 0, 1, 1, 2])
    crossed = ConditionalProbabilityEncoder(smooth=1, cv=5).fit_transform(X, y)
    # Row 0: the other "a" rows are of classes 0 and 1, and the others' priors are ¼, ½, ¼.
    np.testing.assert_allclose(crossed[0], np.array([1.25, 1.5, 0.25]) / 3)
    np.testing.assert_allclose(crossed.sum(axis=1), 1)


def test_a_mixed_frame_keeps_its_numbers():
    frame = pd.DataFrame({"bytes": [5, 7, 9, 11], "service": ["http", None, "ssh", None]})
    encoder = ConditionalProbabilityEncoder(smooth=1, categorical_features=[1])
    encoder.fit(frame, ["normal", "dos", "normal", "dos"])
    names = ["bytes", "P(dos | service)", "P(normal | service)"]
    assert encoder.get_feature_names_out().tolist() == names
    coded = encoder.transform(frame)
    np.testing.assert_allclose(coded[:2], [[5, 1 / 4, 3 / 4], [7, 5 / 6, 1 / 6]])
