"""Traces of integers to the frequencies of their commonest runs, and their share of new runs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.records.schema import Column, Role

LENGTHS = (1, 2, 3)
KEPT_PER_LENGTH = 100
"""The commonest runs of each length become features; rarer ones are 0 in nearly every trace."""
NEW_RUN_LENGTHS = (2, 3, 4, 6, 8)
"""Short runs catch a strange call, and long ones a strange order."""
SHARED = 0
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class NGrams:
    source: str
    grams: tuple[str, ...]
    runs: np.ndarray
    """The sorted hashes of every run in the training traces."""
    owners: np.ndarray
    """For each run, the hash of the only trace that has it, or SHARED.

    A run is new to its only owner too, so a training trace is measured as a later one would be.
    """

    @classmethod
    def fit(cls, traces: pl.Series) -> "NGrams":
        calls = _Calls.of(traces)
        grams = [gram for length in LENGTHS for gram in calls.commonest(length)]
        owner = pl.when(pl.col("owner").min() == pl.col("owner").max()).then(pl.first("owner"))
        parts = (
            calls.runs(length).group_by("run").agg(owner.otherwise(SHARED))
            for length in NEW_RUN_LENGTHS
        )
        runs, owners = (column.to_numpy() for column in pl.concat(parts).sort("run"))
        return cls(traces.name, tuple(grams), runs, owners)

    @property
    def frequency_columns(self) -> list[Column]:
        return [
            Column(f"calls {gram}", Role.NUMBER, f"share of calls {gram}", unit="share")
            for gram in self.grams
        ]

    @property
    def columns(self) -> list[Column]:
        meaning = "of its runs of {} calls never seen in training"
        return self.frequency_columns + [
            Column(f"new runs of {length}", Role.NUMBER, meaning.format(length), unit="share")
            for length in NEW_RUN_LENGTHS
        ]

    def table(self, table: pl.DataFrame) -> pl.DataFrame:
        calls = _Calls.of(table[self.source])
        shares = np.zeros((table.height, len(self.grams) + len(NEW_RUN_LENGTHS)), np.float32)
        grams = _Calls.of(pl.Series(self.grams, dtype=pl.String).str.split(" "))
        for length in LENGTHS:
            whole = np.flatnonzero(grams.lengths == length)
            kept = grams.runs(length).filter(pl.col("trace").is_in(whole)).select("run", at="trace")
            counted = calls.runs(length).join(kept, "run").group_by("trace", "at").len()
            trace, at, count = (column.to_numpy() for column in counted)
            shares[trace, at] = count / (calls.lengths[trace] - length + 1)

        seen = pl.DataFrame({"run": self.runs, "seen_in": self.owners})
        is_new = (pl.col("seen_in") == pl.col("owner")).fill_null(True)
        for position, length in enumerate(NEW_RUN_LENGTHS, len(self.grams)):
            runs = calls.runs(length).join(seen, "run", how="left")
            new = runs.group_by("trace").agg(share=is_new.mean())
            shares[new["trace"].to_numpy(), position] = new["share"].to_numpy()
        return pl.DataFrame(shares, [column.name for column in self.columns], orient="row")


@dataclass(frozen=True)
class _Calls:
    """Traces end to end. All arrays but `lengths` have an entry per call."""

    codes: np.ndarray
    trace: np.ndarray
    place: np.ndarray
    owner: np.ndarray
    """The hash of the call's whole trace."""
    lengths: np.ndarray

    @classmethod
    def of(cls, traces: pl.Series) -> "_Calls":
        traces = traces.cast(pl.List(pl.Int64)).list.drop_nulls()
        lengths = traces.list.len().fill_null(0).to_numpy().astype(np.int64)
        codes = traces.explode().drop_nulls().to_numpy().view(np.uint64)
        trace = np.repeat(np.arange(len(lengths)), lengths)
        place = np.arange(len(trace)) - (lengths.cumsum() - lengths)[trace]
        owners = np.zeros(len(lengths), np.uint64)
        np.add.at(owners, trace, mix_hash(mix_hash(codes) + place.view(np.uint64)))
        return cls(codes, trace, place, owners[trace], lengths)

    def runs(self, length: int) -> pl.DataFrame:
        """The hash of each run of this length, with the position of its last call."""
        hashes = np.zeros(len(self.codes), np.uint64)
        for _ in range(length):
            hashes = mix_hash(np.roll(hashes, 1) + self.codes)
        runs = pl.DataFrame({"trace": self.trace, "run": hashes, "owner": self.owner})
        return runs.with_row_index("end").filter(self.place >= length - 1)

    def commonest(self, length: int) -> list[str]:
        """The runs that the most traces have."""
        counted = self.runs(length).group_by("run").agg(pl.n_unique("trace"), pl.min("end"))
        ends = counted.sort("trace", "end", descending=[True, False])["end"].head(KEPT_PER_LENGTH)
        calls = self.codes.view(np.int64)
        return [" ".join(map(str, calls[end + 1 - length : end + 1])) for end in ends]


def mix_hash(values: np.ndarray) -> np.ndarray:
    """A hash of our own, since these are saved and Polars' changes between releases."""
    product = (values + 1) * _MULTIPLIER
    return (product ^ (product >> 29)) * _MULTIPLIER
