"""Cells as people save them, to numbers, symbols and text. A missing value becomes null."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from flowsieve.records.factors import map_distinct

MISSING = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>", "(empty)")
_NO_NUMBER = re.compile("none|nil|unknown|undefined|missing|-+")
"""Missing among numbers, although a category may have them as values."""
_PADDING = " \t\r\n\xa0\ufeff"
_QUOTED = re.compile(r"""b?['"]\s*(.*?)\s*['"]""")
_WHOLE = re.compile(r"(\d+)(?:\.0+|,00?)|([1-9]\d?)[,. ](\d{3})")
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_SCALES = {"k": "e3", "K": "e3", "M": "e6", "G": "e9", "T": "e12"}
"""As nfdump shortens its counts: 2.1 M."""
_SCALED = re.compile(rf"(\d+(?:[.,]\d{{1,2}})?) ?([{''.join(_SCALES)}])")
_HEX = re.compile("0x[0-9a-f]{1,16}")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+(?:[{mark}]\d*)?")
    for group, mark in (",.", ".,")
}
_PEEKED_ROWS = 4_096
"""They show whether a column repeats, so that working on its distinct values alone is quicker."""
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def to_text(values: pl.Series) -> pl.Series:
    """Each cell as text, stripped of spaces. Null for an empty cell, ? or -."""
    text = as_text(values)
    repeats = len(text) > _PEEKED_ROWS and 4 * text.head(_PEEKED_ROWS).n_unique() < _PEEKED_ROWS
    return map_distinct(text, _stripped) if repeats else _stripped(text)


def to_symbols(values: pl.Series) -> pl.Series:
    """Lower case and unquoted, with the ports 80.0 and 8,080 as 80 and 8080."""
    return _respelled(as_text(values), _symbol)


def to_numbers(values: pl.Series, decimal: str | None = ".") -> tuple[pl.Series, pl.Series | None]:
    """The numbers, and a mask of the cells that are neither numbers nor missing, if any are.

    Where the `decimal` mark is not known, a value as unclear as 1,234 is not a number.
    """
    if values.dtype == pl.Float32:
        values = values.cast(pl.String)  # Widening would turn 0.04 into 0.03999999910593033.
        decimal = "."
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values.cast(pl.Float64), None
    if values.dtype.is_numeric():
        return _without_nan(values.cast(pl.Float64)), None
    text = as_text(values)
    numbers = text.cast(pl.Float64, strict=False)
    if decimal == ",":
        numbers = numbers.set(text.str.contains(".", literal=True), None)
    if numbers.null_count() == text.null_count():
        return _without_nan(numbers), None
    odd = (numbers.is_null() & text.is_not_null()).arg_true()
    mended = _respelled(text[odd], lambda cell: _plainly(cell, decimal))
    found = mended.cast(pl.Float64, strict=False)
    bad = odd.filter(found.is_null() & mended.is_not_null())
    mask = pl.repeat(False, len(text), eager=True).scatter(bad, True) if len(bad) else None
    return _without_nan(numbers.scatter(odd, found)), mask


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that most of these cells show to be the decimal one."""
    text = cells.filter(cells.str.contains_any([".", ","])).str.strip_chars()
    text = text.filter(~text.str.contains(_EITHER_MARK))
    commas = text.str.contains(r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?$").sum()
    points = text.str.contains(r"^[-+]?(\d*|\d{1,3}(,\d{3})+)\.\d+([eE][-+]?\d+)?$").sum()
    return None if commas == points else "," if commas > points else "."


def is_plainly_numeric(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return values.dtype.is_numeric()
    return values.cast(pl.Float64, strict=False).null_count() == values.null_count()


def plain_type(text: pl.Series) -> type[pl.DataType]:
    """The type that Polars parses these cells fastest in."""
    if text.dtype != pl.String or not is_plainly_numeric(text):
        return pl.String
    is_whole = text.count() and text.cast(pl.Int64, strict=False).count() == text.count()
    return pl.Int64 if is_whole else pl.Float64


def is_finite(numbers: pl.Series) -> bool:
    """A quick test that may wrongly say no, where huge values add up to infinity."""
    return math.isfinite(numbers.sum())


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        text = [None if value is None else str(value) for value in values.to_list()]
        return pl.Series(values.name, text, pl.String)
    return (_without_nan(values) if values.dtype.is_float() else values).cast(pl.String)


def _stripped(text: pl.Series) -> pl.Series:
    # Searching all cells at once takes a quarter of the time of stripping them.
    if any(map(text.str.join("").item().__contains__, _PADDING)):
        text = text.str.strip_chars(_PADDING)
    is_missing = (text == "") | (text == "?") | (text == "-")
    return text.set(is_missing, None) if is_missing.any() else text


def _respelled(text: pl.Series, spell: Callable[[str], str | None]) -> pl.Series:
    def each(distinct: pl.Series) -> pl.Series:
        cells = [None if cell is None else spell(cell) for cell in distinct.to_list()]
        return pl.Series(cells, dtype=pl.String)

    return map_distinct(text, each)


def _bare(cell: str) -> str | None:
    text = cell.strip(_PADDING).lower()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[1]
    text = unicodedata.normalize("NFKC", text)
    if text.endswith(".") and text[-2:-1].isalpha():  # As KDD99 ends its labels.
        text = text[:-1]
    return None if text in MISSING else text


@lru_cache(maxsize=1 << 17)  # Room for every port.
def _symbol(cell: str) -> str | None:
    text = _bare(cell)
    return "".join(whole.groups("")) if text and (whole := _WHOLE.fullmatch(text)) else text


def _plainly(cell: str, decimal: str | None) -> str | None:
    """A number as Polars parses it, None if it is missing, or else text that is no number."""
    text = _bare(cell)
    if text is None or _NO_NUMBER.fullmatch(text):
        return None
    if _HEX.fullmatch(text):
        return str(int(text, 16))
    if scaled := _SCALED.fullmatch(cell.strip(_PADDING)):
        return scaled[1].replace(",", ".") + _SCALES[scaled[2]]
    text = text.replace("−", "-")
    if decimal is None and "," in text and re.match(_EITHER_MARK, text):
        return text
    mark = decimal or "."
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    return _WORDS.get(text) or (text if decimal == "." else text.replace(",", ".", 1))


def _without_nan(numbers: pl.Series) -> pl.Series:
    return numbers if is_finite(numbers) else numbers.fill_nan(None)
