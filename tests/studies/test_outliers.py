"""Outlier detectors in `compare`."""

import sys

import numpy as np
import polars as pl
import pytest
from pyod.models.knn import KNN
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline

import flowsieve as fs
from tests.samples import planted, planted_frame


def test_all_kinds_of_candidate_meet_the_same_false_alarm_rate():
    methods = {
        "forest": "isolation-forest[n_estimators=30]",
        "svm": "one-class-svm[nu=0.1]",
        "profile": "profile",
        "factor": LocalOutlierFactor(),
        "pyod by name": "pyod-knn[n_neighbors=3]",
        "pyod in a pipeline": make_pipeline(fs.RecordEncoder(), KNN()),
        "classifier": GaussianNB(),
    }
    found = fs.compare(planted(4_000), methods, test=planted(3_000, seed=1), false_alarms=0.1)
    for result in found["results"]:
        assert result["false_alarm_rate"] == pytest.approx(0.1, abs=0.035), result["method"]
        assert result["roc_auc"] > 0.9, result["method"]
    assert [result["unseen_detection_rate"] is None for result in found["results"]][-2:] == [0, 1]


def test_a_detector_sees_no_attack_and_its_threshold_no_test_row():
    seen = []

    class ByPackets(OutlierMixin, BaseEstimator):
        def fit(self, X, y=None):
            seen.append(X)
            return self

        def score_samples(self, X):
            return -X[:, 0]

    test = planted_frame(seed=1)
    busier = test.with_columns(pl.col("packets") * 100)
    usual, shifted = (
        fs.compare(planted(2_000), [ByPackets()], test=each)["results"][0]
        for each in (test, busier)
    )
    assert len(seen[0]) == pytest.approx(0.75 * np.sum(~planted(2_000).is_attack), abs=2)
    assert seen[0][:, 0].max() == pytest.approx(1)  # Floods did not stretch the scale.
    assert usual["false_alarm_rate"] < 0.03
    assert shifted["false_alarm_rate"] > 0.9


def test_a_flood_of_test_rows_cannot_hide_from_a_detector_that_refits_on_them(monkeypatch):
    rows = planted_frame(6_000, seed=1)
    test = pl.concat([rows.filter(label="flood"), rows.filter(label="normal").head(200)])
    found = fs.compare(planted(1_000), ["pyod-ecod", "isolation-forest"], test=test)
    assert [warning.split()[0] for warning in found["warnings"] if "batches" in warning] == [
        "pyod-ecod"
    ]
    monkeypatch.setattr("flowsieve.studies.runs.BATCH_SHARE", 100)
    at_once = fs.compare(planted(1_000), ["pyod-ecod"], test=test)
    assert found["results"][0]["roc_auc"] > at_once["results"][0]["roc_auc"] + 0.1


def test_a_training_file_needs_no_labels_if_no_candidate_does():
    everyday = planted_frame(1_000).filter(label="normal").drop("label")
    found = fs.compare(everyday, ["local-outlier-factor", "auto"], test=planted(seed=1))
    assert min(result["roc_auc"] for result in found["results"]) > 0.9
    with pytest.raises(fs.InputError, match="needs labels"):
        fs.compare(everyday, ["local-outlier-factor", "majority"], test=planted(seed=1))


def test_pyod_is_optional(monkeypatch):
    with pytest.raises(fs.InputError, match="no method"):
        fs.compare(planted(), ["pyod-nothing"])
    for name in [name for name in sys.modules if name.startswith("pyod")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pyod", None)
    with pytest.raises(fs.InputError, match="pip install pyod"):
        fs.compare(planted(), ["pyod-cof"])
