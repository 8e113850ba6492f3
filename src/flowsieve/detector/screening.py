"""One run of a detector over a stream of batches, whether a file or a live log."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flowsieve.detector.attribution import culprits, plainest_first
from flowsieve.detector.drift import Drift
from flowsieve.detector.preparation import reading_warnings
from flowsieve.detector.reasons import word_reasons
from flowsieve.features.windows.stream import WindowStream
from flowsieve.methods.contract import UNKNOWN, score_in_blocks
from flowsieve.records import connections
from flowsieve.records.errors import InputError
from flowsieve.records.records import SKIPPED, Records
from flowsieve.records.schema import Role

if TYPE_CHECKING:
    from flowsieve.detector.detector import Detector

VERDICT_COLUMNS = ("file", "row", "verdict", "score", "category", "reasons")
_ALWAYS_LOGGED = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")


@dataclass(frozen=True)
class Verdicts:
    """A detector's view of one batch. The arrays have an entry for each row of `records`."""

    detector: "Detector"
    records: Records
    """With their window features."""
    matrix: np.ndarray
    score: np.ndarray
    """NaN for a record that could not be scored."""
    attack_class: np.ndarray
    excuse: np.ndarray
    """For a record that is not to be flagged whatever its score, a position in `excuses`, or -1."""
    excuses: tuple[str, ...] = ()

    @property
    def flagged(self) -> np.ndarray:
        return (self.score > self.detector.threshold) & (self.excuse < 0)

    def take(self, rows: np.ndarray) -> "Verdicts":
        names = ("matrix", "score", "attack_class", "excuse")
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, records=self.records.take(rows), **arrays)

    @property
    def category(self) -> pl.Series:
        """NORMAL, a flagged record's class, or null for an unscored record."""
        names = pl.Series("category", [*self.detector.classes, UNKNOWN, None])
        codes = np.where(self.flagged, self.attack_class, 0)
        return names.gather(np.where(np.isnan(self.score), len(names) - 1, codes))

    def reasons(self, rows: np.ndarray) -> pl.Series:
        """Up to three phrases for each of these positions."""
        if not len(rows):
            return pl.Series("reasons", [], pl.List(pl.String))
        detector, matrix = self.detector, self.matrix[rows]
        blamed = plainest_first(
            culprits(detector.model, matrix, detector.usual.typical), matrix, detector.usual
        )
        return word_reasons(
            blamed, matrix, self.records.table[rows], detector.encoding, detector.usual
        )

    def table(self, everything: bool = False, reasons: bool = True) -> pl.DataFrame:
        """The flagged and unscored records, or all of them, in input order."""
        records, flagged, unscored = self.records, self.flagged, np.isnan(self.score)
        if not everything:
            return self.take(np.flatnonzero(flagged | unscored)).table(True, reasons)
        explained = np.flatnonzero(flagged) if reasons else np.zeros(0, int)
        stock = [[], ["it has no value for any feature"], *([text] for text in self.excuses)]
        lists = pl.Series("reasons", stock, pl.List(pl.String))
        which = np.where(self.excuse < 0, unscored, 2 + self.excuse)
        which[explained] = len(stock) + np.arange(len(explained))
        table = records.meta.select(
            "file",
            "row",
            verdict=pl.Series(["normal", "attack", "unscored"]).gather(flagged + 2 * unscored),
            score=pl.Series(self.score, nan_to_null=True),
            category=self.category,
            reasons=lists.append(self.reasons(explained)).gather(which),
        ).hstack(records.table.select(_context_columns(records)).get_columns())
        return _with_skipped(table, records)


class Screening:
    """Carries what one batch leaves for the next: window history, drift and counts."""

    def __init__(self, detector: "Detector") -> None:
        self.detector = detector
        self.windows = WindowStream(detector.encoding.inputs, detector.family)
        self.drift = Drift(detector.spread, detector.features)
        self.rows = self.skipped = self.unscored = 0
        self._counts: Counter[str] = Counter()
        self._first_skipped = SKIPPED.to_frame()
        self._latest: Records | None = None

    def score(self, batch: Records, choose: Callable[[Records], Records] | None = None) -> Verdicts:
        """`choose` keeps some of the records, once all of them have counted in the windows."""
        detector, records = self.detector, self.windows(batch)
        records = choose(records) if choose else records
        self._tally(records)
        no_excuse = np.full(len(records), -1)
        if not len(records):
            matrix = np.zeros((0, len(detector.features)), np.float32)
            return Verdicts(detector, records, matrix, np.zeros(0), np.zeros(0, int), no_excuse)
        self._check_columns(records)
        matrix = detector.encoding.matrix(records.table)
        decision = score_in_blocks(detector.model, matrix)
        blank = records.table.select(
            pl.all_horizontal(pl.col(name).is_null() for name in detector.encoding.inputs)
        )
        unscored = blank.to_series().to_numpy() | ~np.isfinite(decision.score)
        self.unscored += int(unscored.sum())
        self._count_gaps(records)
        self.drift.add(matrix)
        score = np.where(unscored, np.nan, decision.score)
        return Verdicts(detector, records, matrix, score, decision.attack_class, no_excuse)

    def warnings(self) -> list[str]:
        """Everything worth saying about the run so far."""
        if self._latest is None:
            return []
        read = replace(self._latest, skipped=self._first_skipped, counts=self._counts)
        unscored = [f"{self.unscored:,} records could not be scored."] if self.unscored else []
        return [
            *reading_warnings(read, self.skipped),
            *unscored,
            *self.mismatch(),
            *self.drift.warnings(),
        ]

    def mismatch(self) -> list[str]:
        """A warning if the records come from another kind of sensor than the training records."""
        detector = self.detector
        if self._latest is None or self._latest.schema.family != connections.FAMILY:
            return []
        if detector.family != connections.FAMILY:
            return [
                f"This model was trained on {detector.format} records, and old benchmarks say "
                "little about today's traffic. Train on your own logs for verdicts to act on."
            ]
        sensor = self._latest.schema.format
        # A table of connections need not say which sensor it came from.
        if sensor != detector.format and connections.FAMILY not in (sensor, detector.format):
            return [
                f"This model was trained on {detector.format} records and these are {sensor}. "
                "Sensors cut and count connections differently, so false alarms may rise."
            ]
        return []

    def _tally(self, batch: Records) -> None:
        self.rows += len(batch)
        self.skipped += len(batch.skipped)
        self._counts.update(batch.counts)
        if len(self._first_skipped) < 3 and len(batch.skipped):
            self._first_skipped = pl.concat([self._first_skipped, batch.skipped.head(3)])
        if len(batch) or self._latest is None:
            self._latest = replace(batch, table=batch.table.clear(), meta=batch.meta.clear())

    def _count_gaps(self, records: Records) -> None:
        """A sensor always logs these, unless its header changed on the way. Tables count theirs."""
        if records.schema.family == connections.FAMILY:
            for name in filter(self.detector.encoding.inputs.__contains__, _ALWAYS_LOGGED):
                gaps = records.table[name].null_count()
                self._counts[f"records scored with no value for {name}"] += gaps

    def _check_columns(self, records: Records) -> None:
        columns = set(records.table.columns)
        if missing := [name for name in self.detector.encoding.inputs if name not in columns]:
            raise InputError(
                f"{records.meta['file'][0]} lacks features that this model needs: "
                f"{', '.join(missing)}. The model was trained on {self.detector.format} records; "
                "to get one that fits these, run `flowsieve train` on them."
            )


def _context_columns(records: Records) -> list[str]:
    # The port and protocol are features, but an analyst needs them beside the addresses.
    endpoint = ("id.resp_p", "proto") if records.schema.family == connections.FAMILY else ()
    return [
        column.name
        for column in records.schema.columns
        if (column.role == Role.CONTEXT or column.name in endpoint)
        and column.name not in VERDICT_COLUMNS
    ]


def _with_skipped(table: pl.DataFrame, records: Records) -> pl.DataFrame:
    if not len(records.skipped):
        return table
    skipped = records.skipped.select(
        "file", "row", verdict=pl.lit("unscored"), reasons=pl.concat_list("reason")
    )
    files = pl.concat([records.meta["file"], skipped["file"]]).unique(maintain_order=True)
    merged = pl.concat([table, skipped], how="diagonal")
    return merged.sort(pl.col("file").cast(pl.Enum(files)), "row", maintain_order=True)
