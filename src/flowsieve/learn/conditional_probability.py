"""Symbols as the probability of each class, given the symbol."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar

from flowsieve.learn.inputs import DenseEstimator, categorical_mask

LEAST_SMOOTHING = 0.01
"""Keeps a probability off 0 where symbols tell the class without fail."""
ANY_VALUES = {"dtype": None, "ensure_all_finite": False}


class ConditionalProbabilityEncoder(TransformerMixin, DenseEstimator):
    """Replaces each symbol by a column per class: how likely the class is, given that symbol.

        P(class | symbol) = (rows of both + smooth · P(class)) / (rows of the symbol + smooth)

    A symbol never seen in training gets P(class). `fit_transform` is cross-fitted: each row is
    coded from the other folds, so it never sees its own label, and the result differs from that of
    ``fit(X, y).transform(X)``. For a given `smooth` these are the probabilities of scikit-learn's
    `TargetEncoder`, which cannot be rebuilt from its public arrays and refuses very few rows.

    Parameters
    ----------
    smooth : how many rows' worth of the class priors each symbol starts with; above 0. By
        default it is estimated for each column: more where symbols say little about the class.
    cv : the number of folds, stratified by class.
    categorical_features : a mask, numbers or names of the columns to encode; all by default. The
        others must be numbers, and pass through in their places.

    Examples
    --------
    >>> encoder = ConditionalProbabilityEncoder(smooth=2)
    >>> encoder = encoder.fit([["tcp"], ["tcp"], ["icmp"], ["icmp"]], [0, 0, 1, 1])
    >>> encoder.transform([["icmp"], ["gre"]]).tolist()
    [[0.25, 0.75], [0.5, 0.5]]
    """

    _array = ANY_VALUES

    def __init__(
        self,
        smooth: float | None = None,
        cv: int = 5,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self.smooth = smooth
        self.cv = cv
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        X, y = self._fit(X, y)
        shuffled = check_random_state(self.random_state).permutation(len(y))
        fold = np.empty(len(y), np.int64)
        fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % self.cv
        others = [fold != at for at in range(self.cv)]
        encoded = []
        for symbols, known in zip(self._symbols(X), self.categories_, strict=True):
            tables = [self._table(symbols[rows], y[rows], len(known)) for rows in others]
            encoded.append(np.stack(tables)[fold, symbols])
        return self._assemble(X, encoded)

    def transform(self, X: Any) -> np.ndarray:
        X = self._rows(X)
        pairs = zip(self.probabilities_, self._symbols(X), strict=True)
        return self._assemble(X, [table[symbols] for table, symbols in pairs])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        inputs = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = []
        for name, is_symbolic in zip(inputs, self.categorical_, strict=True):
            names += [f"P({label} | {name})" for label in self.classes_] if is_symbolic else [name]
        return np.array(names, object)

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows and their class codes."""
        check_scalar(self.cv, "cv", (int, np.integer), min_val=2)
        if self.smooth is not None and not self.smooth > 0:
            raise ValueError(f"smooth must be above 0, not {self.smooth}.")
        X, y = self._fit_input(X, y)
        self.classes_, y = np.unique(y, return_inverse=True)
        self.categorical_ = categorical_mask(self) | (self.categorical_features is None)
        self.categories_ = [np.unique(_sortable(column)) for column in X.T[self.categorical_]]
        self.probabilities_ = [
            self._table(symbols, y, len(known))
            for symbols, known in zip(self._symbols(X), self.categories_, strict=True)
        ]
        return X, y

    def _symbols(self, X: np.ndarray) -> list[np.ndarray]:
        """For each encoded column, positions in its `categories_`; one past the end if unseen."""
        positions = []
        for column, known in zip(X.T[self.categorical_], self.categories_, strict=True):
            values = column.astype(str) if known.dtype.kind == "U" else _sortable(column)
            first, after = (np.searchsorted(known, values, side) for side in ("left", "right"))
            positions.append(np.where(after > first, first, len(known)))
        return positions

    def _table(self, symbols: np.ndarray, y: np.ndarray, known: int) -> np.ndarray:
        """A row of class probabilities per symbol, and a last one for unseen symbols."""
        classes = len(self.classes_)
        cells = np.bincount(symbols * classes + y, minlength=(known + 1) * classes)
        counts = cells.reshape(-1, classes)
        priors = counts.sum(axis=0) / len(y) if len(y) else 1 / classes
        smooth = self.smooth or _credibility(counts)
        return (counts + smooth * priors) / (counts.sum(axis=1, keepdims=True) + smooth)

    def _assemble(self, X: np.ndarray, encoded: list[np.ndarray]) -> np.ndarray:
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        widths = np.where(self.categorical_, len(self.classes_), 1)
        is_probability = np.repeat(self.categorical_, widths)
        wide = np.empty((len(X), widths.sum()), dtype)
        wide[:, ~is_probability] = X[:, ~self.categorical_]
        if encoded:
            wide[:, is_probability] = np.hstack(encoded)
        return wide

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _credibility(counts: np.ndarray) -> float:
    """Bühlmann's constant: the variance of the class within symbols over that between them."""
    counts = counts[counts.any(axis=1)]
    sizes, rows = counts.sum(axis=1), counts.sum()
    if not 1 < len(counts) < rows:
        return 1.0
    squares = np.sum(counts**2 / sizes[:, None])
    within = (rows - squares) / (rows - len(counts))
    excess = squares - np.sum(counts.sum(axis=0) ** 2) / rows - (len(counts) - 1) * within
    between = excess / (rows - np.sum(sizes**2) / rows)
    return float(np.clip(within / between, LEAST_SMOOTHING, rows) if between > 0 else rows)


def _sortable(column: np.ndarray) -> np.ndarray:
    """Numbers as numbers, so that 1 and 1.0 are one symbol. Anything else as text."""
    if column.dtype == object:
        column = np.array(column.tolist())
    return column if column.dtype.kind in "biuf" else column.astype(str)
