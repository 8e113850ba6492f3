"""Public data sets as the SVM sees them: float32, log-scaled, min-max and one-hot."""

from typing import NamedTuple

import numpy as np

from benchmarks.harness import data_path
from flowsieve import read
from flowsieve.features.encoding import Encoding


class Matrix(NamedTuple):
    X: np.ndarray
    attack: np.ndarray
    label: np.ndarray
    encoding: Encoding


def load(name, encoding=None, shuffled=False):
    """A file under the data folder. Give a test file the `encoding` of its training file."""
    records = read(data_path(name))
    if shuffled:
        records = records.take(np.random.default_rng(0).permutation(len(records)))
    encoding = encoding or Encoding.fit(records.table, records.schema.features)
    X = encoding.one_hot(encoding.matrix(records.table))
    return Matrix(X, records.is_attack, records.meta["label"].to_numpy().astype(str), encoding)


def unsw_nb15():
    """Shuffled, since the file keeps each class together."""
    return load("unsw-nb15/UNSW_NB15_testing-set.csv.gz", shuffled=True)


def cic_ids2017():
    return load("cic/2017-thursday-webattacks-sample.csv.gz", shuffled=True)


def dense_and_noisy(rows, columns):
    """Simulated: no value is zero, a tenth of the columns matter, and 5% of labels are flipped."""
    X = np.random.default_rng(0).random((rows, columns), np.float32)
    return X, flipped(X[:, : columns // 10].sum(axis=1) > columns / 20, 0.05)


def flipped(attack, share):
    return attack ^ (np.random.default_rng(0).random(len(attack)) < share)


def jittered(X, rows):
    """Simulated: rows of `X` with their fractions moved by up to 1%, so that few are identical."""
    random = np.random.default_rng(0)
    drawn = random.integers(len(X), size=rows)
    X = X[drawn]
    return np.where(X % 1 > 0, X * (1 - random.random(X.shape, np.float32) / 100), X), drawn
