"""Lines of delimited text to cells. Polars alone would pad short rows and refuse long ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from flowsieve.readers.lines import TOO_LONG, count_byte

DAMAGED = pl.Schema({"offset": pl.Int64, "reason": pl.String})
MOST_LINES_IN_A_CELL = 50
"""A quote that is still open after so many lines is taken for a stray one."""

Dtypes = Sequence[type[pl.DataType] | None]


@dataclass(frozen=True)
class Split:
    cells: pl.DataFrame
    """Columns "0", "1" and so on: typed as asked if every cell allows it, and otherwise text."""
    offsets: np.ndarray
    """The line of each row of `cells`, from 0."""
    lines: int
    damaged: pl.DataFrame = field(default_factory=DAMAGED.to_frame)
    unfinished: int | None = None
    """The offset of a last row, counted as damaged, whose open quote later lines may close."""


def split_lines(
    chunk: bytes, separator: str, dtypes: Dtypes, quoted: bool = True, widen: bool = False
) -> Split:
    """`dtypes` has an item for each field, None if it is not wanted. Empty rows are dropped.

    With `widen`, integers are tried as floats before all is left as text.
    """
    lines = count_byte(chunk, "\n")
    quoted = quoted and b'"' in chunk
    if quoted and b' "' in chunk:  # Polars sees no opening quote after a space.
        return _split_each(chunk, separator, dtypes, quoted)
    as_floats = tuple(pl.Float64 if dtype == pl.Int64 and widen else dtype for dtype in dtypes)
    as_text = tuple(dtype and pl.String for dtype in dtypes)
    for attempt in dict.fromkeys((tuple(dtypes), as_floats, as_text)):
        try:
            cells = _read(chunk, separator, attempt, quoted)
        except pl.exceptions.PolarsError:
            continue
        if cells.height == lines and _is_regular(cells, chunk, separator, quoted):
            return Split(cells.select(_wanted(dtypes)), np.arange(lines), lines)
        break
    return _split_each(chunk, separator, dtypes, quoted)


def split_fields(lines: pl.Series, separator: str, quoted: bool = True) -> pl.Series:
    """A list of fields for each line; null if a quote is left open."""
    fields = lines.str.split(separator)
    if not quoted or not (has_quote := lines.str.contains('"', literal=True)).any():
        return fields
    mark = rf"\x{ord(separator):02x}"
    closed = r' *"(?:[^"]|"")*" *'
    plain = rf'(?: *(?:[^{mark}" ][^{mark}]*)?)'
    ended = lines.filter(has_quote) + separator
    cell = pl.element().str.strip_suffix(separator)
    inside = cell.str.strip_chars(" ").str.slice(1).str.head(-1).str.replace_all('""', '"')
    found = ended.str.extract_all(f"(?:{closed}|{plain}){mark}").list.eval(
        pl.when(cell.str.strip_chars_start(" ").str.starts_with('"')).then(inside).otherwise(cell)
    )
    is_closed = ended.str.contains(f"^(?:(?:{closed}|{plain}){mark})*$")
    position = has_quote.cum_sum().cast(pl.Int64) - 1
    found = pl.select(pl.when(is_closed).then(found)).to_series().gather(position)
    return found.zip_with(has_quote, fields)


def text_lines(chunk: bytes) -> pl.Series:
    lines = pl.Series([chunk.decode(errors="replace")]).str.split("\n").explode()
    return lines.head(-1).str.strip_chars_end("\r")


def _wanted(dtypes: Dtypes) -> list[str]:
    return [str(index) for index, dtype in enumerate(dtypes) if dtype]


def _read(chunk: bytes, separator: str, dtypes: Dtypes, quoted: bool) -> pl.DataFrame:
    return pl.read_csv(
        chunk,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        schema={str(index): dtype or pl.String for index, dtype in enumerate(dtypes)},
        encoding="utf8" if chunk.isascii() else "utf8-lossy",  # Lossy is slower.
    )


def _is_regular(cells: pl.DataFrame, chunk: bytes, separator: str, quoted: bool) -> bool:
    """Whether no row is short or empty. Either would leave its last cell blank."""
    if not cells[:, -1].has_nulls() and any(
        c.dtype != pl.String and not c.has_nulls() for c in cells
    ):
        return True
    doubtful = cells.filter(_is_blank(cells.columns[-1], cells.dtypes[-1]))
    if doubtful.is_empty():
        return True
    if doubtful.select(pl.all_horizontal(map(_is_blank, cells.columns, cells.dtypes)).any()).item():
        return False
    separators = count_byte(chunk, separator)
    if quoted:
        for column in cells.select(pl.col(pl.String)):
            separators -= int(column.str.count_matches(separator, literal=True).sum())
    return separators == cells.height * (cells.width - 1)


def _is_blank(name: str, dtype: pl.DataType) -> pl.Expr:
    cell = pl.col(name)
    return (cell.str.strip_chars() == "").fill_null(True) if dtype == pl.String else cell.is_null()


def _split_each(chunk: bytes, separator: str, dtypes: Dtypes, quoted: bool) -> Split:
    width = len(dtypes)
    lines = text_lines(chunk)
    fields = split_fields(lines, separator, quoted)
    unfinished = None
    if fields.has_nulls():
        lines, unfinished = _join_open_quotes(lines, fields, separator, width)
        fields = split_fields(lines.fill_null(""), separator)
    count = pl.col("fields").list.len()
    spare = pl.col("fields").list.slice(width).list.join("").str.strip_chars()
    found = pl.when(count == 1).then(pl.lit("1 field")).otherwise(pl.format("{} fields", count))
    reason = (
        pl.when(count.is_null())
        .then(pl.lit("a quote is not closed"))
        .when(pl.col("fields").list.first() == TOO_LONG.decode())
        .then(pl.lit(TOO_LONG.decode().strip("()")))
        .when((count < width) | (spare != ""))
        .then(pl.format(f"{{}} where {width} are expected", found))
    )
    rows = (
        pl.DataFrame({"offset": np.arange(len(lines)), "fields": fields})
        .filter(lines.str.contains(rf'[^\s"\x1a\ufeff\x{ord(separator):02x}]'))
        .with_columns(reason=reason)
    )
    whole = rows.filter(pl.col("reason").is_null())
    cells = whole.select(
        pl.col("fields").list.get(int(name)).replace("", None).alias(name)
        for name in _wanted(dtypes)
    )
    damaged = rows.select(DAMAGED.names()).drop_nulls()
    return Split(cells, whole["offset"].to_numpy(), len(lines), damaged, unfinished)


def _join_open_quotes(
    lines: pl.Series, fields: pl.Series, separator: str, width: int
) -> tuple[pl.Series, int | None]:
    """Put a cell's several lines on its first. A stray quote never swallows a whole row."""
    mark = re.escape(separator)
    cell = rf'(?: *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+)'
    is_row = re.compile(rf"(?:{cell}{mark}){{{width - 1}}}{cell}").fullmatch
    text: list[str | None] = lines.to_list()
    is_whole = (fields.list.len() >= width).fill_null(False).to_list()
    for start in fields.is_null().arg_true():
        if (joined := text[start]) is None:
            continue
        for end in range(start + 1, start + MOST_LINES_IN_A_CELL):
            if end == len(text):
                return pl.Series(text, dtype=pl.String), start
            line = text[end] or ""
            joined += "\n" + line
            if '"' in line and is_row(joined):
                text[start : end + 1] = [joined, *[None] * (end - start)]
                break
            if is_whole[end] or line.count(separator) >= width:
                break
    return pl.Series(text, dtype=pl.String), None
