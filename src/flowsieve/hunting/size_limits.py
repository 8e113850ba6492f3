"""Refusing a hunt while it reads, if what cannot go to disk would be too large."""

import numpy as np
import polars as pl

from flowsieve.hunting.groups import whole_numbers
from flowsieve.hunting.summary import Summary
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_HOST_ROWS, MAX_HUNT_NAMES

_ADVICE = "Hunt a shorter span at a time, with --since and --until."


class SizeCheck:
    """Counts by the numbers that categories have, and so takes a few nanoseconds a row."""

    def __init__(self) -> None:
        self._rows = np.zeros(1, np.int64)
        self._is_seen = np.zeros(1, bool)

    def add(self, summary: Summary) -> None:
        """Raises an `InputError` once the summaries so far pass a limit."""
        for rows in summary.values():
            for name in {"host", "peer", "domain"}.intersection(rows.columns):
                self._see(rows[name].drop_nulls() if rows[name].has_nulls() else rows[name])
        if np.count_nonzero(self._is_seen) > MAX_HUNT_NAMES:
            raise InputError(
                f"These logs hold more than the limit of {MAX_HUNT_NAMES:,} different addresses "
                f"and domains. {_ADVICE}"
            )

    def _see(self, names: pl.Series) -> None:
        numbers = whole_numbers(names)
        if (top := int(numbers.max(initial=0))) >= len(self._rows):
            self._rows, self._is_seen = (
                np.pad(old, (0, top)) for old in (self._rows, self._is_seen)
            )
        self._is_seen[numbers] = True
        if names.name != "host":
            return
        np.add.at(self._rows, numbers, 1)
        if len(over := np.flatnonzero(self._rows.take(numbers) > MAX_HOST_ROWS)):
            raise InputError(
                f"{names[int(over[0])]} has more than the limit of {MAX_HOST_ROWS:,} peers, ports "
                f"and domains, counted for each hour. It may be scanning. {_ADVICE}"
            )
