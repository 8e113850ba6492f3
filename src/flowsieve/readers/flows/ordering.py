"""Flows of any number of files, in any order, as consecutive spans of time of a bounded size."""

import math
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from flowsieve.records.errors import InputError

SPAN_FLOWS = 1 << 20
"""How many flows are held in memory. More are sorted by way of the temporary folder."""
_MARKS = 256
"""Times noted in each sorted run, from which the spans' bounds are chosen."""
_LIVE_AGE, _LIVE_STEP = 3600, 10
"""Seconds: a pipe whose flows are younger is live, and is paired each time it moves on so far."""
_EXPORT_DELAY, _LONGEST_ACTIVE_TIMEOUT = 60, 1800

Span = tuple[pl.DataFrame, float]
"""Flows, and a time before which no later flow starts."""


def in_time_order(
    frames: Iterable[pl.DataFrame], is_pipe: bool = False, size: int = SPAN_FLOWS
) -> Iterator[Span]:
    """Nothing comes out until `frames` ends, unless it is a collector's live output."""
    held: list[pl.DataFrame] = []
    runs: list[Path] = []
    marks: list[np.ndarray] = []
    count, longest, given = 0, 0.0, -math.inf
    with ExitStack() as stack:
        for flows in frames:
            held.append(flows)
            count += flows.height
            now = float(np.median(flows["end"].to_numpy())) if is_pipe else 0.0
            if not runs and abs(time.time() - now) < _LIVE_AGE:
                # A flow is exported when it ends, so the next may have begun as long ago as any.
                longest = max(longest, (flows["end"] - flows["start"]).to_numpy().max())
                settled = now - _EXPORT_DELAY - min(longest, _LONGEST_ACTIVE_TIMEOUT)
                if settled >= given + _LIVE_STEP or count >= size:
                    yield pl.concat(held), (given := max(given, settled))
                    held, count = [], 0
            elif count >= size:
                if not runs:
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                runs.append(folder / f"{len(runs)}.parquet")
                marks.append(_write_run(pl.concat(held), runs[-1], size))
                held, count = [], 0
        if not runs:
            yield pl.concat(held) if held else pl.DataFrame(), math.inf
            return
        if held:
            runs.append(folder / f"{len(runs)}.parquet")
            marks.append(_write_run(pl.concat(held), runs[-1], size))
            held = []
        bounds = np.unique(np.sort(np.concatenate(marks))[_MARKS::_MARKS])
        for low, high in pairwise([-math.inf, *bounds.tolist(), math.inf]):
            within = (pl.col("start") >= low) & (pl.col("start") < high)
            yield pl.scan_parquet(runs, glob=False).filter(within).collect(), high


def _write_run(flows: pl.DataFrame, path: Path, size: int) -> np.ndarray:
    """Sorted, so that reading a span can skip most of the file. Returns evenly spaced starts."""
    flows = flows.sort("start", maintain_order=True)
    try:
        flows.write_parquet(path, compression="lz4", row_group_size=max(size // 16, 1))
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(
            f"{path.parent}: cannot sort the flows here ({error}). Set TMPDIR to a larger disk."
        ) from None
    return flows["start"].gather_every(max(size // _MARKS, 1)).to_numpy().copy()
