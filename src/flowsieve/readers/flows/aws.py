"""AWS VPC flow logs: from S3 with a header, from CloudWatch without one, and its exports."""

import re
from collections.abc import Iterator

import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.damage import Unusable
from flowsieve.readers.flows.delimited import Header, split_records
from flowsieve.readers.flows.layout import FlowLog, Layout, observer
from flowsieve.readers.lines import whole_lines
from flowsieve.readers.sensors.flow_fields import ACK, SYN
from flowsieve.readers.splitting import text_lines

_DEFAULT_FIELDS = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "
    "start end action log-status"
)
_DEFAULT_RECORD = r"\b2 [a-z0-9]+ eni-[0-9a-z]+(?: [^ ]+){10} (?:OK|NODATA|SKIPDATA)\b"
_ANY_RECORD = re.compile(rb"\beni-[0-9a-f]{8,17} .*\b(?:ACCEPT|REJECT|OK|NODATA)\b")
_NOT_A_RECORD = r'^\D*$|^\s*"(?:\w+Id|\w+Name|\w+Token|timestamp|ingestionTime)"\s*:[^{]*$'
"""A header, an empty row, or another key of the JSON that `aws logs` prints."""
_LEFT_OUT = {
    "NODATA": "NODATA rows left out (an interface had no traffic)",
    "SKIPDATA": "SKIPDATA rows left out (AWS lost some flows)",
}
_SHORT_INTERVAL, _LONG_INTERVAL = 60.0, 600.0
"""The two aggregation intervals on offer. A record's times may each be a minute out."""


def _headerless(line: bytes) -> list[str] | None:
    is_default = re.fullmatch(_DEFAULT_RECORD.encode(), line.strip())
    return _DEFAULT_FIELDS.split() if is_default else None


def _prepare(flows: pl.DataFrame) -> pl.DataFrame:
    if "status" not in flows or (flows["status"].cast(pl.String) == "OK").all():
        return flows
    status = pl.col("status").cast(pl.String).str.strip_chars().str.to_uppercase()
    return flows.with_columns(status.replace_strict(_LEFT_OUT, default=None).alias("left out"))


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    is_long = pl.col("end") - pl.col("start") > 2 * _SHORT_INTERVAL
    columns = {
        "observer": observer(flows, "interface", "direction"),
        "resolution": pl.when(is_long).then(_LONG_INTERVAL).otherwise(_SHORT_INTERVAL),
    }
    if "action" in flows:
        action = pl.col("action").cast(pl.String)
        columns["dropped"] = action.str.starts_with("R") | action.str.starts_with("r")
    if "flags" in flows:
        # AWS logs ACK only where it came with SYN, which the server alone sends.
        columns["role"] = pl.when(pl.col("flags") & (SYN | ACK) == SYN | ACK).then(-1).otherwise(0)
    return flows.with_columns(**columns)


AWS_VPC = Layout(
    "aws-vpc",
    {
        "start": "start",
        "end": "end",
        # Behind a NAT gateway or on a secondary address, srcaddr is the interface's own address.
        "source": "pkt-srcaddr srcaddr",
        "destination": "pkt-dstaddr dstaddr",
        "source port": "srcport",
        "destination port": "dstport",
        "protocol": "protocol",
        "packets": "packets",
        "bytes": "bytes",
        "flags": "tcp-flags",
        "interface": "interface-id tgw-attachment-id",
        "direction": "flow-direction",
        "action": "action",
        "status": "log-status",
    },
    (
        "log-status",
        "pkt-srcaddr",
        "interface-id srcaddr",
        "account-id srcaddr",
        "srcaddr dstaddr start end",
        "srcaddr dstaddr action",
    ),
    _interpret,
    "Create the flow log with these in its format.",
    _prepare,
    _headerless,
)


def is_export(head: bytes) -> bool:
    """Whether records stand inside other text, as in the console's CSV."""
    return b"eni-" in head[:4096] and _ANY_RECORD.search(head, 0, 8192) is not None


def _read_export(source: Source) -> Iterator[pl.DataFrame]:
    header, done = Header(AWS_VPC, " ", _DEFAULT_FIELDS.split()), 0
    for chunk in whole_lines(source):
        lines = text_lines(chunk).to_frame("text").with_row_index("line", done + 1)
        done += lines.height
        found = (
            lines.with_columns(record=pl.col("text").str.extract_all(_DEFAULT_RECORD))
            .explode("record", empty_as_null=True)
            .filter(pl.col("record").is_not_null() | ~pl.col("text").str.contains(_NOT_A_RECORD))
        )
        if found.height:
            text = found["record"].fill_null("damaged").str.join("\n").item() + "\n"
            flows = split_records(header, source.name, text.encode(), found["line"].to_numpy())
            fault = pl.when(pl.lit(found["record"].is_null())).then(pl.lit("not a whole record"))
            yield flows.with_columns(pl.col("line").cast(pl.Int64), fault=fault)


def export_log(file: str, head: bytes) -> FlowLog:
    if not re.search(_DEFAULT_RECORD.encode(), head):
        raise Unusable(
            f"{file}: these AWS flow records have custom fields, and no header that names them. "
            "Keep only the records, under a first line such as `interface-id srcaddr dstaddr "
            "srcport dstport protocol packets bytes start end`, in the flow log's own order."
        )
    return FlowLog(AWS_VPC, _read_export)
