"""What `train` and `evaluate` show."""

from typing import Any

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.evaluation import Evaluation
from flowsieve.views.audit import audit_exhibit, ignored_exhibit
from flowsieve.views.exhibit import Exhibit
from flowsieve.views.findings import finding_exhibits
from flowsieve.views.messages import word
from flowsieve.views.result import Result
from flowsieve.views.scorecard import scorecard_exhibits


def training_result(detector: FittedDetector) -> Result:
    training = detector.training
    values = {
        "method": detector.method,
        "format": detector.format,
        "label": detector.label,
        "normal": detector.normal[0] if len(detector.normal) == 1 else [*detector.normal] or None,
        "roles": detector.roles,
        "classes": list(detector.classes),
        **vars(training),
        "warnings": [word(each) for each in training.warnings],
        "notes": [word(each) for each in training.notes],
        "selected": detector.features,
        "threshold": detector.threshold,
    }
    parameters = {"parameter": [*training.parameters], "value": [*training.parameters.values()]}
    exhibits = [
        *(finding_exhibits(values.pop("findings")) or [_features(detector)]),
        ignored_exhibit(training.ignored),
        Exhibit("parameters", "Parameters, as given or tuned", parameters, tabulate=False),
    ]
    return Result(f"Training {detector.method}", word(values.pop("headline")), values, exhibits)


def _features(detector: FittedDetector) -> Exhibit:
    # A meaning is written to follow a value in a reason, which also fills in its host and port.
    meanings = [
        ("share " * feature.meaning.startswith("of ") + feature.meaning)
        .replace("{id.resp_h}", "host H")
        .replace("{id.resp_p}", "P")
        for feature in detector.encoding.features
    ]
    return Exhibit("kept", "Features watched", {"feature": detector.features, "meaning": meanings})


def evaluation_result(detector: FittedDetector, evaluation: Evaluation) -> Result:
    values = {
        **evaluation.scorecard,
        "method": detector.method,
        "seed": detector.training.seed,
        "threshold": detector.threshold,
        "unlabelled_rows": evaluation.unlabelled_rows,
        "skipped_rows": evaluation.skipped_rows,
        "warnings": [word(each) for each in evaluation.warnings],
    }
    exhibits = scorecard_exhibits(evaluation.scorecard, evaluation.outcomes, detector.threshold)
    audit = evaluation.audit
    note = (
        f"Of {'a sample of ' * (audit.rows < len(evaluation.outcomes))}{audit.rows:,} test rows. A "
        "model knows its own training files, but not copies of their rows in other files; "
        "compare --test counts those."
    )
    exhibits.insert(-1, audit_exhibit(audit, note))
    return Result(f"Evaluation of {detector.method}", _finding(values), values, exhibits)


def _finding(values: dict[str, Any]) -> str:
    claims = [
        wording.format(values[key])
        for key, wording in (
            ("detection_rate", "caught {:.1%} of the attacks"),
            ("false_alarm_rate", "flagged {:.2%} of the normal records"),
        )
        if values[key] is not None
    ]
    finding = f"On {values['rows']:,} labelled records it {' and '.join(claims)}."
    if (unseen := values["unseen_detection_rate"]) is not None:
        finding += f" Of the attacks it was never shown, it caught {unseen:.1%}."
    if values["unlabelled_rows"]:
        finding += f" {values['unlabelled_rows']:,} unlabelled records are not counted."
    return finding
