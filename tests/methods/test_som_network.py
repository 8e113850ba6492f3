import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.methods.contract import TrainingSet
from flowsieve.methods.rulebook import read_rules
from tests.samples import planted, planted_frame

SMALL = {"shape": (4, 4), "epochs": 20}


@pytest.mark.parametrize("encoding", ["indicators", "probabilities", "integers"])
def test_each_encoding_detects_and_survives_the_model_file(encoding, tmp_path):
    detector = fs.train(planted(), "som-network", encoding=encoding, **SMALL)
    detector.save(tmp_path / "m")
    test = planted(seed=1)
    assert fs.load(tmp_path / "m").detect(test).equals(detector.detect(test))
    assert detector.evaluate(test)["roc_auc"] > 0.97


def test_with_no_labels_the_map_flags_what_is_far_from_it(tmp_path):
    everyday = fs.read(planted_frame(2000).filter(label="normal").drop("label"))
    fs.train(everyday, "som-network", **SMALL).save(tmp_path / "m")
    result = fs.load(tmp_path / "m").evaluate(planted(2000, seed=1))
    assert result["detection_rate"] > 0.8
    assert result["false_alarm_rate"] < 0.03
    with pytest.raises(fs.InputError, match="needs labelled attacks"):
        fs.train(everyday, "som-network", encoding="probabilities")


def test_the_exhibits_account_for_every_row_and_the_rules_read_back(tmp_path):
    detector = fs.train(planted(), "som-network", classes="category", **SMALL)
    exhibits = {exhibit.name: exhibit.columns for exhibit in detector.summary.exhibits.values()}
    assert sum(exhibits["hits"]["records"]) == 600
    assert exhibits["weights"]["point"].count("unit") == len(exhibits["distances"]["x"]) == 16
    shown, labels = exhibits["rules"], exhibits["labels"]["class"]
    attack_units = {at + 1: name for at, name in enumerate(labels) if name in ("flood", "probe")}
    assert dict(zip(shown["unit"], shown["then"], strict=True)) == attack_units

    lines = pl.DataFrame(shown).select(pl.format("if {} then {}", "if", "then")).to_series()
    (tmp_path / "rules").write_text("\n".join(lines))
    rows = TrainingSet.of(planted(), categories=True)
    everyone = np.arange(600)
    covered = [rule.covers(rows.matrix, everyone) for rule in read_rules(tmp_path / "rules", rows)]
    assert list(map(len, covered)) == shown["support"]


@pytest.mark.parametrize(
    "bad", [{"shape": "0x3"}, {"shape": "99x99"}, {"purity": 2}, {"epochs": 0}]
)
def test_a_setting_out_of_range_is_named(bad):
    with pytest.raises(fs.InputError, match=next(iter(bad))):
        fs.train(planted(), "som-network", **bad)
