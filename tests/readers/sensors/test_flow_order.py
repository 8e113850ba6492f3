import numpy as np
import pytest

from flowsieve.readers.sensors.flow_order import by_key_and_time, differs, stable_order

RANDOM = np.random.default_rng(0)
VALUES = {
    "none": np.zeros(0),
    "equal": np.ones(9),
    "times with ties": 1.7e9 + RANDOM.integers(0, 300, 2000) / 8,
    "either sign": RANDOM.normal(size=2000),
    "hashes": RANDOM.choice(RANDOM.integers(0, 2**64, 500, np.uint64), 2000),
    "apart only in the low bits": np.append(RANDOM.integers(0, 9, 2000, np.uint64), ~np.uint64(0)),
}


@pytest.mark.parametrize("name", VALUES)
def test_the_order_is_numpys_stable_one(name):
    values = VALUES[name]
    assert np.array_equal(stable_order(values), np.argsort(values, kind="stable"))


def test_where_runs_begin():
    assert differs(np.array([4, 4, 7])).tolist() == [True, False, True]
    assert differs(np.zeros(0)).tolist() == []


@pytest.mark.parametrize("arrange", [np.sort, np.copy])
def test_by_key_and_then_time(arrange):
    keys, times = VALUES["hashes"], arrange(VALUES["times with ties"])
    assert np.array_equal(by_key_and_time(keys, times), np.lexsort((times, keys)))
