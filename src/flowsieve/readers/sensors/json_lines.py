"""Lines of JSON objects to a frame of the wanted keys, with every line accounted for."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.lines import find_bytes
from flowsieve.readers.sensors.sensor_log import Lines
from flowsieve.records.limits import MAX_JSON_DEPTH

Keys = Mapping[str, Any]
"""Each wanted key's Polars type, or the `Keys` of the object that it holds."""

_TEXT_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.?)*+(?:"|$)|[][{}]')
_STEPS = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}


def read_objects(chunk: bytes, keys: Keys) -> Lines:
    """The key `b` inside `a` becomes the column `a.b`. A column may be text in place of numbers."""
    ends = find_bytes(chunk, lambda byte: byte == ord("\n"))
    too_deep = _too_deep(chunk, ends)
    if chunk and not too_deep:
        try:
            nested = pl.read_ndjson(chunk, schema=_struct(keys).to_schema())
        except pl.exceptions.PolarsError:
            pass  # It does not say which line is at fault.
        else:
            if nested.height == len(ends):
                frame = nested.select(_column(path) for path in _paths(keys))
                return Lines(frame, np.arange(len(ends)), {}, len(ends))
    return _read_each(chunk.split(b"\n")[:-1], keys, too_deep)


def _struct(keys: Keys) -> pl.Struct:
    return pl.Struct(
        {key: _struct(kind) if isinstance(kind, Mapping) else kind for key, kind in keys.items()}
    )


def _paths(keys: Keys) -> Iterator[tuple[str, ...]]:
    for key, kind in keys.items():
        for rest in _paths(kind) if isinstance(kind, Mapping) else [()]:
            yield (key, *rest)


def _column(path: tuple[str, ...]) -> pl.Expr:
    column = pl.col(path[0])
    for key in path[1:]:
        column = column.struct.field(key)
    return column.alias(".".join(path))


def _too_deep(chunk: bytes, ends: np.ndarray) -> set[int]:
    """The lines whose nesting could overflow a parser's stack."""
    # "[" differs from "{" in that one bit.
    opened = find_bytes(chunk, lambda byte: (byte | 0x20) == ord("{"))
    crowded = np.diff(np.searchsorted(opened, ends), prepend=0) > MAX_JSON_DEPTH
    starts = np.append(0, ends + 1)
    return {
        int(line)
        for line in np.flatnonzero(crowded)
        if _depth(chunk[starts[line] : ends[line]]) > MAX_JSON_DEPTH
    }


def _depth(line: bytes) -> int:
    return max(accumulate(_STEPS.get(part, 0) for part in _TEXT_OR_BRACKET.findall(line)))


def _read_each(lines: list[bytes], keys: Keys, too_deep: set[int]) -> Lines:
    objects: dict[int, Any] = {}
    damaged = dict.fromkeys(too_deep, f"JSON nested deeper than the limit of {MAX_JSON_DEPTH}")
    for offset, line in enumerate(lines):
        if offset in too_deep or not line.strip():
            continue
        try:
            found = json.loads(line.decode(errors="replace"))
        except ValueError:
            found = None
        if isinstance(found, dict):
            objects[offset] = found
        else:
            damaged[offset] = "not a whole JSON object"
    frame = pl.DataFrame(
        pl.Series(".".join(path), [_text_at(found, path) for found in objects.values()], pl.String)
        for path in _paths(keys)
    )
    return Lines(frame, np.fromiter(objects, np.int64), damaged, len(lines))


def _text_at(value: Any, path: tuple[str, ...]) -> str | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which is not text.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return None if value is None else json.dumps(value)
