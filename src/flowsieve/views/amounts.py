"""Numbers as people say them."""

from functools import lru_cache

_STEPS = {
    "bytes": ((1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " bytes")),
    "seconds": ((3600, " h"), (60, " min"), (1, " s")),
}


@lru_cache(2**15)
def amount(value: float, unit: str = "") -> str:
    """To about three digits. `unit` is "share", "bytes", "seconds", or anything else for none."""
    if abs(value) < 1e-7:  # What decoding leaves of a zero.
        value = 0.0
    if abs(value) > 1e308:
        return "infinite" if value > 0 else "minus infinite"
    if unit == "share":
        return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 0.9995 else f"{value:.0%}"
    steps = _STEPS.get(unit, ((1, ""),))
    size, suffix = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    value /= size
    return f"{value:,.0f}{suffix}" if 100 <= abs(value) < 1e15 else f"{value:.3g}{suffix}"
