"""ehk-svm, rules-svm and delete-one, from records to a saved detector."""

import re

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.methods.contract import TrainingSet
from flowsieve.methods.search import Search
from flowsieve.methods.svm import ScaledSVC, SvmSettings, announce_cost, tune
from flowsieve.runtime.progress import listening
from tests.samples import planted_frame

VARIANTS = [
    ("ehk-svm", {}),
    ("rules-svm", {"features": 3}),
    ("delete-one", {}),
    ("delete-one", {"classifier": "network"}),
]
each_variant = pytest.mark.parametrize(("method", "settings"), VARIANTS)


def traffic(rows, seed):
    """Floods send a great deal, and scans are unanswered; the other columns are no help."""
    random = np.random.default_rng(seed)
    sent = np.round(10 ** random.uniform(1, 6, rows))
    state = random.choice(["sf", "s0", "rej"], rows)
    return pl.DataFrame(
        {
            "noise": random.random(rows),
            "sent": sent,
            "constant": np.ones(rows),
            "state": state,
            "colour": random.choice(["red", "blue"], rows),
            "label": np.select([sent > 50_000, state == "s0"], ["flood", "scan"], "normal"),
        }
    )


@pytest.fixture(scope="module")
def records():
    return fs.read(traffic(900, 0))


@pytest.fixture(scope="module")
def later():
    return fs.read(traffic(500, 1))


@each_variant
@pytest.mark.parametrize("classes", ["binary", "category"])
def test_learns_saves_and_loads(method, settings, classes, records, later, tmp_path):
    detector = fs.train(records, method, classes=classes, **settings)
    assert {"sent", "state"} <= set(detector.features)
    assert len(detector.features) < 5
    result = detector.evaluate(later)
    assert result.get("category_accuracy", result.accuracy) > 0.96
    assert result.roc_auc > 0.98
    detector.save(tmp_path / "saved.model")
    assert fs.load(tmp_path / "saved.model").detect(later).equals(detector.detect(later))


@each_variant
def test_the_thread_count_changes_nothing(method, settings, records, later, monkeypatch):
    scores = []
    for threads in "12":
        monkeypatch.setenv("FLOWSIEVE_THREADS", threads)
        scores.append(fs.train(records, method, **settings).detect(later, reasons=False)["score"])
    assert scores[0].equals(scores[1])


@each_variant
@pytest.mark.parametrize("sizes", [[1.5, 7.5, 90.5], [2.5, 2.5, 2.5]])
def test_one_distinct_row_of_each_class_is_enough(method, settings, sizes):
    few = fs.read(pl.DataFrame({"size": sizes * 10, "label": ["normal", "flood", "scan"] * 10}))
    detector = fs.train(few, method, classes="category", include=["size"], **settings)
    assert detector.detect(few)["score"].is_finite().all()
    assert any("too few to hold any out" in note for note in detector.summary.notes)


def test_a_sampled_search_says_so_and_the_final_fit_takes_every_row(records):
    steps = []
    with listening(steps.append):
        detector = fs.train(records, "ehk-svm", search_rows=300)
    assert any("stratified sample" in note for note in detector.summary.notes)
    assert any(step.startswith("Fitting the SVM on 900 rows: at worst") for step in steps)
    curve = detector.summary.exhibits["accuracy_by_features"]
    assert curve.columns["features"] == [1, 2, 3, 4, 5]
    assert curve.chart.mark == len(detector.features)


def test_given_parameters_are_not_tuned(records):
    parameters = fs.train(records, "ehk-svm", C=3, gamma=0.7, degree=4).summary.parameters
    assert [parameters[name] for name in ("C", "gamma", "degree")] == [3, 0.7, 4]


def test_tuning_sharpens_the_kernel_for_a_fine_pattern():
    x = np.random.default_rng(0).random(600)
    labels = np.where((x * 6).astype(int) % 2, "attack", "normal")
    # Stripes along an even column would otherwise pass for attack runs along a clock.
    records = fs.read(pl.DataFrame({"x": x, "label": labels}), roles={"x": "number"})
    training = TrainingSet.of(records, False)
    tuned = tune(Search.of(training, 600, 0), SvmSettings())
    assert tuned.svm.sharpness > 1
    assert tuned.trial.accuracy > 0.93
    with pytest.warns(fs.InputWarning, match="may take up to"):
        announce_cost("Fitting", tuned, rows=10**8)


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("ehk-svm", {"C": 0}),
        ("ehk-svm", {"degree": 50}),
        ("ehk-svm", {"neighbors": 0}),
        ("rules-svm", {"features": 0}),
        ("rules-svm", {"min_precision": 99}),
        ("delete-one", {"search_rows": 0}),
    ],
)
def test_a_setting_out_of_range_is_refused(method, setting, records):
    with pytest.raises(fs.InputError, match=next(iter(setting))):
        fs.train(records, method, **setting)


def test_each_class_gets_an_svm_with_its_own_features(records):
    detector = fs.train(records, "delete-one", classes="category")
    own = {
        name: {detector.features[column] for column in columns}
        for name, columns in zip(detector.classes, detector.model.columns, strict=True)
    }
    assert own == {"normal": {"sent", "state"}, "flood": {"sent"}, "scan": {"sent", "state"}}


def test_printed_rules_hold_on_the_raw_table(records):
    rules = fs.train(records, "rules-svm", classes="category").summary.exhibits["rules"].columns
    left = records.table.with_columns(truth=records.meta["category"])
    assert len(rules["if"]) >= 2
    for premise, label, support, precision in zip(
        *(rules[key] for key in ("if", "then", "support", "precision")), strict=True
    ):
        holds = pl.sql_expr(re.sub(r"= ([a-z]\w*)", r"= '\1'", premise))
        covered, left = left.filter(holds), left.filter(~holds)
        assert (len(covered), (covered["truth"] == label).mean()) == (support, precision)


def test_a_users_rule_goes_first_and_may_name_any_feature(records, later, tmp_path):
    path = tmp_path / "rules.txt"
    path.write_text("# ours\r\nif colour = RED and sent <= 100 then attack\r\n", "utf-8-sig")
    detector = fs.train(records, "rules-svm", features=2, rules=path)
    first = [column[0] for column in detector.summary.exhibits["rules"].columns.values()]
    assert (first[1], first[-1]) == ("colour = red and sent <= 100", "your rule")
    named = later.table.select((pl.col("colour") == "red") & (pl.col("sent") <= 100)).to_series()
    assert (detector.detect(later)["score"] == 2).equals(named)
    assert detector.model.svm.encoding.names == ["sent", "state"]


def test_without_precise_rules_the_svm_decides(records, later):
    detector = fs.train(records, "rules-svm", max_rules=0)
    assert detector.detect(later)["score"].abs().max() < 1
    assert detector.evaluate(later).accuracy > 0.95


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if state > s0 then attack", "line 1: state is a category"),
        ("if state = s9 then attack", 'line 1: state is never "s9"'),
        ("if sent > 12kB then attack", 'line 1: "12kB" is not a number'),
        ("if sent > 5 then flood", 'line 1: "flood" is not a class'),
        (None, "Cannot read the rules"),
    ],
)
def test_a_bad_rule_file_gets_one_clear_line(text, message, records, tmp_path):
    if text:
        (tmp_path / "rules.txt").write_text(text)
    with pytest.raises(fs.InputError, match=message):
        fs.train(records, "rules-svm", rules=tmp_path / "rules.txt")


@pytest.mark.filterwarnings("error")
def test_a_lone_feature_that_is_nearly_always_zero_does_not_stall_the_solver():
    X = np.zeros((20_000, 1), np.float32)
    X[:6, 0] = [1, 1, 0.5, 0.5, 0.2, 0.2]
    y = np.arange(len(X)) % 3 == 0
    svc = ScaledSVC().fit(X, y).svc_
    assert svc.poly_gamma * X.max() ** 2 == 1
    assert svc.n_iter_.sum() < 10_000


def test_without_labels_ehk_svm_flags_what_lies_outside_normal_traffic(tmp_path):
    everyday = fs.read(planted_frame(3_000).filter(label="normal").drop("label"))
    fs.train(everyday, "ehk-svm").save(tmp_path / "m")
    detector = fs.load(tmp_path / "m")
    result = detector.evaluate(fs.read(planted_frame(2_000, seed=1)))
    assert result["detection_rate"] > 0.8
    assert result["false_alarm_rate"] < 0.015
    ever_larger = {"errors": [0.1, 2, 20, 200], "packets": 7, "service": "web", "noise": 0.5}
    found = detector.detect(fs.read(pl.DataFrame(ever_larger, strict=False)))
    assert found["verdict"].to_list() == ["normal", "attack", "attack", "attack"]
    assert found["score"].is_sorted()
