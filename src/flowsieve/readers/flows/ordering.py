"""Flows of any number of files, in any order, as consecutive spans of time of a bounded size."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import pairwise

import numpy as np
import polars as pl

from flowsieve.readers.sensors.flow_order import stable_order
from flowsieve.runtime.spill import Spill

SPAN_FLOWS = 1 << 20
"""How many flows are held in memory. More are sorted by way of the temporary folder."""
_MARKS = 256
"""Times noted in each sorted run, from which the spans' bounds are chosen."""
_SLICES = 16
"""A run is stored in so many slices, of which a span reads only those that reach into it."""
_LIVE_AGE, _LIVE_STEP = 3600, 10
"""Seconds: a pipe whose flows are younger is live, and is paired each time it moves on so far."""
_EXPORT_DELAY, _LONGEST_ACTIVE_TIMEOUT = 60, 1800

Span = tuple[pl.DataFrame, float]
"""Flows, and a time before which no later flow starts."""
_Slice = tuple[float, float, Callable[[], bytes]]
"""The first and last start of some stored flows, and how to read them back."""


def in_time_order(
    frames: Iterable[pl.DataFrame], is_pipe: bool = False, size: int = SPAN_FLOWS
) -> Iterator[Span]:
    """Nothing comes out until `frames` ends, unless it is a collector's live output."""
    held: list[pl.DataFrame] = []
    slices: list[_Slice] = []
    marks: list[np.ndarray] = []
    count, longest, given = 0, 0.0, -math.inf
    with Spill() as spill:

        def store(run: pl.DataFrame) -> None:
            run = run.rechunk()[stable_order(run["start"].to_numpy())]
            marks.append(run["start"].to_numpy()[:: max(size // _MARKS, 1)].copy())
            for part in run.iter_slices(max(size // _SLICES, 1)):
                # Polars packs and unpacks Parquet on all cores, and its own format on one.
                part.write_parquet(packed := BytesIO(), compression="lz4")
                first, last = part["start"][[0, -1]]
                slices.append((first, last, spill.put_bytes(packed.getbuffer())))

        for flows in frames:
            held.append(flows)
            count += flows.height
            now = float(np.median(flows["end"].to_numpy())) if is_pipe else 0.0
            if not slices and abs(time.time() - now) < _LIVE_AGE:
                # A flow is exported when it ends, so the next may have begun as long ago as any.
                longest = max(longest, (flows["end"] - flows["start"]).to_numpy().max())
                settled = now - _EXPORT_DELAY - min(longest, _LONGEST_ACTIVE_TIMEOUT)
                if settled >= given + _LIVE_STEP or count >= size:
                    yield pl.concat(held), (given := max(given, settled))
                    held, count = [], 0
            elif count >= size:
                store(pl.concat(held))
                held, count = [], 0
        if not slices:
            yield pl.concat(held) if held else pl.DataFrame(), math.inf
            return
        if held:
            store(pl.concat(held))
            held = []
        bounds = np.unique(np.sort(np.concatenate(marks))[_MARKS::_MARKS])
        for low, high in pairwise([-math.inf, *bounds.tolist(), math.inf]):
            within = pl.col("start").is_between(low, high, closed="left")
            parts = [
                pl.read_parquet(read()).filter(within)
                for first, last, read in slices
                if first < high and last >= low
            ]
            yield pl.concat(parts) if parts else pl.DataFrame(), high
