import polars as pl
import pytest

import flowsieve as fs
from tests.samples import planted, planted_frame

QUICK = {"ants": 8, "rounds": 6}


def test_copies_become_weights_and_constant_columns_go():
    frame = pl.concat([planted_frame(300)] * 3).with_columns(version=4)
    detector = fs.train(fs.read(frame), "perceptron-kernel", colony=False)
    assert detector.features == ["packets", "errors", "service", "noise"]
    neighbours = detector.model.ensemble.members_[1]
    assert (len(neighbours.points_), neighbours.counts_.sum()) == (300, 900)
    assert detector.model.ensemble.n_features_in_ == 3 + 3 + 6 + 1  # With groups and distance.


def test_without_cluster_features_the_model_reads_only_what_the_colony_kept():
    detector = fs.train(planted(), "perceptron-kernel", clusters=0, **QUICK)
    assert "noise" not in detector.features
    assert detector.evaluate(fs.read(planted_frame(seed=1).drop("noise")))["roc_auc"] > 0.98


def test_members_with_their_own_features_cover_them_all_and_keep_categories_whole():
    detector = fs.train(planted(), "perceptron-kernel", clusters=0, colony=False, member_share=0.5)
    views = [set(columns) for columns in detector.model.ensemble.member_columns_]
    assert set.union(*views) == set(range(6))
    assert len(set(map(frozenset, views))) == 3
    assert {len(view & {2, 3, 4}) for view in views} == {0, 3}


def test_the_exhibits_show_each_round_and_each_centre():
    detector = fs.train(planted(), "perceptron-kernel", clusters=12, groups=3, **QUICK)
    exhibits = {exhibit.name: exhibit for exhibit in detector.summary.exhibits.values()}
    assert (exhibits["convergence"].height, exhibits["decision_graph"].height) == (6, 12)
    assert set(exhibits["decision_graph"].columns["group"]) < set(
        exhibits["ranking"].columns["feature"]
    )


@pytest.mark.parametrize("method", ["perceptron-kernel", "som-network"])
def test_records_that_are_all_alike_get_the_commoner_class(method):
    alike = fs.read(pl.DataFrame({"a": 1.0, "b": "x", "label": ["normal"] * 25 + ["flood"] * 10}))
    assert fs.train(alike, method).detect(alike)["verdict"].to_list() == ["normal"] * 35


@pytest.mark.parametrize("bad", [{"momentum": 1}, {"fuzziness": 1}, {"step": 2}, {"groups": 0}])
def test_a_setting_out_of_range_is_named(bad):
    with pytest.raises(fs.InputError, match=next(iter(bad))):
        fs.train(planted(), "perceptron-kernel", **bad)
