"""The leak audit: ways in which a table can make a detector look better than it is."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.labels import speaks_of_normal
from flowsieve.records.records import Records
from flowsieve.records.schema import Column, Role
from flowsieve.validation.bookkeeping import ENOUGH_ROWS
from flowsieve.validation.leaks import LeakFinder, probe_rows
from flowsieve.validation.result import Exhibit
from flowsieve.validation.splits import row_hashes

TELLING_ACCURACY = 0.98
MANY_COPIES = 0.05
"""Below this share, repeated rows hardly move a score."""
BINS = 64
SAMPLE_ROWS = 40_000


def leaking_columns(records: Records) -> dict[str, str]:
    """The features that are times, counters, ids or copies of the label, with the reason.

    Readers judge each file alone. This sees them together, so it also finds a column that is
    constant in each file but tells the files apart.
    """
    schema = records.schema
    # A layout says what its columns measure, however well one predicts the label.
    doubtful = [
        column
        for column in _plain_features(records)
        if not column.declared and (schema.family == "table" or not column.meaning)
    ]
    if not doubtful:
        return {}
    keys = [records.meta["time"], *records.table.select(schema.source_host or [])]
    finder = LeakFinder(records.meta["label"], [key[probe_rows(len(key))] for key in keys])
    leaks = {column.name: finder.find(column, records.table[column.name]) for column in doubtful}
    return {name: str(leak) for name, leak in leaks.items() if leak}


def audit(records: Records, test: Records | None = None) -> list[str]:
    """A sentence for each doubt about these records, and about testing on `test`."""
    return Audit.of(records, test).doubts()


@dataclass(frozen=True)
class Audit:
    rows: int
    copies: int = 0
    disputed: int = 0
    telling: tuple[tuple[str, float], ...] = ()
    normal_sounding: tuple[str, ...] = ()
    test_rows: int = 0
    shared: int = 0

    @classmethod
    def of(cls, records: Records, test: Records | None = None) -> "Audit":
        if not records.schema.features:
            return cls(len(records))
        rows = records.meta.select("label").with_columns(identity=_identities(records, records))
        attacks = rows["label"].filter(records.is_attack).unique().sort()
        return cls(
            len(rows),
            len(rows) - rows["identity"].n_unique(),
            len(rows.drop_nulls().filter(pl.col("label").n_unique().over("identity") > 1)),
            tuple(telling_columns(records).items()),
            tuple(filter(speaks_of_normal, attacks)),
            *(() if test is None else (len(test), shared_rows(records, test))),
        )

    def diagnostics(self) -> list[Diagnostic]:
        """A warning for each check that found something."""
        found: list[tuple[str, dict[str, object]]] = []
        if self.copies > MANY_COPIES * self.rows:
            found.append(("copies", {"copies": self.copies, "rows": self.rows}))
        if self.disputed:
            found.append(("disputed", {"rows": self.disputed}))
        found += [("telling", {"column": name, "accuracy": share}) for name, share in self.telling]
        if self.normal_sounding:
            found.append(("normal_sounding", {"labels": list(self.normal_sounding[:8])}))
        if self.shared:
            found.append(("shared", {"shared": self.shared, "rows": self.test_rows}))
        return [Diagnostic(f"audit.{name}", values) for name, values in found]

    def doubts(self) -> list[str]:
        findings = []
        if self.copies > 0.05 * self.rows:
            findings.append(
                f"{self.copies:,} of {self.rows:,} rows ({self.copies / self.rows:.0%}) repeat "
                "another row's features, so a plain random split would test on training rows."
            )
        if self.disputed:
            findings.append(f"{self.disputed:,} rows have identical features but different labels.")
        findings += [
            f"{name} alone tells attack from normal with {accuracy:.1%} balanced accuracy. "
            f"If it will not do so in real use, leave it out with --exclude."
            for name, accuracy in self.telling
        ]
        if self.normal_sounding:
            findings.append(
                f"These labels count as attacks: {', '.join(self.normal_sounding[:8])}. If they "
                "mean normal, name one with --normal, or change them to normal in the file."
            )
        if self.shared:
            findings.append(
                f"{self.shared:,} of {self.test_rows:,} test rows "
                f"({self.shared / self.test_rows:.1%}) are identical to a training row."
            )
        return findings

    def exhibit(self, note: str) -> Exhibit:
        """Every check, those that found nothing too."""

        def share(part: int, whole: int) -> str:
            return f"{part:,} ({part / whole:.1%})" if part else "none"

        found = {
            "rows that repeat another": share(self.copies, self.rows),
            "equal rows with different labels": share(self.disputed, self.rows),
            f"features {TELLING_ACCURACY:.0%} accurate alone": (
                ", ".join(name for name, _ in self.telling) or "none found"
            ),
        }
        if self.test_rows:
            found["test rows also in training"] = share(self.shared, self.test_rows)
        columns = {"check": list(found), "found": list(found.values())}
        return Exhibit("audit", "Leak audit", columns, note)


def shared_rows(records: Records, test: Records) -> int:
    """How many test rows have the same features as some training row."""
    if any(column.name not in test.table.columns for column in records.schema.features):
        return 0
    return int(_identities(test, records).is_in(_identities(records, records).implode()).sum())


def telling_columns(records: Records) -> dict[str, float]:
    """The features that all but give the label: binned on half the rows, scored on the others."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(records.is_labelled))[:SAMPLE_ROWS]
    is_attack = records.is_attack[rows]
    fit, score = slice(0, None, 2), slice(1, None, 2)
    if min(np.bincount(is_attack[half], minlength=2).min() for half in (fit, score)) < ENOUGH_ROWS:
        return {}
    telling = {}
    for column in _plain_features(records):
        bins = _bins(records.table[column.name].gather(rows), column)
        normal, attack = (
            np.bincount(bins[fit][side], minlength=bins.max() + 1) / side.sum()
            for side in (~is_attack[fit], is_attack[fit])
        )
        said, truth = (attack > normal)[bins[score]], is_attack[score]
        if (accuracy := (said[truth].mean() + 1 - said[~truth].mean()) / 2) >= TELLING_ACCURACY:
            telling[column.name] = float(accuracy)
    return telling


def _plain_features(records: Records) -> list[Column]:
    return [column for column in records.schema.features if column.role != Role.SEQUENCE]


def _identities(records: Records, like: Records) -> pl.Series:
    """A hash of each row's features that does not depend on how a file's columns were typed."""
    types = {Role.NUMBER: pl.Float64, Role.CATEGORY: pl.String, Role.SEQUENCE: pl.List(pl.Int64)}
    columns = [
        pl.col(column.name).cast(types[column.role], strict=False)  # type: ignore[arg-type]
        for column in like.schema.features
    ]
    return row_hashes(records.table, columns)


def _bins(values: pl.Series, column: Column) -> np.ndarray:
    if column.role == Role.CATEGORY or values.n_unique() <= BINS:
        return values.to_physical().rank("dense").fill_null(0).to_numpy().astype(np.int64)
    ranks = values.rank("min").to_numpy()
    return np.nan_to_num(1 + ranks * BINS / len(values)).astype(np.int64)
