"""What a window feature is: a key, a span and a statistic."""

import math
import sys
from dataclasses import dataclass
from typing import Literal

from flowsieve.records.schema import Column, Role


@dataclass(frozen=True, order=True)
class Span:
    seconds: float
    records: int = sys.maxsize
    """If set, it holds only this many of the whole stream's records, counting the current one."""
    current: bool = True
    """Whether a record is in its own window."""
    latest: int = 0
    """If set, only this many of the key's earlier records count."""


@dataclass(frozen=True)
class Statistic:
    """What is measured over the records in a window.

    count: how many there are. share: the share whose flag `field` is set. same: the share with
    this record's `field`. distinct: how many values of `field` there are. variety: distinct over
    count, and 0 for a single value. regularity: how evenly the latest starts are spaced.
    """

    kind: Literal["count", "share", "same", "distinct", "variety", "regularity"]
    field: str = ""
    among: tuple[str, ...] = ()
    """Narrows a window of the `latest` records to those that also match on these fields."""
    ceiling: float = math.inf


@dataclass(frozen=True)
class Window:
    name: str
    key: tuple[str, ...]
    """The window holds the records that equal the current one in these fields."""
    span: Span
    statistic: Statistic
    meaning: str = ""

    @property
    def fields(self) -> set[str]:
        return {*self.key, *self.statistic.among, self.statistic.field} - {""}

    @property
    def column(self) -> Column:
        unit = "count" if self.statistic.kind in ("count", "distinct") else "share"
        return Column(self.name, Role.NUMBER, self.meaning, unit=unit)
