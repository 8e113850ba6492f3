"""Who talked to whom, under one set of names for every family of records."""

import polars as pl

from flowsieve.records.labels import name_key
from flowsieve.records.records import Records
from flowsieve.records.schema import Role

_PARTS = {
    "source": (pl.String, "idorigh srcip sourceip srcaddr saddr"),
    "source_port": (pl.Int32, "idorigp srcport sourceport sport"),
    "target": (pl.String, "idresph dstip destip destinationip dstaddr daddr"),
    "port": (pl.Int32, "idrespp dstport destport destinationport dport dsport"),
    "protocol": (pl.String, "proto protocol protocoltype"),
    "uid": (pl.String, "uid"),
}
KIND_COLUMNS = 2
"""The category columns that group records without addresses: in KDD, protocol and service."""
ICMP = ("icmp", "icmp6", "icmpv6", "ipv6-icmp", "1", "58")
"""As logs and tables spell it. Their port fields then hold a message's type and code."""
WITHOUT_PORTS = (*ICMP, "unknown_transport")


def endpoints(records: Records) -> pl.DataFrame | None:
    """A column for each of the parts above, or None for records that have no addresses."""
    names = {name_key(name): name for name in records.table.columns}
    found = {
        part: next((names[key] for key in keys.split() if key in names), None)
        for part, (_, keys) in _PARTS.items()
    }
    if not (found["source"] and found["target"]):
        return None
    parts = records.table.select(
        (pl.col(name) if name else pl.lit(None)).cast(_PARTS[part][0], strict=False).alias(part)
        for part, name in found.items()
    )
    return parts.with_columns(pl.col("source", "target").fill_null("unknown"))


def port_names(parts: pl.DataFrame) -> pl.Series:
    """Such as "22/tcp". For a protocol without ports, just its name."""
    port, protocol = pl.col("port"), pl.col("protocol")
    has_port = ~protocol.is_in(WITHOUT_PORTS).fill_null(False)
    name = pl.when(protocol.is_in(ICMP)).then(pl.lit("icmp")).otherwise(protocol)
    named = pl.concat_str(pl.when(has_port).then(port), name, separator="/", ignore_nulls=True)
    return parts.select(named).to_series()


def kinds(records: Records, category: pl.Series) -> pl.Series:
    """What groups records without addresses, such as "dos, protocol tcp, service http"."""
    columns = [column for column in records.schema.features if column.role == Role.CATEGORY]
    described = (
        pl.lit(f"{column.meaning or column.name} ") + pl.col(column.name).cast(pl.String)
        for column in columns[:KIND_COLUMNS]
    )
    joined = pl.concat_str(pl.lit(category), *described, separator=", ", ignore_nulls=True)
    return records.table.select(joined).to_series()
