"""Counts, sizes and spans of time, rounded as an analyst would say them."""

from collections.abc import Iterable


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def size(count: float) -> str:
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= factor:
            return f"{_rounded(count / factor)} {unit}"
    return counted(count, "byte")


def span(seconds: float) -> str:
    for unit, factor, least in (("days", 86_400, 3), ("h", 3_600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * factor:
            return f"{_rounded(seconds / factor)} {unit}"
    return f"{_rounded(seconds)} s"


def listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
