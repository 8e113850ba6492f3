"""Lengths of time as users write them: 30d, 12h, 2w."""

import re

from flowsieve.records.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}
_LENGTH = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)")


def parse_duration(text: str, option: str) -> float:
    """In seconds. A bare number is refused, as its unit would be a guess."""
    found = _LENGTH.fullmatch(str(text).strip().lower())
    if not found or not float(found[1]):
        raise InputError(f'{option} takes a length of time such as 30d, 12h or 15m, not "{text}".')
    return float(found[1]) * _SECONDS[found[2][0]]
