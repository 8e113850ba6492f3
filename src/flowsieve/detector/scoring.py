"""One run of a detector over a stream of batches, whether a file or a live log."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowsieve.detector.attribution import attribute
from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.drift import Drift
from flowsieve.detector.preparation import SKIPPED_NAMED, reading_diagnostics
from flowsieve.detector.reasons import Explainer, Reasons
from flowsieve.features.windows.stream import WindowStream
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.methods.contract import score_in_blocks
from flowsieve.records import connections
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.records import SKIPPED, UNKNOWN, Records

_ALWAYS_LOGGED = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")


@dataclass(frozen=True)
class Verdicts:
    """A detector's view of one batch. The arrays have an entry for each row of `records`."""

    detector: FittedDetector
    explainer: Explainer
    records: Records
    """With their window features."""
    matrix: np.ndarray
    score: np.ndarray
    """NaN for a record that could not be scored."""
    attack_class: np.ndarray
    suppressed_by: np.ndarray
    """For a record that is not to be flagged whatever its score, a position in `rules`, or -1."""
    rules: tuple[str, ...] = ()
    """The text of each suppression rule."""

    @property
    def flagged(self) -> np.ndarray:
        return (self.score > self.detector.threshold) & (self.suppressed_by < 0)

    def take(self, rows: np.ndarray) -> "Verdicts":
        names = ("matrix", "score", "attack_class", "suppressed_by")
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, records=self.records.take(rows), **arrays)

    @property
    def category(self) -> pl.Series:
        """NORMAL, a flagged record's class, or null for an unscored record."""
        names = pl.Series("category", [*self.detector.classes, UNKNOWN, None])
        codes = np.where(self.flagged, self.attack_class, 0)
        return names.gather(np.where(np.isnan(self.score), len(names) - 1, codes))

    def reasons(self, rows: np.ndarray) -> Reasons:
        """Up to three for each of these positions. It costs many times what scoring them did."""
        matrix = self.matrix[rows]
        features = attribute(self.detector.model, matrix, self.detector.baseline)
        return self.explainer.explain(features, matrix, self.records.table[rows])


class Scorer:
    """Carries what one batch leaves for the next: window history, drift and counts."""

    def __init__(self, detector: FittedDetector) -> None:
        self.detector = detector
        self.windows = WindowStream(detector.encoding.inputs, detector.family)
        self.drift = Drift(detector.histograms, detector.features)
        self._explainer = Explainer(detector.encoding, detector.baseline)
        self.rows = self.skipped = self.unscored = 0
        self._counts: Counter[str] = Counter()
        self._first_skipped = SKIPPED.to_frame()
        self._latest: Records | None = None

    def score(self, batch: Records, choose: Callable[[Records], Records] | None = None) -> Verdicts:
        """`choose` keeps some of the records, once all of them have counted in the windows."""
        detector, records = self.detector, self.windows(batch)
        records = choose(records) if choose else records
        self._tally(records)
        if len(records):
            scored = self._score(records)
        else:
            scored = (
                np.zeros((0, len(detector.features)), np.float32),
                np.zeros(0),
                np.zeros(0, int),
            )
        return Verdicts(detector, self._explainer, records, *scored, np.full(len(records), -1))

    def _score(self, records: Records) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The matrix, the scores and the classes."""
        self._check_columns(records)
        encoding = self.detector.encoding
        matrix = encoding.matrix(records.table)
        # Scans and floods repeat a few rows, and finding them costs a fraction of scoring them.
        first, inverse, _ = merge_duplicates(matrix)
        distinct = matrix if len(first) == len(matrix) else matrix.take(first, axis=0)
        decision = score_in_blocks(self.detector.model, distinct)
        score = decision.score[inverse]
        # A missing value stands for the median, unless the record has no value at all.
        features = {*encoding.inputs, *(each.name for each in records.schema.features)}
        if all(records.table[name].has_nulls() for name in features):
            blank = pl.all_horizontal(pl.col(name).is_null() for name in features)
            score[records.table.select(blank).to_series().to_numpy()] = np.nan
        score[unscored := ~np.isfinite(score)] = np.nan
        self.unscored += int(unscored.sum())
        self._count_gaps(records)
        self.drift.add(matrix)
        return matrix, score, decision.attack_class[inverse]

    def diagnostics(self) -> list[Diagnostic]:
        """Everything worth saying about the run so far."""
        if self._latest is None:
            return []
        read = replace(self._latest, skipped=self._first_skipped, counts=self._counts)
        found = reading_diagnostics(read, self.skipped)
        if self.unscored:
            found.append(Diagnostic("training.unscored", {"count": self.unscored}))
        found += self.mismatch()
        if moved := self.drift.moved():
            found.append(Diagnostic("training.drift", {"features": moved}))
        return found

    def mismatch(self) -> list[Diagnostic]:
        """A warning if the records come from another kind of sensor than the training records."""
        if self._latest is None or self._latest.schema.family != connections.FAMILY:
            return []
        trained, sensor = self.detector.format, self._latest.schema.format
        if self.detector.family != connections.FAMILY:
            return [Diagnostic("training.benchmark_model", {"trained": trained})]
        # A table of connections need not say which sensor it came from.
        if sensor != trained and connections.FAMILY not in (sensor, trained):
            return [Diagnostic("training.other_sensor", {"trained": trained, "sensor": sensor})]
        return []

    def _tally(self, batch: Records) -> None:
        self.rows += len(batch)
        self.skipped += len(batch.skipped)
        self._counts.update(batch.counts)
        if len(self._first_skipped) < SKIPPED_NAMED and len(batch.skipped):
            self._first_skipped = pl.concat(
                [self._first_skipped, batch.skipped.head(SKIPPED_NAMED)]
            )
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
