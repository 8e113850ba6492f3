"""`inspect`: what was read, what is ignored and why, and what looks wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

from flowsieve.detector.preparation import prepare, reading_diagnostics
from flowsieve.detector.sample import Sample
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.records import Records
from flowsieve.validation.audit import Audit

AUDITED_ROWS = 1_000_000


@dataclass(frozen=True)
class Inspection:
    sample: Sample
    """Its counts of labels and skipped rows are those of the whole input."""
    warnings: list[Diagnostic]
    notes: list[Diagnostic]


def inspect_records(records: Records | Iterable[Records]) -> Inspection:
    """One pass over the records, in memory bounded by `AUDITED_ROWS`."""
    sample = prepare(records, most_rows=AUDITED_ROWS, windows=False)
    kept = sample.records
    warnings = [*reading_diagnostics(kept, sample.skipped), *Audit.of(kept).diagnostics()]
    sampled = [Diagnostic("audit.sampled", {"rows": len(kept)})]
    return Inspection(sample, warnings, sampled if len(kept) < sample.rows else [])
