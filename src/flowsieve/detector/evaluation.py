"""A detector's verdicts against the labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.fingerprints import fingerprints
from flowsieve.detector.preparation import check_same_normal
from flowsieve.detector.sample import draw_sample
from flowsieve.detector.scoring import Scorer
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.validation.audit import SAMPLE_ROWS, Audit
from flowsieve.validation.scorecard import outcomes, scorecard

OVERLAP = 0.3
"""The share of training records that earns a warning. Two files of floods share some by chance."""


@dataclass(frozen=True)
class Evaluation:
    outcomes: pl.DataFrame
    scorecard: dict[str, Any]
    audit: Audit
    """Of a sample of the labelled records."""
    unlabelled_rows: int
    skipped_rows: int
    warnings: list[Diagnostic]


def evaluate(detector: FittedDetector, batches: Iterable[Records]) -> Evaluation:
    """Raises InputError if no record has a label."""
    scorer, parts, met = Scorer(detector), [], np.zeros(len(detector.fingerprints), bool)

    def labelled() -> Iterator[Records]:
        for verdicts in map(scorer.score, batches):
            records = verdicts.records
            check_same_normal(detector.normal, records)
            parts.append(
                outcomes(records.meta, verdicts.score, verdicts.category, detector.attacks_seen)
            )
            met[np.isin(detector.fingerprints, fingerprints(verdicts.matrix, records.meta))] = True
            yield records.take(records.is_labelled)

    sample = draw_sample(labelled(), SAMPLE_ROWS)
    predictions = pl.concat(parts)
    if not len(predictions):
        raise InputError(
            "These records have no labels to evaluate against. Name the label column with --label, "
            "or use `flowsieve detect`, which needs none."
        )
    warnings = scorer.diagnostics()
    # One match can be chance, and in a short file would stand for all of it.
    if met.sum() > 1 and (share := met.mean() * detector.training.rows / scorer.rows) >= OVERLAP:
        warnings.insert(0, Diagnostic("training.training_records", {"share": min(share, 1.0)}))
    card = scorecard(predictions, detector.categories, detector.family)
    unlabelled = scorer.rows - scorer.unscored - len(predictions)
    return Evaluation(
        predictions, card, Audit.of(sample.records), unlabelled, scorer.skipped, warnings
    )
