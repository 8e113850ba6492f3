"""A beat: one connection or request within its hour, packed into 48 bits that sort by time.

From the top: the millisecond (22 bits), the source port (16), the size (9), and whether it failed.
"""

import numpy as np
import polars as pl

HOUR_MS = 3_600_000
MAX_BEATS = 128
"""Kept for each key and hour, the earliest. It covers a whole hour of a 30-second beacon."""
SIZE_STEPS = 16
"""For each doubling of a size, so that sizes within 4% of each other are equal."""

TIME_SHIFT, PORT_SHIFT = 26, 10
LARGEST_STEP = 511


def size_step(size: np.ndarray) -> np.ndarray:
    steps = np.log2(size.astype(np.float32) + 1) * SIZE_STEPS
    return np.minimum(steps, LARGEST_STEP).astype(np.int64)


def size_of(step: pl.Expr) -> pl.Expr:
    return 2 ** ((step + 0.5) / SIZE_STEPS) - 1


def pack(
    millisecond: np.ndarray, port: np.ndarray, step: np.ndarray, failed: np.ndarray
) -> np.ndarray:
    return millisecond << TIME_SHIFT | port << PORT_SHIFT | step << 1 | failed


def time_ms(beat: pl.Expr) -> pl.Expr:
    """Since 1970, for a beat in a row that has its `hour`."""
    return pl.col("hour").cast(pl.Int64) * HOUR_MS + beat // (1 << TIME_SHIFT)


def source_port(beat: pl.Expr) -> pl.Expr:
    return beat // (1 << PORT_SHIFT) % 65_536


def step_of(beat: pl.Expr) -> pl.Expr:
    return beat // 2 % (LARGEST_STEP + 1)
