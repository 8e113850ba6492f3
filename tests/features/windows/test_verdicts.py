"""What the windows are for: the same verdicts, however a simulated day is delivered."""

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.studies.simulate import simulate_day, write_zeek_log


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_zeek_log(simulate_day(0, 5_000), folder / "train.log")
    detector, day = fs.train(folder / "train.log"), simulate_day(1, 5_000)
    detector.save(folder / "site.model")

    def flagged(table):
        write_zeek_log(table, folder / "day.log")
        verdicts = detector.detect(fs.read(folder / "day.log"), reasons=False)
        return set(verdicts.filter(verdict="attack")["uid"])

    assert len(flagged(day)) > 100
    return folder / "site.model", day, flagged


@pytest.mark.parametrize("with_state", [False, True])
def test_several_loggers_give_the_whole_days_verdicts(site, tmp_path, process, with_state):
    model, day, flagged = site
    (logs := tmp_path / "logs").mkdir()
    for logger in range(4):
        write_zeek_log(day[logger::4], logs / f"conn.00:00:00-00:00:00-logger-{logger}.log")
    state = ["--state", tmp_path / "state"] if with_state else []
    done = process("detect", model, logs, "--format", "csv", *state)
    assert set(pl.read_csv(done.out.encode())["uid"]) == flagged(day), done.err


@pytest.mark.parametrize("rows", [range(2000, 2005), [10, 900, 902, 3000, 4500]])
def test_five_wild_timestamps_change_no_other_verdict(site, rows):
    _, day, flagged = site
    is_wild = pl.int_range(pl.len()).is_in(list(rows))
    changed = flagged(day) ^ flagged(day.with_columns(pl.col("ts") + 7200 * is_wild))
    assert changed <= set(day.filter(is_wild)["uid"])


def test_a_shuffled_day_gives_the_sorted_days_verdicts(site):
    _, day, flagged = site
    assert flagged(day[np.random.default_rng(0).permutation(len(day))]) == flagged(day)


def test_steady_polling_is_not_flagged_while_the_windows_fill(tmp_path):
    random, turn = np.random.default_rng(0), np.arange(5_000)
    size = random.integers(200, 900, len(turn))
    polls = simulate_day(0, 1_000, attacks=False)[np.zeros(len(turn), int)].with_columns(
        pl.Series("id.orig_h", [f"10.0.0.{at % 7}" for at in turn]),
        pl.Series("id.resp_h", [f"192.0.2.{at % 20}" for at in turn]),
        ts=1.7e9 + 3 * turn,
        duration=random.uniform(0, 1, len(turn)),
        orig_ip_bytes=size,
        resp_ip_bytes=4 * size,
    )
    write_zeek_log(polls[:3_000], tmp_path / "train.log")
    write_zeek_log(polls[3_000:], tmp_path / "later.log")
    verdicts = fs.train(tmp_path / "train.log").detect(fs.read(tmp_path / "later.log"), False)
    assert (verdicts["verdict"] == "attack").mean() < 0.025
