from collections import Counter

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.validation import census

ROWS = 6_000


@pytest.fixture
def frame(monkeypatch):
    monkeypatch.setattr(census, "WHOLE_ROWS", 1_000)
    monkeypatch.setattr(census, "SAMPLE_ROWS", 300)
    random = np.random.default_rng(0)
    label = random.choice(["normal", "dos", "scan", ""], ROWS, p=[0.8, 0.1, 0.05, 0.05])
    table = {
        "size": random.geometric(0.05, ROWS),
        "tell": random.poisson(1, ROWS) + 50.5 * np.isin(label, ["dos", "scan"]),
        "label": [*label[:-2], "benign video", "fine"],
    }
    return pl.DataFrame(table)


def in_batches(records):
    return (records.take(rows) for rows in np.array_split(np.arange(len(records)), 12))


def test_counts_cover_every_row_although_few_are_kept(frame):
    records = fs.read(frame, normal=["normal", "fine"])
    labels = {}
    for *features, label in records.table.drop("label").hstack(records.meta[["label"]]).rows():
        labels.setdefault(tuple(features), []).append(label)
    known = [list(filter(None, each)) for each in labels.values()]
    disputed = sum(len(each) for each in known if len(set(each)) > 1)

    found = fs.inspect(in_batches(records))
    assert found["labels"] == Counter(records.meta["label"].drop_nulls())
    starts = (
        f"{ROWS - len(labels):,} of {ROWS:,} rows",
        f"{disputed:,} rows have identical features",
        "tell alone tells",
        "These labels count as attacks: benign_video",
    )
    assert len(found["warnings"]) == len(starts)
    assert all(map(str.startswith, found["warnings"], starts))
    assert not found["notes"]


def test_each_class_is_sampled_from_all_over_the_input(frame):
    kept = pl.concat(part.meta for part in census.Census().sampled(in_batches(fs.read(frame))))
    normal = kept.filter(label="normal")
    assert 240 < len(normal) < 380
    assert 240 < kept["label"].is_in(["dos", "scan"]).sum() < 380
    assert normal["row"].median() == pytest.approx(ROWS / 2, rel=0.2)


def test_a_note_says_when_copies_are_counted_in_part_of_the_input(frame, monkeypatch):
    monkeypatch.setattr(census, "KEYED_ROWS", 2_000)
    assert fs.inspect(in_batches(fs.read(frame)))["notes"] == [
        "Repeated rows were counted among 2,000 of the rows."
    ]
