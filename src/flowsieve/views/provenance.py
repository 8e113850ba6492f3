"""What a reader needs to repeat a result: the inputs' checksums and the versions."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

import polars as pl

LIBRARIES = ("flowsieve", "numpy", "numba", "polars", "scikit-learn", "lightgbm")


def versions(*more: str) -> str:
    libraries = (f"{name} {version(name)}" for name in (*LIBRARIES, *more))
    return ", ".join([*libraries, f"Python {platform.python_version()}"])


def checksum(path: Path) -> str | None:
    """A file's SHA-256, or that of a folder's files' checksums by name. A pipe has none."""
    if path.is_dir():
        inside = (checksum(file) or "" for file in sorted(path.rglob("*")) if file.is_file())
        return hashlib.sha256("".join(inside).encode()).hexdigest()
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def table_checksum(table: pl.DataFrame) -> str:
    """The SHA-256 of the rows as JSON lines, for records that came from no file."""
    digest = hashlib.sha256()
    for block in table.iter_slices():
        digest.update(block.write_ndjson().encode())
    return digest.hexdigest()
