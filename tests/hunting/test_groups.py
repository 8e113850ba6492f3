"""`Groups` against the same figures worked out row by row."""

from collections import defaultdict
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
import pytest

from flowsieve.hunting.groups import Groups, alphabetical, distinct_values

KEYS = ("name", "wide", "wider")


def random_rows(count):
    """Together the keys span more than 64 bits, and two of them have nulls."""
    random = np.random.default_rng(count)

    def among(*values):
        return [values[place] for place in random.integers(len(values), size=count)]

    return pl.DataFrame(
        {
            "name": among("z.example", "a.example", None),
            "wide": among(-(2**50), 0, 2**50, None),
            "wider": among(7, 2**62),
            "value": random.integers(0, 12, count),
            "listed": among([3, 1, 3], [9, None], [2], [8, 7, 6, 5]),
        },
        {"name": pl.Categorical, **dict.fromkeys(("wide", "wider", "value"), pl.Int64)}
        | {"listed": pl.List(pl.Int64)},
    )


@pytest.mark.parametrize("count", [0, 1, 30, 2_000])
def test_each_figure_is_that_of_the_rows_with_its_keys(count):
    rows, members = random_rows(count), defaultdict(list)
    for place, row in enumerate(rows.iter_rows(named=True)):
        members[tuple(row[key] for key in KEYS)].append((row["value"], place, row["listed"]))
    groups = Groups(rows.with_columns(low="value", high="value", bits="value"), KEYS)
    found = groups.totals(["value"], ["low"], ["high"], ["bits"]).with_columns(
        least=groups.least(rows["value"]),
        values=groups.smallest("value", 3).list.sort(),
        items=groups.smallest("listed", 4, distinct=True).list.drop_nulls().list.sort(),
    )
    assert found.height == len(members)
    for row in found.iter_rows():
        values, _, lists = zip(*members[row[:3]], strict=True)
        assert row[3:] == (
            *(sum(values), min(values), max(values), reduce(or_, values)),
            min(members[row[:3]])[1],
            sorted(values)[:3],
            sorted(set().union(*lists) - {None})[:4],
        )


def test_distinct_values_and_their_order():
    names = pl.Series(["pear", None, "apple", "pear", "fig"], dtype=pl.Categorical)
    distinct, places = distinct_values(names)
    assert len(distinct) == 4
    assert distinct.gather(places).to_list() == names.to_list()
    assert alphabetical(names.drop_nulls()).to_list() == [3, 1, 3, 2]
