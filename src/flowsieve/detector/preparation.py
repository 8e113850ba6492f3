"""The steps between reading records and learning from them, for every command that learns."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Integral

from flowsieve.detector.sample import Sample, draw_sample
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.labels import meaning, name_key
from flowsieve.records.records import NORMAL, Records
from flowsieve.records.schema import Schema
from flowsieve.validation.audit import leaking_columns

SKIPPED_NAMED = 3
"""Damaged rows that a warning quotes."""


def prepare(
    records: Records | Iterable[Records],
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    most_rows: int | None = None,
    seed: int = 0,
    windows: bool = True,
) -> Sample:
    """Add window features over the whole stream, then sample, then settle which columns to use.

    Ids and copies of the label are left out unless `include` names them.
    """
    if not (isinstance(seed, Integral) and 0 <= seed < 2**31):
        raise InputError(f"The seed is a whole number from 0 to {2**31 - 1:,}, not {seed}.")
    batches = as_batches(records, ReadOptions())
    if windows:  # Imported here, since `inspect` starts sooner without Numba.
        from flowsieve.features.windows.stream import WindowStream

        batches = map(WindowStream(), batches)
    sample = draw_sample(batches, most_rows, seed)
    include, exclude = (_as_spelled(names, sample.records.schema) for names in (include, exclude))
    chosen = replace(sample.records, schema=sample.records.schema.choosing(include, exclude))
    leaks = {name: why for name, why in leaking_columns(chosen).items() if name not in include}
    return replace(sample, records=replace(chosen, schema=chosen.schema.ignoring(leaks)))


def _as_spelled(names: Collection[str], schema: Schema) -> list[str]:
    """Users type a name as their file has it, such as "Dst Port" for dst_port."""
    known = [column.name for column in schema.columns]
    by_key = {name_key(name): name for name in known}
    given = [names] if isinstance(names, str) else map(str, names)
    return [name if name in known else by_key.get(name_key(name), name) for name in given]


def labelled_rows(records: Records, purpose: str) -> Records:
    """The labelled rows, which must hold both normal traffic and attacks."""
    labelled, attacks = records.is_labelled.sum(), records.is_attack.sum()
    if not labelled:
        raise InputError(
            f"{purpose} needs labels, and these records have none. Name the column with --label, "
            "or train with --method auto, which needs no labels."
        )
    if not attacks:
        raise InputError(
            f"{purpose} needs attacks to learn from, and every labelled record is normal. "
            "Add attacks, or train with --method auto, which needs none."
        )
    if attacks == labelled:
        raise InputError(
            f"{purpose} needs normal records, and every labelled record is an attack. "
            'If a label means normal, name it with --normal; for an empty one, --normal "".'
        )
    return records if labelled == len(records) else records.take(records.is_labelled)


def check_same_normal(normal: tuple[str, ...], test: Records) -> None:
    """Refuse labels read by guesswork, if that made an attack of what was normal in training."""
    if not normal or test.schema.normal or test.schema.label is None:
        return
    attacks = test.table[test.schema.label].filter(test.is_attack).unique().cast(str)
    if any(meaning(value, normal, None) == NORMAL for value in attacks):
        said = '", "'.join(normal)
        raise InputError(
            f'The label "{said}" was normal in training, but the test records were read with it '
            f'as an attack. Read them with normal="{said}", or name their own normal value.'
        )


def reading_diagnostics(records: Records, skipped: int) -> list[Diagnostic]:
    """What a user should hear about damaged rows and about whatever else the reader counted."""
    examples = [list(row) for row in records.skipped.head(SKIPPED_NAMED).iter_rows()]
    damaged = [Diagnostic("training.skipped", {"count": skipped, "examples": examples})]
    return (damaged if skipped else []) + [
        Diagnostic("training.counted", {"what": what, "count": count})
        for what, count in records.counts.items()
        if count
    ]
