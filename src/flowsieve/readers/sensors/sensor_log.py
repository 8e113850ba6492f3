"""What the parsers of Zeek, Suricata and Argus logs share: numbering rows and lines."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from flowsieve.readers.connection_values import REQUIRED, TYPES, fault
from flowsieve.readers.connections import conform
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.splitting import split_lines
from flowsieve.records.records import SKIPPED, Records

Fields = Mapping[int, tuple[str, type[pl.DataType]]]
"""The name and type of the field at each place in a line."""


@dataclass(frozen=True)
class Lines:
    """What some lines held. A line's offset counts from 0 among them."""

    frame: pl.DataFrame
    offsets: np.ndarray
    """Of each row of `frame`."""
    damaged: Mapping[int, str]
    count: int
    """All the lines, blank ones too."""
    others: Mapping[str, int] = field(default_factory=dict)
    """For `Records.counts`."""

    @classmethod
    def nothing(cls, count: int, others: Mapping[str, int]) -> "Lines":
        """Lines that hold no connection."""
        frame = pl.DataFrame(schema={name: TYPES[name] for name in REQUIRED})
        return cls(frame, np.arange(0), {}, count, others)

    @classmethod
    def split(cls, lines: bytes, separator: str, width: int, wanted: Fields) -> "Lines":
        """The columns are all text if any cell is not of its type."""
        if not lines:
            return cls(pl.DataFrame(schema=dict(wanted.values())), np.arange(0), {}, 0)
        dtypes = [wanted[place][1] if place in wanted else None for place in range(width)]
        split = split_lines(lines, separator, dtypes, quoted=separator != "\t")
        frame = split.cells.rename({str(place): name for place, (name, _) in wanted.items()})
        return cls(frame, split.offsets, dict(split.damaged.iter_rows()), split.lines)

    def converting(
        self,
        names: Iterable[str],
        convert: Callable[[pl.Series], pl.Series],
        expected: str,
        needed: bool = True,
    ) -> "Lines":
        """Convert these columns. A row is damaged if that turns one of its values to null."""
        converted = [convert(self.frame[name]).alias(name) for name in names]
        frame = self.frame.with_columns(converted)
        faults = [
            fault(self.frame[values.name], values, expected, pl.lit(needed))
            for values in converted
            if values.null_count() > (0 if needed else self.frame[values.name].null_count())
        ]
        if not faults:
            return replace(self, frame=frame)
        reasons = pl.select(pl.coalesce(faults)).to_series()
        kept = reasons.is_null().to_numpy()
        damaged = dict(zip(self.offsets[~kept].tolist(), reasons.drop_nulls(), strict=True))
        return replace(
            self,
            frame=frame.filter(kept),
            offsets=self.offsets[kept],
            damaged={**self.damaged, **damaged},
        )

    def without(self, kinds: pl.Series, wording: str) -> "Lines":
        """Leave out the rows that have a kind, and count each kind under `wording`."""
        if kinds.null_count() == len(kinds):
            return self
        kept = kinds.is_null()
        counted = kinds.drop_nulls().str.head(40).alias("kind").value_counts().sort("kind")
        others = {wording.format(kind): count for kind, count in counted.iter_rows()}
        return replace(
            self,
            frame=self.frame.filter(kept),
            offsets=self.offsets[kept.to_numpy()],
            others={**self.others, **others},
        )


class SensorLog:
    """A `LineParser` but for `parse`. A row is a connection or a damaged line."""

    sensor: ClassVar[str]

    def __init__(self, name: str, head: bytes, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.rows = self.lines = 0
        self.header: dict[str, Any] = {}

    def state(self) -> dict[str, Any]:
        return {"rows": self.rows, "lines": self.lines, "header": dict(self.header)}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows, self.lines, self.header = state["rows"], state["lines"], dict(state["header"])

    def records(self, found: Lines, unread: Iterable[str] = ()) -> Records:
        """Number the next lines of the file, whose frame has Zeek's column names."""
        bad = np.array(sorted(found.damaged), np.int64)
        rows = np.arange(len(found.offsets)) + (self.rows + 1)
        if len(bad):
            rows += np.searchsorted(bad, found.offsets)
        records = conform(
            found.frame,
            self.name,
            self.options,
            rows=rows,
            lines=found.offsets + (self.lines + 1),
            sensor=self.sensor,
            unread=unread,
        )
        skipped = records.skipped
        if len(bad):
            broken = {
                "file": self.name,
                "row": np.arange(len(bad)) + np.searchsorted(found.offsets, bad) + self.rows + 1,
                "line": bad + self.lines + 1,
                "reason": [found.damaged[offset] for offset in bad.tolist()],
            }
            skipped = pl.concat([skipped, pl.DataFrame(broken).cast(SKIPPED)]).sort("row")
        self.rows += len(rows) + len(bad)
        self.lines += found.count
        return replace(records, skipped=skipped, counts=found.others)
