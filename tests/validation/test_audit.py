import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.validation.audit import Audit, shared_rows
from flowsieve.views.messages import word
from tests.samples import planted, planted_frame

IS_ATTACK = pl.col("label") != "normal"


def audit(records):
    return list(map(word, Audit.of(records).diagnostics()))


@pytest.mark.parametrize(
    ("column", "why"),
    [
        (pl.int_range(pl.len()) + 5, "row counter"),
        (pl.int_range(pl.len()).shuffle(0), "row counter"),
        (IS_ATTACK.cast(pl.Int8) * 7, "copy of the label"),
        (pl.col("label").replace({"normal": "green", "flood": "red", "probe": "amber"}), "copy"),
    ],
)
def test_ids_and_copies_of_the_label_are_left_out_under_any_name(column, why):
    records = fs.read(planted_frame().with_columns(extra=column))
    found = fs.inspect(records)
    assert why in found["ignored"]["extra"]
    assert found["features"] == ["packets", "errors", "service", "noise"]
    assert "extra" not in fs.train(records).features


def test_a_suspect_column_can_be_kept_on_request():
    records = fs.read(planted_frame().with_columns(extra=pl.int_range(pl.len())))
    assert "extra" in fs.train(records, include=["extra"]).features


def test_an_honest_table_raises_no_doubt():
    assert audit(planted()) == []


def test_a_column_that_all_but_gives_the_label_is_named_and_kept():
    jitter = np.random.default_rng(0).random(600)
    found = fs.inspect(fs.read(planted_frame().with_columns(ttl=IS_ATTACK * 2 + pl.Series(jitter))))
    assert "ttl" in found["features"]
    assert any(warning.startswith("ttl alone") for warning in found["warnings"])


def test_copies_and_disputed_labels_are_counted():
    frame = planted_frame()
    disputed = frame.head(50).with_columns(label=pl.lit("other"))
    findings = " ".join(audit(fs.read(pl.concat([frame, disputed]))))
    assert "50 of 650 rows" in findings
    assert "100 rows have identical features but different labels" in findings


def test_rows_on_both_sides_are_counted_however_they_are_typed():
    test = pl.concat([planted_frame().head(7), planted_frame(30, seed=5)])
    assert shared_rows(planted(), fs.read(test.cast({"packets": pl.Int64}))) == 7


def test_an_attack_whose_name_says_normal_is_doubted():
    labels = pl.col("label").replace({"flood": "Benign-video", "probe": "abnormal login"})
    (doubt,) = audit(fs.read(planted_frame().with_columns(labels)))
    assert "count as attacks: benign_video." in doubt


def test_a_column_is_excluded_by_the_name_that_its_file_gives_it():
    records = fs.read(planted_frame().rename({"noise": "Noise Level"}))
    assert "noise_level" in fs.select(records, "gain-ratio", exclude="Noise Level")["ignored"]
