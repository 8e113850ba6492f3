"""Reasons for the flagged records of a simulated Zeek log, from every method."""

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.detector.attribution import NONE, culprits, plainest_first
from flowsieve.detector.reasons import Usual, word_reasons
from flowsieve.detector.screening import Screening
from flowsieve.features.encoding import Encoding, Feature
from flowsieve.methods.contract import Decision, Model
from flowsieve.methods.registry import METHODS
from flowsieve.studies.simulate import simulate_day, write_zeek_log


@pytest.mark.parametrize("method", METHODS)
def test_undoing_an_alert_s_reasons_lowers_its_score_more_than_undoing_the_rest(method, tmp_path):
    detector = fs.train(fs.read(simulate_day(0, 2_000)), method)
    write_zeek_log(simulate_day(1, 2_000), log := tmp_path / "conn.log")
    alerts = fs.alerts(detector, fs.read(log))
    worst = Screening(detector).score(fs.read(log)).take(alerts["row"].to_numpy() - 1)
    assert worst.reasons(np.arange(len(alerts))).equals(alerts["reasons"])
    blamed = culprits(detector.model, worst.matrix, detector.usual.typical)
    stated = (blamed[:, :, None] == np.arange(len(detector.features))).any(axis=1)

    def scores(undone):
        return detector.model.score(np.where(undone, detector.usual.typical, worst.matrix)).score

    assert alerts["reasons"].list.len().to_list() == stated.sum(axis=1).tolist()
    assert scores(stated).mean() < min(scores(~stated).mean(), worst.score.mean())


class Product(Model):
    """Once the first feature is reset, resetting the second raises the score again."""

    def score(self, matrix):
        first, second = matrix.T
        return Decision(first * (2 + second) - (1 - first) * second, np.ones(len(matrix), int))


def test_a_feature_that_lowers_the_score_alone_is_a_second_reason():
    blamed = culprits(Product(), np.ones((1, 2), np.float32), np.zeros(2, np.float32))
    assert blamed.tolist() == [[0, 1, NONE]]


def test_an_unusual_value_is_stated_before_an_ordinary_one():
    shares = [np.zeros(0), np.zeros(0), np.array([0.999, 0.001])]
    usual = Usual(np.zeros(3), np.zeros(3), np.ones(3), shares)
    matrix = np.array([[0.5, 2, 1], [0.5, 0.5, 0]])
    blamed = np.array([[0, 2, 1], [2, 0, NONE]])
    assert plainest_first(blamed, matrix, usual).tolist() == [[2, 1, 0], [2, 0, NONE]]


def test_a_logged_value_that_looks_like_a_placeholder_stays_as_it_is():
    features = Feature("service", levels=("dns",)), Feature("count", "tries of {host}", "count")
    encoding = Encoding(features)
    usual = Usual.fit(np.zeros((5, 2), np.float32), encoding)
    table = pl.DataFrame({"service": ["{host}"], "count": [9], "host": ["10.0.0.1"]})
    (reasons,) = word_reasons(np.array([[0, 1]]), encoding.matrix(table), table, encoding, usual)
    assert reasons[0].startswith("service {host} ")
    assert reasons[1].startswith("9 tries of 10.0.0.1 ")
