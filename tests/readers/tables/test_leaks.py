"""Times, counters, ids and attack names are never learned, and measurements like them are."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

import flowsieve as fs
from tests.readers.table_samples import feature_names
from tests.readers.tables.planted import KINDS, ORDERS, arranged, capture, leaks, measurements

CASES = [(seed, order) for seed, order in enumerate(ORDERS * 2, 10)]


def auc(table, names, is_attack):
    """Of a forest on a random split, the split that flatters a leak most."""
    X = table.select(pl.col(names).rank("dense").fill_null(0)).to_numpy()
    held = np.random.default_rng(0).random(len(X)) < 0.5
    forest = ExtraTreesClassifier(15, min_samples_leaf=3, random_state=0)
    forest.fit(X[~held], is_attack[~held])
    return roc_auc_score(is_attack[held], forest.predict_proba(X[held])[:, 1])


@pytest.mark.parametrize(("seed", "order"), CASES)
def test_noise_with_planted_leaks_scores_a_half(tmp_path, seed, order):
    random, kind, seconds = capture(seed)
    noise = measurements(random, kind)
    del noise["temperature"], noise["window count"]  # They follow time, and so the label.
    frame, names = arranged(leaks(random, kind, seconds) | noise, kind, order, random)
    if seed % 3:
        frame = frame.with_columns(label=(pl.col("label") != "normal").cast(int))
    frame.write_csv(tmp_path / "t.csv")
    records = fs.read(tmp_path / "t.csv")
    assert [names[name] for name in feature_names(records)] == list(noise)
    assert auc(records.table, feature_names(records), records.is_attack) == pytest.approx(
        0.5, abs=0.06
    )
    assert auc(frame, list(names), records.is_attack) > 0.99
    assert np.allclose(records.meta["time"].sort(), 1.7e9 + seconds, rtol=0, atol=1)


@pytest.mark.parametrize("order", ["time", "shuffled"])
def test_each_leak_is_found_with_no_other_to_lean_on(order):
    random, kind, seconds = capture(3, 1000)
    for what, values in leaks(random, kind, seconds).items():
        frame, _ = arranged({what: values, "noise": random.random(1000)}, kind, order, random)
        assert feature_names(fs.read(frame)) == ["c1"], what


@pytest.mark.parametrize(("seed", "order"), CASES[:4])
def test_measurements_that_really_tell_attacks_are_learned(seed, order):
    random, kind, _ = capture(seed)
    frame, names = arranged(measurements(random, kind, shift=1), kind, order, random)
    assert fs.inspect(fs.read(frame))["features"] == list(names)


@pytest.mark.parametrize("by", ["duration", "bytes", "packets", "zone"])
def test_a_file_sorted_by_a_measurement_keeps_it(by):
    random, kind, _ = capture(0)
    frame = pl.DataFrame(measurements(random, kind, shift=1)).with_columns(label=KINDS[kind])
    assert by in feature_names(fs.read(frame.sort(by)))


@pytest.mark.parametrize(
    "what",
    [
        "milliseconds",
        "nanoseconds",
        "windows ticks",
        "compact date",
        "offset",
        "uptime",
        "time of day",
        "spreadsheet days",
    ],
)
def test_a_time_in_any_unit_orders_the_rows(what):
    random, kind, seconds = capture(1, 500)
    columns = {"noise": random.random(500), what: leaks(random, kind, seconds)[what]}
    times = fs.read(arranged(columns, kind, "label", random)[0]).meta["time"].to_numpy()
    assert np.corrcoef(times, seconds[np.argsort(kind, kind="stable")])[0, 1] > 0.999


def test_a_date_and_a_time_of_day_are_joined():
    frame = pl.DataFrame({"d": ["25-Apr-19", "1-Apr-19"], "t": [" 09:14:00 ", "22:39:01"], "n": 1})
    assert fs.read(frame).meta["time"].to_list() == [1556183640, 1554158341]


def test_a_spreadsheets_serial_days_are_dates():
    frame = pl.DataFrame({"timestamp": [45401.5, 45402.25], "n": 1})
    assert fs.read(frame).meta["time"].to_list() == [1713528000, 1713592800]


def test_a_counter_of_each_host_is_found():
    random = np.random.default_rng(0)
    hosts = pl.Series(random.integers(30, size=3000))
    frame = pl.DataFrame({"who": "10.0.0." + hosts.cast(str), "noise": random.random(3000)})
    sent = pl.int_range(pl.len()).over("who") * 3 + hosts**3
    assert feature_names(fs.read(frame.with_columns(sent=sent))) == ["noise"]


def test_a_measurement_named_like_a_time_is_learned():
    frame = pl.DataFrame({"time": np.random.default_rng(0).exponential(size=500)})
    records = fs.read(frame)
    assert (feature_names(records), records.meta["time"].count()) == (["time"], 0)


def test_attack_names_in_any_words_name_the_attacks():
    random, kind, _ = capture(0, 400)
    words = np.array(["calm", "Red", "Green", "Blue"])[kind]
    records = fs.read(pl.DataFrame({"n": random.random(400), "team": words, "label": kind > 0}))
    assert records.meta["label"].to_list() == [*np.array(["normal", "red", "green", "blue"])[kind]]


def test_a_column_that_tells_files_apart_is_not_learned():
    noise = np.random.default_rng(0).random
    parts = [
        pl.DataFrame({"n": noise(100), "run": run, "label": label})
        for run, label in (("alpha", 0), ("beta", 1), ("gamma", 0), ("delta", 1))
    ]
    assert fs.inspect(fs.read(parts))["features"] == ["n"]
