"""A fitted method, with all that it needs to score new records and explain itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowsieve.detector.baseline import Baseline
from flowsieve.detector.drift import Histograms
from flowsieve.detector.threshold import Calibration
from flowsieve.features.encoding import Encoding
from flowsieve.methods.contract import Model
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.labels import name_key
from flowsieve.records.schema import Column, Role


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """What training found. But for `headline` and `findings`, these are `train`'s JSON keys."""

    rows: int
    fitted_rows: int
    skipped_rows: int
    set_aside_share: float
    features: list[str]
    """Those that the method was offered."""
    ignored: dict[str, str]
    parameters: dict[str, Any]
    seed: int
    false_alarms: float | None
    expected_false_alarm_rate: float | None
    expected_false_alarms_per_day: float | None
    train_seconds: float
    flowsieve_version: str
    headline: Diagnostic
    warnings: list[Diagnostic]
    notes: list[Diagnostic]
    findings: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedDetector:
    method: str
    family: str
    format: str
    """What it was trained on."""
    label: str | None
    """The column that held the labels."""
    normal: tuple[str, ...]
    """The labels that meant normal, if the user had to say."""
    roles: dict[str, str]
    """The roles that the user gave to columns."""
    encoding: Encoding
    """Of just the features that the model reads."""
    model: Model
    classes: tuple[str, ...]
    categories: bool
    """Whether `classes` are attack categories."""
    attacks_seen: tuple[str, ...]
    threshold: float
    """A record is flagged when its score is above this."""
    calibration: Calibration
    baseline: Baseline
    histograms: Histograms
    fingerprints: np.ndarray
    """Hashes of a sample of the training records, by which `evaluate` recognises them."""
    training: TrainingSummary

    def __repr__(self) -> str:
        return (
            f"<Detector: {self.method} on {len(self.features)} features of {self.format} records>"
        )

    @property
    def features(self) -> list[str]:
        return self.encoding.names

    @property
    def columns(self) -> tuple[Column, ...]:
        """The roles of the features and the label."""
        features = tuple(
            Column(feature.name, Role.NUMBER if feature.levels is None else Role.CATEGORY)
            for feature in self.encoding.features
        )
        return features if self.label is None else (*features, Column(self.label, Role.LABEL))

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """Read a table as the training table was read, wherever `options` do not say otherwise."""
        same_labels = name_key(options.label or "") in ("", name_key(self.label or ""))
        normal = options.normal or (self.normal if same_labels else ())
        roles = {**self.roles, **options.roles}
        return replace(options, columns=self.columns, normal=normal, roles=roles)
