"""The estimators where scikit-learn's users put them, with the input that those users bring."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

import flowsieve as fs

TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
SELECTORS = [
    fs.ReliefF(n_features_to_select=1),
    fs.GainRatioSelector(1),
    fs.RankedElimination(),
    fs.DeleteOneRanking(TREE, rules="network"),
    fs.AntColonySelector(TREE, n_ants=6, n_rounds=6, random_state=0),
]
GRIDS = [
    *zip(SELECTORS, [{"n_neighbors": [3, 9]}, {"criterion": ["quinlan"]}, {}, {}, {}], strict=True),
    (fs.RankedElimination(fs.HybridSVC()), {"estimator__C": [1, 10]}),
    (fs.RecordEncoder(), {"log_scale": [True, False]}),
    (fs.ConditionalProbabilityEncoder(categorical_features=[0], random_state=0), {"cv": [2, 3]}),
    (fs.SelfOrganizingMap(n_epochs=10, random_state=0), {"shape": [(2, 2), (4, 4)]}),
    (fs.FuzzyCMeans(m=1.3, random_state=0), {"n_clusters": [2, 30]}),
    (fs.DensityPeaks(), {"n_clusters": [2, 12]}),
    (fs.HybridSVC(), {"C": [1, 10]}),
    (fs.RuleClassifier(), {"max_rules": [2, 9]}),
    (fs.PerceptronKernelClassifier(3, random_state=0), {"C": [1, 10]}),
    (fs.SOMNetworkClassifier((1, 2), 5, 3, random_state=0), {"purity": [0.9, 1]}),
]
NAMES = [type(estimator).__name__ for estimator, _ in GRIDS]


def problem():
    """Column 2 alone tells the class, column 0 is a category, and many values are 0."""
    X = np.random.default_rng(0).random((240, 4))
    X[:, 0], X[X < 0.3] = X[:, 0].round(), 0
    return X, np.where(X[:, 2] > 0.6, "attack", "normal")


@pytest.mark.parametrize(("estimator", "grid"), GRIDS, ids=NAMES)
def test_in_a_searched_pipeline_of_frames(estimator, grid):
    X, y = problem()
    last = [] if is_classifier(estimator) else [LogisticRegression(C=100, max_iter=1000)]
    pipeline = make_pipeline(MinMaxScaler(), clone(estimator), *last).set_output(transform="pandas")
    grid = {f"{pipeline.steps[1][0]}__{name}": values for name, values in grid.items()}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(pd.DataFrame(X, columns=list("abcd")), y).best_score_ > 0.9


@pytest.mark.parametrize("estimator", [estimator for estimator, _ in GRIDS], ids=NAMES)
def test_sparse_rows_give_the_answer_of_dense_ones(estimator):
    def answer(X):
        fitted = clone(estimator).fit(X, y)
        if is_classifier(fitted):
            return fitted.predict(X) == "attack"
        return sparse.csr_array(fitted.transform(X)).toarray()

    X, y = problem()
    np.testing.assert_allclose(answer(sparse.coo_matrix(X)), answer(X))


def test_a_sparse_matrix_too_large_to_be_dense_is_ranked_or_refused():
    y = np.arange(200_000) % 2
    X = sparse.hstack([sparse.eye_array(len(y), 3000), y[:, None]])
    assert fs.GainRatioSelector(1).fit(X, y).get_support(indices=True).tolist() == [3000]
    with pytest.raises(ValueError, match="Keep fewer columns"):
        fs.ReliefF().fit(X, y)


@pytest.mark.parametrize("selector", SELECTORS, ids=NAMES[: len(SELECTORS)])
def test_selectors_take_nan_and_pass_it_on(selector):
    X, y = problem()
    X[np.random.default_rng(1).random(X.shape) < 0.05] = X[:, 3] = np.nan
    pipeline = make_pipeline(clone(selector), SimpleImputer(), TREE).fit(X, y)
    np.testing.assert_array_equal(pipeline[0].transform(X), X[:, [2]])


def test_a_missing_value_is_a_branch_of_the_gain_ratio():
    X, y = [[1], [1], [2], [2], [np.nan], [np.nan]], [0, 0, 1, 1, 2, 2]
    assert fs.GainRatioSelector().fit(X, y).information_gain_ == pytest.approx([np.log2(3)])


def test_categories_may_be_named():
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcd"))
    named, numbered = (fs.ReliefF(categorical_features=each) for each in (["b"], [1]))
    np.testing.assert_array_equal(
        named.fit(frame, y).feature_importances_, numbered.fit(X, y).feature_importances_
    )
    with pytest.raises(ValueError, match="categorical_features must be"):
        named.fit(X, y)


def test_a_linear_svm_ranks_features_by_its_weights():
    linear = fs.HybridSVC(rbf_weight=0, degree=1)
    for selector in (RFE(linear, n_features_to_select=1), fs.RankedElimination(ranker=linear)):
        assert selector.fit(*problem()).get_support(indices=True).tolist() == [2]


def test_fuzzy_clusters_are_scored_by_their_objective():
    model = fs.FuzzyCMeans(2, init=[[0], [4]]).fit([[0], [4]])
    assert model.score([[1]]) == pytest.approx(-(0.9**2 * 1 + 0.1**2 * 9), rel=1e-4)
