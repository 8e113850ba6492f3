"""A training side and a test side, made as the papers made them or free of leaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flowsieve.detector.preparation import labelled_rows, prepare
from flowsieve.learn.holdout import random_split
from flowsieve.learn.selection.wrapper import Split, Subset
from flowsieve.methods.contract import TrainingSet, class_codes
from flowsieve.methods.search import Search
from flowsieve.readers.reading import read
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.progress import announce
from flowsieve.validation.audit import shared_rows
from flowsieve.validation.splits import Splitter

TEST_SHARE = 0.3
"""The 70/30 split of the ehk-svm paper, also used where a paper gives none."""


def read_sides(paths: Sequence[Path]) -> list[Records]:
    """The labelled rows of the first file and, if there are more files, those of the rest."""
    announce("Reading records")
    sources = [source for source in (paths[:1], paths[1:]) if source]
    return [labelled_rows(prepare(read(source)).records, "A reproduction") for source in sources]


@dataclass(frozen=True)
class Sides:
    training: TrainingSet
    test: TrainingSet
    note: Diagnostic

    @classmethod
    def leak_free(cls, files: Sequence[Records], categories: bool, seed: int) -> "Sides":
        """Nothing is learned from the test side, not even the scaling."""
        if len(files) == 2:
            (fitting, test), how = files, "file"
        else:
            splitter = Splitter.of(files[0])
            fitting, test = map(files[0].take, _checked(splitter.holdout(TEST_SHARE, seed)))
            how = splitter.kind
        training = TrainingSet.of(labelled_rows(fitting, "A reproduction"), categories)
        coded = replace(
            training,
            matrix=training.encoding.matrix(test.table),
            target=class_codes(test, training.classes),
            splitter=Splitter.of(test),
        )
        sizes = {"training": len(fitting), "test": len(test), "split": how}
        return cls(training, coded, Diagnostic("studies.leak_free_sides", sizes))

    @classmethod
    def at_random(cls, records: Records, categories: bool, share: float, seed: int) -> "Sides":
        """Min-max scaling over all the rows, then a split that takes no care of identical ones."""
        rows = TrainingSet.of(records, categories, log_scale=False)
        fit, held = _checked(random_split(rows.target, share, seed))
        copies = shared_rows(records.take(fit), records.take(held))
        sizes = {"training": len(fit), "test": len(held), "shared": copies / len(held)}
        return cls(rows.take(fit), rows.take(held), Diagnostic("studies.random_sides", sizes))

    def keep(self, features: Subset) -> "Sides":
        return replace(self, training=self.training.keep(features), test=self.test.keep(features))

    def as_search(self) -> Search:
        """Its trials are fitted on the training side and scored on the test side."""
        fit, test = self.training, self.test
        target = np.concatenate([fit.target, test.target])
        rows = np.arange(len(target))
        matrix = np.vstack([fit.matrix, test.matrix])
        both = replace(fit, matrix=matrix, target=target, splitter=Splitter(target, rows))
        return Search(both, (rows[: len(fit)], rows[len(fit) :]), self.note)


def sampled_and_leak_free(paths: Sequence[Path], rows: int, seed: int) -> tuple[Sides, Sides]:
    """By attack category: a sample of `rows` halved at random, and all rows split without leaks."""
    files = read_sides(paths)
    drawn = files[0].take(Splitter.of(files[0]).sample(rows, seed))
    return Sides.at_random(drawn, True, 0.5, seed), Sides.leak_free(files, True, seed)


def _checked(split: Split) -> Split:
    if not len(split[1]):
        raise InputError("These records are too few to keep any for testing. Give a larger file.")
    return split
