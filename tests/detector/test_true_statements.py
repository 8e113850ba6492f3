"""What `train`, `evaluate` and the reasons say, checked against the records themselves."""

import json
import re

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.detector import training
from flowsieve.detector.scoring import Scorer
from flowsieve.features.windows.stream import WindowStream
from flowsieve.studies.simulate import simulate_day
from flowsieve.views.reasons import word_reasons
from tests.samples import planted, planted_frame

pytestmark = pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")
PORT = "id.resp_p"


def clean_day(day, rows=12_000):
    return simulate_day(day, rows, attacks=False).drop("label", "detailedlabel")


def changed(table, rows, **values):
    chosen = pl.int_range(pl.len()).is_in(list(rows))
    return table.with_columns(
        pl.when(chosen).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


def reasons_with(detector, like=53, **values):
    """Of a connection to the port `like` that is given these values."""
    day = clean_day(1, 2_000)
    row = (day[PORT] == like).arg_true()[300]
    verdicts = Scorer(detector).score(fs.read(changed(day, [row], **values)))
    return word_reasons(verdicts.reasons(np.array([row])))[0].to_list()


@pytest.fixture(scope="module")
def day():
    """Port 8443 comes only in the last hours, and port 8444 only once."""
    day = changed(clean_day(0), range(11_000, 11_880, 10), **{PORT: 8443, "proto": "tcp"})
    return changed(day, [5_001], **{PORT: 8444, "proto": "tcp"})


@pytest.fixture(scope="module")
def detector(day):
    return fs.train(day)


def test_a_port_that_training_saw_is_rare_and_another_never_seen(detector):
    assert "destination port 8443 (rare: 0.7% of normal traffic)" in reasons_with(
        detector, 443, **{PORT: 8443}
    )
    assert "destination port 8444 (rare in normal traffic)" in reasons_with(
        detector, **{PORT: 8444}
    )
    assert reasons_with(detector, **{PORT: 8445})[0] == (
        "destination port 8445 (never seen in normal traffic)"
    )


def test_a_port_that_the_sample_missed_is_still_not_called_never_seen(day, monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", 1_000)
    detector = fs.train(day)
    assert "8444" not in detector.encoding.features[0].levels
    assert reasons_with(detector, **{PORT: 8444})[0].endswith("(rare in normal traffic)")
    assert "12,000 records have no label" in " ".join(detector.summary.notes)


def test_a_value_that_is_common_elsewhere_is_compared_with_its_port(detector, day):
    assert reasons_with(detector, proto="tcp")[0] == (
        "protocol tcp (rare in normal traffic for port 53)"
    )
    most = day.filter(pl.col(PORT) == 53)["orig_ip_bytes"].quantile(0.99)
    assert reasons_with(detector, orig_ip_bytes=30_000)[0] == (
        f"data sent: 30 kB (usually at most {most:.0f} bytes for port 53)"
    )


@pytest.mark.parametrize(
    ("kind", "code", "said"), [(3, 13, "ICMP type 3, code 13 ("), (8, 0, "ICMP type 8 (")]
)
def test_an_icmp_code_is_no_port(detector, kind, code, said):
    day = clean_day(1, 2_000)
    flood = {"proto": "icmp", "id.orig_p": kind, PORT: code, "ts": day["ts"][900]}
    day = changed(day, range(900, 1_000), **flood, **{"id.orig_h": "10.0.1.9"})
    reasons = detector.detect(day)["reasons"][900:1_000].explode()
    assert reasons.str.starts_with(said).any()
    assert reasons.str.contains("from this host with ICMP").any()
    assert not reasons.str.contains(r"port \d").any()


def test_every_reason_agrees_with_the_training_records(detector, day):
    table = WindowStream()(fs.read(day)).table
    reasons = detector.detect(simulate_day(1, 6_000)).filter(verdict="attack")["reasons"]
    assert not reasons.list.first().str.contains(r"\(\d+% of normal traffic").any()
    columns = {"destination port": PORT, "protocol": "proto", "outcome": "outcome"}
    counts = {"connections from this host to port": "source_to_port_count_10m"}
    counts |= {"packets sent": "orig_pkts", "hosts tried by": "source_to_port_targets_10m"}
    checked = 0
    for reason in reasons.explode().unique():
        peers = re.search(r"for port (\d+)\)", reason)
        rows = table.filter(pl.col(PORT) == int(peers[1])) if peers else table
        if found := re.match(rf"({'|'.join(columns)}) (\w+) \((.*)\)", reason):
            share = (rows[columns[found[1]]].cast(str) == found[2]).mean()
            assert (share == 0) == found[3].startswith("never seen") or peers
            assert (share < 0.01) == found[3].startswith(("rare", "never")) or "together" in reason
            if stated := re.search(r"([\d.]+)%", found[3]):
                assert float(stated[1]) == pytest.approx(100 * share, abs=0.5)
            checked += 1
        for words, name in counts.items():
            if words in reason and (most := re.search(r"usually (?:at most )?(\d+)[ )]", reason)):
                assert (rows[name] <= int(most[1])).mean() >= 0.985
                checked += 1
    assert checked > 30


def test_train_counts_the_records_set_aside_that_detect_then_flags():
    day = simulate_day(0, 6_000).filter(pl.col("detailedlabel") != "simulated_exfiltration")
    detector = fs.train(day.drop("label", "detailedlabel"))
    warning = next(each for each in detector.summary.warnings if "look like attacks" in each)
    aside, flagged = (int(each) for each in re.match(r"(\d+) of.* flags (\d+)", warning).groups())
    assert aside == round(detector.summary.set_aside_share * len(day))
    assert detector.summary.fitted_rows == len(day) - aside
    found = (detector.detect(day, reasons=False)["verdict"] == "attack").sum()
    assert flagged <= found <= flagged + 0.015 * len(day)


def test_evaluate_says_when_it_is_given_the_training_file(flowsieve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train.csv", 0), ("renamed.csv", 0), ("other.csv", 1)):
        planted_frame(3_000, seed).write_csv(name)
    flowsieve("train", "train.csv", "-o", "m")

    def said(*files):
        return " ".join(json.loads(flowsieve("evaluate", "m", *files, "--json").out)["warnings"])

    assert "100% of these records are the model's own training records" in said("renamed.csv")
    assert "50% of these records" in said("other.csv", "train.csv")
    assert said("other.csv") == ""


@pytest.mark.parametrize("method", ["auto", "ehk-svm", "rules-svm", "perceptron-kernel"])
def test_a_missing_value_is_the_median_even_of_the_only_feature(method):
    frame = planted_frame().filter(pl.col("label") != "probe")
    detector = fs.train(frame, method, exclude=["errors", "service", "noise"])
    missing, median = (
        detector.detect(changed(frame, [0], packets=value))["score"][0]
        for value in (None, frame["packets"].median())
    )
    assert missing == pytest.approx(median, abs=0.01)


def test_a_model_remembers_its_roles_and_normal_labels(flowsieve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train.csv", 0), ("test.csv", 1)):
        frame = planted_frame(seed=seed).with_columns(
            vlan=np.arange(600) % 3, stage=np.arange(600) // 9
        )
        good = pl.when(pl.col("service") == "web").then(pl.lit("browse")).otherwise(pl.lit("look"))
        labels = pl.when(pl.col("label") == "normal").then(good).otherwise("label")
        frame.with_columns(label=labels).write_csv(name)
    options = "--normal browse --normal look --role vlan=category --role noise=ignore"
    assert flowsieve("train", "train.csv", "-o", "m", *options.split()).status == 0
    detector = fs.load("m")
    assert (detector.normal, detector.roles) == (
        ("browse", "look"),
        {"vlan": "category", "noise": "ignore"},
    )
    found = json.loads(flowsieve("evaluate", "m", "test.csv", "--json").out)
    assert set(found["per_attack"]) == {"flood", "probe"}
    assert found["accuracy"] == detector.evaluate("test.csv")["accuracy"] > 0.9


def test_a_damaged_row_keeps_its_place(tmp_path):
    lines = planted_frame(40).write_csv().splitlines()
    for at in (1, 20, 21, 40):
        lines[at] += ",surplus"
    (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
    verdicts = fs.train(planted()).detect(tmp_path / "t.csv")
    assert verdicts["row"].to_list() == list(range(1, 41))
    assert verdicts.filter(verdict="unscored")["row"].to_list() == [1, 20, 21, 40]
