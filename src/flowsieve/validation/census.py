"""One pass over a stream of any length: counts of all its rows, and a sample for the audit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from flowsieve.records.factors import distinct_values
from flowsieve.records.records import NORMAL, Records
from flowsieve.validation.audit import SAMPLE_ROWS, row_keys

WHOLE_ROWS, WHOLE_CELLS = 500_000, 40_000_000
"""An input within both is kept whole. Of a larger one, about `SAMPLE_ROWS` of each class are."""
KEYED_ROWS = 20_000_000
"""Copies are counted among the first so many rows, at 8 bytes each."""


class Census:
    def __init__(self) -> None:
        self.labels: Counter[str | None] = Counter()
        self._classes = np.zeros(3, int)
        """How many rows were normal, attacks and unlabelled."""
        self._keys: list[np.ndarray] = []
        self._features: set[tuple[str, ...]] = set()
        # Not a usual seed: rows that were simulated from the same one would follow the draws.
        self._random = np.random.default_rng([0, 3])

    def sampled(self, batches: Iterable[Records]) -> Iterator[Records]:
        """Each batch's skipped rows and counts at once, and the rows that are kept at the end."""
        parts: list[tuple[Records, np.ndarray, np.ndarray]] = []
        thinned = 0
        for batch in batches:
            yield replace(batch, table=batch.table.clear(), meta=batch.meta.clear())
            if len(batch):
                rows = Records(batch.table, batch.schema, batch.meta)
                parts.append((rows, *self._count(batch)))
                if thinned or self.labels.total() > min(WHOLE_ROWS, WHOLE_CELLS / batch.shape[1]):
                    parts[thinned:] = [self._thinned(*part) for part in parts[thinned:]]
                    thinned = len(parts)
        # Early batches were thinned to a share that has fallen since.
        yield from (self._thinned(*part)[0] if thinned else part[0] for part in parts)

    def keys_for(self, records: Records) -> np.ndarray | None:
        """The `row_keys` of the stream, if all its batches had the features that these have."""
        is_alike = self._features == {tuple(column.name for column in records.schema.features)}
        return np.concatenate(self._keys) if is_alike and self._keys else None

    def _count(self, batch: Records) -> tuple[np.ndarray, np.ndarray]:
        """Count a batch's rows, and give each its class and a random number to be drawn by."""
        distinct, found = distinct_values(batch.meta["label"])
        names, places = distinct.to_list(), found.to_numpy().astype(np.intp)
        is_keyed = self.labels.total() < KEYED_ROWS and batch.schema.features
        sizes = np.bincount(places)
        self.labels.update(dict(zip(names, sizes.tolist(), strict=True)))
        if is_keyed:
            codes = {name: code for code, name in enumerate(filter(None, self.labels), 1)}
            own = np.array([codes.get(name, 0) for name in names], np.uint64)
            self._keys.append(row_keys(batch, own.take(places)))
            self._features.add(tuple(column.name for column in batch.schema.features))
        classes = np.array([{NORMAL: 0, None: 2}.get(name, 1) for name in names], np.uint8)
        np.add.at(self._classes, classes, sizes)
        draws, examples = self._random.random(len(batch), np.float32), np.zeros(len(names), int)
        # The audit must meet every label, and each of several spellings that --normal names.
        examples[places] = np.arange(len(batch))
        draws[examples] = 0
        if len(batch.schema.normal) > 1 and batch.schema.label:
            draws[batch.table[batch.schema.label].arg_unique()] = 0
        return classes.take(places), draws

    def _thinned(
        self, records: Records, classes: np.ndarray, draws: np.ndarray
    ) -> tuple[Records, np.ndarray, np.ndarray]:
        kept = draws < (SAMPLE_ROWS / np.maximum(self._classes, 1)).take(classes)
        # In one piece each, as thousands of small ones make every later step slow.
        table, meta = (frame.filter(kept).rechunk() for frame in (records.table, records.meta))
        return Records(table, records.schema, meta), classes[kept], draws[kept]
