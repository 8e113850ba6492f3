"""Converts and validates each column of a connection, and words why a value was rejected."""

import math
import re
import socket
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from flowsieve.readers.cells import MISSING, to_numbers
from flowsieve.readers.times import parse_times
from flowsieve.records.connections import FIELDS, OUTCOME_OF_STATE
from flowsieve.records.factors import map_distinct

TYPES = {column.name: dtype for column, dtype in FIELDS if column.name != "outcome"}
ENDPOINTS = ("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
REQUIRED = ("ts", *ENDPOINTS, "proto")
A_TIME, A_PORT, A_COUNT = "a time", "a port number", "a number from 0 to 2^64"

_PROTOCOLS = {
    **dict.fromkeys(("tcp", "6"), "tcp"),
    **dict.fromkeys(("udp", "17"), "udp"),
    **dict.fromkeys(("icmp", "1", "icmp6", "icmpv6", "ipv6-icmp", "58"), "icmp"),
}
_IPV4_INSIDE = bytes(10) + b"\xff\xff"
_ADDRESSES_KEPT = 1 << 16
"""Spellings remembered from one batch to the next: about 15 MB."""
_TEXT = pl.String()
_LATEST_SECOND = 1e11 - 1
"""A larger time is in milliseconds or less."""


def convert(values: pl.Series, text: pl.DataType = _TEXT) -> pl.Series:
    """The column that `values` is named for. A value that makes no sense becomes null.

    Addresses and other words that repeat get the type `text`.
    """
    match values.name:
        case "ts":
            is_ready = values.dtype == pl.Float64 and not math.isnan(values.sum())
            if is_ready and _lies_within(values, _LATEST_SECOND):
                return values
            return parse_times(values).alias("ts")
        case "uid":
            return values.cast(pl.String)
        case "id.orig_h" | "id.resp_h":
            return map_distinct(values, lambda distinct: _addresses(distinct).cast(text))
        case "id.orig_p" | "id.resp_p":
            return to_ports(values)
        case "proto":
            return respelled(values, protocol_name, text)
        case "service":
            return respelled(values, _service, text)
        case "conn_state":
            return respelled(values, _state, text)
    return to_counts(values)


def to_counts(values: pl.Series, most: float = 2.0**64, decimal: str | None = ".") -> pl.Series:
    numbers, _ = to_numbers(values, decimal)
    if _lies_within(numbers, most):
        return numbers
    return numbers.set(~numbers.is_between(0, most).fill_null(True), None)


def respelled(
    values: pl.Series, spell: Callable[[str], str | None], text: pl.DataType = _TEXT
) -> pl.Series:
    """Apply `spell` to each distinct value of a column that has few."""
    return map_distinct(values, lambda distinct: _spelled(distinct, spell).cast(text))


def protocol_name(text: str) -> str | None:
    name = text.strip().lower()
    name = (name.lstrip("0") or "0") if name.isdigit() else name  # Suricata pads numbers: "006".
    return None if name in MISSING else _PROTOCOLS.get(name, "unknown_transport")


def find_faults(table: pl.DataFrame, raw: dict[str, pl.Series]) -> pl.Series | None:
    """Why each row of converted columns cannot be used, or None if they all can."""
    faults = []
    for name in (name for name in TYPES if name in raw and name != "service"):
        if table[name].null_count() == (0 if name in REQUIRED else raw[name].null_count()):
            continue
        expected = {"ts": A_TIME, "conn_state": "a Zeek state"}.get(name, A_COUNT)
        needed = pl.lit(name in REQUIRED)
        if TYPES[name] == pl.Int32:
            has_ports = "proto" in table and table["proto"].is_in(("tcp", "udp"))
            expected, needed = A_PORT, pl.lit(has_ports)
        faults.append(fault(raw[name], table[name], expected, needed))
    reasons = pl.select(pl.coalesce(faults)).to_series() if faults else None
    return None if reasons is None or reasons.null_count() == len(reasons) else reasons


def fault(raw: pl.Series, converted: pl.Series, expected: str, needed: pl.Expr) -> pl.Expr:
    """For each value that did not convert, the reason; none for an unset one that is not needed."""
    text = pl.lit(raw.cast(pl.String).str.strip_chars())
    is_set = text.is_not_null() & ~text.str.to_lowercase().is_in(MISSING)
    wrong = '"' + text.str.strip_suffix(".0").str.head(40) + f'" in {raw.name} is not {expected}'
    reason = pl.when(is_set).then(wrong).when(needed).then(pl.lit(f"{raw.name} is missing"))
    return pl.when(pl.lit(converted.is_null())).then(reason)


def _lies_within(numbers: pl.Series, most: float) -> bool:
    low, high = numbers.min(), numbers.max()
    return (
        isinstance(low, int | float) and isinstance(high, int | float) and 0 <= low <= high <= most
    )


def to_ports(values: pl.Series) -> pl.Series:
    if values.dtype.is_integer() and _lies_within(values, 65535):
        return values.cast(pl.Int32)
    numbers = to_counts(values, 65535)
    return numbers.set((numbers != numbers.floor()).fill_null(False), None).cast(pl.Int32)


def _spelled(values: pl.Series, spell: Callable[[str], str | None]) -> pl.Series:
    old = values.cast(pl.String).to_list()
    return pl.Series([None if text is None else spell(text) for text in old], dtype=pl.String)


def _state(text: str) -> str | None:
    state = text.strip().upper()
    return state if state in OUTCOME_OF_STATE else None


def _service(text: str) -> str | None:
    """Zeek lists a connection's services in no fixed order, and some exporters as JSON."""
    names = (name.strip().lower() for name in re.split(r"""[,\[\]"']""", text))
    return ",".join(sorted(name for name in names if name not in MISSING)) or None


def _addresses(values: pl.Series) -> pl.Series:
    """Only the values that are not plainly IPv4 are looked at, and most logs have few."""
    text = values.cast(pl.String)
    places = (~text.str.contains(r"^[0-9.]+$")).arg_true()
    return text.clone().scatter(places, _spelled(text[places], _address)) if len(places) else text


@lru_cache(maxsize=_ADDRESSES_KEPT)
def _address(text: str) -> str | None:
    """One spelling for each address. Other text, such as a masked address, is left as it is."""
    text = text.strip()
    try:
        packed = socket.inet_pton(socket.AF_INET6, text.strip("[]"))
    except (OSError, ValueError):
        return None if text.lower() in MISSING else text
    if packed.startswith(_IPV4_INSIDE):
        return socket.inet_ntop(socket.AF_INET, packed[-4:])
    return socket.inet_ntop(socket.AF_INET6, packed)
