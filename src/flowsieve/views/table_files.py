"""Tables of the same columns, written one after another as one CSV or Parquet file."""

import errno
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from flowsieve.runtime.files import write_whole
from flowsieve.views.text import safe_cells


def write_tables(tables: Iterable[pl.DataFrame], path: Path) -> None:
    """Parquet if the name says so, and otherwise CSV. Memory does not grow with the rows."""
    with write_whole(path) as file:
        if path.suffix.lower() == ".parquet":
            _write_parquet(tables, file)
            return
        for number, table in enumerate(tables):
            # Written by Python, so that a full disk or a closed pipe is the usual OSError.
            file.write(safe_cells(table).write_csv(include_header=number == 0).encode())


def _write_parquet(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot add to a Parquet file, but it can join several without loading them."""
    with TemporaryDirectory(prefix="flowsieve-") as folder:
        parts: list[Path] = []
        for table in tables:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            compressed = BytesIO()
            table.write_parquet(compressed, compression="lz4", statistics=False)
            parts[-1].write_bytes(compressed.getbuffer())
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # Polars hides the error of a failed write.
            raise OSError(errno.EIO, "it could not be written; the disk may be full") from error
