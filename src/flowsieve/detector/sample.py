"""A bounded sample of a stream of any length, spread over all of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowsieve.records.records import Records, join_batches

SKIPPED_KEPT = 1_000
"""Damaged rows that are listed. The rest are only counted, to bound the memory."""
SLACK = 1.5
"""The sample grows to this many times its size before it is thinned, since thinning copies it."""

Part = tuple[Records, np.ndarray]
"""Some rows, and their reservoir keys."""


@dataclass(frozen=True)
class Sample:
    records: Records
    """In their original order. Only the first skipped rows are listed."""
    labels: dict[str | None, int]
    """How many rows of each label the whole stream had."""
    skipped: int

    @property
    def rows(self) -> int:
        return sum(self.labels.values())


def draw_sample(batches: Iterable[Records], most: int | None, seed: int = 0) -> Sample:
    """Keep at most `most` rows, thinning only the commonest labels.

    Every row draws a random key and the lowest keys stay, so batch cuts do not change the sample.
    """
    random = np.random.default_rng(seed)
    labels: Counter[str | None] = Counter()
    parts: list[Part] = []
    cutoffs: dict[str | None, float] = {}
    skipped = 0
    for batch in batches:
        labels.update(dict(batch.meta["label"].value_counts().iter_rows()))
        listed = replace(batch, skipped=batch.skipped.head(max(0, SKIPPED_KEPT - skipped)))
        skipped += len(batch.skipped)
        # Cutoffs only ever fall, so a row above one can go at once.
        parts.append(_thinned((listed, random.random(len(batch))), cutoffs))
        if most and sum(len(keys) for _, keys in parts) > SLACK * most:
            cutoffs |= _thin(parts, _quota(labels, most))
    if most and labels.total() > most:
        _thin(parts, _quota(labels, most))
    ranked = sorted(labels.items(), key=lambda item: (-item[1], item[0] or ""))
    return Sample(join_batches(records for records, _ in parts), dict(ranked), skipped)


def _quota(labels: Counter[str | None], most: int) -> int:
    """The most rows that every label may keep, given that rare ones need fewer."""
    sizes = sorted(labels.values())
    for position, size in enumerate(sizes):
        if size > (share := most // (len(sizes) - position)):
            return max(share, 1)
        most -= size
    return sizes[-1]


def _thin(parts: list[Part], quota: int) -> dict[str | None, float]:
    """In place, to hold one copy. Gives the highest key that stays of each thinned label."""
    labels = pl.concat([records.meta["label"] for records, _ in parts])
    keys = np.concatenate([keys for _, keys in parts])
    cutoffs = {
        label: np.partition(keys[labels.eq_missing(label).to_numpy()], quota - 1)[quota - 1]
        for label, count in labels.value_counts().iter_rows()
        if count > quota
    }
    for at, part in enumerate(parts):
        parts[at] = _thinned(part, cutoffs)
    return cutoffs


def _thinned(part: Part, cutoffs: dict[str | None, float]) -> Part:
    records, keys = part
    kept = np.ones(len(keys), bool)
    for label, cutoff in cutoffs.items():
        kept &= records.meta["label"].ne_missing(label).to_numpy() | (keys <= cutoff)
    return part if kept.all() else (records.take(kept), keys[kept])
