"""What must hold of each file, and of the input as a whole, whatever the format."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flowsieve.readers.contract import ReadOptions
from flowsieve.records.errors import InputError
from flowsieve.records.factors import distinct_values
from flowsieve.records.labels import KNOWN_NAMES, UnclearLabels, canonical
from flowsieve.records.limits import MAX_DAMAGED_ROWS, MAX_LABELS
from flowsieve.records.records import NORMAL, Records
from flowsieve.records.schema import Role


def checked_file(
    name: str, batches: Iterable[Records], may_be_empty: bool = False
) -> Iterator[Records]:
    """One file's batches, held back for as long as the file is mostly damaged."""
    held: list[Records] = []
    rows = damaged = 0
    for batch in batches:
        if len(batch) or len(batch.skipped) or batch.counts:
            held.append(batch)
        rows, damaged = rows + len(batch), damaged + len(batch.skipped)
        if rows and rows >= damaged:
            yield from held
            held = []
        elif damaged >= MAX_DAMAGED_ROWS:
            break
    if damaged > rows:
        file, _, line, reason = next(part for part in held if len(part.skipped)).skipped.row(0)
        place = f"{file}, line {line:,}" if line else file
        raise InputError(
            f"{place}: {reason}. {damaged:,} of {rows + damaged:,} rows are damaged; "
            "fix them, or name the right format with --input-format."
        )
    if not rows and not may_be_empty:
        met = ", ".join(dict.fromkeys(what for part in held for what in part.counts))
        raise InputError(f"{name}: it holds no records{f' (only {met})' if met else ''}.")


class TimeRange:
    """`--since` and `--until`: keeps the records that start from the one up to the other."""

    def __init__(self, since: float | None, until: float | None) -> None:
        self.is_bounded = since is not None or until is not None
        self._since = -math.inf if since is None else since
        self._until = math.inf if until is None else until
        self._kept = 0

    def keep(self, batch: Records) -> Records:
        times = batch.meta["time"]
        if not (self.is_bounded and len(batch)):
            return batch
        if not times.count():
            raise InputError(
                f"{batch.meta['file'][0]}: these {batch.schema.format} records have no clear "
                "dates and times, so --since and --until cannot apply. Leave them out."
            )
        is_inside = (times >= self._since) & (times < self._until)
        kept = batch.take(is_inside.fill_null(False).to_numpy())
        self._kept += len(kept)
        left_out = {
            "records outside --since and --until": len(batch) - len(kept) - times.null_count(),
            "records with no time, left out by --since or --until": times.null_count(),
        }
        return replace(kept, counts={**batch.counts, **{k: n for k, n in left_out.items() if n}})

    def finish(self) -> None:
        if self.is_bounded and not self._kept:
            raise InputError("No record lies between --since and --until. Times are read as UTC.")


class InputChecks:
    """Keeps the span of time asked for, and refuses mixed kinds of record and unclear labels."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        """For the next file, so that its columns are typed like the first's."""
        self.rows = 0
        self._range = TimeRange(options.since, options.until)
        self._first: Records | None = None
        self._labels: set[str] = set()
        self._said: set[str] = set()
        """The label column's own values, before codes and a column of names are applied."""

    def admit(self, batch: Records) -> Records:
        self.rows += len(batch)
        if len(batch):
            batch = self._like_the_first(batch)
            if self.options.strict_labels:
                self._note_labels(batch)
        return self._range.keep(batch)

    def finish(self) -> None:
        self._range.finish()
        if self._first is None or NORMAL in self._labels:
            return
        # A file may hold attacks alone, but then their names must show it.
        normal = " or ".join(self.options.normal)
        strange = sorted(
            self._said - KNOWN_NAMES if normal else (self._said & self._labels) - KNOWN_NAMES
        )
        if len(strange) > bool(normal):
            raise UnclearLabels(
                f"{self._first.meta['file'][0]}: none of the labels "
                f"({', '.join(name[:40] for name in strange[:8])}) "
                f"{f'is {normal}' if normal else 'plainly means normal'}. "
                "Give the normal value with --normal, or another column with --label."
            )

    def _like_the_first(self, batch: Records) -> Records:
        if self._first is None:
            self._first = replace(batch, table=batch.table.clear(), meta=batch.meta[[0]])
            filled = {values.name for values in batch.table if values.count()}
            typed = tuple(column for column in batch.schema.columns if column.name in filled)
            self.options = replace(self.options, columns=(*typed, *self.options.columns))
        first = self._first
        names = first.meta["file"][0], batch.meta["file"][0]
        if batch.schema.family != first.schema.family:
            raise InputError(
                f"{names[1]} holds {batch.schema.format} records, but {names[0]} holds "
                f"{first.schema.format} records. Give one kind at a time."
            )
        features = {column.name for column in (*first.schema.features, *batch.schema.features)}
        shared = set(first.table.columns) & set(batch.table.columns)
        if not (unshared := ", ".join(sorted(features - shared)[:8])):
            return batch
        if batch.schema.family == "table":
            raise InputError(
                f"{' and '.join(names)} are different tables: only one has {unshared}. "
                "Give files with the same columns."
            )
        what = f"records from files that differ from the first in having or lacking {unshared}"
        return replace(batch, counts={**batch.counts, what: len(batch)})

    def _note_labels(self, batch: Records) -> None:
        self._labels.update(distinct_values(batch.meta["label"])[0].drop_nulls())
        if len(self._labels) > MAX_LABELS:
            raise UnclearLabels(
                f"{batch.meta['file'][0]}: more than the limit of {MAX_LABELS:,} different "
                "labels. Name the label column with --label."
            )
        columns = [column.name for column in batch.schema.columns if column.role == Role.LABEL]
        if columns and NORMAL not in self._labels:
            self._said.update(filter(None, map(canonical, batch.table[columns[0]].unique())))
