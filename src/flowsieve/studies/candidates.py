"""What `compare` can run, and how a name such as ``relief+ehk-svm[C=10]`` is read."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector

from flowsieve.methods.contract import Method, TrainingSet
from flowsieve.methods.registry import METHODS, find_method
from flowsieve.methods.settings import make_settings
from flowsieve.records.errors import InputError
from flowsieve.studies.baselines import BASELINES, ON_REQUEST, PYOD, Baseline, find_baseline
from flowsieve.studies.pipelines import is_pyod
from flowsieve.studies.select import SELECTORS, run_selector, settings_for

_PART = r"\s*([\w-]+)\s*(?:\[([^\[\]]*)\])?\s*"
_NAME = re.compile(rf"(?:{_PART}\+)?{_PART}")
_NEXT_PARAMETER = re.compile(r"[,;](?=\s*[\w-]+\s*=)")


@dataclass(frozen=True)
class Candidate:
    name: str
    recipe: Any
    """A `Method`, a `Baseline`, or the user's own estimator."""
    parameters: dict[str, Any] = field(default_factory=dict)
    selector: tuple[str, Any] | None = None
    """Its name and its settings."""

    @classmethod
    def of(cls, name: str, given: Any) -> "Candidate":
        """Make one from a name or an estimator. Raises `InputError` for a bad name or parameter."""
        if isinstance(given, str):
            return _named(name, given)
        if not isinstance(given, BaseEstimator) or not (is_classifier(given) or _is_outlier(given)):
            raise InputError(
                f"{given!r} is not a method's name, a classifier or an outlier detector."
            )
        return cls(name, given)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.recipe, Method | Baseline)

    @property
    def estimator(self) -> Any:
        """Unfitted and untuned; None for a method."""
        if isinstance(self.recipe, Baseline):
            return self.recipe.make()
        return None if self.is_built_in else self.recipe

    @property
    def finds_outliers(self) -> bool:
        return self.estimator is not None and _is_outlier(self.estimator)

    @property
    def needs_labels(self) -> bool:
        if self.selector:
            return True
        return (
            self.recipe.needs_labels if isinstance(self.recipe, Method) else not self.finds_outliers
        )

    def selected(self, rows: TrainingSet, seed: int) -> np.ndarray:
        """The features that its selector keeps: all of them, if it has none."""
        if self.selector is None:
            return np.arange(rows.matrix.shape[1])
        return np.sort(run_selector(self.selector[0], rows, self.selector[1], seed).kept)


def _is_outlier(estimator: Any) -> bool:
    return is_pyod(estimator) or is_outlier_detector(estimator)


def _named(title: str, text: str) -> Candidate:
    if not (match := _NAME.fullmatch(text)):
        raise InputError(
            f'Cannot read "{text}". Write a method as ehk-svm or ehk-svm[C=10,gamma=1].'
        )
    selector, its_parameters, name, listed = match.groups()
    chosen = (selector, settings_for(selector, _parameters(its_parameters))) if selector else None
    parameters = _parameters(listed)
    if name in METHODS:
        make_settings(find_method(name).settings, parameters)
        return Candidate(title, find_method(name), parameters, chosen)
    if (baseline := find_baseline(name)) is None:
        raise InputError(
            f'There is no method "{name}". Choose from '
            f"{', '.join([*METHODS, *BASELINES, *ON_REQUEST])} or {PYOD}NAME, alone or after a "
            f"selector and a plus sign ({', '.join(SELECTORS)})."
        )
    try:
        known = baseline.make().get_params()
    except TypeError as error:  # Some of PyOD's are built from other detectors.
        raise InputError(f"{name} needs arguments. Make it in Python, for fs.compare.") from error
    if unknown := [key for key in parameters if key not in known]:
        raise InputError(f'{name} has no parameter "{unknown[0]}". Choose from {", ".join(known)}.')
    return Candidate(title, baseline, {k: _literal(v) for k, v in parameters.items()}, chosen)


def _parameters(listed: str | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in _NEXT_PARAMETER.split(listed or "") if pair.strip()]
    if bare := [name for name, equals, _ in pairs if not equals]:
        raise InputError(f'A parameter in brackets is NAME=VALUE, not "{bare[0]}".')
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in pairs}


def _literal(text: str) -> Any:
    """A number, a tuple, true, false or none; anything else stays text."""
    try:
        return ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except (ValueError, SyntaxError, TypeError):
        return text
