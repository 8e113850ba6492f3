"""Hold a table's batches back, in bounded memory, while a sample of all of it is drawn."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from flowsieve.records.errors import InputError
from flowsieve.records.records import SKIPPED
from flowsieve.validation.leaks import STRETCH_ROWS

HELD_BYTES = 512 << 20
"""Batches past this much wait in temporary files, which is faster than parsing them twice."""
SURVEY_ROWS, SURVEY_CELLS = 131_072, 16_000_000
"""A larger table is judged by stretches of rows at even intervals."""


@dataclass(frozen=True)
class Cells:
    """A batch of a table, split into columns but not yet converted."""

    frame: pl.DataFrame
    rows: np.ndarray
    lines: np.ndarray
    skipped: pl.DataFrame = field(default_factory=SKIPPED.to_frame)
    counts: dict[str, int] = field(default_factory=dict)


@contextmanager
def surveyed(name: str, batches: Iterable[Cells]) -> Iterator[tuple[pl.DataFrame, Iterator[Cells]]]:
    """The sample, and the same batches again. There must be at least one."""
    held: list[tuple[Cells, Path | None]] = []
    parts: list[tuple[pl.DataFrame, np.ndarray]] = []
    size, seen, stride, folder = 0, 0, 1, None
    with ExitStack() as stack:
        for batch in batches:
            frame, path = batch.frame, None
            stretches = np.arange(seen, seen + frame.height) // STRETCH_ROWS
            parts.append(_thinned(frame, stretches, stride))
            seen, size = seen + frame.height, size + int(frame.estimated_size())
            most = max(min(SURVEY_ROWS, SURVEY_CELLS // frame.width), 4 * STRETCH_ROWS)
            if seen > most * stride:
                while seen > most * stride:
                    stride *= 4
                parts = [_thinned(*part, stride) for part in parts]
            if size > HELD_BYTES and pl.Object not in frame.dtypes:
                try:
                    folder = folder or stack.enter_context(tempfile.TemporaryDirectory())
                    frame.write_ipc(path := Path(folder, str(len(held))))
                except (OSError, pl.exceptions.ComputeError) as error:
                    raise InputError(
                        f"{name}: a table this large needs room in {tempfile.gettempdir()} "
                        f"({error}). Set TMPDIR to a larger disk."
                    ) from None
                batch = replace(batch, frame=frame.clear())
                # Filtered text still points into the whole batch's buffers, and keeps them alive.
                parts[-1] = parts[-1][0].with_columns(pl.col(pl.String) + ""), parts[-1][1]
            held.append((batch, path))
        sample = pl.concat([frame for frame, _ in parts], how="vertical_relaxed")
        parts.clear()
        yield sample.rechunk(), _released(held)


def _thinned(
    frame: pl.DataFrame, stretches: np.ndarray, stride: int
) -> tuple[pl.DataFrame, np.ndarray]:
    kept = stretches % stride == 0
    return frame.filter(kept), stretches[kept]


def _released(held: list[tuple[Cells, Path | None]]) -> Iterator[Cells]:
    held.reverse()
    while held:
        batch, path = held.pop()
        if path:
            batch = replace(batch, frame=pl.read_ipc(path.read_bytes()))
            path.unlink()
        yield batch
