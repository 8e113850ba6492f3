"""Which hours a store goes by. A few wild timestamps must not move its present or its start."""

from collections import Counter
from collections.abc import Mapping
from time import time

import polars as pl

from flowsieve.hunting.summary import Summary

MIN_RECORDS = 25
MIN_SHARE = 0.01
"""After a gap, records are believed once there are this many, and this share of a usual hour's."""
MIN_HOURS = 6
"""Or once they fall in this many hours of one day, as at a very quiet site."""

_COUNTED = {
    "channels": "connections",
    "names": "requests",
    "lookups": "requests",
    "signatures": "requests",
}


def records_by_hour(summary: Summary) -> Counter[int]:
    hours: Counter[int] = Counter()
    for name in _COUNTED.keys() & summary.keys():
        hours.update(dict(summary[name].group_by("hour").agg(pl.sum(_COUNTED[name])).iter_rows()))
    return hours


def credible_hours(hours: Mapping[int, int]) -> list[int]:
    """The hours that are no outliers, in order. `hours` maps hours since 1970 to record counts."""
    tomorrow = time() / 3_600 + 24
    past = {hour: count for hour, count in hours.items() if hour <= tomorrow} or hours
    if not past:
        return []
    usual = sum(past.values()) / len(past)
    least = max(MIN_SHARE * usual, min(MIN_RECORDS, max(past.values()) / 2))
    credible: list[int] = []
    doubted: list[int] = []
    for hour in sorted(past):
        doubted = [*(each for each in doubted if each > hour - 24), hour]
        goes_on = credible[-1:] == [hour - 1]
        if goes_on or len(doubted) >= MIN_HOURS or sum(past[each] for each in doubted) >= least:
            credible += doubted
            doubted = []
    return credible


def latest_hour(hours: Mapping[int, int]) -> int | None:
    return max(credible_hours(hours), default=None)
