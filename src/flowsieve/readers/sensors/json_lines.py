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
"""Each wanted key's Polars type, or the `Keys` of the object that it holds.

A list of objects is wanted as a list of its one `Keys`, and gives a column of lists for each key.
"""

Path = tuple[str, ...]
_EACH = "[]"
"""In a path, the step into each item of a list."""

_TEXT_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.?)*+(?:"|$)|[][{}]')
_STEPS = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}


def read_objects(chunk: bytes, keys: Keys) -> Lines:
    """The key `b` inside `a` becomes the column `a.b`. A column may be text in place of numbers."""
    ends, too_deep = _scan(chunk)
    if chunk and not too_deep:
        try:
            nested = pl.read_ndjson(chunk, schema=_type(keys).to_schema())
        except pl.exceptions.PolarsError:
            pass  # It does not say which line is at fault.
        else:
            if nested.height == len(ends):
                frame = nested.select(
                    _column(pl.col(path[0]), path[1:]).alias(_name(path)) for path in _paths(keys)
                )
                return Lines(frame, np.arange(len(ends)), {}, len(ends))
    return _read_each(chunk.split(b"\n")[:-1], keys, too_deep)


def _type(kind: Any) -> Any:
    if isinstance(kind, Mapping):
        return pl.Struct({key: _type(inner) for key, inner in kind.items()})
    return pl.List(_type(kind[0])) if isinstance(kind, list) else kind


def _paths(kind: Any) -> Iterator[Path]:
    if isinstance(kind, Mapping):
        yield from ((key, *rest) for key, inner in kind.items() for rest in _paths(inner))
    elif isinstance(kind, list):
        yield from ((_EACH, *rest) for rest in _paths(kind[0]))
    else:
        yield ()


def _name(path: Path) -> str:
    return ".".join(key for key in path if key != _EACH)


def _column(outer: pl.Expr, path: Path) -> pl.Expr:
    if path in ((), (_EACH,)):
        return outer
    if path[0] == _EACH:
        return outer.list.eval(_column(pl.element(), path[1:]))
    return _column(outer.struct.field(path[0]), path[1:])


def _scan(chunk: bytes) -> tuple[np.ndarray, set[int]]:
    """Where each line ends, and the lines whose nesting could overflow a parser's stack."""
    # "[" differs from "{" in that one bit.
    marks = find_bytes(chunk, lambda byte: (byte == ord("\n")) | ((byte | 0x20) == ord("{")))
    is_end = np.frombuffer(chunk, np.uint8)[marks] == ord("\n")
    ends, brackets = marks[is_end], np.diff(np.flatnonzero(is_end), prepend=-1) - 1
    starts, crowded = np.append(0, ends + 1), np.flatnonzero(brackets > MAX_JSON_DEPTH).tolist()
    return ends, {at for at in crowded if _depth(chunk[starts[at] : ends[at]]) > MAX_JSON_DEPTH}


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
        pl.Series(
            _name(path),
            [_text_at(found, path) for found in objects.values()],
            pl.List(pl.String) if _EACH in path else pl.String,
        )
        for path in _paths(keys)
    )
    return Lines.parsed(frame, np.fromiter(objects, np.int64), damaged, len(lines))


def _text_at(value: Any, path: Path) -> Any:
    for place, key in enumerate(path):
        if key == _EACH and value is not None:
            items = value if isinstance(value, list) else [value]
            return [_text_at(item, path[place + 1 :]) for item in items]
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which is not text.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return None if value is None else json.dumps(value)
