"""Counts, sizes, spans of time and lists, as people say them."""

from collections.abc import Iterable
from functools import lru_cache

_UNITS = {
    "bytes": (("TB", 1e12, 1), ("GB", 1e9, 1), ("MB", 1e6, 1), ("kB", 1e3, 1), ("bytes", 1, 0)),
    "seconds": (("days", 86_400, 3), ("h", 3_600, 1.5), ("min", 60, 1.5), ("s", 1, 0)),
}
"""Each unit, its size, and the least number of it that is shown: 72 s rather than 1.2 min."""


@lru_cache(2**15)
def amount(value: float, unit: str = "", digits: int = 3) -> str:
    """`unit` is "share", "bytes", "seconds", or anything else for none."""
    if abs(value) < 1e-7:  # What decoding leaves of a zero.
        value = 0.0
    if abs(value) > 1e308:
        return "infinite" if value > 0 else "minus infinite"
    if unit == "share":
        return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 0.9995 else f"{value:.0%}"
    fitting = (step for step in _UNITS.get(unit, ()) if abs(value) >= step[1] * step[2])
    name, factor, _ = next(fitting, ("", 1, 0))
    value /= factor
    number = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
    return f"{number} {name}".rstrip()


def size(count: float) -> str:
    return amount(count, "bytes", 2) if count >= 1e3 else counted(count, "byte")


def span(seconds: float) -> str:
    return amount(seconds, "seconds", 2)


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last
