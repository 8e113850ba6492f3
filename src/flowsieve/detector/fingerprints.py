"""Hashes of some training records, so that `evaluate` can say when it is given them."""

import numpy as np
import polars as pl

from flowsieve.features.ngrams import mix_hash

KEPT = 1_000
"""Enough to tell a share to within a few points."""


def fingerprints(matrix: np.ndarray, meta: pl.DataFrame) -> np.ndarray:
    """A hash of each record's coded values, row number and time. The file's name may change."""
    times = meta["time"].fill_null(0).to_numpy().view(np.uint64)
    hashes = mix_hash(mix_hash(times) + meta["row"].to_numpy().astype(np.uint64))
    weights = mix_hash(np.arange(matrix.shape[1], dtype=np.uint64))
    return mix_hash(hashes + np.einsum("ij,j", matrix.view(np.uint32), weights))
