"""Reads one chunk of lines in parts, one to a thread."""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from flowsieve.readers.sensors.sensor_log import Lines
from flowsieve.runtime.threads import map_threads, thread_count

LEAST_PART_BYTES = 2 << 20
"""A smaller part would spend more on calls into Polars than its thread saves."""


def read_in_parts(chunk: bytes, read: Callable[[bytes], Lines]) -> Lines:
    """``read(chunk)``, for reading that takes each line by itself.

    Polars parses on all cores, but the checks before it and the conversions after it use one.
    """
    count = min(thread_count(), len(chunk) // LEAST_PART_BYTES)
    if count < 2:
        return read(chunk)
    cuts = {chunk.index(b"\n", len(chunk) * part // count) + 1 for part in range(1, count)}
    spans = pairwise(sorted({0, *cuts, len(chunk)}))
    parts = map_threads(lambda span: read(chunk[slice(*span)]), spans)
    starts = list(accumulate((part.count for part in parts), initial=0))
    placed = list(zip(starts, parts, strict=False))
    return Lines(
        pl.concat([part.frame for part in parts], how="vertical_relaxed"),
        np.concatenate([start + part.offsets for start, part in placed]),
        {start + line: why for start, part in placed for line, why in part.damaged.items()},
        starts[-1],
        dict(sum((Counter(part.others) for part in parts), Counter())),
        np.concatenate([start + part.blank for start, part in placed]),
    )
