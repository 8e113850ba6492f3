import gzip
import json
from itertools import islice

import numpy as np
import pytest

import flowsieve as fs
from flowsieve.methods.contract import TrainingSet
from flowsieve.methods.perceptron_kernel import Settings
from flowsieve.studies.papers import perceptron_kernel, som_network
from tests.samples import planted, planted_frame


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(perceptron_kernel, "SETTINGS", Settings(ants=4, rounds=3))
    monkeypatch.setattr(perceptron_kernel, "RACE_SEEDS", 2)


def by_name(result):
    json.dumps(result, allow_nan=False)
    return {row["name"]: row for row in result["rows"]}


def test_the_ensemble_paper_runs_on_any_table(tmp_path):
    planted_frame(400).write_csv(tmp_path / "flows.csv")
    result = fs.reproduce("perceptron-kernel", tmp_path / "flows.csv")
    rows = by_name(result)
    averaged, plain = (rows[f"table, with the colony: {m}"] for m in ("accuracy", "plain accuracy"))
    assert averaged["published"] == 0.999714
    for protocol in ("paper_protocol", "sound_protocol"):
        assert plain[protocol] > 0.85
        # Each mistake spoils two of the three one-against-rest verdicts.
        assert 1 - averaged[protocol] == pytest.approx((1 - plain[protocol]) * 2 / 3)
    by_class = result.exhibits["table_classes"].columns["leak-free protocol"]
    mean = rows["table, with the colony: sensitivity"]["sound_protocol"]
    assert np.mean(by_class) == pytest.approx(mean)
    curves = result.exhibits["table_convergence"].columns
    assert curves["fitness evaluations"] == [4, 8, 12] * 3
    assert len(set(curves["best fitness"][::3])) == 1  # Equal seeds give equal first rounds.


def test_the_map_paper_shows_the_majority_rate_beside_the_unit(data, tmp_path):
    with gzip.open(data / "nsl-kdd" / "KDDTrain+.txt.gz") as lines:
        (tmp_path / "head.txt").write_bytes(b"".join(islice(lines, 600)))
    result = fs.reproduce("som-network", tmp_path / "head.txt")
    rows, counts = by_name(result), result.exhibits["unit_counts"].columns
    unseen = counts["rows"].index("nine features, indicators: unseen")
    normal, attacks = counts["normal"][unseen], counts["attacks"][unseen]
    majority = rows["nine features, indicators: majority class in that unit"]
    assert majority["published"] == pytest.approx(0.957, abs=5e-4)
    assert majority["paper_protocol"] == attacks / (normal + attacks)
    assert rows["all features, indicators: accuracy over all units"]["sound_protocol"] > 0.9


@pytest.mark.parametrize("method", ["som-network", "perceptron-kernel"])
def test_a_dozen_rows_are_enough_to_run(method, tmp_path):
    planted_frame(12).write_csv(tmp_path / "few.csv")
    result = fs.reproduce(method, tmp_path / "few.csv")
    assert all(
        row["sound_protocol"] is not None
        for name, row in by_name(result).items()
        if "accuracy over" in name or "plain" in name
    )


def test_the_paper_protocol_gives_the_map_raw_values():
    records = planted()
    raw = som_network._unscaled(TrainingSet.of(records, categories=False)).matrix
    np.testing.assert_allclose(raw[:, :2], records.table["packets", "errors"], rtol=1e-5)
