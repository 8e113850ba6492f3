"""The usual spellings of times, to seconds since 1970 UTC. A time with no zone is UTC."""

import re
from datetime import date

import numpy as np
import polars as pl

from flowsieve.records.errors import InputError
from flowsieve.records.limits import LAST_TIME

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO_FORMS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_FIXED_WIDTH = re.compile(
    r"\d{4}([-/])\d\d\1\d\d([ T])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}|\d{9}))?"
    r"(Z?|([+-])([01]\d):?([0-5]\d))"
)
_YEAR_1000 = -30_610_224_000
"""In seconds. Polars accepts a shorter year, but among those of four digits it is damage."""
_UNIT_LIMITS, _PER_SECOND = (1e11, 1e14, 1e17), np.array([1, 1e3, 1e6, 1e9])
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    r"(?<middle>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<last>\d{1,4})"
    r"(?:(?<gap>[t_:, ]+| at )(?<hour>\d\d?):(?<minute>\d\d)"
    r"(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?\s*(?<half>[ap]m)?)?"
    r"\s*(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)"


def parse_times(values: pl.Series, day_first: bool | None = None) -> pl.Series:
    """Null where a value is no time, or is as unclear as 01/02/2024 without `day_first`."""
    if isinstance(values.dtype, pl.Datetime | pl.Date):
        return _seconds(values.dt.epoch("us"))
    if values.dtype.is_float():
        return _from_epoch(values.cast(pl.Float64))
    text = values.cast(pl.String)
    if (times := _from_fixed_width(text)) is None:
        return _from_any_text(text, day_first)
    if times.null_count() > text.null_count():
        left = (times.is_null() & text.is_not_null()).arg_true()
        times = times.scatter(left, _from_any_text(text[left], day_first))
    is_cut = times < _YEAR_1000
    return times.set(is_cut.fill_null(False), None) if is_cut.any() else times


def is_day_first(values: pl.Series) -> bool | None:
    """Whether dates such as 13/02/2024 put the day first; None if no value shows it."""
    parts = values.cast(pl.String).str.extract_groups(r"^\s*(\d\d?)[-/](\d\d?)[-/]").struct.unnest()
    first, middle = ((part.cast(pl.Int32, strict=False) > 12).any() for part in parts)
    return None if first == middle else first


def parse_moment(value: str | float | date | None) -> float | None:
    """The value of --since or --until."""
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, date) else str(value)
    # Four digits are more likely meant as a year than as the first hours of 1970.
    is_year = isinstance(value, str) and len(text) == 4 and text.isdigit()
    moment = parse_times(pl.Series([f"{text}-01-01" if is_year else text]))[0]
    if moment is None:
        raise InputError(
            f'"{text}" is not a clear time. Write it like 2024-04-19, "2024-04-19 13:30" or '
            "2024-04-19T13:30:00+02:00, or as seconds since 1970."
        )
    return float(moment)


def _from_fixed_width(text: pl.Series) -> pl.Series | None:
    """The times that are spelled like the first, if that is in a form that logs use.

    Polars reads a form six times faster if all its parts have a fixed width and it has no zone.
    The zone is therefore matched as plain text.
    """
    if not (found := _FIXED_WIDTH.fullmatch(str(text.first(ignore_nulls=True)))):
        return None
    mark, gap, digits, zone, sign, hours, minutes = found.groups()
    fraction = f".%{len(digits)}f" if digits else ""
    ahead = int(sign + hours) * 60 + int(sign + minutes) if sign else 0
    return _from_iso(text, f"%Y{mark}%m{mark}%d{gap}%H:%M:%S{fraction}{zone}", ahead)


def _from_any_text(text: pl.Series, day_first: bool | None) -> pl.Series:
    text = text.str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    if (numbers.is_between(19e6, 21e6) | numbers.is_between(19e12, 21e12)).any():
        numbers = _punctuated(text).cast(pl.Float64, strict=False)
    times = _from_epoch(numbers)
    if times.null_count() > text.null_count():
        first = text.filter(times.is_null()).drop_nulls().head(1)
        for form in _ISO_FORMS:
            if first.str.contains(r"^\d{4}-").all() and not _from_iso(first, form).has_nulls():
                times = times.fill_null(_from_iso(text, form))
                break
    if len(left := (times.is_null() & text.is_not_null()).arg_true()):
        times = times.scatter(left, _from_parts(text[left], day_first))
    return times


def _seconds(microseconds: pl.Series) -> pl.Series:
    return pl.Series(microseconds.to_numpy() / 1e6, nan_to_null=True)


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds and nanoseconds differ by their size."""
    raw = numbers.to_numpy()
    low, high = np.searchsorted(_UNIT_LIMITS, [raw.min(initial=np.inf), raw.max(initial=0)])
    is_one_unit = low == high and not np.isnan(raw).any()
    seconds = raw / _PER_SECOND[low if is_one_unit else np.searchsorted(_UNIT_LIMITS, raw)]
    return pl.Series(np.where(np.abs(seconds) <= LAST_TIME, seconds, np.nan), nan_to_null=True)


def _from_iso(text: pl.Series, form: str, minutes_ahead: int = 0) -> pl.Series:
    moments = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return _seconds(moments.to_physical() - minutes_ahead * 60_000_000)


def _punctuated(text: pl.Series) -> pl.Series:
    """20240419 and 20240419133000, with the usual marks put in."""
    text = text.str.replace(_COMPACT + "$", "$1-$2-$3")
    return text.str.replace(_COMPACT + r"[tT]?(\d\d)(\d\d)(\d\d)Z?$", "$1-$2-$3 $4:$5:$6")


def _from_parts(text: pl.Series, day_first: bool | None) -> pl.Series:
    def number(name: str) -> pl.Expr:
        month = pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(month)

    def clock(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    first, middle, last = number("first"), number("middle"), number("last")
    is_year_first = pl.col("first").str.contains(r"^\d{4}$")
    is_day_first = (
        pl.when(pl.col("first").str.contains("[a-z]"))
        .then(False)
        .when(pl.col("middle").str.contains("[a-z]") | (pl.col("mark") == ".") | (first == middle))
        .then(True)
        .when(pl.lit(day_first is None) & ((first > 12) | (middle > 12)))
        .then(first > 12)
        .otherwise(pl.lit(day_first, pl.Boolean))
    )
    year = pl.when(last < 69).then(last + 2000).when(last < 100).then(last + 1900).otherwise(last)
    day = (
        pl.when(is_year_first)
        .then(pl.format("{}-{}-{}", first, middle, last))
        .when(is_day_first)
        .then(pl.format("{}-{}-{}", year, middle, first))
        .when(~is_day_first)
        .then(pl.format("{}-{}-{}", year, first, middle))
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(clock("hour")).otherwise(clock("hour") % 12)
    hour += (half == "pm").fill_null(False) * 12
    zone = (clock("zone_hour") * 60 + clock("zone_minute")) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    microseconds = (
        day.str.to_date("%Y-%m-%d", strict=False).dt.epoch("us")
        + ((hour * 60 + clock("minute") - zone) * 60 + clock("second")) * 1_000_000
        + fraction.fill_null(0)
    )
    is_clock = (clock("hour") <= 24) & (clock("minute") < 60) & (clock("second") <= 60)
    # In syslog's "Nov 14 22:13:20", 22 is no year.
    is_clock &= pl.col("gap").ne_missing(":") | (pl.col("last").str.len_bytes() == 4)
    parts = _punctuated(text).str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    return _seconds(parts.select(pl.when(is_clock).then(microseconds)).to_series())
