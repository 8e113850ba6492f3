"""How `compare` splits, and what its intervals and tests make of the folds."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import model_selection as cv
from sklearn.naive_bayes import GaussianNB

import flowsieve as fs
from flowsieve.studies.simulate import simulate_day, write_zeek_log
from tests.samples import planted, planted_frame

QUICK = {"bayes": GaussianNB()}


def frame():
    order = np.random.default_rng(1).permutation(600)
    return planted_frame().with_columns(
        timestamp=pl.Series(1_700_000_000 + 60 * order),
        site=pl.Series([f"site {at % 9}" for at in order]),
    )


@pytest.fixture(scope="module")
def timed():
    return fs.read(frame().drop("site"))


def sides(records, **options):
    found = fs.compare(records, QUICK, **options)
    return found, found.folds.join(records.meta, on=["file", "row"])


def test_auto_takes_blocks_of_time_and_random_does_not(timed):
    def changes_of_fold(split):
        found, rows = sides(timed, split=split)
        tested = rows.filter(side="test", label="normal").sort("time")
        return found["split"], tested["fold"].rle().len() - 1

    assert changes_of_fold("auto") == changes_of_fold("time") == ("time", 2)
    assert changes_of_fold("random")[1] > 100


def test_forward_trains_only_on_the_past(timed):
    folds = sides(timed, split="forward")[1].partition_by("fold")
    assert [len(fold) for fold in folds] == [300, 450, 600]
    for fold in folds:
        assert fold.filter(side="train")["time"].max() < fold.filter(side="test")["time"].min()


@pytest.mark.parametrize(
    ("options", "most_sides"),
    [({}, 1), ({"split": "group"}, 1), ({"folds": cv.GroupKFold(3)}, 1), ({"split": "random"}, 2)],
)
def test_a_group_stays_on_one_side(options, most_sides):
    _, rows = sides(fs.read(frame(), roles={"site": "group"}), **options)
    assert rows["group"].n_unique() == 9
    assert rows.group_by("fold", "group").agg(pl.col("side").n_unique())["side"].max() == most_sides


def test_logs_are_grouped_by_source_address(tmp_path):
    write_zeek_log(simulate_day(0), tmp_path / "day.log")
    records = fs.read(tmp_path / "day.log")
    hosts = records.meta.select("row", host=records.table["id.orig_h"])
    tested = fs.compare(records, QUICK, split="group", folds=2).folds.filter(side="test")
    assert len(tested) == len(records)
    assert tested.join(hosts, on="row").select("host", "fold").unique()["host"].is_unique().all()


def test_a_splitter_gives_its_own_folds_even_with_unlabelled_rows():
    table = planted_frame().with_columns(pl.when(pl.int_range(pl.len()) % 5 > 0).then("label"))
    splitter = cv.ShuffleSplit(4, test_size=0.2, random_state=3)
    _, rows = sides(fs.read(table), folds=splitter)
    for number, (_, test) in enumerate(splitter.split(table), 1):
        tested = rows.filter(fold=str(number), side="test")["row"] - 1
        assert set(tested) == {at for at in test if at % 5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "time"}, "needs times"),
        ({"split": "group"}, "--role COLUMN=group"),
        ({"split": "hosts"}, "Choose from auto"),
        ({"folds": cv.GroupKFold()}, "Name the groups"),
        ({"folds": [(np.arange(99), np.arange(50, 100))]}, "no row on both sides"),
        ({"folds": 2.5}, "cannot split"),
        ({"folds": cv.KFold(), "split": "random"}, "only one"),
        ({"common_features": True}, "needs a --test"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, message):
    with pytest.raises(fs.InputError, match=message):
        fs.compare(planted(100), QUICK, **options)


@pytest.mark.parametrize("split", ["time", "random"])
def test_repeats_never_narrow_an_interval(split, timed):
    once, often = (
        fs.compare(timed, QUICK, split=split, repeats=repeats)["results"][0]["intervals"]
        for repeats in (1, 5)
    )
    assert split == "random" or once == often
    assert all(often[key][0] <= low < high <= often[key][1] for key, (low, high) in once.items())


def test_a_splitter_that_repeats_its_folds_gains_no_certainty(timed):
    methods = {**QUICK, "blunt": GaussianNB(var_smoothing=3)}
    folds = list(cv.KFold(3).split(range(600)))
    once, often = (fs.compare(timed, methods, folds=folds * times) for times in (1, 5))
    widths = [np.ptp(each["results"][1]["intervals"]["detection_rate"]) for each in (once, often)]
    assert widths[1] > 0.8 * widths[0]
    assert often["paired_tests"][0]["p_value"] == pytest.approx(once["paired_tests"][0]["p_value"])


def test_the_paired_test_is_the_plain_one_with_a_wider_error():
    found = fs.compare(planted(), {**QUICK, "blunt": GaussianNB(var_smoothing=3)}, folds=4)
    right = (pl.col("label") == "normal") == (pl.col("predicted") == "normal")
    by_fold = found.predictions.group_by("method", "fold", maintain_order=True).agg(right.mean())
    plain = stats.ttest_rel(*by_fold["label"].to_numpy().reshape(2, 4)).statistic
    expected = 2 * stats.t.sf(abs(plain) / np.sqrt(1 + 4 / 3), 3)
    test = found["paired_tests"][0]
    assert (test["measure"], test["test"]) == ("accuracy", "corrected-t")
    assert test["p_value"] == pytest.approx(expected, rel=1e-3)
