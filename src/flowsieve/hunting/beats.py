"""A beat: one connection or request within its hour, packed into 48 bits that sort by time.

From the top: the millisecond (22 bits), the source port (16), the size (9), and whether it failed.
"""

import polars as pl

HOUR_MS = 3_600_000
MAX_BEATS = 128
"""Kept for each key and hour, the earliest. It covers a whole hour of a 30-second beacon."""
SIZE_STEPS = 16
"""For each doubling of a size, so that sizes within 4% of each other are equal."""

TIME_SHIFT, PORT_SHIFT = 26, 10
LARGEST_STEP = 511


def size_step(size: pl.Expr) -> pl.Expr:
    steps = (size.cast(pl.Float32) + 1).log(2) * SIZE_STEPS
    return steps.clip(0, LARGEST_STEP).cast(pl.Int64)


def size_of(step: pl.Expr) -> pl.Expr:
    return 2 ** ((step + 0.5) / SIZE_STEPS) - 1


def pack(millisecond: pl.Expr, port: pl.Expr, step: pl.Expr, failed: pl.Expr) -> pl.Expr:
    return (
        millisecond * (1 << TIME_SHIFT)
        + port.cast(pl.Int64) * (1 << PORT_SHIFT)
        + step * 2
        + failed.cast(pl.Int64)
    )


def time_ms(beat: pl.Expr) -> pl.Expr:
    """Since 1970, for a beat in a row that has its `hour`."""
    return pl.col("hour").cast(pl.Int64) * HOUR_MS + beat // (1 << TIME_SHIFT)


def source_port(beat: pl.Expr) -> pl.Expr:
    return beat // (1 << PORT_SHIFT) % 65_536


def step_of(beat: pl.Expr) -> pl.Expr:
    return beat // 2 % (LARGEST_STEP + 1)
