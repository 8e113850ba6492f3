"""A trial run of a loaded detector, so that an edited one fails at once and not mid-run."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flowsieve.detector.drift import Drift
from flowsieve.features.encoding import Encoding

if TYPE_CHECKING:
    from flowsieve.detector.detector import Detector

ROWS = 64


def try_out(detector: "Detector") -> None:
    """Raises, in one way or another, if the parts do not fit together."""
    replace(detector).summary  # noqa: B018 (fails if a field is missing)
    encoding, usual = detector.encoding, detector.usual
    matrix = _made_up_rows(encoding)
    decision = detector.model.score(matrix)
    Drift(detector.spread, detector.features).add(matrix)
    texts = [detector.method, detector.family, detector.format, *detector.classes]
    texts += [*detector.attacks_seen, detector.label or "", *detector.normal]
    numbers = [detector.threshold, detector.calibration.threshold(0.5), *decision.score]
    for feature in encoding.features:
        texts += [feature.name, feature.meaning, feature.unit, *(feature.levels or ())]
        numbers += [feature.low, feature.span, feature.median]
    codes = [0 if each.levels is None else len(each.levels) + 1 for each in encoding.features]
    if not (
        all(isinstance(text, str) for text in texts)
        and np.isfinite(numbers).all()
        and all(feature.span > 0 for feature in encoding.features)
        and np.isfinite([usual.low, usual.typical, usual.high]).all()
        and usual.typical.shape == (len(codes),)
        and [len(shares) for shares in usual.shares] == codes
        and decision.attack_class.dtype.kind == "i"
        and 1 <= decision.attack_class.min() <= decision.attack_class.max() <= len(detector.classes)
        and isinstance(detector.training["seed"], int)
    ):
        raise ValueError("inconsistent model")


def _made_up_rows(encoding: Encoding) -> np.ndarray:
    """Coded rows from all over the training range."""
    levels = np.array([len(feature.levels or ()) for feature in encoding.features])
    matrix = np.random.default_rng(0).random((ROWS, len(levels)), np.float32)
    matrix[:, levels > 0] = np.floor(matrix * levels)[:, levels > 0]
    if encoding.ngrams is not None:
        encoding.ngrams.table(pl.DataFrame({encoding.ngrams.source: [[1, 2, 3, 4, 5, 6]]}))
    return matrix
