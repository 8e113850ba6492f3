"""`som-network`: a self-organising map, with a network for each unit that mixes classes."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from msgspec import Meta

from flowsieve.features.encoding import Encoding
from flowsieve.learn.classifiers.som_network import SOMNetworkClassifier
from flowsieve.learn.classifiers.unit_rules import unit_rules
from flowsieve.learn.clustering.som import SelfOrganizingMap
from flowsieve.learn.conditional_probability import ConditionalProbabilityEncoder
from flowsieve.methods.contract import Decision, Findings, Fitted, Method, Model, TrainingSet
from flowsieve.methods.rulebook import rounded, rules_finding
from flowsieve.methods.settings import Count, SmallCount
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.runtime.blas import one_blas_thread
from flowsieve.runtime.progress import announce

SymbolCoding = Literal["indicators", "probabilities", "integers"]

MAX_UNITS = 2500
"""Each epoch weighs every pair of units."""
PLOTTED_ROWS = 600
"""More points would hide the units in the plot of weight positions."""
USUAL_SHARE = 0.99
"""Without labels, a record is flagged if it is farther from the map than this share of training."""


@dataclass(frozen=True)
class Settings:
    encoding: SymbolCoding = "indicators"
    shape: tuple[Count, Count] = (10, 10)
    epochs: Annotated[int, Meta(gt=0, le=100_000)] = 500
    hidden: SmallCount = 20
    purity: Annotated[float, Meta(ge=0, le=1)] = 1.0

    def __post_init__(self) -> None:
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
    labels = [
        training.classes[classifier.classes_[counts.argmax()]] if counts.any() else None
        for counts in classifier.counts_
    ]
    units, categorical = classifier.map_.labels_, training.encoding.categorical
    rules = unit_rules(training.matrix, training.target, units, 0, categorical)
    shown = rounded(list(rules.values()), training)
    findings = {
        "map": {**map_finding(classifier.map_, X), "labels": labels},
        "unit_rules": rules_finding(shown, training, units=[int(unit) + 1 for unit in rules]),
    }
    hits = classifier.counts_.sum(axis=1)
    mixed = np.array([network is not None for network in classifier.networks_])
    counts = {"units": len(hits), "pure": int(np.sum(hits[~mixed] > 0)), "mixed": int(mixed.sum())}
    note = Diagnostic("methods.units", {**counts, "share": float(hits[mixed].sum() / hits.sum())})
    model = SomNetworkModel(symbols, classifier)
    return Fitted(model, range(training.matrix.shape[1]), findings, [note])


def _fit_map(training: TrainingSet, settings: Settings, seed: int) -> Fitted:
    if settings.encoding == "probabilities":
        raise InputError(
            "encoding=probabilities needs labelled attacks. Use indicators or integers."
        )
    symbols, X = Symbols.fit(training, settings.encoding, seed)
    announce(f"Training the map on {len(X):,} rows")
    som = SelfOrganizingMap(settings.shape, settings.epochs, random_state=seed).fit(X)
    usual = float(np.quantile(-som.score_samples(X), USUAL_SHARE, method="higher"))
    note = Diagnostic("methods.map_alone", {"share": USUAL_SHARE})
    model, findings = MapModel(symbols, som, usual), {"map": map_finding(som, X)}
    return Fitted(model, range(training.matrix.shape[1]), findings, [note])


def map_finding(som: SelfOrganizingMap, X: np.ndarray) -> Findings:
    """Each unit's place and hits; then some rows and every unit, on the units' principal axes."""
    rows = X[:: math.ceil(len(X) / PLOTTED_ROWS)]
    centres = som.cluster_centers_.astype(np.float64)
    middle = centres.mean(axis=0)
    plane = np.zeros((len(rows) + len(centres), 2))
    with one_blas_thread():
        axes = np.linalg.svd(centres - middle, full_matrices=False)[2][:2]
        plane[:, : len(axes)] = (np.vstack([rows, centres]) - middle) @ axes.T
    return {
        "positions": som.unit_positions_.T.tolist(),
        "hits": som.hits_.round().astype(int).tolist(),
        "distances": som.neighbor_distances().tolist(),
        "plane": plane.T.round(4).tolist(),
    }


METHOD = Method(fit, Settings, needs_labels=False)
