"""`som-network`: a self-organising map, with a network for each unit that mixes classes."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from flowsieve.features.encoding import Encoding
from flowsieve.learn.classifiers.som_network import SOMNetworkClassifier
from flowsieve.learn.clustering.som import SelfOrganizingMap
from flowsieve.learn.conditional_probability import ConditionalProbabilityEncoder
from flowsieve.methods.contract import Decision, Fitted, Method, Model, TrainingSet
from flowsieve.methods.ranges import require_at_most, require_positive
from flowsieve.methods.som_exhibits import labels_exhibit, map_exhibits, unit_rules_exhibit
from flowsieve.records.errors import InputError
from flowsieve.runtime.progress import announce

SymbolCoding = Literal["indicators", "probabilities", "integers"]

MAX_UNITS = 2500
USUAL_SHARE = 0.99
"""Without labels, a record is flagged if it is farther from the map than this share of training."""


@dataclass(frozen=True)
class Settings:
    encoding: SymbolCoding = "indicators"
    shape: tuple[int, int] = (10, 10)
    epochs: int = 500
    hidden: int = 20
    purity: float = 1.0

    def __post_init__(self) -> None:
        require_positive(shape=min(self.shape), epochs=self.epochs, hidden=self.hidden)
        require_at_most(1, purity=self.purity)
        require_at_most(1000, hidden=self.hidden)
        require_at_most(100_000, epochs=self.epochs)
        if math.prod(self.shape) > MAX_UNITS:
            raise InputError(
                f"shape gives {math.prod(self.shape):,} units; the most is {MAX_UNITS:,}."
            )


@dataclass(frozen=True)
class Symbols:
    """One of the three ways to turn categories into numbers."""

    coding: SymbolCoding
    encoding: Encoding
    probabilities: ConditionalProbabilityEncoder | None = None

    @classmethod
    def fit(cls, training: TrainingSet, coding: SymbolCoding, seed: int) -> tuple[Self, np.ndarray]:
        """Also returns the training rows, coded so that none has seen its own label."""
        if coding != "probabilities":
            symbols = cls(coding, training.encoding)
            return symbols, symbols.numbers(training.matrix)
        encoder = ConditionalProbabilityEncoder(
            categorical_features=training.encoding.categorical, random_state=seed
        )
        coded = encoder.fit_transform(training.matrix, training.target)
        return cls(coding, training.encoding, encoder), coded

    def numbers(self, matrix: np.ndarray) -> np.ndarray:
        if self.probabilities is not None:
            return self.probabilities.transform(matrix)
        if self.coding == "indicators":
            return self.encoding.one_hot(matrix)
        codes = [len(feature.levels or ()) or 1 for feature in self.encoding.features]
        return matrix / np.array(codes, np.float32)


@dataclass(frozen=True)
class SomNetworkModel(Model):
    symbols: Symbols
    classifier: SOMNetworkClassifier

    def score(self, matrix: np.ndarray) -> Decision:
        return Decision.from_class_scores(self.classifier.outputs(self.symbols.numbers(matrix)))


@dataclass(frozen=True)
class MapModel(Model):
    """For records with no attacks labelled: the farther from the map, the more suspicious."""

    symbols: Symbols
    som: SelfOrganizingMap
    usual_distance: float

    def score(self, matrix: np.ndarray) -> Decision:
        distances = -self.som.score_samples(self.symbols.numbers(matrix)).astype(np.float64)
        return Decision.from_class_scores(distances - self.usual_distance)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    if len(training.classes) == 1:
        return _fit_map(training, settings, seed)
    training = replace(training, target=np.maximum(training.target, 0))
    symbols, X = Symbols.fit(training, settings.encoding, seed)
    classifier = SOMNetworkClassifier(
        settings.shape, settings.epochs, settings.hidden, settings.purity, seed
    ).fit(X, training.target)

    announce("Describing the units")
    exhibits = [
        *map_exhibits(classifier.map_, X),
        labels_exhibit(classifier, training.classes),
        unit_rules_exhibit(classifier, training),
    ]
    hits = classifier.counts_.sum(axis=1)
    mixed = np.array([network is not None for network in classifier.networks_])
    note = (
        f"Of {len(hits)} units, {np.count_nonzero(hits[~mixed])} answer by their label and "
        f"{mixed.sum()}, with {hits[mixed].sum() / hits.sum():.0%} of the rows, by a network."
    )
    return Fitted(SomNetworkModel(symbols, classifier), _everything(training), exhibits, [note])


def _fit_map(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    if settings.encoding == "probabilities":
        raise InputError(
            "encoding=probabilities needs labelled attacks. Use indicators or integers."
        )
    symbols, X = Symbols.fit(training, settings.encoding, seed)
    announce(f"Training the map on {len(X):,} rows")
    som = SelfOrganizingMap(settings.shape, settings.epochs, random_state=seed).fit(X)
    usual = float(np.quantile(-som.score_samples(X), USUAL_SHARE, method="higher"))
    note = (
        "With no labelled attacks the map works alone: it flags a record that is farther from "
        f"every unit than {USUAL_SHARE:.0%} of the training records were. New normal records lie "
        "a little farther out; --false-alarms sets the threshold on held-out ones."
    )
    return Fitted(
        MapModel(symbols, som, usual), _everything(training), map_exhibits(som, X), [note]
    )


def _everything(training: TrainingSet) -> list[int]:
    return list(range(len(training.encoding.features)))


METHOD = Method(fit, Settings, needs_labels=False)
