"""Cells as people save them, to numbers, symbols and text. A missing value becomes null."""

import math

import polars as pl

MISSING = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>", "(empty)")
_NO_NUMBER = r"^(none|nil|unknown|undefined|missing|-+)$"
"""Missing among numbers, although a category may have them as values."""
_PADDING = " \t\r\n\xa0\ufeff"
_QUOTED = r"""^b?['"]\s*(.*?)\s*['"]$"""
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_SCALES = {"k": "e3", "K": "e3", "M": "e6", "G": "e9", "T": "e12"}
"""As nfdump shortens its counts: 2.1 M."""
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+(?:[{decimal}]\d*)?$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def to_text(values: pl.Series) -> pl.Series:
    """Without the spaces round it."""
    text = _as_text(values).str.strip_chars(_PADDING)
    is_missing = text.is_in(MISSING[:3])
    return text.set(is_missing, None) if is_missing.any() else text


def to_symbols(values: pl.Series) -> pl.Series:
    """Lower case and unquoted, with the ports 80.0 and 8,080 as 80 and 8080."""
    text = _as_text(values)
    old = text.unique().drop_nulls()
    new = _bare(old).str.replace(r"^(\d+)(\.0+|,00?)$", "$1")
    new = new.str.replace(r"^([1-9]\d?)[,. ](\d{3})$", "$1$2")
    if new.equals(old):
        return text
    return text.replace_strict(old, new, default=None, return_dtype=pl.String)


def to_numbers(values: pl.Series, decimal: str | None = ".") -> tuple[pl.Series, pl.Series | None]:
    """The numbers, and a mask of the cells that are neither numbers nor missing, if any are.

    Where the `decimal` mark is not known, a value as unclear as 1,234 is not a number.
    """
    if values.dtype == pl.Float32:
        values = values.cast(pl.String)  # Widening would turn 0.04 into 0.03999999910593033.
        decimal = "."
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return _without_nan(values.cast(pl.Float64)), None
    text = _as_text(values)
    numbers = text.cast(pl.Float64, strict=False)
    if decimal == ",":
        numbers = numbers.set(text.str.contains(".", literal=True), None)
    if numbers.null_count() == text.null_count():
        return _without_nan(numbers), None
    odd = (numbers.is_null() & text.is_not_null()).arg_true()
    spellings = text[odd].unique()
    bare = _bare(spellings)
    bare = bare.set(bare.str.contains(_NO_NUMBER), None)
    mended = _plainly(bare, decimal).cast(pl.Float64, strict=False)
    if mended.has_nulls():
        mended = mended.fill_null(_from_hex(bare)).fill_null(_from_scaled(spellings, decimal))
    numbers = numbers.scatter(odd, text[odd].replace_strict(spellings, mended))
    bad = spellings.filter(mended.is_null() & bare.is_not_null())
    return _without_nan(numbers), text.is_in(bad.implode()).fill_null(False) if len(bad) else None


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that most of these cells show to be the decimal one."""
    text = cells.str.strip_chars()
    text = text.filter(~text.str.contains(_EITHER_MARK))
    commas = text.str.contains(r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?$").sum()
    points = text.str.contains(r"^[-+]?(\d*|\d{1,3}(,\d{3})+)\.\d+([eE][-+]?\d+)?$").sum()
    return None if commas == points else "," if commas > points else "."


def is_plainly_numeric(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return values.dtype.is_numeric()
    return values.cast(pl.Float64, strict=False).null_count() == values.null_count()


def is_finite(numbers: pl.Series) -> bool:
    """A quick test that may wrongly say no, where huge values add up to infinity."""
    return math.isfinite(numbers.sum())


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        text = [None if value is None else str(value) for value in values.to_list()]
        return pl.Series(values.name, text, pl.String)
    return (_without_nan(values) if values.dtype.is_float() else values).cast(pl.String)


def _bare(text: pl.Series) -> pl.Series:
    bare = text.str.strip_chars(_PADDING).str.to_lowercase().str.replace(_QUOTED, "$1")
    bare = bare.str.normalize("NFKC").str.replace(r"([a-z])\.$", "$1")
    return bare.set(bare.is_in(MISSING), None)


def _plainly(text: pl.Series, decimal: str | None) -> pl.Series:
    """Numbers with no thousands marks, and a point as the decimal one."""
    cell = pl.first().str.replace("−", "-", literal=True).replace(_WORDS)
    group, mark = (".", ",") if decimal == "," else (",", ".")
    is_grouped = cell.str.contains(_GROUPED.format(group=group, decimal=mark))
    plain = pl.when(is_grouped).then(cell.str.replace_all(rf"[^-\d{mark}]", "")).otherwise(cell)
    if decimal != ".":
        plain = plain.str.replace(",", ".", literal=True)
    if decimal is None:
        plain = pl.when(~cell.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")).then(plain)
    return text.to_frame().select(plain).to_series()


def _from_hex(text: pl.Series) -> pl.Series:
    digits = text.str.extract("^0x([0-9a-f]{1,16})$")
    return digits.str.to_integer(base=16, dtype=pl.UInt64).cast(pl.Float64)


def _from_scaled(text: pl.Series, decimal: str | None) -> pl.Series:
    mark = "," if decimal == "," else r"\."
    scaled = text.str.extract(rf"^\s*(\d+({mark}\d+)? ?[{''.join(_SCALES)}])\s*$")
    return scaled.str.replace_many({**_SCALES, " ": "", ",": "."}).cast(pl.Float64)


def _without_nan(numbers: pl.Series) -> pl.Series:
    return numbers if is_finite(numbers) else numbers.fill_nan(None)
