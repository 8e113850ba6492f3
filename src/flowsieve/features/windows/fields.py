"""The fields that windows are keyed on or count, as 64-bit numbers."""

from functools import reduce

import numpy as np
import polars as pl

from flowsieve.features.windows.keys import hash_mix
from flowsieve.records.factors import distinct_values
from flowsieve.runtime.jit import kernel

# A field of several columns is equal only where all of them are.
FIELDS: dict[str, tuple[pl.Expr, ...]] = {
    "source": (pl.col("id.orig_h"),),
    "target": (pl.col("id.resp_h"),),
    "port": (pl.col("proto"), pl.col("id.resp_p")),
    "source_port": (pl.col("id.orig_p"),),
    "failed": ((pl.col("outcome") == "unanswered") | (pl.col("outcome") == "refused"),),
    # These read the columns that a benchmark's layout has put in place.
    "service": (pl.col("service"),),
    "syn_error": (pl.col("flag").is_in(["s0", "s1", "s2", "s3", "sh"]),),
    "rej_error": (pl.col("flag").is_in(["rej", "rsto", "rstr", "rstos0"]),),
}


def columns_behind(field: str) -> set[str]:
    return {name for part in FIELDS[field] for name in part.meta.root_names()}


def field_values(field: str, table: pl.DataFrame) -> np.ndarray:
    """A flag is 0 or 1, and text is hashed. Of several columns, at most one may be a number."""
    return reduce(np.add, map(as_numbers, table.select(FIELDS[field])))


def as_numbers(column: pl.Series) -> np.ndarray:
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.fill_null(strategy="zero").to_numpy().astype(np.uint64)
    distinct, places = distinct_values(column)
    return _text_hashes(distinct).take(places.to_numpy())


def _text_hashes(column: pl.Series) -> np.ndarray:
    """Polars' own hash changes between releases, and these numbers are saved."""
    text = column.cast(pl.String).fill_null("")
    joined = text.str.join("").cast(pl.Binary).item()
    words = np.frombuffer(joined + bytes(16 - len(joined) % 8), "<u8")
    hashes = np.empty(len(text), np.uint64)
    _hash_texts(words, text.str.len_bytes().to_numpy().astype(np.int64), hashes)
    return hashes


@kernel
def _hash_texts(words: np.ndarray, lengths: np.ndarray, hashes: np.ndarray) -> None:
    """Takes each text eight bytes at a time, wherever in a word it begins."""
    bit = 0
    for row in range(len(lengths)):
        value, end = hash_mix(np.uint64(1), np.uint64(lengths[row])), bit + 8 * lengths[row]
        while bit < end:
            shift, used = np.uint64(bit & 63), min(end - bit, 64)
            above = (words[(bit >> 6) + 1] << np.uint64(1)) << (np.uint64(63) - shift)
            value = hash_mix(value, (words[bit >> 6] >> shift | above) << np.uint64(64 - used))
            bit += used
        hashes[row] = value
