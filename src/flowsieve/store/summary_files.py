"""A summary's table as Parquet files: the same columns, in the form that packs smallest."""

from collections.abc import Iterator
from io import BytesIO

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.summary import TABLES

DAY_HOURS, BLOCK_HOURS = 24, 4
MOST_DAY_ROWS = 50_000
"""A day's file packs better than six. A larger day goes by blocks, which are quick to rewrite."""
COMPRESSION_LEVEL = 6

_START = beats.time_ms(pl.col("first"))
_PLACE = ("uid", "file", "row")


def by_span(rows: pl.DataFrame, hours: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """The first hour and the rows of each day or block."""
    spans = rows.with_columns(span=pl.col("hour") // hours * hours)
    for (first,), part in spans.partition_by("span", as_dict=True, include_key=False).items():
        yield first, part


def encode(name: str, rows: pl.DataFrame) -> bytes:
    """Only a key's earliest hour in each block keeps its sample's place, as ids do not pack."""
    table = TABLES[name]
    rows = table.tidy(rows).sort(*table.keys, "hour")
    if "beats" in rows:
        keys = (*map(pl.col, table.keys), pl.col("hour") // BLOCK_HOURS)
        is_earliest = pl.any_horizontal(key.ne_missing(key.shift()) for key in keys)
        rows = rows.with_columns(pl.when(is_earliest).then(pl.col(_PLACE)))
        if "end" in rows:
            rows = rows.with_columns(end=pl.col("end") - _START).rename({"end": "milliseconds"})
        rows = rows.drop("first")
    return pack(rows)


def pack(rows: pl.DataFrame) -> bytes:
    packed = BytesIO()
    rows.write_parquet(packed, compression_level=COMPRESSION_LEVEL, statistics=False)
    return packed.getvalue()


def decode(name: str, content: bytes, where: pl.Expr | None = None) -> pl.DataFrame:
    """`where` may test the hour and the keys."""
    schema, rows = TABLES[name].schema, pl.scan_parquet(content)
    stored = rows.collect_schema()
    if where is not None:
        rows = rows.filter(where)
    if "beats" in stored:
        rows = rows.with_columns(first=pl.col("beats").list.first())
    if "milliseconds" in stored:
        rows = rows.with_columns(end=_START + pl.col("milliseconds"))
    return rows.select(schema.names()).cast(schema).collect()
