"""The reproductions of ehk-svm, rules-svm and delete-one, on small files."""

import gzip

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.studies.papers.sides import Sides, read_sides


def write_traffic(path, rows, seed, flipped=False):
    random = np.random.default_rng(seed)
    rate, state = random.random(rows), random.choice(["sf", "s0", "rej"], rows)
    label = np.select([rate > 0.7, state == "s0"], ["dos", "probe"], "normal")
    if flipped:
        label = np.where(label == "normal", "dos", "normal")
    table = {"rate": rate, "state": state, "noise": random.random(rows), "label": label}
    pl.DataFrame(table).write_csv(path)
    return path


def figures(result):
    return {row["name"]: row for row in result.rows}


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("ehk-svm", "accuracy, best subset, no label"),
        ("rules-svm", "rules then SVM, ten features: accuracy"),
        ("delete-one", "normal SVM: accuracy, kept features"),
    ],
)
def test_the_leak_free_protocol_never_learns_from_the_test_file(method, name, tmp_path):
    """Its labels are the wrong way round, so an honest model gets nearly all of them wrong."""
    files = [
        write_traffic(tmp_path / "a.csv", 400, 0),
        write_traffic(tmp_path / "b.csv", 200, 1, True),
    ]
    row = figures(fs.reproduce(method, files))[name]
    assert row["paper_protocol"] > 0.9
    assert row["sound_protocol"] < 0.1


def test_one_file_is_split_with_no_row_on_both_sides(tmp_path):
    path = write_traffic(tmp_path / "a.csv", 100, 0)
    pl.concat([pl.read_csv(path)] * 3).write_csv(path)
    files = read_sides([path])

    def shared(sides):
        return {*map(bytes, sides.training.matrix)} & {*map(bytes, sides.test.matrix)}

    assert not shared(Sides.leak_free(files, False, 0))
    assert shared(Sides.at_random(files[0], False, 0.3, 0))


def test_the_label_as_an_input_gives_the_answer_away_on_kyoto(data, tmp_path):
    path = tmp_path / "day.txt"
    lines = gzip.decompress((data / "kyoto" / "20061101.txt.gz").read_bytes()).splitlines(True)
    path.write_bytes(b"".join(lines[::5]))
    result = fs.reproduce("ehk-svm", path)
    ranking = result.exhibits["ranking"].columns
    assert (len(ranking["rank"]), ranking["paper, label as input"][0]) == (18, "the label")
    assert "the label" not in [*ranking["paper, no label"], *ranking["leak-free"]]
    row = figures(result)["accuracy, best subset"]
    assert (row["published"], row["paper_protocol"]) == (0.9908, 1)
