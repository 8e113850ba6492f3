"""`rules-svm`: keep the features with the best gain ratio, then classify by rules and an SVM."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from flowsieve.learn.classifiers.rule_list import RuleClassifier
from flowsieve.learn.classifiers.rules import Rule, first_match
from flowsieve.learn.selection.gain_ratio import GainRatioSelector
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.rulebook import read_rules, rounded, rules_finding
from flowsieve.methods.search import Search, Selection
from flowsieve.methods.settings import LARGEST, Count
from flowsieve.methods.svm import SvmModel, SvmSettings, tune
from flowsieve.runtime.progress import announce

TRUSTED_SUPPORT = 20
"""The precision of a rule that covers fewer rows says too little."""


@dataclass(frozen=True)
class Settings(SvmSettings):
    features: Count = 10
    criterion: Literal["paper", "quinlan"] = "paper"
    most_nonzero: Count | None = None
    rules: str | None = None
    max_rules: Annotated[int, Meta(ge=0, le=LARGEST)] = 40
    max_conditions: Count = 4
    min_precision: Annotated[float, Meta(ge=0, le=1)] = 0.995


@dataclass(frozen=True)
class RulesThenSvm(Model):
    """A rule scores from 1 to 2 or from −1 to −2 by its precision; the SVM from −1 to 1."""

    rules: list[Rule]
    confidence: np.ndarray
    """For each rule, from 0 to 1. One with 0 hands its rows to the SVM."""
    svm: SvmModel
    svm_features: np.ndarray

    def score(self, matrix: np.ndarray) -> Decision:
        matched = first_match(self.rules, matrix)
        confidence = np.append(self.confidence, 0)[matched]
        label = np.array([*(rule.label for rule in self.rules), 0])[matched]
        score, attack_class = np.where(label > 0, 1, -1) * (1 + confidence), np.maximum(label, 1)
        if (left := confidence == 0).any():
            by_svm = self.svm.score(matrix[left].take(self.svm_features, axis=1))
            score[left] = by_svm.score / (1 + np.abs(by_svm.score))
            attack_class[left] = by_svm.attack_class
        return Decision(score, attack_class)


def select(training: TrainingSet, settings: Settings, seed: int) -> Selection:
    announce("Ranking features by gain ratio")
    encoding, matrix = training.encoding, training.matrix
    if settings.most_nonzero:
        # Scaling moved the zeros that the filter counts.
        matrix = matrix + np.array([one.low / one.span for one in encoding.features], np.float32)
    selector = GainRatioSelector(
        settings.features,
        criterion=settings.criterion,
        categorical_features=encoding.categorical,
        most_nonzero=settings.most_nonzero,
    ).fit(matrix, training.target)
    scores, kept = selector.feature_importances_, selector.get_support(indices=True)
    return Selection.of(f"{settings.criterion}-gain-ratio", training, scores, kept)


def learn_rules(rows: TrainingSet, settings: Settings, given: list[Rule]) -> RuleClassifier:
    announce("Learning rules")
    return RuleClassifier(
        given,
        max_rules=settings.max_rules,
        max_conditions=settings.max_conditions,
        categorical_features=rows.encoding.categorical,
    ).fit(rows.matrix, rows.target)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    given = [] if settings.rules is None else read_rules(settings.rules, training)
    found = select(training, settings, seed)
    # A user's rule may name a feature that was not selected.
    named = [condition.column for rule in given for condition in rule.conditions]
    features = sorted({*found.kept.tolist(), *named})
    rows = training.keep(features)
    given = [_renumbered(rule, features) for rule in given]

    rules = learn_rules(rows, settings, given).rules_
    learned = rounded(rules[len(given) : -1], rows)
    confidence = np.array([1.0] * len(given) + [_confidence(rule, settings) for rule in learned])
    count = int(np.flatnonzero(confidence).max(initial=-1)) + 1
    rules, confidence = [*rules[: len(given)], *learned][:count], confidence[:count]

    selected = training.keep(found.kept)
    search = Search.of(selected, settings.search_rows, seed)
    tuned = tune(search, settings)
    svm = SvmModel.fit(selected, tuned)
    model = RulesThenSvm(rules, confidence, svm, np.searchsorted(features, found.kept))

    decided = sum(rule.support for rule, sure in zip(rules, confidence, strict=True) if sure)
    listed = rules_finding(
        rules, rows, given=len(given), trusted=(confidence > 0).tolist(), share=decided / len(rows)
    )
    findings = {**found.findings, "rules": listed}
    return Fitted(model, features, findings, [search.note], tuned.chosen)


def _confidence(rule: Rule, settings: Settings) -> float:
    """Laplace's estimate of the precision, so that of two flawless rules the broader is surer."""
    precision = rule.precision or 0
    if precision < settings.min_precision or rule.support < TRUSTED_SUPPORT:
        return 0.0
    return (precision * rule.support + 1) / (rule.support + 2)


def _renumbered(rule: Rule, features: list[int]) -> Rule:
    conditions = (replace(old, column=features.index(old.column)) for old in rule.conditions)
    return replace(rule, conditions=tuple(conditions))


METHOD = Method(fit, Settings)
