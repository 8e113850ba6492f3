"""Numbering by hash, against NumPy's and Polars' own."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from flowsieve.records.factors import NAME, as_names, distinct_values, factorize, map_distinct


@pytest.mark.parametrize("stride", [1, 31])
@pytest.mark.parametrize("step", [1, 1 << 20, -(1 << 45)])
@pytest.mark.parametrize(("count", "kinds"), [(0, 1), (1, 1), (50, 3), (50_000, 100_000)])
def test_each_distinct_number_gets_one_code(count, kinds, step, stride):
    numbers = np.random.default_rng(count).integers(0, kinds, count) * step
    heads, codes = factorize(numbers, stride)
    assert sorted(numbers[heads]) == np.unique(numbers).tolist()
    assert numbers[heads][codes].tolist() == numbers.tolist()


@pytest.mark.parametrize("dtype", [pl.String, NAME])
def test_text_is_told_apart_from_null_and_the_empty_text(dtype):
    names = pl.Series("name", ["pear", None, "", "pear", "a long name of fruit"] * 40, dtype)
    distinct, places = distinct_values(names)
    assert len(distinct) == 4
    assert_series_equal(distinct[places], names)
    assert_series_equal(as_names(names), names.cast(NAME))

    def lengths(text):
        return text.cast(pl.String).str.len_chars()

    assert_series_equal(map_distinct(names, lengths), lengths(names))
