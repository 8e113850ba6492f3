"""Google Cloud's VPC flow logs, from Cloud Logging or a sink."""

import polars as pl

from flowsieve.readers.flows.layout import TCP, Layout, observer

_NOMINAL_SAMPLING = 30.0
"""Google varies the rate with load, does not log it, and has already scaled the counts."""
_IPV4_HEADER, _IPV6_HEADER, _TCP_HEADER, _OTHER_HEADER = 20, 40, 20, 8


def _prepare(flows: pl.DataFrame) -> pl.DataFrame:
    """Counts of zero are left out of an entry, as are those of a mere connection event."""
    return flows.with_columns(pl.col("packets", "bytes").cast(pl.String).fill_null("0"))


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    """Google counts payload alone, so the shortest headers are added to each packet."""
    is_ipv6 = pl.col("source").str.contains(":", literal=True)
    headers = pl.when(is_ipv6).then(_IPV6_HEADER).otherwise(_IPV4_HEADER)
    headers += pl.when(pl.col("protocol") == TCP).then(_TCP_HEADER).otherwise(_OTHER_HEADER)
    dropped = (
        pl.col("disposition").cast(pl.String) == "DROPPED" if "disposition" in flows else False
    )
    return flows.with_columns(
        payload="bytes",
        bytes=pl.col("bytes") + pl.col("packets") * headers,
        observer=observer(flows, "reporter"),
        sampling=_NOMINAL_SAMPLING,
        dropped=dropped,
    )


GCP_VPC = Layout(
    "gcp",
    {
        "start": "start_time",
        "end": "end_time",
        "source": "connection.src_ip",
        "destination": "connection.dest_ip",
        "source port": "connection.src_port",
        "destination port": "connection.dest_port",
        "protocol": "connection.protocol",
        "packets": "packets_dropped packets_sent",
        "bytes": "bytes_dropped bytes_sent",
        "reporter": "reporter",
        "disposition": "disposition",
    },
    ("connection.src_ip", "reporter bytes_sent"),
    _interpret,
    "Export whole entries of the vpc_flows log.",
    _prepare,
    supplies=("orig_bytes", "resp_bytes"),
)
