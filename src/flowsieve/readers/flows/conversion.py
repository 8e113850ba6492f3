"""Records as they were logged, to checked one-way flows with the columns of `FLOWS`."""

import re
import zlib
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from flowsieve.readers.cells import MISSING
from flowsieve.readers.connection_values import (
    A_COUNT,
    A_PORT,
    A_TIME,
    convert,
    fault,
    to_counts,
    to_ports,
)
from flowsieve.readers.flows.layout import (
    FLOWS,
    ICMP,
    ICMP6,
    IS_BROADCAST,
    REQUIRED,
    TCP,
    UDP,
    Layout,
)
from flowsieve.readers.sensors.flow_fields import ACK, SYN, is_ipv6, with_icmp_ports
from flowsieve.readers.times import is_day_first, parse_times
from flowsieve.records.factors import map_distinct

_PROTOCOLS = {
    "tcp": TCP,
    "t": TCP,
    "udp": UDP,
    "u": UDP,
    "icmp": ICMP,
    "igmp": 2,
    "gre": 47,
    "esp": 50,
    **dict.fromkeys(("icmp6", "icmpv6", "ipv6-icmp"), ICMP6),
}
_FLAG_LETTERS = "FSRPAUEC"
_PORTS = ("source port", "destination port")
_ICMP_REQUESTS, _ICMP6_REQUESTS = (8, 10, 13, 15, 17), (128, 130, 133, 135, 139, 144)
_TCP_TIMEOUT, _OTHER_TIMEOUT, _DNS_TIMEOUT = 300, 60, 10
"""Zeek's, in seconds, so that a pause parts connections alike in every source."""
_LATEST_TIME = 2.0**33
_SHEET_DAYS, _SHEET_DAY_OF_1970 = (36526, 73051), 25569
"""A spreadsheet's numbers for the years 2000 to 2099, which as seconds would all be in one day."""
_ENOUGH_TIMES = 20
"""To tell that a log's times were rounded, and are not round by chance."""
_SAMPLE = 1000
_ZERO_IF_UNSET = ("flags", "observer", "role", "opens", "dropped", "translated")


def to_flows(
    records: pl.DataFrame, layout: Layout, rows: Counter[str], counts: Counter[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The flows, and a row of `SKIPPED` for each damaged record.

    `rows` has how many records of each "file" were numbered so far, and is brought up to date.
    Lines that are not flows take no number, and are added to `counts`.
    """
    for name, dtype in (("line", pl.Int64), ("fault", pl.String)):
        if name not in records:
            records = records.with_columns(pl.lit(None, dtype).alias(name))
    if layout.prepare:
        records = layout.prepare(records)
    if "left out" in records:
        label = records["left out"].set(records["fault"].is_not_null(), None)
        counts.update(dict(label.drop_nulls().value_counts().iter_rows()))
        records = records.filter(label.is_null())
    numbers = [np.arange(0)]
    for size, file in records["file"].rle().struct.unnest().iter_rows():
        numbers.append(np.arange(size) + rows[file] + 1)
        rows[file] += size
    flows = _checked(records.with_columns(row=np.concatenate(numbers)))
    damaged = flows.filter(pl.col("fault").is_not_null()).select(
        "file", "row", "line", reason="fault"
    )
    if damaged.height:
        flows = flows.filter(pl.col("fault").is_null())
    flows = layout.interpret(_with_times(_with_icmp_ports(flows)))
    return _completed(_both_ways(flows)), damaged


def _checked(records: pl.DataFrame) -> pl.DataFrame:
    """Each column in its type, with a "fault" for each row that has an impossible value."""
    unset = (values.name for values in records if values.null_count() == len(values) > 0)
    records = records.drop(name for name in unset if name in _CONVERTERS and name not in REQUIRED)
    converted = [
        _CONVERTERS[name][0](records[name]).alias(name) for name in _CONVERTERS if name in records
    ]
    flows = records.with_columns(converted)
    faults = []
    for values in converted:
        raw, is_required = records[values.name], values.name in REQUIRED
        if values.null_count() > (0 if is_required else raw.null_count()):
            needed = pl.col("protocol").is_in((TCP, UDP)) if raw.name in _PORTS else is_required
            needed = pl.lit(needed) if isinstance(needed, bool) else needed
            faults.append(fault(raw, values, _CONVERTERS[raw.name][1], needed))
    return flows.with_columns(fault=pl.coalesce("fault", *faults)) if faults else flows


def _times(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String:
        times = parse_times(values.cast(pl.Float64) if values.dtype.is_integer() else values)
    else:
        times = parse_times(values, is_day_first(values.head(_SAMPLE)))
    if not values.dtype.is_integer() and times.is_between(*_SHEET_DAYS).all():
        times = ((times - _SHEET_DAY_OF_1970) * 86400).round()
    is_wild = ~times.is_between(0, _LATEST_TIME).fill_null(True)
    return times.set(is_wild, None) if is_wild.any() else times


def _numbers(values: pl.Series) -> pl.Series:
    return to_counts(_ungrouped(values))


def _ports(values: pl.Series) -> pl.Series:
    return to_ports(_ungrouped(values))


def _ungrouped(values: pl.Series) -> pl.Series:
    """Counts and ports are whole, so 1.234 and 1,234 are thousands, unless all end in 000."""
    if values.dtype != pl.String or not values.str.contains("[.,]").any():
        return values
    text = values.str.strip_chars()
    if text.str.contains(r"[.,]000$").all():
        return text.str.head(-4)
    is_grouped = text.str.contains(r"^[1-9]\d{0,2}(?:[.,]\d{3})+$").fill_null(False)
    return text.str.replace_all("[.,]", "").zip_with(is_grouped, text)


def _durations(values: pl.Series) -> pl.Series:
    """nfdump prints three decimals, so a comma before them is never a thousands mark."""
    is_text = values.dtype == pl.String
    return to_counts(values.str.replace(",", ".", literal=True) if is_text else values)


def _addresses(values: pl.Series) -> pl.Series:
    return convert(values.alias("id.orig_h"))


def _by_spelling(spell: Callable[[str], int | None]) -> Callable[[pl.Series], pl.Series]:
    """For a column with few distinct values."""

    def converted(distinct: pl.Series) -> pl.Series:
        words = (
            word.strip().lower().removesuffix(".0")
            for word in distinct.cast(pl.String).fill_null("")
        )
        return pl.Series(
            [None if word in MISSING else spell(word) for word in words], dtype=pl.Int16
        )

    return partial(map_distinct, work=converted)


def _protocol(word: str) -> int | None:
    """Any other name gets a number of its own past 255, which serves to pair its flows."""
    if word.isdecimal():
        return int(word) if len(word) < 4 and int(word) < 256 else None
    if not re.fullmatch(r"[a-z0-9][\w./+ -]{0,30}", word):
        return None
    return _PROTOCOLS.get(word.rstrip("."), 256 + zlib.crc32(word.encode()) % 30_000)


def _flags(word: str) -> int | None:
    """Decimal, 0x and hexadecimal, or nfdump's letters."""
    if re.fullmatch(r"\d{1,5}|0x[0-9a-f]{1,4}", word):
        return int(word, 16 if "x" in word else 10) & 0xFF
    if set(word.upper()) <= {*_FLAG_LETTERS, "."}:
        return sum(1 << _FLAG_LETTERS.index(letter) for letter in set(word.upper()) - {"."})
    return None


_CONVERTERS: dict[str, tuple[Callable[[pl.Series], pl.Series], str]] = {
    **dict.fromkeys(("start", "end", "received"), (_times, A_TIME)),
    **dict.fromkeys(("source", "destination"), (_addresses, "an address")),
    "protocol": (_by_spelling(_protocol), "a protocol"),
    **dict.fromkeys((*_PORTS, "icmp type", "icmp code"), (_ports, A_PORT)),
    **dict.fromkeys(("packets", "bytes", "reply packets", "reply bytes"), (_numbers, A_COUNT)),
    "sampling": (_numbers, A_COUNT),
    "duration": (_durations, A_COUNT),
    "flags": (_by_spelling(_flags), "a set of TCP flags"),
}


def _with_icmp_ports(flows: pl.DataFrame) -> pl.DataFrame:
    """NetFlow packs ICMP's type and code into one port. Other protocols get the ports 0."""
    has_ports = pl.col("protocol").is_in((TCP, UDP))
    sent, received = (pl.col(name).fill_null(0) for name in _PORTS)
    packed = pl.when(received > 0).then(received).when(sent > 255).then(sent).otherwise(sent * 256)
    kind, code = packed // 256, packed % 256
    if "icmp type" in flows and "icmp code" in flows:
        is_told = pl.col("icmp type") + pl.col("icmp code") > 0
        kind = pl.when(is_told).then(pl.col("icmp type") % 256).otherwise(kind)
        code = pl.when(is_told).then(pl.col("icmp code") % 256).otherwise(code)
    is_icmp = pl.col("protocol").is_in((ICMP, ICMP6))
    is_version_6 = (kind >= _ICMP6_REQUESTS[0]) | is_ipv6("source")
    flows = with_icmp_ports(flows, _PORTS, is_icmp, kind, code, is_version_6)
    return flows.with_columns(pl.when(has_ports | is_icmp).then(pl.col(_PORTS)).otherwise(0))


def _with_times(flows: pl.DataFrame) -> pl.DataFrame:
    """An end for each flow, and the `resolution` of times that were rounded."""
    start, end = pl.col("start"), pl.col("end") if "end" in flows else pl.lit(None, pl.Float64)
    if "received" in flows:  # Some exporters send no times of their own.
        start = pl.when(start > 0).then(start).otherwise(pl.col("received").fill_null(0))
    resolution = None
    first = flows["start"].head(_SAMPLE).to_numpy()
    if len(first) and not (first % 1).any():
        is_by_minute = len(np.unique(first)) >= _ENOUGH_TIMES and not (first % 60).any()
        resolution = 60.0 if is_by_minute else 1.0
    if "duration" in flows:
        # nfdump's older CSV cuts both times to the second, but not the duration.
        duration = pl.col("duration").fill_null(end - start)
        if resolution == 1:
            start = pl.max_horizontal(start, end - duration)
        end = (start + duration).round(6).clip(upper_bound=_LATEST_TIME)
    return flows.with_columns(
        start=start, end=pl.max_horizontal(start, end), resolution=pl.lit(resolution, pl.Float64)
    )


def _both_ways(flows: pl.DataFrame) -> pl.DataFrame:
    """A record that counts the reply too becomes two flows."""
    if "reply packets" not in flows or "reply bytes" not in flows:
        return flows
    replied = flows.filter(
        pl.any_horizontal(pl.col("reply packets", "reply bytes").fill_nan(0) > 0)
    )
    if replied.is_empty():
        return flows
    swapped = {"source": "destination", _PORTS[0]: _PORTS[1]}
    replies = replied.with_columns(
        **swapped,
        **{theirs: ours for ours, theirs in swapped.items()},
        packets=pl.col("reply packets").fill_null(0),
        bytes=pl.col("reply bytes").fill_null(0),
        **{"role": -pl.col("role")} if "role" in flows else {},
    )
    return pl.concat([flows, replies])


def _completed(flows: pl.DataFrame) -> pl.DataFrame:
    """Fill in what the layout left out, and what follows from the flags and the protocol."""
    flows = flows.select(
        (pl.col(name) if name in flows else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in FLOWS.items()
    ).with_columns(pl.col(_ZERO_IF_UNSET).fill_null(strategy="zero"))
    protocol, kind = pl.col("protocol"), pl.col("source port")
    flags = pl.col("flags") * (protocol == TCP)
    began = (
        (flags & (SYN | ACK) == SYN)
        | (pl.col("dropped") & (flags == 0))
        | (protocol.is_in((ICMP, ICMP6)) & kind.is_in(_ICMP_REQUESTS + _ICMP6_REQUESTS))
        | IS_BROADCAST
    )
    is_dns = (protocol == UDP) & ((kind == 53) | (pl.col("destination port") == 53))
    timeout = (
        pl.when((protocol == TCP) | pl.col("sampling").is_not_null())
        .then(_TCP_TIMEOUT)
        .when(is_dns)
        .then(_DNS_TIMEOUT)
        .otherwise(_OTHER_TIMEOUT)
    )
    return flows.with_columns(
        flags=flags.cast(pl.Int16),
        role=pl.when(began).then(1).otherwise("role").cast(pl.Int8),
        opens=pl.col("opens") | (flags & SYN > 0),
        timeout=pl.col("timeout").fill_null(timeout).cast(pl.Int32),
    )
