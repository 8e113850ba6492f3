"""`inspect`: what was read, what is ignored and why, and what looks wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from flowsieve.detector.preparation import prepare, reading_diagnostics
from flowsieve.detector.sample import Sample
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.records import Records
from flowsieve.validation.audit import Audit

AUDITED_ROWS = 1_000_000
"""Holds most published training files whole, so that their counts of copies are exact."""


@dataclass(frozen=True)
class Inspection:
    sample: Sample
    """Its counts of labels and skipped rows are those of the whole input."""
    warnings: list[Diagnostic]
    notes: list[Diagnostic]


def inspect_records(records: Records | Iterable[Records]) -> Inspection:
    """One pass over the records, in memory bounded by `AUDITED_ROWS`."""
    batches = map(_audited_columns, as_batches(records, ReadOptions()))
    sample = prepare(batches, most_rows=AUDITED_ROWS, windows=False)
    kept = sample.records
    warnings = [*reading_diagnostics(kept, sample.skipped), *Audit.of(kept).diagnostics()]
    sampled = [Diagnostic("audit.sampled", {"rows": len(kept)})]
    return Inspection(sample, warnings, sampled if len(kept) < sample.rows else [])


def _audited_columns(batch: Records) -> Records:
    """Ids and addresses are most of a log's bytes, and sampling would copy them for nothing."""
    schema = batch.schema
    needed = {schema.label, schema.source_host, *(column.name for column in schema.features)}
    return replace(batch, table=batch.table.select(c for c in batch.table if c.name in needed))
