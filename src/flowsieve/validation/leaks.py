"""Columns that would give the label away without measuring anything, found by their values."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np
import polars as pl

from flowsieve.records.schema import Column, Role
from flowsieve.validation import bookkeeping as tests
from flowsieve.validation import label_copies
from flowsieve.validation.bookkeeping import ENOUGH_ROWS, MANY_VALUES
from flowsieve.validation.label_copies import SHARE_SPAN, LabelSample

STRETCHES, STRETCH_ROWS = 32, 256
"""Runs of neighbouring rows, spread over the table: enough to see a counter and its restarts."""


class Leak(StrEnum):
    DATE = "a time: it says when an attack was captured, not what it does"
    OFFSET = "a time since the capture began: it says when an attack was captured"
    COUNTER = "a row counter or a clock: in a sorted file it gives the label away"
    ID = "an id or a shuffled row counter: nearly every row has its own value"
    PORT = "a source port: it says which machine or tool was used"
    ADDRESS = "an address written as a number"
    RUN = "a time or a session number: the label comes in stretches along it"
    LABEL = "a copy of the label"


class LeakFinder:
    """Checks columns of one table. The cost of a column hardly depends on the number of rows."""

    def __init__(self, labels: pl.Series, keys: Sequence[pl.Series] = ()) -> None:
        """`labels` are canonical, and all null if there are none.

        `keys` are what a counter may follow other than the order of the rows, such as times and
        source addresses. They hold only the rows of `probe_rows`.
        """
        self._labels, self._keys = labels, keys
        self._rows = probe_rows(len(labels))
        self._sample = LabelSample.of(labels)

    def find(
        self,
        column: Column,
        values: pl.Series,
        follows_address: bool = False,
        tidy: Callable[[pl.Series], pl.Series] = pl.Series.clone,
    ) -> Leak | None:
        """What is wrong with a column, if anything. `tidy` makes symbols of a category's cells."""
        if column.role == Role.NUMBER:
            return self._in_numbers(values.cast(pl.Float64), follows_address)
        text = values.gather(self._rows).drop_nulls()
        if len(text) >= ENOUGH_ROWS and text.n_unique() > 0.95 * len(text):
            return Leak.ID
        if sample := self._sample:
            text = tidy(values.gather(sample.rows)).cast(pl.String)
            return Leak.LABEL if label_copies.names_the_label(text, sample) else None
        return None

    @cached_property
    def _orders(self) -> list[np.ndarray]:
        """The orders in which a counter may have been written, other than the file's own."""
        keys = (*self._keys, self._labels.gather(self._rows))
        codes = (
            key.rank("dense").fill_null(0).to_numpy().astype(int) for key in keys if key.count()
        )
        return [np.argsort(key, kind="stable") for key in codes if (np.diff(key) < 0).any()]

    def _in_numbers(self, column: pl.Series, follows_address: bool) -> Leak | None:
        numbers = column.to_numpy()
        values = numbers.take(self._rows)
        ordered, distinct = _sorted(values)
        if tests.is_date(ordered, distinct):
            return Leak.DATE
        if len(column) < ENOUGH_ROWS:
            return None
        if len(distinct) > 2 and len(ordered) >= ENOUGH_ROWS:
            found = self._bookkeeping(column, values, ordered, distinct, follows_address)
            if found:
                return found
        if tests.is_address(ordered, distinct):
            return Leak.ADDRESS
        if self._sample is None:
            return None
        drawn = numbers.take(self._sample.rows)
        if label_copies.encodes_the_label(drawn, self._sample):
            return Leak.LABEL
        if len(distinct) < ENOUGH_ROWS or tests.rests_at_a_bound(ordered, distinct):
            return None
        if tests.has_tail(distinct) or tests.has_tail(ordered):
            return None
        if label_copies.numbers_the_runs(drawn, self._sample) or (
            _is_even(ordered, distinct) and label_copies.follows_the_label(drawn, self._sample)
        ):
            return Leak.RUN if tests.is_whole(distinct) else Leak.OFFSET
        return None

    def _bookkeeping(
        self,
        column: pl.Series,
        values: np.ndarray,
        ordered: np.ndarray,
        distinct: np.ndarray,
        follows_address: bool,
    ) -> Leak | None:
        if tests.is_distant_clock(ordered, distinct) and not tests.is_address(ordered, distinct):
            return Leak.DATE
        if any(tests.counts_up(*view) for view in self._views(values, ordered, distinct)):
            return Leak.OFFSET if _is_offset(values) else Leak.COUNTER
        if tests.is_source_port(ordered, distinct, follows_address):
            return Leak.PORT
        if tests.is_id(ordered, distinct):
            return Leak.ID
        if len(distinct) >= ENOUGH_ROWS and distinct[0] >= 0 and tests.is_whole(distinct):
            is_dense = np.median(np.diff(distinct)) == 1 or len(values) < len(column)
            if is_dense and column.max() < len(column) and column.min() >= 0:  # type: ignore[operator]
                return (
                    Leak.COUNTER
                    if tests.is_shuffled_counter(column.drop_nulls().to_numpy())
                    else None
                )
        return None

    def _views(
        self, values: np.ndarray, ordered: np.ndarray, distinct: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The column in each order, without the zeros that stand for a field a packet lacks."""
        kept = np.isfinite(values)
        if len(distinct) >= ENOUGH_ROWS and ordered[0] == ordered[len(ordered) // 5] == 0:
            kept &= values != 0
            ordered, distinct = ordered[ordered.searchsorted(0, "right") :], distinct[1:]
        is_all = kept.all()
        yield values if is_all else values.compress(kept), ordered, distinct
        for order in self._orders:
            yield (
                values.take(order if is_all else order.compress(kept.take(order))),
                ordered,
                distinct,
            )


def probe_rows(height: int) -> np.ndarray:
    """All rows of a short table, and evenly spaced stretches of a long one."""
    if height <= STRETCHES * STRETCH_ROWS:
        return np.arange(height)
    starts = np.linspace(0, height - STRETCH_ROWS, STRETCHES).astype(np.int64)
    return (starts[:, None] + np.arange(STRETCH_ROWS)).ravel()


def holds_dates(column: pl.Series) -> bool:
    """Whether nearly every number is a time since 1970, so that the rows can be ordered by it."""
    if not column.count() or column.max() < tests.FIRST_DAY:  # type: ignore[operator]
        return False
    ordered, distinct = _sorted(column.to_numpy()[probe_rows(len(column))])
    return tests.is_date(ordered, distinct) and ordered[len(ordered) // 20] > 0


def _sorted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The finite values in order, and the distinct ones."""
    ordered = np.sort(values)
    ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    return ordered, np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def _is_offset(values: np.ndarray) -> bool:
    """A column that counts up is a time if it seldom restarts, and its steps are uneven."""
    if not np.isfinite(values).all() or values.min() < 0:
        return False
    steps, lag = np.diff(values), 1 + len(values) // 100
    rises = (values[lag:] >= values[:-lag]).mean()
    is_uneven = tests.usual_step_count(steps) < np.count_nonzero(steps) / 2
    return bool(max(rises, 1 - rises) >= tests.STEADY and (is_uneven or not tests.is_whole(values)))


def _is_even(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Mostly different values that fill a wide range evenly, which no mixture of classes does."""
    if len(distinct) < max(MANY_VALUES, len(ordered) / 2) or ordered[-1] - ordered[0] <= SHARE_SPAN:
        return False
    off = np.abs(ordered - np.linspace(ordered[0], ordered[-1], len(ordered))).max()
    return bool(off / (ordered[-1] - ordered[0]) < 2 / np.sqrt(len(ordered)))  # Kolmogorov's test.
