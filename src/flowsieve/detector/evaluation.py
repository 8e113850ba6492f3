"""`evaluate`: a detector's verdicts against the labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from flowsieve.detector.preparation import check_same_normal
from flowsieve.detector.sample import Sample, draw_sample
from flowsieve.detector.screening import Screening, Verdicts
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.validation.audit import SAMPLE_ROWS, Audit
from flowsieve.validation.result import Exhibit, Result
from flowsieve.validation.scorecard import outcomes, scorecard
from flowsieve.validation.scorecard_exhibits import scorecard_exhibits


def judge_labelled(screening: Screening, batches: Iterable[Records]) -> pl.DataFrame:
    """The `outcomes` of a whole run."""
    return pl.concat(map(_outcomes, map(screening.score, batches)))


def _outcomes(verdicts: Verdicts) -> pl.DataFrame:
    seen = verdicts.detector.attacks_seen
    return outcomes(verdicts.records.meta, verdicts.score, verdicts.category, seen)


def evaluate(screening: Screening, batches: Iterable[Records]) -> Result:
    detector = screening.detector
    parts = []

    def labelled() -> Iterator[Records]:
        for verdicts in map(screening.score, batches):
            check_same_normal(detector.normal, verdicts.records)
            parts.append(_outcomes(verdicts))
            yield verdicts.records.take(verdicts.records.is_labelled)

    sample = draw_sample(labelled(), SAMPLE_ROWS)
    judged = pl.concat(parts)
    if not len(judged):
        raise InputError(
            "These records have no labels to evaluate against. Name the label column with --label, "
            "or use `flowsieve detect`, which needs none."
        )
    card = scorecard(judged, detector.categories, detector.family)
    values = {
        **card,
        "method": detector.method,
        "seed": detector.training["seed"],
        "threshold": detector.threshold,
        "unlabelled_rows": screening.rows - screening.unscored - len(judged),
        "skipped_rows": screening.skipped,
        "warnings": screening.warnings(),
    }
    exhibits = scorecard_exhibits(card, judged, detector.threshold)
    exhibits.insert(-1, _audit(sample))
    return Result(f"Evaluation of {detector.method}", _finding(card, values), values, exhibits)


def _audit(sample: Sample) -> Exhibit:
    rows = "a sample of " * (len(sample.records) < sample.rows) + f"{len(sample.records):,}"
    return Audit.of(sample.records).exhibit(
        f"Of {rows} test rows. A model holds no training records, so overlap with those is not "
        "checked here; compare --test checks it."
    )


def _finding(card: dict[str, Any], values: dict[str, Any]) -> str:
    claims = [
        wording.format(card[key])
        for key, wording in (
            ("detection_rate", "caught {:.1%} of the attacks"),
            ("false_alarm_rate", "flagged {:.2%} of the normal records"),
        )
        if card[key] is not None
    ]
    finding = f"On {card['rows']:,} labelled records it {' and '.join(claims)}."
    if card["unseen_detection_rate"] is not None:
        finding += (
            f" Of the attacks it was never shown, it caught {card['unseen_detection_rate']:.1%}."
        )
    if values["unlabelled_rows"]:
        finding += f" {values['unlabelled_rows']:,} unlabelled records are not counted."
    return finding
