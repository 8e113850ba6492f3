"""The rows on which a method tunes and selects, and the findings that selections share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowsieve.learn.selection.wrapper import VALIDATION_SHARE, Bench, Split, Subset, usable_split
from flowsieve.methods.contract import Findings, TrainingSet
from flowsieve.records.diagnostics import Diagnostic

ROWS_PER_RARE_LABEL = 200
"""A sample takes up to this many rows of a rare label, so that its validation side has some."""


@dataclass(frozen=True)
class Search:
    """A stratified sample of the training rows, with a leak-free validation split."""

    rows: TrainingSet
    split: Split
    note: Diagnostic
    """Says which rows these are."""

    @classmethod
    def of(cls, training: TrainingSet, size: int, seed: int) -> "Search":
        rows = training.take(training.splitter.sample(size, seed, ROWS_PER_RARE_LABEL))
        fit, held = usable_split(rows.target, rows.splitter.holdout(VALIDATION_SHARE, seed))
        sizes = {"rows": len(rows), "of": len(training), "held": len(held)}
        note = Diagnostic("methods.search", {**sizes, "split": rows.splitter.kind})
        return cls(rows, (fit, held), note)

    def keep(self, features: Subset) -> "Search":
        return replace(self, rows=self.rows.keep(features))

    def bench(self, estimator: Any) -> Bench:
        rows = self.rows
        return Bench(estimator, rows.one_hot(), rows.target, rows.encoding.groups, self.split)

    def select(self, selector: Any) -> Any:
        """Fit a `WrapperSelector` on these rows."""
        selector.set_params(groups=self.rows.encoding.groups)
        return selector.fit(self.rows.one_hot(), self.rows.target, self.split)


@dataclass(frozen=True)
class Selection:
    """What a method's selection step found."""

    scores: np.ndarray
    """One per feature; higher is better."""
    kept: np.ndarray
    findings: Findings
    diagnostics: Sequence[Diagnostic] = ()

    @classmethod
    def of(
        cls,
        ranker: str,
        rows: TrainingSet,
        scores: np.ndarray,
        kept: np.ndarray,
        *diagnostics: Diagnostic,
        **more: Any,
    ) -> "Selection":
        """Every selection finds a ranking and the features kept; `more` are its other findings."""
        features = rows.encoding.features
        order = np.argsort(-scores, kind="stable")
        ranked = [features[at].name for at in order]
        meanings = {features[at].name: features[at].meaning for at in order if at in kept}
        findings = {
            "ranking": {
                "ranker": ranker,
                "features": ranked,
                "scores": scores[order].tolist(),
                "kept": list(meanings),
            },
            **more,
            "kept": {"meanings": meanings, "of": len(features)},
        }
        return cls(scores, kept, findings, diagnostics)


def curve_finding(elimination: Any, names: Sequence[str], mark: int) -> Findings:
    """Accuracy and time by feature count, from a fitted `RankedElimination`."""
    curve = elimination.curve_
    order = np.argsort(-elimination.feature_importances_, kind="stable")
    return {
        **curve,
        "lowest": [names[order[count - 1]] for count in curve["features"]],
        "mark": mark,
    }
