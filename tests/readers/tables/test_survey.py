"""Tables whose first rows mislead, and the user's own roles."""

import gzip
import json

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables import converting, frames, survey
from flowsieve.readers.tables.delimited import DelimitedParser
from flowsieve.records.records import join_batches
from flowsieve.runtime.spill import Spill
from tests.readers.table_samples import assert_same_records, feature_names, read_text
from tests.readers.tables.planted import arranged, capture, leaks, measurements
from tests.samples import planted_frame

SIZES = [str(row * row % 997) for row in range(1500)]


def late(start, ending):
    cells = [*start, *ending]
    return read_text("proto,field\n" + "".join(f"tcp,{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    ("start", "ending", "last", "is_learned"),
    [
        (SIZES, ["0x00002EA2"], 0x2EA2, True),
        (SIZES, ["   2.1 M"], 2_100_000, True),
        (SIZES, ["0.5"], 0.5, True),
        (SIZES, ["---"], None, True),
        (SIZES, ["timed out"] * 3, None, True),
        (["0"] * 1500, ["192.168.0.1"], "192.168.0.1", False),
        (["0.0"] * 1500, ["GET"], "get", True),
        (["6", "17"] * 750, ["TCP", "UDP"] * 5, "udp", True),
    ],
)
def test_a_column_that_changes_type_late_loses_no_row(start, ending, last, is_learned):
    records = late(start, ending)
    assert (len(records), records.table["field"][-1]) == (1500 + len(ending), last)
    assert ("field" in feature_names(records)) == is_learned


def test_words_among_numbers_are_counted():
    counts = late(SIZES, ["timed out"] * 4).counts
    assert counts["cells of field that are not numbers, read as missing"] == 4


@pytest.mark.parametrize("placeholder", ["NeedManualLabel", "No Label"])
def test_a_placeholder_is_no_label(placeholder):
    records = read_text(f"bytes,Label\n1,BENIGN\n7,{placeholder}\n")
    assert records.meta["label"].to_list() == ["normal", None]


def test_prose_is_no_table():
    for text in ("Hello, world\nThis is, a note\n", "Dear Ann, we met in 2024\nSee you, at 5\n"):
        with pytest.raises(fs.InputError):
            read_text(text)


def test_a_large_table_waits_on_disk_and_reads_the_same(monkeypatch, tmp_path):
    random, kind, seconds = capture(0, 20_000)
    planted = leaks(random, kind, seconds)
    columns = {what: planted[what] for what in ("counter that restarts", "scenario", "offset")}
    frame, _ = arranged(columns | measurements(random, kind), kind, "label", random)
    frame.write_parquet(path := tmp_path / "t.parquet")
    whole = fs.read(path)
    spilled, put = [], Spill.put
    monkeypatch.setattr(Spill, "put", lambda *given: spilled.append(1) or put(*given))
    monkeypatch.setattr(frames, "BATCH_CELLS", 50_000)
    monkeypatch.setattr(survey, "HELD_BYTES", 1 << 20)
    monkeypatch.setattr(survey, "SURVEY_ROWS", 6_000)
    assert_same_records(fs.read(path), whole)
    assert len(spilled) > 3


@pytest.mark.parametrize("saved", ["plain", "gzip", "with a repeated header and a broken line"])
def test_a_large_text_file_is_surveyed_by_seeking_and_reads_the_same(monkeypatch, tmp_path, saved):
    random, kind, seconds = capture(0, 20_000)
    planted = leaks(random, kind, seconds)
    columns = {what: planted[what] for what in ("counter that restarts", "scenario", "offset")}
    frame, _ = arranged(columns | measurements(random, kind), kind, "label", random)
    late = ["0"] * 15_000 + ["GET", "PUT"] * 2_500
    lines = frame.with_columns(verb=pl.Series(late)).write_csv().encode().splitlines(True)
    if saved.startswith("with"):
        lines[-9:-9] = [lines[0], b'1,"2\n']
    text = b"".join(lines)
    (path := tmp_path / "t.csv").write_bytes(gzip.compress(text, 1) if saved == "gzip" else text)
    whole = fs.read(path)
    held = []
    monkeypatch.setattr(converting, "surveyed", lambda b: held.append(1) or survey.surveyed(b))
    monkeypatch.setattr(survey, "SOUGHT_BYTES", 1000)
    monkeypatch.setattr(survey, "SURVEY_ROWS", 16_000)
    assert_same_records(fs.read(path), whole)
    assert bool(held) == (saved == "gzip")
    assert set(whole.table["verb"]) == {"0", "get", "put"}


def test_whole_numbers_that_turn_out_to_be_codes_keep_their_spelling():
    chunks = [b"code,size\n" + b"-1,300\n7,5\n" * 20, b"-1,70000\nred,4\nblue,4\n" * 50]
    records = join_batches(DelimitedParser("t.csv", chunks[0], ReadOptions()).read(chunks))
    assert set(records.table["code"]) == {"-1", "7", "red", "blue"}
    assert records.table["size"].sum() == 305 * 20 + 70_008 * 50


def test_each_role_can_be_given():
    frame = pl.DataFrame(
        {"Src Port": [7, 8], "Code": [1, 2], "tick": [5, 9], "Site": ["A", "B"], "why": ["-", "x"]}
    ).with_columns(junk=3, label=pl.Series([0, 1]))
    words = ["number", "category", "time", "group", "attack-name", "ignore"]
    records = fs.read(frame, roles=dict(zip(frame.columns, words, strict=False)))
    assert records.table[feature_names(records)].rows() == [(7.0, "1"), (8.0, "2")]
    assert records.meta["time", "group", "label"].rows() == [(5, "A", "normal"), (9, "B", "x")]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"pakets": "number"}, "no column is named pakets"),
        ({"packets": "numeric"}, "not a role"),
        ({"packets": "time", "noise": "time"}, "Only one column"),
    ],
)
def test_a_wrong_role_is_refused(roles, message):
    with pytest.raises(fs.InputError, match=message):
        fs.read(planted_frame(), roles=roles)


def test_connections_can_be_grouped_by_a_column(data):
    log = next((data / "office").rglob("conn*"))
    records = fs.read(log, roles={"id.orig_h": "group"})
    assert records.meta["group"].equals(records.table[records.schema.source_host])
    with pytest.raises(fs.InputError, match="only the roles group and ignore"):
        fs.read(log, roles={"uid": "number"})


def test_a_model_reads_later_tables_as_it_was_trained(process, tmp_path):
    labels = np.where(np.arange(600) % 2, "Lamp", "Fan")
    frame = planted_frame().with_columns(
        step=pl.int_range(pl.len()),
        label=pl.when(pl.col("label") == "normal").then(pl.Series(labels)).otherwise("label"),
    )
    frame.write_csv(train := tmp_path / "train.csv")
    # Sorted like this, noise alone would be taken for a clock.
    frame.with_columns(pl.col("noise").sort()).write_csv(later := tmp_path / "later.csv")
    options = ["--normal", "lamp", "--normal", "Fan", "--role", "step=number"]
    trained = process("train", train, "-o", tmp_path / "m", *options)
    assert trained.status == 0, trained.err
    assert {"step", "noise"} <= set(fs.load(tmp_path / "m").features)
    scored = json.loads(process("evaluate", tmp_path / "m", later, "--json").out)
    assert scored["roc_auc"] > 0.9


def test_a_misspelt_normal_label_is_named():
    frame = pl.DataFrame({"n": [3, 1, 2], "label": ["lamp", "fan", "dos"]})
    (warning,) = fs.inspect(fs.read(frame, normal=["lamp", "fann"]))["warnings"]
    assert '"fann"' in warning
