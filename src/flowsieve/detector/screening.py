"""The earlier names, until their users have moved to `scoring` and the views."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from flowsieve.detector.scoring import Scorer
from flowsieve.detector.scoring import Verdicts as Plain


def _words(diagnostics: Any) -> list[str]:
    return list(map(import_module("flowsieve.views.messages").word, diagnostics))


@dataclass(frozen=True)
class Verdicts(Plain):
    excuse: Any = None
    excuses: tuple[str, ...] = ()

    def _plain(self) -> Plain:
        rules = tuple(text.removeprefix("allowed by the rule: ") for text in self.excuses)
        parts = self.detector, self.records, self.matrix, self.score, self.attack_class
        return Plain(*parts, self.excuse, rules)

    @property
    def flagged(self) -> np.ndarray:
        return self._plain().flagged

    def take(self, rows: np.ndarray) -> "Verdicts":
        taken = self._plain().take(rows)
        return Verdicts(**vars(taken), excuse=taken.suppressed_by, excuses=self.excuses)

    def reasons(self, rows: np.ndarray) -> Any:
        return import_module("flowsieve.views.reasons").word_reasons(super().reasons(rows))

    def table(self, everything: bool = False, reasons: bool = True) -> Any:
        views = import_module("flowsieve.views.reasons")
        return views.verdict_table(self._plain(), everything, reasons)


class Screening(Scorer):
    def score(self, batch: Any, choose: Any = None) -> Verdicts:
        plain = super().score(batch, choose)
        return Verdicts(**vars(plain), excuse=plain.suppressed_by)

    def warnings(self) -> list[str]:
        return _words(self.diagnostics())


def reading_warnings(records: Any, skipped: int) -> list[str]:
    return _words(
        import_module("flowsieve.detector.preparation").reading_diagnostics(records, skipped)
    )


def ignored_exhibit(schema: Any) -> Any:
    return import_module("flowsieve.views.training").ignored_exhibit(schema.ignored)


def judge_labelled(screening: Screening, batches: Any) -> Any:
    return import_module("flowsieve.detector.evaluation").labelled_outcomes(
        screening.detector, batches
    )
