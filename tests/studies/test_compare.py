import json

import polars as pl
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import flowsieve as fs
from flowsieve.studies.baselines import BASELINES
from tests.samples import planted, planted_frame


def test_every_baseline_but_the_majority_learns(flowsieve, tmp_path):
    planted_frame().write_csv(train := tmp_path / "train.csv")
    planted_frame(seed=1).write_csv(test := tmp_path / "test.csv")
    names = [*BASELINES, "relief+naive-bayes", "logistic-regression", "decision-tree"]
    done = flowsieve("compare", train, "--test", test, "--methods", ",".join(names), "--json")
    results = {result["method"]: result for result in json.loads(done.out)["results"]}
    assert list(results) == names
    assert results.pop("majority")["detection_rate"] == 0
    for result in results.values():
        low, high = result["intervals"]["accuracy"]
        assert 0.88 < low < result["accuracy"] < high


def test_a_pipeline_of_ones_own_gets_the_same_folds():
    methods = {
        "auto": "auto",
        "on the matrix": LogisticRegression(),
        "on the table": make_pipeline(fs.RecordEncoder(), LogisticRegression()),
    }
    found = fs.compare(planted(), methods=methods, repeats=2, classes="category")
    tested = found.folds.filter(side="test").select("repeat", "fold", "row")
    assert len(tested) == 2 * 600
    for name in methods:
        assert found.predictions.filter(method=name).select("repeat", "fold", "row").equals(tested)
    _, matrix, table = found["results"]
    assert matrix["accuracy"] == table["accuracy"] > 0.9


def test_exported_predictions_give_the_reported_figures(flowsieve, tmp_path):
    planted_frame().write_csv(train := tmp_path / "train.csv")
    done = flowsieve(
        "compare", train, "--methods", "naive-bayes", "--export", tmp_path / "out", "--json"
    )
    folds = pl.read_csv(tmp_path / "out" / "predictions.csv").partition_by("fold")
    (result,) = json.loads(done.out)["results"]
    for key, measure, column in [
        ("roc_auc", metrics.roc_auc_score, pl.col("score")),
        ("pr_auc", metrics.average_precision_score, pl.col("score")),
        ("mcc", metrics.matthews_corrcoef, pl.col("predicted") != "normal"),
    ]:
        each = [measure(*fold.select(pl.col("label") != "normal", column)) for fold in folds]
        assert result[key] == pytest.approx(sum(each) / 3)


def test_a_left_out_attack_is_never_trained_on():
    records = planted(2_000)
    found = fs.compare(records, leave_out="attack")
    sides = found.folds.join(records.meta.select("row", "label"), on="row")
    assert sides.filter(pl.col("label") == pl.col("fold"))["side"].unique().to_list() == ["test"]
    assert sides.select(pl.struct("fold", "row").is_unique().all()).item()
    assert found.exhibits["left_out"].columns["left out"] == ["flood", "probe"]
    auto, trees = found["results"]
    assert auto["unseen_detection_rate"] > trees["unseen_detection_rate"]


def test_rows_shared_with_the_test_file_are_reported():
    found = fs.compare(planted(), ["majority"], test=fs.read(planted_frame().head(100)))
    assert any("100 of 100 test rows" in warning for warning in found["warnings"])


def test_an_unknown_name_is_refused_before_any_fit():
    with pytest.raises(fs.InputError, match="random-forest"):
        fs.compare(planted(), ["auto", "forest"])


def test_a_classifier_keeps_its_own_threshold():
    plain = LogisticRegression()
    wary = FixedThresholdClassifier(plain, threshold=0.97, response_method="predict_proba")
    first, second = fs.compare(planted(), [plain, wary])["results"]
    assert second["detection_rate"] < first["detection_rate"] - 0.2
    assert second["roc_auc"] == first["roc_auc"]


def test_a_search_over_a_pairwise_classifier_is_scored_by_class():
    pipeline = make_pipeline(fs.RecordEncoder(), SVC(decision_function_shape="ovo"))
    search = GridSearchCV(pipeline, {"svc__C": [1, 10]}, cv=2)
    (result,) = fs.compare(planted(), {"mine": search}, classes="category")["results"]
    assert min(result["category_accuracy"], result["roc_auc"]) > 0.9


@pytest.mark.parametrize("other", [PCA(), LinearRegression(), LogisticRegression])
def test_what_is_no_classifier_is_refused(other):
    with pytest.raises(fs.InputError, match="classifier"):
        fs.compare(planted(), {"mine": other})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("candidate", ["naive-bayes", GaussianNB()])
def test_a_candidate_that_cannot_score_is_named(candidate):
    constant = pl.DataFrame({"packets": 1.0, "label": ["normal", "dos"] * 40})
    with pytest.raises(fs.InputError, match="gives no score to 80 of 80"):
        fs.compare(constant, [candidate], test=constant)


def test_each_name_carries_its_own_parameters(flowsieve, tmp_path):
    planted_frame(300).write_csv(path := tmp_path / "flows.csv")
    names = [
        "ehk-svm[C=1e+1, degree=3]",
        "gain-ratio[features=2]+decision-tree[max_depth=1,class_weight=none]",
        "decision-tree",
    ]
    done = flowsieve("compare", path, "--folds", 2, "--methods", ",".join(names), "--json")
    svm, stump, tree = results = json.loads(done.out)["results"]
    assert [result["method"] for result in results] == names
    assert [svm["folds"][1]["parameters"][name] for name in ("C", "degree")] == [10, 3]
    assert (stump["features"], stump["folds"][0]["parameters"]["max_depth"]) == (2, 1)
    assert stump["accuracy"] < tree["accuracy"] - 0.05
    assert set(tree["folds"][0]["parameters"]) == {"max_depth", "min_samples_leaf"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ehk-svm[C=0]", "C cannot be"),
        ("ehk-svm[10]", "NAME=VALUE"),
        ("ehk-svm[C=1", "Cannot read"),
        ("naive-bayes[depth=1]", 'no parameter "depth"'),
        ("decision-tree[max_depth=deep]", "failed: The 'max_depth' parameter"),
        ("best+auto", "no selector"),
    ],
)
def test_a_bad_name_or_parameter_gets_one_line(name, message):
    with pytest.raises(fs.InputError, match=message) as caught:
        fs.compare(planted(100), [name])
    assert "\n" not in str(caught.value)


def by_columns():
    return make_column_transformer((StandardScaler(), ["errors"]), (OneHotEncoder(), ["service"]))


@pytest.mark.parametrize(
    ("steps", "used"),
    [
        ([], 4),
        ([fs.GainRatioSelector(2)], 2),
        ([StandardScaler(), SelectKBest(k=2), PCA(1)], 2),
        ([PCA(3), SelectKBest(k=1)], 4),
        ([fs.RecordEncoder(), SelectKBest(k=1)], 1),
        ([by_columns()], 2),  # Its four columns come from two features.
    ],
)
def test_a_pipeline_reports_the_features_that_reach_its_classifier(steps, used):
    search = GridSearchCV(make_pipeline(*steps, GaussianNB()), {}, cv=2)
    (result,) = fs.compare(planted(), {"mine": search}, folds=2)["results"]
    assert result["features"] == used


def test_records_that_lack_every_selected_feature_get_its_median():
    gaps = planted_frame(300).with_columns(
        pl.when(pl.int_range(pl.len()) % 7 > 0).then(pl.col("packets", "errors", "service"))
    )
    results = fs.compare(gaps, ["gain-ratio[features=1]+ehk-svm", GaussianNB()])["results"]
    assert [result["rows"] for result in results] == [300, 300]


def test_common_features_train_on_one_table_and_test_on_another(flowsieve, tmp_path):
    planted_frame().write_csv(train := tmp_path / "train.csv")
    other = planted_frame(seed=1).drop("noise").with_columns(hops=pl.col("packets") % 3)
    other = other.rename({"errors": "Error_s", "label": "Class"})
    other.select(reversed(other.columns)).write_csv(test := tmp_path / "test.csv")
    command = ("compare", train, "--test", test, "--methods", "naive-bayes", "--json")
    refused = flowsieve(*command)
    assert refused.status == 2
    assert "noise. To use only those that both have, add --common-features" in refused.err
    found = json.loads(flowsieve(*command, "--common-features").out)
    assert (found["results"][0]["features"], found["results"][0]["roc_auc"] > 0.95) == (3, True)
    assert "Both sides have 3 of the features. Left out: noise." in found["notes"]
