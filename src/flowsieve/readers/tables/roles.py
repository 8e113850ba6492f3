"""The type of a column that no layout declares, and whether it is an address, a time or an id.

Values decide. A name counts only where values cannot tell, as for a source port in a short file.
Numbers that are bookkeeping under any name are found later, by `validation.leaks`.
"""

import re

import numpy as np
import polars as pl

from flowsieve.readers.cells import to_numbers, to_symbols
from flowsieve.records.labels import name_key
from flowsieve.records.schema import SOURCE_ADDRESS, START, Column, Role
from flowsieve.validation.bookkeeping import MANY_VALUES, has_tail, quantiles

TIME, ADDRESS = "time", "address"
TYPING_ROWS = 4_096
"""Spread over the file. Text too rare to show among them is read as missing."""
RECURRING_WORDS, RECURRING_TYPOS = 3, 20
"""From this many on, cells that are not numbers are read as missing, and not as damage."""
MOST_CODES = 20
"""Numbers mixed with words are codes of a category if there are no more different ones."""
TYPO = r"^\W*\d[\d.,\s]*\w{0,3}\W*$"

_SOURCE = "(src|source|orig|origin|client)"
_TARGET = "(dst|dest|destination|resp|respon|server|remote|local)"
_HOST = "(ip|ipv[46]|h|host|addr|address|ipaddr|ipaddress)"
# The first to match decides. They match a `name_key`.
_CONTEXT_NAMES = {
    START: "ts|timestamp|(flow)?start(time|ts|date)?|stime|datetime|eventtime|timeutc"
    "|(date)?firstseen|timestamputc|time|date|frametime",
    TIME: "(flow)?end(time|ts|date)?|ltime|lastseen|timeofday|(start|end|time)offset|.+timestamp"
    "|hour|hourofday|minute|day|weekday|dayofweek|month|year",
    SOURCE_ADDRESS: f"(id|ip|ipv[46])?{_SOURCE}{_HOST}|saddr(ess)?",
    ADDRESS: f"(id|ip|ipv[46])?{_TARGET}{_HOST}|({_SOURCE}|{_TARGET}|[sd])?mac(address)?"
    f"|daddr|ip({_SOURCE}|{_TARGET})?|ipaddr(ess)?|arp(src|dst)(protoipv4|hwmac)",
    "source port": f"(l4|tcp|udp)?{_SOURCE}(port|pt)|sport|idorigp|originp",
    "id": "(flow|conn|connection|session|record|event|row|community|sample|u|uu|gu)?id",
}
_IGNORED_NAMES = {
    "a row index, or a column with no name": r"(unnamed\d*|index|idx|row|rownum(ber)?|rownames"
    r"|indexlevel\d)?",
    "a counter: in a sorted file it gives the label away": "seq|pkseqid|(tcp|udp)stream"
    "|(packet|frame)num(ber)?",
    "it describes the attack, and so gives the label away": "attack(id|desc|description|tool)",
}
_ALSO_MEASUREMENTS = re.compile("ts|time|date|start|end|hour|minute|day|id|index|idx|row|seq")
_PORT = re.compile(f"(l4|tcp|udp)?{_TARGET}?(port|pt)|ds?port|idrespp|responp")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONTEXT_VALUES = {
    ADDRESS: r"^(\d{1,3}(\.\d{1,3}){3}([:/]\d+)?|[0-9a-f]*(:[0-9a-f.]*){3,}|[0-9a-f]*::[0-9a-f]*"
    r"|[0-9a-f]{2}(-[0-9a-f]{2}){5})$",
    TIME: r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{8}t\d{4}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ,]|{_MONTH}[-/ ]+\d|(\w+,? +){{0,4}}\d\d?:\d\d(:\d\d|\.\d|$| ?[ap]m)"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?$)",
}


def column_names(names: list[str]) -> list[str]:
    """One spelling, whatever the letter case and spacing, with a number on a name's second use."""
    spelled: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        base = re.sub(r"[^\w.]+", "_", name.lower()).strip("_") or f"unnamed_{position}"
        spelled[unused_name(base, spelled)] = None
    return list(spelled)


def unused_name(base: str, taken: dict[str, None] | set[str]) -> str:
    name, use = base, 1
    while name in taken:
        use += 1
        name = f"{base}_{use}"
    return name


def column_by_name(name: str) -> Column | None:
    """The column, if its name suggests that it is no measurement."""
    key = name_key(name)
    for role, patterns in ((Role.IGNORED, _IGNORED_NAMES), (Role.CONTEXT, _CONTEXT_NAMES)):
        for meaning, pattern in patterns.items():
            if re.fullmatch(pattern, key):
                return Column(name, role, meaning)
    return Column(name, Role.CATEGORY, name, declared=True) if _PORT.fullmatch(key) else None


def infer_column(name: str, values: pl.Series, decimal: str | None) -> Column:
    """`values` come from all over the file. A column with none is a number."""
    if values.dtype.is_nested() or values.dtype == pl.Object:
        return Column(name, Role.IGNORED, "it holds lists or objects")
    named, number = column_by_name(name), Column(name, Role.NUMBER, name)
    if named is None and values.dtype.is_numeric():
        return number
    values = values.drop_nulls()
    values = values.gather_every(1 + len(values) // TYPING_ROWS)
    if named:
        may_measure = _ALSO_MEASUREMENTS.fullmatch(name_key(name))
        return number if may_measure and _is_measured(values, decimal) else named
    symbols = to_symbols(values).drop_nulls()
    numbers, bad = to_numbers(values, decimal or ".")
    if bad is None:
        is_word = len(symbols) and not numbers.count()  # Such as "none" on every row.
        return Column(name, Role.CATEGORY, name) if is_word else number
    text = to_symbols(values.filter(bad))
    if _is_numeric(numbers.drop_nulls(), text.filter(~text.str.contains(r"^[-+]?\d*,\d+$"))):
        return number
    for meaning, pattern in _CONTEXT_VALUES.items():
        if 2 * text.str.contains(pattern).sum() > len(text):
            return Column(name, Role.CONTEXT, meaning)
    if len(text) >= MANY_VALUES and text.n_unique() > 0.9 * len(text):
        return Column(name, Role.CONTEXT, "id")
    return Column(name, Role.CATEGORY, name)


def is_recurring(text: pl.Series) -> bool:
    """Whether these cells of a column of numbers are too many to be slips."""
    return len(text) >= RECURRING_TYPOS or (~text.str.contains(TYPO)).sum() >= RECURRING_WORDS


def _is_numeric(numbers: pl.Series, text: pl.Series) -> bool:
    """Whether a column with both numbers and text is one of numbers."""
    if text.is_empty():
        return True
    if not (numbers != 0).any():  # Zero is how packet tables say that a field is absent.
        return False
    if not is_recurring(text):
        words = (~text.str.contains(TYPO)).sum()
        return len(text) <= len(numbers) and words <= max(1, len(numbers) // 9)
    is_mostly_numbers = len(text) <= len(numbers) or text.n_unique() <= RECURRING_WORDS
    return is_mostly_numbers and numbers.n_unique() > MOST_CODES


def _is_measured(values: pl.Series, decimal: str | None) -> bool:
    """Whether a column named like `time` holds, say, durations: out of order, and with a tail."""
    if values.dtype.is_temporal():
        return False
    numbers, bad = to_numbers(values, decimal)
    found = numbers.drop_nulls().to_numpy()
    if bad is not None or len(found) < MANY_VALUES or not np.isfinite(found).all():
        return False
    ordered, steps = np.sort(found), np.diff(found)
    low, high = quantiles(ordered, 0.01, 0.99)
    is_unordered = min((steps > 0).sum(), (steps < 0).sum()) > 0.4 * np.count_nonzero(steps)
    return bool(is_unordered and low < 0.9 * high and low < 1e8 and has_tail(ordered))
