"""Noticing that traffic no longer looks like the training traffic."""

from dataclasses import dataclass

import numpy as np

from flowsieve.features.encoding import Encoding

LEVELS, QUANTILES = 10, 5
"""Bins for a category and for a number: few, so that sampling noise moves little."""
MARGIN = 0.03
"""The narrowest bin, as a share of the training range, so that a slight shift moves nothing."""
MOVED = 0.4
"""The share of records that must have changed bin (the total variation distance)."""
ENOUGH_ROWS = 200
"""With fewer, one busy minute looks like drift."""
ROWS_PER_BATCH = 5_000
"""Enough to know each share to within a point."""


@dataclass(frozen=True)
class Histograms:
    """How each feature's values were distributed in training."""

    edges: list[np.ndarray]
    shares: list[np.ndarray]

    @classmethod
    def fit(cls, matrix: np.ndarray, encoding: Encoding) -> "Histograms":
        # Codes run from the commonest value down, so rare categories share the last bin.
        edges = [
            np.arange(min(len(feature.levels), LEVELS)) + 0.5
            if feature.levels is not None
            else _edges(values)
            for feature, values in zip(encoding.features, matrix.T, strict=True)
        ]
        return cls(edges, _shares(matrix, edges))


class Drift:
    """Tallies a run's records against a `Histograms`."""

    def __init__(self, histograms: Histograms, names: list[str]) -> None:
        self._histograms, self._names = histograms, names
        self._counts = [np.zeros(len(shares)) for shares in histograms.shares]
        self._rows = 0

    def add(self, matrix: np.ndarray) -> None:
        if not (rows := len(matrix)):
            return
        if rows > ROWS_PER_BATCH:
            matrix = matrix[np.random.default_rng(0).integers(rows, size=ROWS_PER_BATCH)]
        for counts, shares in zip(
            self._counts, _shares(matrix, self._histograms.edges), strict=True
        ):
            counts += shares * rows
        self._rows += rows

    def moved(self) -> list[str]:
        """The features that moved, the farthest first."""
        if self._rows < ENOUGH_ROWS:
            return []
        distances = [
            np.abs(counts / self._rows - shares).sum() / 2
            for counts, shares in zip(self._counts, self._histograms.shares, strict=True)
        ]
        return [self._names[at] for at in np.argsort(distances)[::-1] if distances[at] > MOVED]


def _edges(values: np.ndarray) -> np.ndarray:
    """Just above the quantiles, plus a bin on each side for values beyond the training range."""
    quantiles = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="nearest")
    edges = [quantiles[0] - MARGIN]
    for edge in quantiles + MARGIN:
        if edge > edges[-1] + MARGIN:
            edges.append(edge)
    return np.array(edges)


def _shares(matrix: np.ndarray, edges: list[np.ndarray]) -> list[np.ndarray]:
    return [
        np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1) / len(values)
        for cuts, values in zip(edges, matrix.T, strict=True)
    ]
