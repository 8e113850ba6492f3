"""`train`, `load` and `Detector`."""

import os
import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Self

import polars as pl

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.model_file import load_model, save_model
from flowsieve.detector.scoring import Scorer
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputWarning
from flowsieve.records.records import Records, join_batches
from flowsieve.runtime.forks import require_polars
from flowsieve.views.messages import word
from flowsieve.views.reasons import verdict_table
from flowsieve.views.result import Result


class Detector(FittedDetector):
    """A trained detector, from `train` or `load`."""

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    @property
    def summary(self) -> Result:
        """What training found."""
        from flowsieve.views.training import training_result

        return training_result(self)

    def with_false_alarms(self, false_alarms: float) -> Self:
        """The same model, with the threshold moved to flag this share of normal records."""
        moved = replace(self, threshold=self.calibration.threshold(false_alarms))
        warn(self.calibration.caveats(false_alarms))
        return moved

    def detect(self, records: Records, reasons: bool = True) -> pl.DataFrame:
        """A row per record, skipped ones included. Finding the reasons is the slower part."""
        require_polars()
        scorer, options = Scorer(self), self.read_options(ReadOptions(strict_labels=False))
        verdicts = scorer.score(join_batches(as_batches(records, options)))
        warn(scorer.diagnostics())
        return verdict_table(verdicts, everything=True, reasons=reasons)

    def evaluate(self, records: Records | Iterable[Records]) -> Result:
        """Score the verdicts against the labels. Unlabelled records count only in the windows."""
        from flowsieve.detector.evaluation import evaluate
        from flowsieve.views.training import evaluation_result

        require_polars()
        batches = as_batches(records, self.read_options(ReadOptions()))
        return evaluation_result(self, evaluate(self, batches))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, whole or not at all, readable by its owner alone."""
        save_model(self, path)


def train(
    records: Records | Iterable[Records],
    method: str = "auto",
    *,
    classes: str = "binary",
    false_alarms: float | None = None,
    seed: int = 0,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    **settings: Any,
) -> Detector:
    """Select features and fit a detector. Further keywords are the method's own parameters."""
    from flowsieve.detector.training import train_detector

    require_polars()
    fitted = train_detector(
        records, method, classes, false_alarms, seed, include, exclude, settings
    )
    return Detector(**vars(fitted))


def load(path: str | os.PathLike[str]) -> Detector:
    """Open a saved detector. The file holds only data, so this never runs code from it."""
    return Detector(**vars(load_model(path)))


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Issue each as an `InputWarning`, from the line that called a public function."""
    for diagnostic in diagnostics:
        warnings.warn(word(diagnostic), InputWarning, stacklevel=3)
