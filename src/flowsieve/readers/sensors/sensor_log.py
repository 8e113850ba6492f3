"""What the parsers of Zeek, Suricata and Argus logs share: numbering rows and lines."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from flowsieve.readers.connection_values import REQUIRED, TYPES, convert, fault, find_faults
from flowsieve.readers.connections import completed, conform
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.splitting import split_lines
from flowsieve.readers.traffic_batches import NO_TRAFFIC, as_connections, as_events
from flowsieve.records.factors import NAME
from flowsieve.records.records import SKIPPED, Records
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.threads import map_threads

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
    blank: np.ndarray = field(default_factory=lambda: np.arange(0))
    """The offsets of the lines that hold nothing."""

    @classmethod
    def parsed(
        cls, frame: pl.DataFrame, offsets: np.ndarray, damaged: Mapping[int, str], count: int
    ) -> "Lines":
        """Every line that is neither a row nor damaged is blank."""
        if len(offsets) + len(damaged) == count:
            return cls(frame, offsets, damaged, count)
        blank = np.setdiff1d(np.arange(count), np.append(offsets, list(damaged)))
        return cls(frame, offsets, damaged, count, blank=blank)

    @classmethod
    def nothing(cls, count: int, others: Mapping[str, int]) -> "Lines":
        """Lines that hold no connection."""
        frame = pl.DataFrame(schema={name: TYPES[name] for name in REQUIRED})
        return cls(frame, np.arange(0), {}, count, others)

    @classmethod
    def split(
        cls, lines: bytes, separator: str, width: int, wanted: Fields, quoted: bool = True
    ) -> "Lines":
        """The columns are all text if any cell is not of its type."""
        if not lines:
            return cls(pl.DataFrame(schema=dict(wanted.values())), np.arange(0), {}, 0)
        dtypes = [wanted[place][1] if place in wanted else None for place in range(width)]
        split = split_lines(lines, separator, dtypes, quoted)
        frame = split.cells.rename({str(place): name for place, (name, _) in wanted.items()})
        return cls.parsed(frame, split.offsets, dict(split.damaged.iter_rows()), split.lines)

    def converting(
        self,
        names: Iterable[str],
        conversion: Callable[[pl.Series], pl.Series],
        expected: str,
        needed: bool = True,
    ) -> "Lines":
        """Convert these columns. A row is damaged if that turns one of its values to null."""
        converted = [conversion(self.frame[name]).alias(name) for name in names]
        frame = self.frame.with_columns(converted)
        faults = [
            fault(self.frame[values.name], values, expected, pl.lit(needed))
            for values in converted
            if values.null_count() > (0 if needed else self.frame[values.name].null_count())
        ]
        return self._without_faults(
            frame, pl.select(pl.coalesce(faults)).to_series() if faults else None
        )

    def checked(self) -> "Lines":
        """Convert the columns that have Zeek's names, and set aside the rows that cannot be."""
        raw = {name: self.frame[name] for name in TYPES if name in self.frame}
        frame = self.frame.with_columns(map_threads(partial(convert, text=NAME), raw.values()))
        return self._without_faults(frame, find_faults(frame, raw))

    def where(self, kept: pl.Series) -> "Lines":
        if kept.all(ignore_nulls=False):
            return self
        mask = kept.fill_null(False)
        return replace(self, frame=self.frame.filter(mask), offsets=self.offsets[mask.to_numpy()])

    def select(self, columns: Mapping[str, pl.Expr]) -> "Lines":
        return replace(self, frame=self.frame.select(**columns))

    def adding(self, **columns: pl.Expr) -> "Lines":
        return replace(self, frame=self.frame.with_columns(**columns))

    def _without_faults(self, frame: pl.DataFrame, reasons: pl.Series | None) -> "Lines":
        if reasons is None:
            return replace(self, frame=frame)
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
        counted = kinds.drop_nulls().str.head(40).alias("kind").value_counts().sort("kind")
        others = {wording.format(kind): count for kind, count in counted.iter_rows()}
        return replace(self.where(kinds.is_null()), others={**self.others, **others})


class SensorLog:
    """The state and numbering of a `LineParser`.

    In records, a row is a connection or a damaged line. In traffic it is any line that is not
    blank or a header, so that it leads back to one place in a log of several kinds.
    """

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
        """Number and check the next lines of the file, whose frame has Zeek's column names."""
        return self.conformed(found, *self.numbered(found), unread)

    def numbered(self, found: Lines) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The frame with its `row` and `line` numbers, and the damaged lines as `SKIPPED`."""
        bad = np.array(sorted(found.damaged), np.int64)
        rows = np.arange(len(found.offsets)) + (self.rows + 1)
        if len(bad):
            rows += np.searchsorted(bad, found.offsets)
        bad_rows = np.arange(len(bad)) + np.searchsorted(found.offsets, bad) + self.rows + 1
        skipped = self._skipped(found.damaged, bad_rows)
        frame = found.frame.with_columns(row=rows, line=found.offsets + (self.lines + 1))
        self.rows += len(rows) + len(bad)
        self.lines += found.count
        return frame, skipped

    def conformed(
        self, found: Lines, frame: pl.DataFrame, skipped: pl.DataFrame, unread: Iterable[str]
    ) -> Records:
        records = conform(
            frame.drop("row", "line"),
            self.name,
            self.options,
            rows=frame["row"].to_numpy(),
            lines=frame["line"].to_numpy(),
            sensor=self.sensor,
            unread=unread,
        )
        if skipped.height:
            records = replace(records, skipped=pl.concat([records.skipped, skipped]).sort("row"))
        return replace(records, counts=found.others)

    def traffic(
        self, found: Lines, connections: Lines | None = None, events: Iterable[Lines] = ()
    ) -> Traffic:
        """Number the next lines of the file, and those among them that are connections or events.

        Their frames have the names in `records.traffic`, and are checked here.
        """
        batch, damaged = replace(NO_TRAFFIC, counts=found.others), dict(found.damaged)
        if connections is not None:
            connections = connections.checked()
            damaged |= connections.damaged
            table, rows = completed(connections.frame), self._rows(found, connections.offsets)
            batch = replace(batch, connections=as_connections(table, file=self.name, row=rows))
        frames = []
        for part in map(Lines.checked, events):
            damaged |= part.damaged
            frames.append(as_events(part.frame, self.name, row=self._rows(found, part.offsets)))
        if frames:
            batch = replace(batch, events=pl.concat(frames))
        if damaged:
            bad_rows = self._rows(found, np.array(sorted(damaged))).to_numpy()
            batch = replace(batch, skipped=self._skipped(damaged, bad_rows))
        self.rows += found.count - len(found.blank)
        self.lines += found.count
        return batch

    def _rows(self, found: Lines, offsets: np.ndarray) -> pl.Series:
        blank = np.searchsorted(found.blank, offsets) if len(found.blank) else 0
        return pl.Series(offsets + (self.rows + 1 - blank), dtype=pl.Int64)

    def _skipped(self, damaged: Mapping[int, str], rows: np.ndarray) -> pl.DataFrame:
        lines = [
            (self.name, row, self.lines + offset + 1, reason)
            for row, (offset, reason) in zip(rows.tolist(), sorted(damaged.items()), strict=True)
        ]
        return pl.DataFrame(lines, SKIPPED, orient="row")
