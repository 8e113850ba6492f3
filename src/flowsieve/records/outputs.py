"""The kinds of file that flowsieve writes, told by their content.

An output replaces only a file of its own kind, so that `train -o *.log`, with the model's name
forgotten, costs no log. Readers of folders use the same test to pass over earlier outputs.
"""

import os
import re
import zlib
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from flowsieve.records.errors import InputError
from flowsieve.runtime.files import write_whole

Kind = Literal["model", "report", "alerts", "connections", "results"]

SAMPLE_BYTES = 1 << 16
"""Read from a file's start, or from a Parquet file's end, where its column names are."""

# How each kind starts. Keep the patterns of earlier releases, whose outputs are still on disks.
_STARTS: dict[Kind, tuple[str, ...]] = {
    "report": (r"<!doctype html>\s.*?· flowsieve</title>",),
    "alerts": (
        # Records and alerts as CSV, as JSON lines and in the Elastic Common Schema.
        r"file,row,verdict,score,",
        r"id,kind,severity,score,",
        r'\{"file": ?[^\n]*"verdict": ?[^\n]*"reasons":',
        r'\{"id": ?[^\n]*"kind": ?[^\n]*"severity": ?[^\n]*"reasons":',
        r'\{[^\n]*"observer": ?\{[^{}\n]*"product": ?"flowsieve"',
        # The tables of detect and hunt, and the lines of a followed log.
        r"No alerts\b",
        r"severity +score +kind +host ",
        r" *score +records [^\n]*activity\r?\n",
        r"(open|update|closed) +\S+ [^\n]*\(score -?\d",
    ),
    "connections": (
        r"[^\n]*,community_id,sensor,label\b",
        r"[^\n]*,label,ts,id\.orig_h,",
    ),
    "results": (
        r"repeat,fold,side,",
        r"method,repeat,fold,",
        r"(% |<!-- )Written by flowsieve",
        r"method,[^\n]*,flowsieve_version\b",
    ),
}
_PARQUET_COLUMNS = r"community_id.{1,40}sensor.{1,40}label|label.{1,40}ts.{1,60}id\.orig_h"
_NAMES: dict[Kind, str] = {
    "model": "a flowsieve model",
    "report": "a flowsieve report",
    "alerts": "flowsieve's alerts",
    "connections": "a table from `flowsieve extract`",
    "results": "an export of `flowsieve compare`",
}


def kind_of_head(head: bytes) -> Kind | None:
    """Which output starts with these bytes, if any. A Parquet file needs `kind_of_file`."""
    if head.startswith(b"PK\x03\x04"):
        return "model" if b'"flowsieve-model"' in _first_zip_member(head) else None
    text = head[:SAMPLE_BYTES].decode("utf-8-sig", "replace")
    for kind, starts in _STARTS.items():
        if re.match("|".join(starts), text, re.DOTALL):
            return kind
    return None


def kind_of_file(path: str | os.PathLike[str]) -> Kind | None:
    """Which output a regular file is. None for any other file, and for one that cannot be read."""
    with suppress(OSError), Path(path).open("rb") as file:
        if not (head := file.read(SAMPLE_BYTES)).startswith(b"PAR1"):
            return kind_of_head(head)
        file.seek(max(file.seek(0, os.SEEK_END) - SAMPLE_BYTES, 0))
        if re.search(_PARQUET_COLUMNS.encode(), file.read(), re.DOTALL):
            return "connections"
    return None


def check_replaceable(path: str | os.PathLike[str], kind: Kind) -> None:
    """Refuse a file that holds anything but this kind of output. Empty files and pipes pass."""
    if Path(path).is_file() and Path(path).stat().st_size and kind_of_file(path) != kind:
        raise InputError(
            f"{path} exists and does not hold {_NAMES[kind]}, so it is left as it is. "
            "Name another file for the output, or remove this one."
        )


def write_output(path: str | os.PathLike[str], kind: Kind) -> AbstractContextManager[BinaryIO]:
    """`write_whole`, over nothing but the same kind. A model is its owner's alone."""
    check_replaceable(path, kind)
    return write_whole(path, private=kind == "model")


def _first_zip_member(head: bytes) -> bytes:
    """Its first bytes, from the local header, so that a model that was cut short is still known."""
    name, extra = (int.from_bytes(head[at : at + 2], "little") for at in (26, 28))
    content = head[30 + name + extra :]
    with suppress(zlib.error):
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, 256)
    return content[:256]
