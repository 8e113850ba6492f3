import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.detector.sample import draw_sample
from flowsieve.detector.threshold import Calibration
from flowsieve.methods.contract import score_in_blocks
from flowsieve.methods.registry import METHODS
from tests.samples import planted, planted_frame


@pytest.fixture(scope="module", params=METHODS)
def detector(request):
    return fs.train(planted(), request.param, classes="category")


def test_a_loaded_model_gives_identical_verdicts(detector, tmp_path):
    detector.save(tmp_path / "m")
    loaded, test = fs.load(tmp_path / "m"), planted(seed=1)
    assert loaded.detect(test).equals(detector.detect(test))
    assert loaded.summary.finding == detector.summary.finding
    assert loaded.evaluate(test)["accuracy"] > 0.9


def test_the_same_seed_gives_the_same_scores(detector):
    again, test = fs.train(planted(), detector.method, classes="category"), planted(seed=1)
    assert again.detect(test).equals(detector.detect(test))


def test_a_verdict_does_not_depend_on_the_other_records(detector):
    test = planted(seed=1)
    alone = [detector.detect(test.take(np.array([row])))["score"][0] for row in range(0, 600, 40)]
    assert alone == detector.detect(test)["score"][::40].to_list()


def test_reasons_name_what_drove_the_score(detector):
    test = planted(seed=1)
    verdicts = detector.detect(test).with_columns(label=test.meta["label"])
    first = verdicts.filter(verdict="attack", label="flood")["reasons"].list.first()
    assert first.str.starts_with("packets").mean() > 0.9


def test_undoing_the_reasons_lowers_the_score_more_than_undoing_the_rest(detector):
    test = planted(seed=1)
    verdicts = detector.detect(test)
    flagged = (verdicts["verdict"] == "attack").to_numpy()
    matrix = detector.encoding.matrix(test.table)[flagged]
    first = verdicts["reasons"].filter(flagged).list.first()
    stated = np.column_stack([first.str.starts_with(name) for name in detector.features])

    def mean_score(undone):
        changed = np.where(undone, detector.baseline.typical[0], matrix)
        return score_in_blocks(detector.model, changed).score.mean()

    assert mean_score(stated) < mean_score(~stated)


def test_extreme_values_get_finite_scores(detector):
    odd = planted_frame(3).with_columns(
        packets=pl.Series([2.0**64, -5, np.inf]),
        errors=pl.Series([1e300, None, -1e300]),
        service=pl.lit("new"),
    )
    with pytest.warns(fs.InputWarning):
        assert detector.detect(fs.read(odd))["score"].is_finite().all()


@pytest.mark.filterwarnings("ignore:The threshold was set")
def test_the_threshold_moves_without_retraining(detector):
    test = planted(3_000, seed=1)
    moved = detector.with_false_alarms(0.3)
    assert moved.threshold < detector.threshold
    assert moved.evaluate(test)["detection_rate"] >= detector.evaluate(test)["detection_rate"]


@pytest.mark.parametrize("method", ["auto", "ehk-svm"])
def test_the_budget_holds_on_new_normal_records(method):
    trained = fs.train(planted(6_000), method, false_alarms=0.05)
    assert trained.evaluate(planted(6_000, seed=1))["false_alarm_rate"] == pytest.approx(
        0.05, abs=0.02
    )


def test_with_plenty_of_records_the_threshold_is_the_conformal_rank():
    calibration = Calibration.of(np.arange(999.0), held_out=True)
    assert calibration.threshold(0.05) == 949
    assert calibration.expected_rate(949) == 0.05


@pytest.mark.parametrize("count", [30, 100, 300, 1_000, 3_000])
def test_chance_seldom_carries_false_alarms_past_one_and_a_half_budgets(count):
    draws = np.random.default_rng(count).exponential(size=(400, count))
    rates = np.exp([-Calibration.of(scores, True).threshold(0.01) for scores in draws])
    assert np.mean(rates > 0.015) < 0.1
    assert rates.mean() > 0.003


def test_too_few_records_for_the_budget_is_said():
    assert any(
        "Too few records" in warning for warning in fs.train(planted(100)).summary["warnings"]
    )


def test_drift_names_the_feature_that_moved():
    trained = fs.train(planted(2_000))
    assert trained.evaluate(planted(2_000, seed=1))["warnings"] == []
    moved = fs.read(planted_frame(2_000, seed=1).with_columns(pl.col("noise") + 3))
    assert "training traffic: noise moved" in trained.evaluate(moved)["warnings"][0]


def test_a_record_with_no_values_is_never_normal():
    blank = planted_frame(30).with_columns(pl.when(pl.int_range(30) > 0).then(pl.exclude("label")))
    with pytest.warns(fs.InputWarning):
        assert fs.train(planted()).detect(fs.read(blank))["verdict"][0] == "unscored"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (planted_frame().drop("label"), "needs labels"),
        (planted_frame().filter(label="normal"), "needs attacks"),
        (planted_frame().filter(label="flood"), "--normal"),
    ],
)
def test_a_paper_method_says_what_labels_it_lacks(frame, message):
    with pytest.raises(fs.InputError, match=message):
        fs.train(fs.read(frame), "rules-svm")


@pytest.mark.parametrize("method", METHODS)
def test_one_distinct_row_per_class_gives_sound_scores(method):
    three = planted_frame().unique("label", maintain_order=True).with_columns(noise=1)
    tiny = fs.read(pl.concat([three] + [three.filter(label="normal")] * 27))
    assert fs.train(tiny, method, classes="category").detect(tiny)["score"].is_finite().all()


@pytest.mark.parametrize("content", ["Dear all, hello\nthe server, sadly\n", "a,b\n1,2\n3,4\n"])
def test_a_few_rows_make_no_detector(flowsieve, tmp_path, content):
    (tmp_path / "few.csv").write_text(content)
    done = flowsieve("train", tmp_path / "few.csv", "-o", tmp_path / "m")
    assert (done.status, (tmp_path / "m").exists()) == (2, False)
    assert "Too few records" in done.err or "not a format" in done.err


def test_the_sample_is_bounded_spread_and_blind_to_batch_cuts():
    records = planted(5_000)
    whole = draw_sample([records], 900)
    cut = draw_sample([records.take(rows) for rows in np.array_split(np.arange(5_000), 17)], 900)
    assert cut.records.meta.equals(whole.records.meta)
    assert (len(cut.records), cut.rows) == (900, 5_000)
    assert np.histogram(cut.records.meta["row"], 5)[0].min() > 140
