from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.detector.scoring import Scorer
from flowsieve.studies.simulate import simulate_day
from tests.samples import planted, planted_frame

pytestmark = pytest.mark.filterwarnings("ignore::flowsieve.records.errors.InputWarning")


def unlabelled(records):
    blank = pl.lit(None, pl.String)
    return replace(records, meta=records.meta.with_columns(label=blank, category=blank))


def is_kind(records, name):
    return (records.meta["label"] == f"simulated_{name}").to_numpy()


@pytest.fixture(scope="module")
def days():
    return [fs.read(simulate_day(day, 12_000)) for day in (0, 1)]


def test_known_attacks_are_named_and_a_new_one_is_unknown(days):
    verdicts = Scorer(fs.train(days[0], classes="category")).score(days[1])
    said = verdicts.category.to_numpy()
    assert np.mean(said[is_kind(days[1], "port_scan")] == "simulated_port_scan") > 0.95
    assert np.mean(said[is_kind(days[1], "dns_tunnel")] == "unknown") > 0.6
    assert verdicts.flagged[~days[1].is_attack].mean() < 0.03


@pytest.mark.parametrize("budget", [0.01, 0.05])
def test_clean_unlabelled_traffic_is_kept_whole_and_meets_the_budget(days, budget):
    detector = fs.train(unlabelled(days[0].take(~days[0].is_attack)), false_alarms=budget)
    assert not any("look like attacks" in warning for warning in detector.summary.warnings)
    assert any("assumed" in note for note in detector.summary.notes)
    later = Scorer(detector).score(days[1].take(~days[1].is_attack))
    assert budget / 3 < later.flagged.mean() < budget * 2


@pytest.mark.parametrize("scattered", [False, True])
def test_a_hidden_scan_is_not_learned_as_normal(days, scattered):
    day = simulate_day(0, 12_000)
    normal = day.filter(label="Benign")
    scan = day.filter(detailedlabel="simulated_port_scan").head(len(normal) * 3 // 100)
    burst = normal["ts"].median() + np.linspace(0, 60, len(scan))
    scan = scan.with_columns(ts=normal["ts"].sample(len(scan), seed=0) if scattered else burst)
    dirty = unlabelled(fs.read(pl.concat([normal, scan]).sort("ts")))
    test = days[1]
    if scattered:  # As slow as the hidden one, or its speed alone would give it away.
        test = fs.read(pl.concat([normal, scan.with_columns(pl.col("ts") + 7)]).sort("ts"))

    def found(**settings):
        flagged = Scorer(fs.train(dirty, **settings)).score(test).flagged
        return flagged[is_kind(test, "port_scan")].mean()

    training = fs.train(dirty).summary
    assert training["set_aside_share"] >= 0.02
    assert "If the records set aside are harmless" in training.finding
    assert found() > 0.9
    assert found(set_aside=False) < 0.7


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.0] * 30},
        {"a": [1.0] + [2.0] * 29, "label": ["normal"] + ["attack"] * 29},
        {"a": [1.0] * 300, "b": ["x"] * 300, "label": ["normal", "attack", "other"] * 100},
        {"a": [0, 1e300, -1e300, float("inf"), None] * 60, "b": [0.5, 1e-300, 3] * 100},
        {"a": [3.0, 1.0, 2.0] * 10, "label": ["normal"] * 30},
    ],
)
def test_tiny_constant_and_extreme_inputs_give_finite_scores(columns):
    frame = pl.DataFrame(columns, strict=False)
    detector = fs.train(fs.read(frame), classes="category", include=["a"])
    wild = pl.concat([frame.with_columns(a=value) for value in (0.0, 1e308, -1e308)])
    assert np.isfinite(Scorer(detector).score(fs.read(wild)).score).all()


def test_the_seed_fixes_the_model_whatever_the_threads(monkeypatch):
    scores = []
    for threads in "12":
        monkeypatch.setenv("FLOWSIEVE_THREADS", threads)
        scores.append(Scorer(fs.train(planted(3000))).score(planted(5000, seed=1)).score)
    assert np.array_equal(*scores)


def test_moved_features_are_named_and_steady_ones_are_not():
    detector, later = fs.train(planted()), planted_frame(seed=1)
    for frame, moved in ((later, []), (later.with_columns(pl.col("packets") * 1000), ["packets"])):
        scorer = Scorer(detector)
        scorer.score(fs.read(frame))
        assert scorer.drift.moved() == moved
