"""A trial run of a loaded detector, so that an edited one fails at once and not mid-run."""

import numpy as np
import polars as pl

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.drift import Drift

ROWS = 64
"""Random rows to score: few enough to add no noticeable time to loading."""


def try_out(detector: FittedDetector) -> None:
    """Raises, in one way or another, if parts of the right types do not fit together."""
    encoding, baseline = detector.encoding, detector.baseline
    levels = np.array([len(feature.levels or ()) for feature in encoding.features])
    matrix = np.random.default_rng(0).random((ROWS, len(levels)), np.float32)
    matrix[:, levels > 0] = np.floor(matrix * levels)[:, levels > 0]
    if encoding.ngrams is not None:
        encoding.ngrams.table(pl.DataFrame({encoding.ngrams.source: [[1, 2, 3, 4, 5, 6]]}))
    decision = detector.model.score(matrix)
    Drift(detector.histograms, detector.features).add(matrix)
    numbers = [detector.threshold, detector.calibration.threshold(0.5), *decision.score]
    numbers += [value for each in encoding.features for value in (each.low, each.span, each.median)]
    groups, codes = len(baseline.typical), np.where(levels, levels + 1, 0)
    bounds = np.array([baseline.low, baseline.typical, baseline.high])
    if not (
        np.isfinite(numbers).all()
        and all(feature.span > 0 for feature in encoding.features)
        and np.isfinite(bounds).all()
        and bounds.shape == (3, groups, len(levels))
        and [shares.shape for shares in baseline.shares] == [(groups, size) for size in codes]
        and len(baseline.group_of) == (0 if baseline.group_by is None else codes[baseline.group_by])
        and baseline.typical[baseline.group_of].ndim == 2
        and set(baseline.frequent) == set(np.compress(levels > 0, encoding.names))
        and all(each.ndim == 1 for each in (detector.fingerprints, *baseline.seen.values()))
        and decision.attack_class.dtype.kind == "i"
        and 1 <= decision.attack_class.min() <= decision.attack_class.max() <= len(detector.classes)
    ):
        raise ValueError("inconsistent model")
