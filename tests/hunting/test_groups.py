"""`Groups` against the same figures worked out row by row."""

from collections import defaultdict
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowsieve.hunting.groups import Groups, alphabetical
from flowsieve.hunting.joins import extended, is_among, joined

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


def test_lists_of_more_groups_than_fit_beside_their_values_in_one_number():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"key": random.integers(0, 300_000, 400_000)})
    rows = rows.with_columns(value=random.integers(0, 1 << 48, len(rows)))
    groups = Groups(rows, ["key"])
    found = groups.totals().with_columns(groups.smallest("value", 2))
    expected = rows.group_by("key").agg(pl.col("value").sort().head(2))
    assert found.sort("key").equals(expected.sort("key"))


def test_names_are_ranked_by_their_text():
    names = pl.Series(["pear", "apple", "pear", "fig"], dtype=pl.Categorical)
    assert alphabetical(names).to_list() == [3, 1, 3, 2]


def test_joins_give_the_rows_of_polars_own():
    rows, others = random_rows(300), random_rows(30).select(*KEYS, found="value")
    for join, how in ((joined, "inner"), (extended, "left")):
        expected = rows.join(others, on=KEYS, how=how)
        assert_frame_equal(join(rows, others, KEYS), expected, check_row_order=False)
    assert rows.filter(is_among(rows, others, KEYS)).equals(
        rows.join(others, on=KEYS, how="semi", maintain_order="left")
    )
