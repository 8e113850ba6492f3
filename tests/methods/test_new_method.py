"""A new method takes one file and one line in the registry."""

import json

from flowsieve.methods.registry import METHODS
from tests.samples import planted_frame

NEAREST_MEAN = """
from dataclasses import dataclass

import numpy as np

from flowsieve.methods.contract import Decision, Fitted, Method, Model
from flowsieve.methods.settings import Count


@dataclass(frozen=True)
class Settings:
    features: Count = 2


@dataclass(frozen=True)
class Means(Model):
    centres: np.ndarray

    def score(self, matrix):
        return Decision.from_class_scores(-np.linalg.norm(matrix[:, None] - self.centres, axis=2))


def fit(rows, settings, seed):
    kept = rows.matrix[:, : settings.features]
    centres = np.array([kept[rows.target == at].mean(axis=0) for at in range(len(rows.classes))])
    findings = {"class_sizes": {"class": rows.classes, "rows": np.bincount(rows.target).tolist()}}
    return Fitted(Means(centres), range(settings.features), findings)


METHOD = Method(fit, Settings, stored=(Means,))
"""


def test_it_trains_saves_loads_and_compares(flowsieve, tmp_path, monkeypatch):
    (tmp_path / "nearest_mean.py").write_text(NEAREST_MEAN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(METHODS, "nearest-mean", "nearest_mean")
    planted_frame().write_csv(data := tmp_path / "flows.csv")

    trained = flowsieve("train", data, "--method", "nearest-mean", "-o", tmp_path / "m.model")
    assert "Class sizes" in trained.out
    assert json.loads(flowsieve("evaluate", tmp_path / "m.model", data, "--json").out)["mcc"] > 0.8
    done = flowsieve("compare", data, "--methods", "nearest-mean[features=1]", "--json")
    assert json.loads(done.out)["results"][0]["features"] == 1
