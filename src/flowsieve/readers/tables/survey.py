"""A sample of all of a table: read from all over a large file, or drawn while its batches wait."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.records.records import SKIPPED
from flowsieve.runtime.spill import Spill
from flowsieve.validation.leaks import STRETCH_ROWS

HELD_BYTES = 512 << 20
"""Batches past this much wait in a temporary file, which is faster than parsing them twice."""
SURVEY_ROWS, SURVEY_CELLS = 131_072, 16_000_000
"""A larger table is judged by stretches of rows at even intervals."""
SOUGHT_BYTES = 200 << 20
"""From this size on, parsing a sample twice is quicker than holding the table."""


@dataclass(frozen=True)
class Cells:
    """A batch of a table, split into columns but not yet converted."""

    frame: pl.DataFrame
    rows: np.ndarray
    lines: np.ndarray
    skipped: pl.DataFrame = field(default_factory=SKIPPED.to_frame)
    counts: dict[str, int] = field(default_factory=dict)


def sought_lines(source: Source, body: bytes, width: int) -> bytes | None:
    """Stretches of lines at even intervals, if this is a large file that holds just this text.

    `body` has its first records, and is the first stretch.
    """
    if source.path is None or (size := Path(source.path).stat().st_size) < SOUGHT_BYTES:
        return None
    count = _most_rows(width) // (2 * STRETCH_ROWS)
    length = min(STRETCH_ROWS * len(body) // body.count(b"\n"), size // count)
    parts = [body]
    with Path(source.path).open("rb") as file:
        if file.read(len(source.head)) != source.head:
            return None
        for start in np.linspace(0, size - length, count, dtype=np.int64)[1:]:
            file.seek(start)
            text = file.read(length)
            parts.append(text[text.find(b"\n") + 1 : text.rfind(b"\n") + 1])
    return b"".join(parts)


@contextmanager
def surveyed(batches: Iterable[Cells]) -> Iterator[tuple[pl.DataFrame, Iterator[Cells]]]:
    """The sample, and the same batches again. There must be at least one."""
    held: deque[tuple[Cells, Callable[[], pl.DataFrame]]] = deque()
    parts: list[tuple[pl.DataFrame, np.ndarray]] = []
    size, seen, stride = 0, 0, 1
    with Spill() as spill:
        for batch in batches:
            frame = batch.frame
            stretches = np.arange(seen, seen + frame.height) // STRETCH_ROWS
            seen, size = seen + frame.height, size + int(frame.estimated_size())
            while seen > stride * _most_rows(frame.width):
                stride *= 4
            is_spilled = size > HELD_BYTES and pl.Object not in frame.dtypes
            load = spill.put(frame, "uncompressed") if is_spilled else frame.clone
            held.append((replace(batch, frame=frame.clear()), load))
            if is_spilled:
                kept = stretches % stride == 0
                # Filtered text still points into the whole batch's buffers, and keeps them alive.
                frame = frame.filter(kept).with_columns(pl.col(pl.String) + "")
                stretches = stretches[kept]
            parts.append((frame, stretches))
        thinned = (frame.filter(stretches % stride == 0) for frame, stretches in parts)
        sample = pl.concat(thinned, how="vertical_relaxed")
        sample = sample.with_columns(text.rechunk() for text in sample.select(pl.col(pl.String)))
        parts.clear()
        released = (held.popleft() for _ in range(len(held)))
        yield sample, (replace(batch, frame=load()) for batch, load in released)


def _most_rows(width: int) -> int:
    return max(min(SURVEY_ROWS, SURVEY_CELLS // width), 4 * STRETCH_ROWS)
