"""A summary's table as a Parquet file: the same columns, in the form that packs smallest."""

from io import BytesIO

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.summary import TABLES

BLOCK_HOURS = 4
"""A file's span: few enough files for a small site, and quick to write anew for a large one."""
COMPRESSION_LEVEL = 6

_START = beats.time_ms(pl.col("first"))
_PLACE = ("uid", "file", "row")


def block_of(hour: pl.Expr) -> pl.Expr:
    return hour // BLOCK_HOURS * BLOCK_HOURS


def encode(name: str, rows: pl.DataFrame) -> bytes:
    """Equal summaries give equal files. Only the earliest hour of each key keeps its sample row."""
    table = TABLES[name]
    rows = table.tidy(rows).sort(*table.keys, "hour")
    if "beats" in rows:
        is_earliest = pl.any_horizontal(
            pl.col(key).ne_missing(pl.col(key).shift()) for key in table.keys
        )
        rows = rows.with_columns(pl.when(is_earliest).then(pl.col(_PLACE)))
        if "end" in rows:
            rows = rows.with_columns(end=pl.col("end") - _START).rename({"end": "milliseconds"})
        rows = rows.drop("first")
    packed = BytesIO()
    rows.write_parquet(packed, compression_level=COMPRESSION_LEVEL, statistics=False)
    return packed.getvalue()


def decode(name: str, content: bytes) -> pl.DataFrame:
    schema, rows = TABLES[name].schema, pl.read_parquet(content)
    if "beats" in rows:
        rows = rows.with_columns(first=pl.col("beats").list.first())
    if "milliseconds" in rows:
        rows = rows.with_columns(end=_START + pl.col("milliseconds"))
    return rows.select(schema.names()).cast(schema)
