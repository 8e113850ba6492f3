"""What a method is given, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from flowsieve.features.encoding import Encoding
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.labels import ATTACK
from flowsieve.records.records import NORMAL, Records
from flowsieve.validation.splits import Splitter

UNLABELLED = -1
BLOCK_ROWS = 131_072
"""Rows scored at a time: this bounds the memory of one-hot columns and distances."""

Findings = dict[str, Any]
"""What a method found, as JSON values by name. `views.findings` makes tables and charts of them."""


@dataclass(frozen=True)
class TrainingSet:
    matrix: np.ndarray
    """A column per feature, as `Encoding.matrix` gives it."""
    target: np.ndarray
    """Positions in `classes`: 0 is normal. UNLABELLED only for a method that needs no labels."""
    classes: tuple[str, ...]
    encoding: Encoding
    splitter: Splitter

    @classmethod
    def of(cls, records: Records, categories: bool, log_scale: bool = True) -> "TrainingSet":
        """Encode records that already have their window features."""
        encoding = Encoding.fit(records.table, records.schema.features, log_scale)
        attacks = records.meta["category"].filter(records.is_attack).unique().sort()
        classes = (NORMAL, *attacks) if categories else (NORMAL, ATTACK)[: 1 + bool(len(attacks))]
        target = class_codes(records, classes)
        return cls(encoding.matrix(records.table), target, classes, encoding, Splitter.of(records))

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> "TrainingSet":
        splitter = self.splitter.take(rows)
        return replace(self, matrix=self.matrix[rows], target=self.target[rows], splitter=splitter)

    def keep(self, features: Sequence[int] | np.ndarray) -> "TrainingSet":
        matrix = np.take(self.matrix, features, axis=1)
        return replace(self, matrix=matrix, encoding=self.encoding.subset(features))

    def one_hot(self) -> np.ndarray:
        return self.encoding.one_hot(self.matrix)


def class_codes(records: Records, classes: Sequence[str]) -> np.ndarray:
    """Each row's position in `classes`; ``len(classes)`` for a category that is not among them."""
    if tuple(classes) == (NORMAL, ATTACK):
        codes = records.is_attack.astype(np.int64)
    else:
        positions = {name: position for position, name in enumerate(classes)}
        categories = records.meta["category"]
        codes = (
            categories.replace_strict(positions, default=len(classes)).to_numpy().astype(np.int64)
        )
    return np.where(records.is_labelled, codes, UNLABELLED)


@dataclass(frozen=True)
class Decision:
    score: np.ndarray
    """Finite; higher is more suspicious. Above 0 is an attack by the method's own rule."""
    attack_class: np.ndarray
    """Each row's likeliest class other than normal, so 1 or more; ``len(classes)`` is UNKNOWN."""

    @classmethod
    def from_class_scores(cls, scores: np.ndarray) -> "Decision":
        """From a column per class, or from a two-class decision function."""
        if scores.ndim == 1:
            return cls(scores.astype(np.float64), np.ones(len(scores), np.int64))
        attacks = scores[:, 1:].astype(np.float64)
        return cls(attacks.max(axis=1) - scores[:, 0], attacks.argmax(axis=1) + 1)


class Model(ABC):
    """A fitted method. Its classes are named in its `Method.stored`, or in `detector.kinds`."""

    @abstractmethod
    def score(self, matrix: np.ndarray) -> Decision:
        """Score rows that hold just the `Fitted.features`. No row's answer depends on another."""

    def attribution(self, matrix: np.ndarray) -> np.ndarray | None:
        """How much each feature raised each row's score, if the model has a quick way to tell."""
        return None

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """The scores alone, for a model that can save the work of naming attacks."""
        return self.score(matrix).score


def score_in_blocks(model: Model, matrix: np.ndarray) -> Decision:
    parts = [model.score(matrix[at : at + BLOCK_ROWS]) for at in range(0, len(matrix), BLOCK_ROWS)]
    scores, classes = zip(*((part.score, part.attack_class) for part in parts), strict=True)
    return Decision(np.concatenate(scores), np.concatenate(classes))


@dataclass(frozen=True)
class Fitted:
    model: Model
    features: Sequence[int]
    """The columns of the training matrix that the model reads, in the order it reads them."""
    findings: Findings = field(default_factory=dict)
    diagnostics: Sequence[Diagnostic] = ()
    """What a user should know, such as that a search ran on a sample."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """Parameters that were tuned, as JSON values."""
    normal_scores: np.ndarray | None = None
    """Out-of-fold scores of normal rows, from a method that is `cross_fitted`."""


@dataclass(frozen=True)
class Method:
    fit: Callable[[TrainingSet, Any, int], Fitted]
    """Called with the rows, an instance of `settings` and the seed."""
    settings: type
    """A dataclass whose fields, all with defaults, are what ``--set NAME=VALUE`` may change."""
    needs_labels: bool = True
    """If so, `fit` gets only labelled rows, and some of every class."""
    false_alarms: float | None = None
    """The default budget; None keeps the method's own decision rule."""
    unlabelled_false_alarms: float | None = None
    """The default budget instead, when the training rows hold no labelled attack."""
    cross_fitted: bool = False
    """If so, `fit` gets every row and returns `normal_scores`: none is held out for a threshold."""
    stored: tuple[type, ...] = ()
    """The dataclasses of this method's own file that its model is made of."""
    contamination: Callable[[Records, Any, int], np.ndarray] | None = None
    """From all usable records, the settings and the seed: a mask of the unlabelled to set aside."""
