"""Reasons for the flagged records of a simulated Zeek log, from every method."""

import gc
import weakref

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from flowsieve.detector.attribution import NONE, attribute
from flowsieve.detector.baseline import Baseline
from flowsieve.detector.reasons import Explainer
from flowsieve.detector.scoring import Scorer
from flowsieve.features.encoding import Encoding, Feature
from flowsieve.methods.contract import Decision, Model
from flowsieve.methods.registry import METHODS
from flowsieve.studies.simulate import simulate_day
from flowsieve.views.messages import word
from flowsieve.views.reasons import word_reasons

pytestmark = pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")


@pytest.mark.parametrize("method", METHODS)
def test_undoing_the_reasons_lowers_the_score_more_than_undoing_the_rest(method):
    detector = fs.train(fs.read(simulate_day(0, 2_000)), method)
    verdicts = Scorer(detector).score(fs.read(simulate_day(1, 2_000)))
    flagged, baseline = verdicts.take(np.flatnonzero(verdicts.flagged)), detector.baseline
    features = attribute(detector.model, flagged.matrix, baseline)
    stated = (features[:, :, None] == np.arange(len(detector.features))).any(axis=1)

    def scores(undone):
        typical = baseline.typical[baseline.groups(flagged.matrix)]
        return detector.model.score(np.where(undone, typical, flagged.matrix)).score

    reasons = flagged.reasons(np.arange(len(features)))
    assert word_reasons(reasons).list.len().to_list() == stated.sum(axis=1).tolist()
    assert word_reasons(reasons).to_list() == [list(map(word, row)) for row in reasons.per_row()]
    assert scores(stated).mean() < min(scores(~stated).mean(), flagged.score.mean())


def test_kept_phrases_do_not_keep_earlier_models_in_memory():
    records, baselines = fs.read(simulate_day(1, 500)), []
    for _ in range(3):
        detector = fs.train(fs.read(simulate_day(0, 2_000)))
        assert detector.detect(records)["reasons"].list.len().sum()
        baselines.append(weakref.ref(detector.baseline))
    gc.collect()
    assert [baseline() for baseline in baselines[:-1]] == [None, None]


class Product(Model):
    """Once the first feature is reset, resetting the second raises the score again."""

    def score(self, matrix):
        first, second = matrix.T
        return Decision(first * (2 + second) - (1 - first) * second, np.ones(len(matrix), int))


def test_a_feature_that_lowers_the_score_alone_is_a_second_reason():
    baseline = Baseline.fit(
        pl.DataFrame({"a": [0], "b": [0]}), Encoding((Feature("a"), Feature("b")))
    )
    assert attribute(Product(), np.ones((1, 2), np.float32), baseline).tolist() == [[0, 1, NONE]]


def test_a_record_for_which_no_feature_is_chosen_has_no_reason():
    encoding, table = Encoding((Feature("a"),)), pl.DataFrame({"a": [0]})
    explainer = Explainer(encoding, Baseline.fit(table, encoding))
    reasons = explainer.explain(np.full((1, 3), NONE), encoding.matrix(table), table)
    assert reasons.per_row() == word_reasons(reasons).to_list() == [[]]


def test_a_logged_value_that_looks_like_a_placeholder_stays_as_it_is():
    features = Feature("service", levels=("dns",)), Feature("count", "tries of {host}", "count")
    encoding = Encoding(features)
    baseline = Baseline.fit(pl.DataFrame({"service": ["dns"], "count": [0]}), encoding)
    table = pl.DataFrame({"service": ["{host}"], "count": [9], "host": ["10.0.0.1"]})
    reasons = Explainer(encoding, baseline).explain(
        np.array([[0, 1]]), encoding.matrix(table), table
    )
    for worded in (word_reasons(reasons)[0], list(map(word, reasons.per_row()[0]))):
        assert worded[0].startswith("service {host} ")
        assert worded[1].startswith("9 tries of 10.0.0.1 ")
