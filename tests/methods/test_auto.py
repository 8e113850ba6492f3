from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import flowsieve as fs
from flowsieve.detector.scoring import Scorer
from flowsieve.methods import auto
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
        # One failed connection to a web port is just what normal traffic has.
        on_web = test.table["id.resp_p"].is_in([80, 443]).to_numpy() & scattered
        return flagged[is_kind(test, "port_scan") & ~on_web].mean()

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


def flagged(detector, frame):
    return Scorer(detector).score(fs.read(frame)).flagged


@pytest.mark.parametrize(("rows", "seed"), [(600, 0), (3_000, 1), (20_000, 1), (20_000, 2)])
def test_a_clean_day_of_any_size_loses_nothing_and_keeps_the_budget(rows, seed):
    first, second = (simulate_day(day, rows, seed, attacks=False) for day in (0, 1))
    detector = fs.train(first.drop("label", "detailedlabel"))
    assert detector.summary.set_aside_share == 0
    assert flagged(detector, second).mean() <= 0.015
    assert flagged(detector, second.gather_every(4)).mean() <= 0.015


def with_labels_where(day, known):
    return day.with_columns(pl.when(known).then(pl.col("label", "detailedlabel")))


def test_a_few_rows_labelled_normal_do_not_hide_the_rest():
    day = simulate_day(0, 6_000, attacks=False)
    detector = fs.train(with_labels_where(day, pl.int_range(pl.len()) < 20))
    assert detector.summary.fitted_rows == len(day)
    assert flagged(detector, simulate_day(1, 6_000, attacks=False)).mean() <= 0.015


@pytest.mark.parametrize("normal_every", [10, 500, 10**9])
def test_the_unlabelled_records_of_a_labelled_attack_are_not_learned_as_normal(days, normal_every):
    every = pl.when(pl.col("label") == "Benign").then(normal_every).otherwise(5)
    day = with_labels_where(simulate_day(0, 12_000), (1 + pl.int_range(pl.len())) % every == 0)
    found = Scorer(fs.train(day)).score(days[1]).flagged
    assert found[is_kind(days[1], "port_scan") | is_kind(days[1], "ssh_guessing")].mean() > 0.9
    assert found[~days[1].is_attack].mean() < 0.025


def test_a_silent_name_server_is_no_attack_but_a_dead_tcp_peer_is():
    first, second = (simulate_day(day, 6_000, attacks=False) for day in (0, 1))
    detector = fs.train(first.filter(conn_state="SF"))
    silent = second.with_columns(
        conn_state=pl.lit("S0"), resp_pkts=0, resp_ip_bytes=0, resp_bytes=0, duration=0.0
    )
    found, is_udp = flagged(detector, silent), (second["proto"] == "udp").to_numpy()
    assert found[is_udp].mean() < 0.03
    assert found[~is_udp].mean() > 0.95


def test_one_odd_episode_in_training_does_not_blind_the_detector(monkeypatch):
    day = simulate_day(0, 3_000, attacks=False).filter(proto="udp")
    episode = simulate_day(0, 60, attacks=False).filter(proto="tcp").with_columns(ts=day["ts"][0])
    later = simulate_day(1, 3_000)
    is_tunnel = (later["detailedlabel"] == "simulated_dns_tunnel").to_numpy()
    assert flagged(fs.train(pl.concat([episode, day])), later)[is_tunnel].mean() > 0.8
    monkeypatch.setattr(auto, "EPISODE_GAP", np.inf)
    assert flagged(fs.train(pl.concat([episode, day])), later)[is_tunnel].mean() < 0.5


def test_synthetic_outliers_teach_the_trees_a_kind_left_out(monkeypatch):
    train, test = planted_frame(3_000).filter(pl.col("label") != "probe"), planted(3_000, seed=1)
    is_probe = (test.meta["label"] == "probe").to_numpy()

    def trees_auc(detector):
        odds = detector.model.known.trees.scores(detector.encoding.matrix(test.table))[:, 0]
        return roc_auc_score(is_probe[is_probe | ~test.is_attack], odds[is_probe | ~test.is_attack])

    detector = fs.train(train)
    assert np.mean(Scorer(detector).score(test).category.to_numpy()[is_probe] == "unknown") > 0.8
    monkeypatch.setattr(auto, "OUTLIER_SHARE", 0)
    assert trees_auc(detector) > 0.9 > 0.75 > trees_auc(fs.train(train))


def test_real_captures_without_labels(data):
    from benchmarks.detection import CAPTURES, earlier_benign_half, judge, outcome

    figures = []
    for path in CAPTURES.values():
        train, test = earlier_benign_half(fs.read(data / path))
        found = judge(fs.train(unlabelled(train)), test)[1]
        figures.append(outcome(found, test.is_attack[test.is_labelled]))
    detection, false_alarms = np.transpose(figures)
    assert detection.min() > 0.9
    assert false_alarms.mean() < 0.03
