"""A classifier that is an ordered list of short rules."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from flowsieve.learn.classifiers.rule_learning import learn_rules
from flowsieve.learn.classifiers.rules import Rule, first_match, measured, parse_rules
from flowsieve.learn.inputs import DenseEstimator, categorical_mask
from flowsieve.learn.selection.gain_ratio import count_classes


class RuleClassifier(ClassifierMixin, DenseEstimator):
    """Short rules, tried in order; the first that covers a row gives its class.

    Rules are learned one at a time, the surest first, each on the rows that no earlier one covers.
    They test one column against one value, so a slanted boundary takes many. The cost grows with
    rows × columns × classes × rules.

    Parameters
    ----------
    rules : your own, which go first: `Rule`s, or text with a line such as
        ``if count > 100 and x3 = 1 then dos`` for each. Names are a frame's columns, or x0, x1...
    max_rules : how many more to learn; 0 runs just your own.
    min_support : the fewest training rows that a learned rule may cover.
    categorical_features : a mask, numbers or names of the columns that hold category codes.

    Attributes
    ----------
    rules_ : the `Rule`s with their support and precision on the training rows. The last has no
        conditions, and takes whatever is left.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["normal"] * 3 + ["dos"] * 3
    >>> print(RuleClassifier().fit(X, y).describe())
    if x0 > 5 then dos  # 3 rows, 100.0% right
    # otherwise normal: 3 rows, 100.0% right
    """

    def __init__(
        self,
        rules: str | Sequence[Rule] | None = None,
        *,
        max_rules: int = 40,
        max_conditions: int = 4,
        min_support: int = 3,
        categorical_features: Any = None,
    ) -> None:
        self.rules = rules
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any) -> Self:
        for name, least in (("max_rules", 0), ("max_conditions", 1), ("min_support", 1)):
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        X, y = self._fit_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        labels = self.classes_.tolist()
        categorical = categorical_mask(self)

        rules = self._given_rules()
        if (left := first_match(rules, X) == len(rules)).any():
            learned = learn_rules(
                X[left], codes[left], categorical, self.max_conditions, self.min_support
            )
            rules += [replace(r, label=labels[r.label]) for r in islice(learned, self.max_rules)]
        matched = first_match(rules, X)
        counts = count_classes(matched, codes, len(rules) + 1, len(labels))
        rest = counts[-1] if counts[-1].any() else counts.sum(axis=0)
        self.rules_ = measured([*rules, Rule((), labels[rest.argmax()])], X, y)

        # Smoothing: one more row for each rule's own class, and half a row shared among all.
        # A given rule that the training rows contradict still predicts its own class.
        own = np.array([[label == rule.label for label in labels] for rule in self.rules_])
        votes = np.where(own, counts.max(axis=1, keepdims=True) + 1, counts) + 0.5 / len(labels)
        self.probabilities_ = votes / votes.sum(axis=1, keepdims=True)
        return self

    def apply(self, X: Any) -> np.ndarray:
        """The position in `rules_` of the rule that decides each row."""
        rows = self._rows(X)
        return first_match(self.rules_, rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        matched = self.apply(X)
        return self.probabilities_[matched]

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def describe(self) -> str:
        """The rules as text that `rules` accepts."""
        check_is_fitted(self)
        lines = []
        for rule in self.rules_:
            record = f"{rule.support:,} rows"
            if rule.precision is not None:
                record += f", {rule.precision:.1%} right"
            if rule.conditions:
                lines.append(f"if {rule.premise(self._names())} then {rule.label}  # {record}")
            else:
                lines.append(f"# otherwise {rule.label}: {record}")
        return "\n".join(lines)

    def _names(self) -> list[str]:
        numbered = (f"x{column}" for column in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _given_rules(self) -> list[Rule]:
        labels = {str(label): label for label in self.classes_.tolist()}

        def read_label(text: str) -> Any:
            if text not in labels:
                raise ValueError(f'"{text}" is not a class. Choose from {", ".join(labels)}')
            return labels[text]

        if isinstance(self.rules, str):
            return parse_rules(self.rules, self._names(), read_label)
        return [replace(rule, label=read_label(str(rule.label))) for rule in self.rules or ()]
