"""Azure's NSG and virtual network flow logs, whose records are tuples inside nested JSON."""

from collections.abc import Iterator

import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.flows.layout import FlowLog, Layout, observer
from flowsieve.readers.lines import count_byte
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_FLOW_RECORD_BYTES

# The last five are absent in version 1 of NSG logs. "verdict" is A or D (denied) in NSG logs, and
# "state" B (begun), C (continuing) or E (ended). Virtual network logs put all four in "verdict".
_TUPLE = (
    *("start", "source", "destination", "source port", "destination port", "protocol"),
    *("direction", "verdict", "state", "packets", "bytes", "reply packets", "reply bytes"),
)
_SHORT_TUPLE = 8
_TOKEN = r'"mac(?:Address)?"\s*:\s*"[^"]*"|"flowTuples"\s*:\s*\[[^\]]*'
_UPDATE_TIMEOUT = 420
"""Seconds. An open connection is reported every five minutes, in batches of a minute."""


def is_azure(head: bytes) -> bool:
    return b'"flowTuples"' in head[:16384] and head.lstrip().startswith((b"{", b"["))


def _read(source: Source) -> Iterator[pl.DataFrame]:
    """Finds the tuples by pattern: an hour is one JSON value, and may be cut anywhere."""
    rest, mac, damage, depth = b"", None, None, 0
    while True:
        try:
            block = source.stream.read1()
        except InputError as error:
            block, damage = b"", error
        text, depth = rest + block, depth + count_byte(block, "{") - count_byte(block, "}")
        end = text.rfind(b"]") if block else len(text)
        if end > 0:
            tuples, mac = _tuples(text[:end], mac)
            yield tuples
        rest = text[max(end, 0) :]
        if len(rest) > MAX_FLOW_RECORD_BYTES:
            raise InputError(f"{source.name}: the JSON is damaged.")
        if not block:
            break
    if damage or depth:
        raise damage or InputError(f"{source.name}: the JSON is cut short or damaged.")


def _tuples(text: bytes, mac: str | None) -> tuple[pl.DataFrame, str | None]:
    """The tuples in some JSON, and the network interface that was named last."""
    tokens = pl.Series([text.decode(errors="replace")]).str.extract_all(_TOKEN)[0].to_frame("text")
    is_mac = pl.col("text").str.starts_with('"mac')
    named = pl.when(is_mac).then(pl.col("text").str.extract(r'"([^"]*)"$')).forward_fill()
    tokens = tokens.with_columns(interface=named.fill_null(pl.lit(mac, pl.String)))
    listed = pl.col("text").str.slice(len('"flowTuples"')).str.extract_all(r'"[^"]*"')
    cells = pl.col("text").str.strip_chars('"').str.split(",")
    count = pl.col("cells").list.len()
    is_whole = count.is_in((_SHORT_TUPLE, len(_TUPLE)))
    tuples = (
        tokens.filter(~is_mac)
        .with_columns(listed)
        .explode("text")
        .drop_nulls("text")
        .with_columns(cells=cells)
        .select(
            "interface",
            *(
                pl.col("cells").list.get(place, null_on_oob=True).alias(name)
                for place, name in enumerate(_TUPLE)
            ),
            fault=pl.when(~is_whole).then(pl.format("a flow tuple has {} fields", count)),
        )
    )
    return tuples, tokens["interface"][-1] if tokens.height else mac


def _prepare(flows: pl.DataFrame) -> pl.DataFrame:
    """A connection's first tuple has no counts, and each later one those since the last."""
    return flows.with_columns(pl.col(_TUPLE[-4:]).replace("", "0").fill_null("0"))


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    verdict, state = pl.col("verdict"), pl.col("state")
    return flows.with_columns(
        pl.when(state.is_not_null()).then(pl.col(_TUPLE[-4:])).otherwise(float("nan")),
        observer=observer(flows, "interface", "direction"),
        role=1,
        opens=verdict.is_in(("B", "D")) | (state.fill_null("B") == "B"),
        dropped=verdict == "D",
        timeout=_UPDATE_TIMEOUT,
    )


AZURE = FlowLog(Layout("azure", {}, (), _interpret, "", _prepare), _read)
