"""The rows of Zeek's text logs, split into fields and unescaped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from flowsieve.readers.lines import count_byte
from flowsieve.readers.sensors.sensor_log import Fields, Lines

IOT23_GAP = "   "
"""IoT-23 separates its last three columns with this, in place of a tab."""

# A spreadsheet's error value can start a row, and a spreadsheet may quote a header's line.
_COMMENT = re.compile(rb'[\s\0"]*#(?!(?:[A-Z][A-Z/0_]+[!?]|N/A|#+)[\t,;|])')
_ESCAPE = re.compile(rb"\\(?:x([2-689a-fA-F][0-9a-fA-F]|7[0-9a-eA-E]|0[89acdACD])|\\)")
"""Other control characters stay escaped, as they do in Zeek's JSON."""


def parts(chunk: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each comment line and each run of lines between them, with whether it is a comment."""
    done = searched = 0
    while (mark := chunk.find(b"#", searched)) >= 0:
        start = chunk.rfind(b"\n", 0, mark) + 1
        searched = chunk.find(b"\n", mark) + 1 or len(chunk)
        if _COMMENT.match(chunk, start, searched):
            if start > done:
                yield chunk[done:start], False
            yield chunk[mark:searched], True
            done = searched
    if done < len(chunk):
        yield chunk[done:], False


def read_fields(lines: bytes, header: dict[str, Any], wanted: Fields) -> Lines:
    """The wanted fields, with unset and empty values as nulls."""
    found = _split(lines, header, wanted)
    markers, has_escapes = (header["unset_field"], header["empty_field"]), b"\\" in lines

    def cleaned(text: pl.Series) -> pl.Series:
        # Rewriting a column costs far more than searching it, and few have a marker left.
        is_marker = (text == markers[0]) | (text == markers[1])
        text = text.set(is_marker, None) if is_marker.any() else text
        return _unescaped(text) if has_escapes else text

    columns = [cleaned(each) if each.dtype == pl.String else each for each in found.frame]
    return replace(found, frame=pl.DataFrame(columns))


def _split(lines: bytes, header: dict[str, Any], wanted: Fields) -> Lines:
    separator, width, unset = header["separator"], len(header["fields"]), header["unset_field"]
    if header["gaps"]:
        if found := _split_with_gaps(lines, separator, width, wanted, unset):
            return found
        lines = lines.replace(IOT23_GAP.encode(), separator.encode())
    # A spreadsheet may have saved the rows with quotes, or with another separator than the header.
    first = lines[: lines.find(b"\n")].decode(errors="replace")
    if separator not in first:
        separator = next((mark for mark in "\t,;|" if first.count(mark) >= width - 1), separator)
    is_quoted = b'"' in lines if separator != "\t" else first.startswith('"') and '"\t' in first
    if not is_quoted and (found := split_intact(lines, separator, width, wanted, unset)):
        return found
    as_text = {place: (name, pl.String) for place, (name, _) in wanted.items()}
    return Lines.split(lines, separator, width, as_text, is_quoted)


def _split_with_gaps(
    lines: bytes, separator: str, width: int, wanted: Fields, unset: str
) -> Lines | None:
    """Reads IoT-23's last fields as one, and splits only its few distinct values."""
    last = lines.count(separator.encode(), 0, lines.find(b"\n"))
    before = {place: field for place, field in wanted.items() if place < last}
    found = split_intact(lines, separator, last + 1, before | {last: ("tail", pl.String)}, unset)
    if found is None:
        return None
    tails = found.frame["tail"].unique()
    if ((cells := tails.str.split(IOT23_GAP)).list.len() != width - last).any():
        return None
    place_of_tail = found.frame["tail"].cast(pl.Enum(tails)).to_physical()
    after = (
        cells.list.get(place - last).gather(place_of_tail).alias(name)
        for place, (name, _) in wanted.items()
        if place >= last
    )
    return replace(found, frame=found.frame.drop("tail").with_columns(after))


def split_intact(
    lines: bytes, separator: str, width: int, wanted: Fields, unset: str
) -> Lines | None:
    """The quick way, which parses only the wanted fields. None if any line may be damaged."""
    types = {str(place): wanted.get(place, ("", pl.String))[1] for place in range(width)}
    # The last field is null only in a short line, unless it is a number.
    nullable = [place for place in wanted if place < width - 1 or wanted[place][1] != pl.String]
    try:
        cells = pl.read_csv(
            lines,
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=types,
            columns=sorted({*wanted, width - 1}),
            null_values=dict.fromkeys(map(str, nullable), unset),
        )
    except (pl.exceptions.PolarsError, ValueError):
        return None
    # If no line lacks its last field and there is no separator to spare, none has an extra one.
    # A blank line is a row of nulls, and so lacks its last field too.
    count = cells.height
    if cells[str(width - 1)].has_nulls() or count_byte(lines, separator) != count * (width - 1):
        return None
    frame = pl.DataFrame({name: cells[str(place)] for place, (name, _) in wanted.items()})
    return Lines(frame, np.arange(count), {}, count)


def _unescaped(text: pl.Series) -> pl.Series:
    def unescape(value: str) -> str:
        raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 16)]) if m[1] else b"\\", value.encode())
        return raw.decode(errors="backslashreplace")

    escaped = text.filter(text.str.contains("\\", literal=True)).unique()
    return text.replace({value: unescape(value) for value in escaped}) if len(escaped) else text
