from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsieve import InputError
from flowsieve.readers.times import is_day_first, parse_moment, parse_times

MOMENT = datetime(2024, 4, 19, 13, 30, tzinfo=UTC).timestamp()
SPELLINGS = [
    "2024-04-19T13:30:00Z",
    "2024-04-19 13:30",
    " 2024-04-19 13:30:00.000 UTC ",
    "2024-04-19T15:30:00.000000+0200",
    "2024-04-19 08:00:00-05:30",
    "2024/04/19 13:30:00",
    "19.04.2024 13:30",
    "19/04/2024 13:30:00",
    "4/19/24 1:30 PM",
    "19 April 2024, 13:30",
    "Apr 19, 2024 1:30:00 pm",
    "Fri, 19 Apr 2024 13:30:00 GMT",
    "19/Apr/2024:15:30:00 +0200",
    "20240419T133000Z",
    "20240419133000",
    "1713533400",
    "1713533400000",
    "1.7135334e15",
    "1713533400000000000",
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_each_spelling_alone(text):
    assert parse_moment(text) == MOMENT


def test_a_value_is_read_the_same_whatever_stands_beside_it():
    for column in (SPELLINGS, SPELLINGS[::-1], ["1713533400"] * 200 + SPELLINGS):
        assert set(parse_times(pl.Series(column))) == {MOMENT}


@pytest.mark.parametrize("first", SPELLINGS[:6])
def test_the_first_values_form_and_zone_are_not_forced_on_the_rest(first):
    times = parse_times(pl.Series([None, first, "2024-04-19T14:30:00.000000+0100", *SPELLINGS]))
    assert set(times[1:]) == {MOMENT}


def test_a_year_that_was_cut_is_no_time():
    times = parse_times(pl.Series(["2024/04/19 13:30:00", "24/04/19 13:30:00"]))
    assert times.to_list() == [MOMENT, None]


def test_dates_years_and_objects():
    midnight = MOMENT - 13.5 * 3600
    assert {parse_moment(day) for day in ("2024-04-19", "20240419", date(2024, 4, 19))} == {
        midnight
    }
    assert parse_moment(datetime(2024, 4, 19, 13, 30)) == parse_moment(MOMENT) == MOMENT
    assert parse_moment("2024") == datetime(2024, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text", ["01/02/2024", "yesterday", "2024-02-30", "2024-04-19 25:61", "inf"]
)
def test_unclear_times_are_refused(text):
    with pytest.raises(InputError, match="not a clear time"):
        parse_moment(text)


def test_one_telling_date_settles_the_order_of_the_rest():
    dates = pl.Series(["01/02/2024", "13/02/2024"])
    assert is_day_first(dates) is True
    assert is_day_first(pl.Series(["01/02/2024", "02/13/2024"])) is False
    assert is_day_first(dates.head(1)) is None
    assert parse_times(dates, True)[0] == datetime(2024, 2, 1, tzinfo=UTC).timestamp()


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%d.%m.%Y %H:%M:%S,%f", "%b %d, %Y %I:%M:%S.%f %p"]),
)
def test_agrees_with_the_standard_library(moment, form):
    assert parse_moment(moment.strftime(form)) == moment.timestamp()
