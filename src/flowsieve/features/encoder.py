"""`RecordEncoder`: flowsieve's encoding as a step of a scikit-learn pipeline."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from flowsieve.features.encoding import Encoding
from flowsieve.features.windows.stream import add_windows
from flowsieve.learn.inputs import dense
from flowsieve.readers.tables.frames import column_from_pandas
from flowsieve.records.records import Records
from flowsieve.records.schema import Column, Role
from flowsieve.runtime.forks import require_polars


class RecordEncoder(TransformerMixin, BaseEstimator):
    """Turns `Records`, a Polars or pandas frame, or an array into a float32 matrix.

    Heavy-tailed numbers are log-scaled (unless `log_scale` is off), then all are scaled to the
    training range. Categories become a column per value or, with `one_hot` off, one column of
    codes. From `Records` it takes just the features, window features included. From a frame it
    takes every column, by name, so drop the label first.

    After `fit`, `groups_` gives each output column's feature and `categorical_` flags the features
    that are categories; the selectors take these.
    """

    def __init__(self, one_hot: bool = True, log_scale: bool = True) -> None:
        self.one_hot = one_hot
        self.log_scale = log_scale

    def fit(self, X: Any, y: Any = None) -> Self:
        table = self._table(X, fitting=True)
        if isinstance(X, Records):
            columns = add_windows(X.take(np.arange(1))).schema.features
        else:
            columns = [Column(name, _role(dtype)) for name, dtype in table.schema.items()]
        self.encoding_ = Encoding.fit(table, columns, self.log_scale)
        self.categorical_ = self.encoding_.categorical
        self.groups_ = self.encoding_.groups if self.one_hot else np.arange(len(self.categorical_))
        self.n_features_in_ = len(columns)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = self.encoding_.matrix(self._table(X, fitting=False))
        return self.encoding_.one_hot(matrix) if self.one_hot else matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = self.encoding_.one_hot_names if self.one_hot else self.encoding_.names
        return np.array(names, dtype=object)

    def _table(self, X: Any, fitting: bool) -> pl.DataFrame:
        require_polars()
        if isinstance(X, Records):
            return add_windows(X).table
        if isinstance(X, pl.DataFrame):
            return X
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            return pl.DataFrame({name: column_from_pandas(X[name]) for name in X.columns})
        values = dense(
            validate_data(self, X, accept_sparse="csr", reset=fitting, ensure_all_finite=False)
        )
        names = [f"x{at}" for at in range(values.shape[1])] if fitting else self.encoding_.inputs
        return pl.DataFrame(values.astype(np.float64), names, orient="row")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _role(dtype: pl.DataType) -> Role:
    if dtype == pl.List:
        return Role.SEQUENCE
    return Role.NUMBER if dtype.is_numeric() or dtype == pl.Boolean else Role.CATEGORY
