"""`inspect`: what was read, what is ignored and why, and what looks wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from flowsieve.detector.preparation import prepare, reading_diagnostics
from flowsieve.detector.sample import Sample
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.records import Records
from flowsieve.validation.audit import Audit
from flowsieve.validation.census import Census


@dataclass(frozen=True)
class Inspection:
    sample: Sample
    """Its counts of labels and skipped rows are those of the whole input."""
    warnings: list[Diagnostic]
    notes: list[Diagnostic]


def inspect_records(records: Records | Iterable[Records]) -> Inspection:
    """One pass over the records, in bounded memory."""
    census, batches = Census(), map(_audited_columns, as_batches(records, ReadOptions()))
    sample = prepare(census.sampled(batches), windows=False)
    labels = sorted(census.labels.items(), key=lambda item: (-item[1], item[0] or ""))
    sample, kept = replace(sample, labels=dict(labels)), sample.records
    audit = Audit.of(kept, keys=census.keys_for(kept))
    warnings = [*reading_diagnostics(kept, sample.skipped), *audit.diagnostics()]
    sampled = [Diagnostic("audit.sampled", {"rows": audit.rows})]
    return Inspection(sample, warnings, sampled if audit.rows < sample.rows else [])


def _audited_columns(batch: Records) -> Records:
    """Ids and addresses are most of a log's bytes, and sampling would copy them for nothing."""
    schema = batch.schema
    needed = {schema.label, schema.source_host, *(column.name for column in schema.features)}
    return replace(batch, table=pl.DataFrame([c for c in batch.table if c.name in needed]))
