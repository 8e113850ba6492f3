"""A `HybridSVC` tuned on validation rows and fitted on every row, for the methods that use one."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from flowsieve.features.encoding import Encoding
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.selection.wrapper import Bench, Trial
from flowsieve.learn.svm.classifier import HybridSVC
from flowsieve.learn.svm.one_class import HybridOneClassSVM
from flowsieve.methods.contract import Decision, Model, TrainingSet
from flowsieve.methods.search import Search
from flowsieve.methods.settings import Count, Positive
from flowsieve.records.errors import InputWarning
from flowsieve.runtime.progress import announce

Kernel = Literal["hybrid", "gaussian", "polynomial", "linear"]

GRID: dict[str, tuple[float, ...]] = {
    "C": (0.1, 1, 10, 100),
    "sharpness": (0.25, 1, 4, 16, 64),
    "degree": (2, 3),
}
"""The values that tuning moves between."""
START_C, START_DEGREE = 10, 2
"""Where tuning starts: a C that suits most scaled data, and the cheaper polynomial."""
LONG_FIT_SECONDS = 1800
"""A fit that may take longer gets a warning, so that the user can stop it early."""
ONE_CLASS_POLY_WEIGHT = 0.1
"""With no attacks to push back, a polynomial of full weight takes long rows for normal."""

Penalty = Annotated[float, Meta(gt=0, le=1_000_000)]
"""With a larger C, the solver barely converges on noisy labels."""


@dataclass(frozen=True)
class SvmSettings:
    """A parameter left as None is tuned on validation rows."""

    kernel: Kernel = "hybrid"
    C: Penalty | None = None
    gamma: Positive | None = None
    degree: Annotated[int, Meta(gt=0, le=10)] | None = None
    search_rows: Count = 20_000


class ScaledSVC(ClassifierMixin, BaseEstimator):
    """A `HybridSVC` whose kernel follows the variance of its rows, so one tuning suits any subset.

    Unless `gamma` is given it is `sharpness` over the total variance. The polynomial's x·z is
    divided by the largest x·x, which keeps both halves of the kernel of one size on every row.
    """

    def __init__(
        self,
        kernel: Kernel = "hybrid",
        C: float = START_C,
        sharpness: float = 1,
        degree: int = START_DEGREE,
        gamma: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.sharpness = sharpness
        self.degree = degree
        self.gamma = gamma

    def sized_for(self, X: np.ndarray) -> HybridSVC:
        """An unfitted SVM, with its kernel scaled to these rows."""
        variance = float(X.var(axis=0, dtype=np.float64).sum())
        longest = float(np.einsum("ij,ij->i", X, X).max())
        return HybridSVC(
            C=self.C,
            gamma=self.gamma or self.sharpness / (variance or 1),
            degree=1 if self.kernel == "linear" else self.degree,
            poly_gamma=1 / (longest or 1),
            rbf_weight=int(self.kernel in ("hybrid", "gaussian")),
            poly_weight=int(self.kernel != "gaussian"),
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.svc_ = svc = self.sized_for(X).fit(X, y)
        self.classes_, self.n_iter_, self.n_support_ = svc.classes_, svc.n_iter_, svc.n_support_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.svc_.predict(X)


@dataclass(frozen=True)
class Tuned:
    svm: ScaledSVC
    """For further searches."""
    svc: HybridSVC
    """The same with its kernel fixed, for the final fit on these features."""
    trial: Trial
    rows: int
    """How many distinct rows `trial` was fitted on."""

    @classmethod
    def of(cls, svm: ScaledSVC, bench: Bench, trial: Trial) -> "Tuned":
        distinct = merge_duplicates(bench.X_fit, bench.y_fit).first
        return cls(svm, svm.sized_for(bench.X_fit), trial, len(distinct))

    @property
    def chosen(self) -> dict[str, Any]:
        parameters = self.svc.get_params()
        return {name: parameters[name] for name in ("C", "gamma", "degree", "poly_gamma")}


def tune(search: Search, settings: SvmSettings, start: ScaledSVC | None = None) -> Tuned:
    """Climb `GRID` a step at a time, while a step gains half a standard error of accuracy.

    Noisy labels stop the climb early, before the large C at which they make fits slow.
    """
    announce(f"Tuning the {settings.kernel} SVM on {len(search.rows.encoding.features)} features")
    bench = search.bench(None)
    best = start or ScaledSVC(
        settings.kernel, settings.C or START_C, 1, settings.degree or START_DEGREE, settings.gamma
    )
    free = {
        "C": settings.C is None,
        "sharpness": settings.gamma is None and settings.kernel in ("hybrid", "gaussian"),
        "degree": settings.degree is None and settings.kernel in ("hybrid", "polynomial"),
    }
    tried: dict[tuple[float, ...], Trial] = {}
    while True:
        nearby = [best, *_neighbours(best, [name for name in GRID if free[name]])]
        new = [svm for svm in nearby if _point(svm) not in tried]
        tried |= zip(map(_point, new), bench.try_estimators(new), strict=True)
        rival = max(nearby, key=lambda svm: tried[_point(svm)].accuracy)
        trial = tried[_point(best)]
        if tried[_point(rival)].accuracy <= trial.accuracy + trial.standard_error / 2:
            return Tuned.of(best, bench, trial)
        best = rival


def _point(svm: ScaledSVC) -> tuple[float, ...]:
    return tuple(getattr(svm, name) for name in GRID)


def _neighbours(svm: ScaledSVC, names: list[str]) -> Iterator[ScaledSVC]:
    for name in names:
        at = GRID[name].index(getattr(svm, name))
        for step in (at - 1, at + 1):
            if 0 <= step < len(GRID[name]):
                yield clone(svm).set_params(**{name: GRID[name][step]})


def fit_svm(training: TrainingSet, tuned: Tuned) -> HybridSVC:
    """Fit on every row. Copies are merged first, so that their one-hot columns are never made."""
    first, _, weights = merge_duplicates(training.matrix, training.target)
    announce_cost(f"Fitting the SVM on {len(training):,} rows", tuned, len(first))
    distinct = training.take(first)
    return clone(tuned.svc).fit(distinct.one_hot(), distinct.target, sample_weight=weights)


def announce_cost(step: str, tuned: Tuned, rows: int, fits: int = 1) -> None:
    """Scale the search's time by the square of the rows, as if support vectors grew in step."""
    seconds = max(1, fits * tuned.trial.fit_seconds * (rows / tuned.rows) ** 2)
    announce(f"{step}: at worst about {seconds:,.0f} s")
    if seconds > LONG_FIT_SECONDS:
        warnings.warn(
            f"{step} may take up to {seconds / 60:,.0f} minutes. Fewer rows would be much quicker.",
            InputWarning,
            stacklevel=2,
        )


@dataclass(frozen=True)
class SvmModel(Model):
    """One SVM tells attacks from normal rows, and a second names the attack.

    The votes of a many-class SVM would move in steps; the first one's margin ranks every row.
    """

    encoding: Encoding
    detector: HybridSVC
    namer: HybridSVC | None

    @classmethod
    def fit(cls, training: TrainingSet, tuned: Tuned) -> "SvmModel":
        attacks = np.flatnonzero(training.target > 0)
        detector = fit_svm(against_rest(training, training.target > 0), tuned)
        namer = fit_svm(training.take(attacks), tuned) if len(training.classes) > 2 else None
        return cls(training.encoding, detector, namer)

    def score(self, matrix: np.ndarray) -> Decision:
        wide = self.encoding.one_hot(matrix)
        score = self.detector.decision_function(wide).astype(np.float64)
        if self.namer is None:
            return Decision.from_class_scores(score)
        return Decision(score, self.namer.predict(wide))


@dataclass(frozen=True)
class OneClassSvmModel(Model):
    """For records with no attacks labelled: the farther outside their region, the higher."""

    encoding: Encoding
    svm: HybridOneClassSVM

    @classmethod
    def fit(cls, rows: TrainingSet, settings: SvmSettings, nu: float) -> "OneClassSvmModel":
        X, degree = rows.one_hot(), settings.degree or START_DEGREE
        sized = ScaledSVC(settings.kernel, degree=degree, gamma=settings.gamma).sized_for(X)
        svm = HybridOneClassSVM(
            nu=nu,
            gamma=sized.gamma,
            poly_weight=ONE_CLASS_POLY_WEIGHT * sized.poly_weight,
            degree=degree,
            poly_gamma=sized.poly_gamma,
        )
        return cls(rows.encoding, svm.fit(X))

    def score(self, matrix: np.ndarray) -> Decision:
        # A polynomial grows without bound, so the SVM would find a huge value very normal. It
        # therefore sees values cut to the training range, and what is cut off adds to the score.
        wide = self.encoding.one_hot(matrix)
        inside = wide.clip(0, 1)
        beyond = np.square(wide - inside, dtype=np.float64).sum(axis=1)
        margin = self.svm.decision_function(inside) / self.svm.offset_
        return Decision.from_class_scores(np.log1p(self.svm.gamma_ * beyond) - margin)


def against_rest(training: TrainingSet, positive: np.ndarray) -> TrainingSet:
    return replace(training, target=positive.astype(np.int64), classes=("rest", "positive"))
