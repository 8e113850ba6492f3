"""`Flagged`: a batch's flagged records as columns, with repeats merged."""

import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from flowsieve.alerting.endpoints import endpoints, kinds, port_names
from flowsieve.alerting.grouping import SLOT, STANDS_OUT, Record
from flowsieve.detector.scoring import Verdicts
from flowsieve.records.connections import FAMILY
from flowsieve.records.factors import factorize
from flowsieve.records.records import Records

SAMPLE_STRIDE = 31
"""Hosts and ports repeat, so most are found among a few of the records."""


class Flagged(NamedTuple):
    """An array for each field of `Record`. Sources, targets and ports are places in `names`."""

    rows: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    ports: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    scores: np.ndarray
    sent: np.ndarray
    received: np.ndarray
    clock: np.ndarray
    counts: np.ndarray
    names: np.ndarray
    """Equal names share one string, which Python then hashes only once."""

    @classmethod
    def of(cls, verdicts: Verdicts, rows: np.ndarray, *times: np.ndarray) -> "Flagged":
        """`times` are the whole batch's starts, ends and clock."""
        records, names, members = verdicts.records, [np.empty(0, object)], []
        if (parts := endpoints(records)) is None:
            roles = [kinds(records, verdicts.category).to_frame()] * 3
        else:
            roles = [parts[["source"]], parts[["target"]], parts["port", "protocol"]]
        for role in roles:
            hashes = role.hash_rows(secrets.randbits(64)).to_numpy()
            examples, places = factorize(hashes[rows], SAMPLE_STRIDE)
            members.append(places + sum(map(len, names)))
            distinct = role[rows[examples]]
            names.append((port_names(distinct) if role.width > 1 else distinct[:, 0]).to_numpy())
        (starts, ends, clock), scores = (each[rows] for each in times), verdicts.score[rows]
        sent, received = (_bytes(records, side, rows) for side in ("orig", "resp"))
        numbers = starts, ends, scores, sent, received, clock, np.ones_like(rows)
        return cls._make([rows, *members, *numbers, np.concatenate(names)])

    def take(self, which: np.ndarray | slice) -> "Flagged":
        return Flagged._make([*(column[which] for column in self[:-1]), self.names])

    def records(self) -> Iterator[Record]:
        # A memoryview makes each Python number only when its turn comes.
        columns: list[Any] = [column.data for column in self[:-1]]
        columns[1:4] = (self.names[places].tolist() for places in self[1:4])
        return zip(*columns, strict=True)

    def merging_repeats(self) -> "Flagged":
        """Floods and beacons repeat one source, target and port.

        After enough repeats to stand out of any noise, the rest of a slot's are sure to join the
        same alert. They become one record, with the row of their worst.
        """
        repeats, slots = np.zeros(len(self.rows), bool), np.floor(self.clock / SLOT)
        repeats[1:] = ~(np.abs(np.diff(self.starts)) > SLOT)
        for column in (self.sources, self.targets, self.ports, slots):
            repeats[1:] &= column[1:] == column[:-1]
        positions = np.arange(len(repeats))
        is_first = positions - np.maximum.accumulate(positions * ~repeats) <= STANDS_OUT + 1
        if len(firsts := np.flatnonzero(is_first)) == len(repeats):
            return self
        ways = (np.fmin, np.fmax, np.maximum, np.add, np.add, np.maximum, np.add)
        merged = [way.reduceat(each, firsts) for way, each in zip(ways, self[4:-1], strict=True)]
        is_worst = self.scores == np.repeat(merged[2], merged[-1])
        rows = np.minimum.reduceat(np.where(is_worst, self.rows, self.rows[-1]), firsts)
        return Flagged._make([rows, *(each[firsts] for each in self[1:4]), *merged, self.names])


def _bytes(records: Records, side: str, rows: np.ndarray) -> np.ndarray:
    """Of the payload, as a hunt counts them. Zero where the records do not tell."""
    if records.schema.family != FAMILY or f"{side}_bytes" not in records.table.columns:
        return np.zeros(len(rows))
    sizes = records.table[f"{side}_bytes"].to_numpy()[rows].astype(float)
    return np.where((sizes > 0) & (sizes < 2.0**63), sizes, 0)
