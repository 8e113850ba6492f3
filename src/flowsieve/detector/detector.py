"""`Detector`: a fitted method, with all that it needs to judge new records and explain itself."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from flowsieve.detector.drift import Spread
from flowsieve.detector.evaluation import evaluate
from flowsieve.detector.model_file import damaged, read_model, write_model
from flowsieve.detector.reasons import Usual
from flowsieve.detector.screening import Screening
from flowsieve.detector.threshold import Calibration
from flowsieve.detector.trial import try_out
from flowsieve.features.encoding import Encoding
from flowsieve.methods.contract import Model
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.errors import InputWarning
from flowsieve.records.labels import normal_labels
from flowsieve.records.records import Records, join_batches
from flowsieve.records.schema import Column, Role
from flowsieve.validation.result import Exhibit, Result


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    method: str
    family: str
    format: str
    """What it was trained on."""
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
    usual: Usual
    spread: Spread
    training: dict[str, Any]
    exhibits: tuple[Exhibit, ...]

    def __repr__(self) -> str:
        return (
            f"<Detector: {self.method} on {len(self.features)} features of {self.format} records>"
        )

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    @property
    def features(self) -> list[str]:
        return self.encoding.names

    @property
    def columns(self) -> tuple[Column, ...]:
        """The roles of the features and the label, for reading a table like the training one."""
        features = tuple(
            Column(feature.name, Role.NUMBER if feature.levels is None else Role.CATEGORY)
            for feature in self.encoding.features
        )
        return features if self.label is None else (*features, Column(self.label, Role.LABEL))

    @property
    def label(self) -> str | None:
        """The column that held the labels in training."""
        return self.training.get("label")

    @property
    def normal(self) -> tuple[str, ...]:
        """The label that meant normal in training, if the user had to say."""
        return normal_labels(self.training.get("normal"))

    @property
    def summary(self) -> Result:
        """What training found."""
        values = {**self.training, "selected": self.features, "threshold": self.threshold}
        return Result(f"Training {self.method}", values.pop("finding"), values, self.exhibits)

    def with_false_alarms(self, false_alarms: float) -> "Detector":
        """The same model, with the threshold moved to flag this share of normal records."""
        moved = replace(self, threshold=self.calibration.threshold(false_alarms))
        _warn(self.calibration.caveats(false_alarms))
        return moved

    def detect(self, records: Records, reasons: bool = True) -> pl.DataFrame:
        """A row per record, skipped ones included. Finding the reasons is the slower part."""
        screening = Screening(self)
        options = ReadOptions(strict_labels=False, columns=self.columns)
        records = join_batches(as_batches(records, options))
        table = screening.score(records).table(everything=True, reasons=reasons)
        _warn(screening.warnings())
        return table

    def evaluate(self, records: Records | Iterable[Records]) -> Result:
        """Score the verdicts against the labels. Unlabelled records count only in the windows."""
        options = ReadOptions(normal=self.normal, columns=self.columns)
        return evaluate(Screening(self), as_batches(records, options))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(self, path)


def load(path: str | os.PathLike[str]) -> Detector:
    """Open a saved detector. The file holds only data, so this never runs code from it."""
    detector = read_model(path)
    try:
        try_out(detector)
    except Exception as error:  # Parts that do not fit together can fail in any way.
        raise damaged(path, "its parts do not fit together") from error
    return detector


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=3)
