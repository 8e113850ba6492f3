"""Flow records as JSON objects: one to a line, in an array, or indented one after another."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.flows.delimited import as_logged
from flowsieve.readers.flows.layout import REQUIRED, FlowLog, Layout, field_key
from flowsieve.readers.lines import find_bytes, whole_lines
from flowsieve.readers.sensors.json_lines import read_objects
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_FLOW_RECORD_BYTES

_SAMPLE_OBJECTS = 50
_TYPES = {int: pl.Int64, float: pl.Float64}
_BETWEEN_OBJECTS = np.isin(np.arange(256), list(b" \t\r\n,[]\x1a"))
_MAY_BE_ABSENT = ("source port", "destination port")
"""An object has no key for them where the protocol has no ports."""


def json_log(head: bytes, layouts: Sequence[Layout]) -> FlowLog | None:
    if not head[:4096].lstrip().startswith((b"{", b"[")):
        return None
    names = list(_sample(head, 1))
    layout = next((layout for layout in layouts if layout.matches(names)), None)
    return FlowLog(layout, partial(json_frames, layout)) if layout else None


def _sample(head: bytes, count: int, holding: bytes = b"") -> dict[str, Any]:
    """The dotted path of each key in the first objects, and one of its values."""
    start = head.rfind(b"\n", 0, max(head.find(holding), 0)) + 1 if _is_lines(head) else 0
    text, at = head[start:].decode(errors="replace"), 0
    found: dict[str, Any] = {}
    while count and (at := text.find("{", at)) >= 0:
        try:
            value, at = json.JSONDecoder().raw_decode(text, at)
            found = {**dict(_leaves(value)), **found}
            count -= 1
        except (ValueError, RecursionError):
            if (at := text.find("\n", at)) < 0:
                break
    return found


def _leaves(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        if isinstance(inner, dict):
            yield from _leaves(inner, f"{prefix}{key}.")
        elif inner is not None:
            yield prefix + key, inner


def _is_lines(head: bytes) -> bool:
    """Whether each object has a line of its own, so that damage to one costs no other."""
    return re.match(rb"\s*\{[^\n]*\}\s*\n\s*(?:\{[^\n]*\}\s*\n|$)", head) is not None


def json_frames(layout: Layout, source: Source) -> Iterator[pl.DataFrame]:
    """For `FlowLog.read`. The first objects show how keys are spelled, wrapped and typed."""
    head = source.head.removeprefix(BOM_UTF8)
    sample = _sample(head, _SAMPLE_OBJECTS, layout.fields["packets"].split(".")[-1].encode())
    spelled = {field_key(path): path for path in sample}
    envelope = next(filter(None, (re.match(r"(event|jsonPayload)\.", path) for path in sample)), "")
    fields, missing = {}, []
    for column, names in layout.fields.items():
        usual = {field_key(name): (envelope and envelope[0]) + name for name in names.split()}
        fields[column] = [spelled.get(key, path) for key, path in usual.items()]
        is_required = column in REQUIRED and column not in _MAY_BE_ABSENT
        if is_required and spelled.keys().isdisjoint(usual):
            missing.append(column)
    layout.check_fields(source.name, missing)
    keys: dict[str, Any] = {}
    for path in (path for paths in fields.values() for path in paths):
        *parents, last = path.split(".")
        inside = keys
        for parent in parents:
            inside = inside.setdefault(parent, {})
        inside[last] = _TYPES.get(type(sample.get(path)), pl.String)
    done = 0
    chunks = zip(whole_lines(source), repeat(None)) if _is_lines(head) else _objects(source)
    for chunk, given in chunks:
        found = read_objects(chunk, keys)
        lines = np.arange(done + 1, done + found.count + 1) if given is None else given
        done += found.count
        yield as_logged(found, fields, lines)


def _objects(source: Source) -> Iterator[tuple[bytes, np.ndarray]]:
    """The outermost objects, rewritten one to a line, and the line on which each began.

    Raises `InputError` at the first thing that is not an object, after those before it.
    """
    rest, done = b"", 0
    # The last object of a block waits for the byte after it, which becomes its newline.
    for block in chain(iter(source.stream.read1, b""), [b" "]):
        text = rest + block if rest or done else block.removeprefix(BOM_UTF8)
        starts, ends = _outermost(text)
        data = np.frombuffer(bytearray(text), np.uint8)
        newlines = find_bytes(text, lambda byte: byte == ord("\n"))
        count = int(np.searchsorted(ends, len(text)))
        gap_starts = np.append(0, ends)[:count]
        sizes = starts[:count] - gap_starts
        gaps = np.arange(sizes.sum()) + np.repeat(gap_starts - (np.cumsum(sizes) - sizes), sizes)
        stray = gaps[~_BETWEEN_OBJECTS[data[gaps]]]
        if len(stray):
            count = int(np.searchsorted(starts, stray[0]))
        used = int(ends[count - 1]) if count else 0
        if count:
            data[newlines] = data[gaps] = ord(" ")
            yield _as_lines(data[:used], ends[:count]), _line_of(starts[:count], newlines, done)
        if len(stray):
            line = _line_of(stray, newlines, done)[0]
            raise InputError(f"{source.name}: the JSON is damaged at line {line:,}.")
        rest, done = text[used:], done + int(np.searchsorted(newlines, used))
        if len(rest) > MAX_FLOW_RECORD_BYTES:
            raise InputError(f"{source.name}: the JSON is damaged after line {done + 1:,}.")
    is_array = source.head.removeprefix(BOM_UTF8).lstrip().startswith(b"[")
    if rest.strip(b" \t\r\n[]\x1a") or (is_array and b"]" not in rest):
        raise InputError(
            f"{source.name}: the JSON is cut short or damaged after line {done + 1:,}."
        )


def _as_lines(data: np.ndarray, ends: np.ndarray) -> bytes:
    if (data[ends[:-1]] == ord(" ")).all():
        data[ends[:-1]] = ord("\n")
        return data.tobytes() + b"\n"
    return np.insert(data, ends, ord("\n")).tobytes()


def _line_of(places: np.ndarray, newlines: np.ndarray, done: int) -> np.ndarray:
    return done + 1 + np.searchsorted(newlines, places)


def _outermost(text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each outermost object starts, and where those that are whole end."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    data = np.frombuffer(text, np.uint8)
    braces = find_bytes(text, lambda byte: (byte == ord("{")) | (byte == ord("}")))
    if not len(braces):
        return braces, braces
    # A brace after an odd number of quotes is inside a string.
    quotes = np.add.reduceat(
        (data == ord('"')).view(np.uint8), np.append(0, braces), dtype=np.uint8
    )
    braces = braces[np.cumsum(quotes[:-1]) % 2 == 0]
    is_opening = data[braces] == ord("{")
    depth = np.cumsum(np.where(is_opening, 1, -1))
    depth -= np.minimum.accumulate(np.minimum(depth, 0))
    before = np.append(0, depth[:-1])
    return braces[(before == 0) & (depth == 1)], braces[(before == 1) & (depth == 0)] + 1
