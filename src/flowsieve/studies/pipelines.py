"""Looking inside a user's estimator: through searches and pipelines, to the steps that run."""

import re
from collections.abc import Iterator
from typing import Any

from sklearn.compose import ColumnTransformer

from flowsieve.features.encoder import RecordEncoder


def steps_of(estimator: Any) -> Iterator[Any]:
    """An estimator's steps in the order that they run; of a fitted search, its best estimator's."""
    if hasattr(estimator, "steps"):
        for _, step in estimator.steps:
            yield from () if step in (None, "passthrough") else steps_of(step)
        return
    inner = (
        getattr(estimator, key, None) for key in ("best_estimator_", "estimator_", "estimator")
    )
    wrapped = next((each for each in inner if each is not None), None)
    # A selector also holds an estimator, but is a step in its own right.
    if wrapped is None or hasattr(estimator, "get_support") or is_from_pyod(estimator):
        yield estimator
    else:
        yield from steps_of(wrapped)


def is_from_pyod(step: Any) -> bool:
    return any(kind.__module__.startswith("pyod.") for kind in type(step).__mro__)


def is_pyod(estimator: Any) -> bool:
    """Whether it ends in a PyOD detector, whose scores point the other way from scikit-learn's."""
    return any(map(is_from_pyod, steps_of(estimator)))


def wants_table(estimator: Any) -> bool:
    """Whether it does its own encoding, and so gets the features as a frame."""
    return isinstance(next(steps_of(estimator)), RecordEncoder | ColumnTransformer)


def features_used(fitted: Any, columns: dict[str, str]) -> set[str]:
    """The features that reach the last step, given the feature behind each input column.

    Columns are followed by name. One that a step makes anew, as PCA does, may hold any of its
    inputs, and a step that does not name its outputs is taken to keep them all.
    """
    sources = {column: {feature} for column, feature in columns.items()}
    for step in steps_of(fitted):
        try:
            outputs = step.get_feature_names_out(list(sources))
        except (AttributeError, ValueError):
            break
        every = set().union(*sources.values())
        sources = {name: sources.get(_origin(name, sources), every) for name in outputs}
    return set().union(*sources.values())


def _origin(name: str, inputs: dict[str, Any]) -> str:
    """The input that an output is named after, as in scaler__bytes, proto_tcp or proto=tcp."""
    for bare in (name, name.partition("__")[2]):
        ends = [len(bare), *(found.start() for found in re.finditer("[_=]", bare))]
        if starts := [end for end in ends if bare[:end] in inputs]:
            return bare[: max(starts)]
    return ""
