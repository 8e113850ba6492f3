import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

import flowsieve as fs
from flowsieve.features.encoding import FARTHEST, MAX_LEVELS, Feature
from tests.samples import planted, planted_frame


def test_equals_scikit_learns_scalers_and_encoder():
    frame = planted_frame().select("packets", "errors", "service")
    levels = frame["service"].value_counts(sort=True)["service"].to_list()
    expected = make_column_transformer(
        (make_pipeline(FunctionTransformer(np.log1p), MinMaxScaler()), [0]),
        (MinMaxScaler(), [1]),
        (OneHotEncoder(categories=[levels], sparse_output=False), [2]),
    ).fit_transform(pd.DataFrame(frame.to_dict(as_series=False)))
    encoder = fs.RecordEncoder()
    np.testing.assert_allclose(encoder.fit_transform(frame), expected, atol=1e-6)
    assert list(encoder.get_feature_names_out()[2:]) == [f"service={level}" for level in levels]


def test_records_polars_and_pandas_give_one_matrix():
    frame = planted_frame().drop("label")
    expected = fs.RecordEncoder().fit_transform(planted())
    for table in (frame, pd.DataFrame(frame.to_dict(as_series=False))):
        np.testing.assert_array_equal(fs.RecordEncoder().fit_transform(table), expected)


def test_new_values_keep_the_width_and_stay_finite():
    encoder = fs.RecordEncoder().fit(
        pl.DataFrame({"share": [0.0, 0.2, 1.0], "kind": ["a", "a", "b"]})
    )
    new = pl.DataFrame(
        {"kind": ["z", None, "b", "a", "a"], "share": [None, np.inf, -np.inf, 2, 2.0**64]}
    )
    expected = [[0.2, 0, 0], [1, 0, 0], [0, 0, 1], [2, 1, 0], [1000, 1, 0]]
    np.testing.assert_allclose(encoder.transform(new), expected)


def test_a_column_of_distinct_values_does_not_become_a_column_each():
    frame = pl.DataFrame({"name": [f"host{number}" for number in range(5_000)]})
    assert fs.RecordEncoder().fit_transform(frame).shape == (5_000, MAX_LEVELS)


def test_a_missing_or_retyped_column_is_named():
    encoder = fs.RecordEncoder().fit(planted())
    with pytest.raises(fs.InputError, match="errors"):
        encoder.transform(planted_frame().drop("errors"))
    with pytest.raises(fs.InputError, match="errors"):
        encoder.transform(planted_frame().with_columns(errors=pl.lit("many")))


def test_a_category_of_digits_matches_when_read_as_numbers():
    encoder = fs.RecordEncoder().fit(pl.DataFrame({"port": ["80", "80", "ftp"]}))
    assert encoder.transform(pl.DataFrame({"port": [80.0]})).tolist() == [[1, 0]]


@pytest.mark.parametrize("flags", [[0.0, -0.0], [-0.0, 0.0]])
def test_minus_zero_is_the_category_zero_in_any_order(flags):
    assert Feature("flag", levels=("1", "0")).code(pl.Series(flags)).tolist() == [1, 1]


def test_leads_a_pipeline_on_records():
    train, test = planted(), planted(seed=1)
    pipeline = make_pipeline(fs.RecordEncoder(), LogisticRegression()).fit(train, train.is_attack)
    assert pipeline.score(test, test.is_attack) > 0.9


@pytest.mark.parametrize("logged", [True, False])
def test_a_number_is_scaled_by_the_formula_whether_or_not_it_is_a_small_count(logged):
    raw = np.r_[np.arange(-3, 5_000), 0.5, 4095.5, -2.5, 1e300, -1e300]
    seen = np.sign(raw) * np.log1p(np.abs(raw)) if logged else raw
    feature = Feature("size", logged=logged, low=1.0, span=8.0, median=0.25)
    expected = ((seen - 1) / 8).clip(-FARTHEST, FARTHEST).astype(np.float32)
    np.testing.assert_allclose(feature.code(pl.Series(raw)), expected, rtol=1e-6)
    assert feature.code(pl.Series([None, np.nan, np.inf, -np.inf])).tolist() == [0.25, 0.25, 1, 0]
