"""Flow logs of any layouts to one-way flows, with an account of what else they held."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.damage import Unusable, stopped_at
from flowsieve.readers.flows.conversion import to_flows
from flowsieve.readers.flows.keys import with_keys
from flowsieve.readers.flows.layout import Layout
from flowsieve.readers.flows.recognition import find_log
from flowsieve.readers.sources import HEAD_BYTES
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_DAMAGED_ROWS
from flowsieve.records.records import SKIPPED
from flowsieve.runtime.read_ahead import read_ahead

STANDARD_INPUT = "-"
_LEAST_BATCH = 1 << 16
"""Records that are converted together. Collectors write many small files."""


@dataclass
class Files:
    """Reads one input. Whatever is not a flow waits here until a batch of records can carry it."""

    warnings: list[Diagnostic] | None = None
    """If given, it takes whatever stops a file, which is otherwise skipped or raised."""
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[pl.DataFrame] = field(default_factory=list)
    layout: Layout | None = None
    """The first file's."""
    _rows: Counter[str] = field(default_factory=Counter)
    _damaged: Counter[str] = field(default_factory=Counter)
    _held: list[pl.DataFrame] = field(default_factory=list)
    _held_rows: int = 0
    _held_layout: Layout | None = None

    def flows(self, sources: Iterable[Source]) -> Iterator[pl.DataFrame]:
        """Frames of `FLOWS` with their keys, none of them empty."""
        for source in sources:
            try:
                yield from self._read(source)
            except InputError as error:
                yield from self._convert()
                self._stop(source.name, error)
        yield from self._convert()

    def take_notes(self) -> tuple[pl.DataFrame, dict[str, int]]:
        """The skipped rows and the counts since the last call."""
        notes = pl.concat([SKIPPED.to_frame(), *self.skipped]), dict(+self.counts)
        self.skipped.clear()
        self.counts.clear()
        return notes

    def _read(self, source: Source) -> Iterator[pl.DataFrame]:
        name = source.name
        if (log := find_log(source.head, name)) is None:
            raise Unusable(
                f"{name}: not a flow log of nfdump, goflow2, AWS, Azure, Google Cloud or "
                "Suricata. Leave out --input-format."
            )
        self.layout = self.layout or log.layout
        frames = log.read(source)
        # A large file is parsed while its last part is converted.
        for records in read_ahead(frames) if len(source.head) >= HEAD_BYTES else frames:
            records.insert_column(0, pl.Series("file", [name]).new_from_index(0, records.height))
            is_alike = self._held and records.schema == self._held[0].schema
            if log.layout is not self._held_layout or not is_alike:
                yield from self._convert()
            self._held.append(records)
            self._held_layout, self._held_rows = log.layout, self._held_rows + records.height
            if self._held_rows >= _LEAST_BATCH or name == STANDARD_INPUT:
                yield from self._convert()
            if self._damaged[name] > max(self._rows[name] // 2, MAX_DAMAGED_ROWS):
                raise InputError(f"{name}: most of its rows are damaged.")

    def _convert(self) -> Iterator[pl.DataFrame]:
        held, layout, rows = self._held, self._held_layout, self._held_rows
        self._held, self._held_rows = [], 0
        if not layout or not rows:
            return
        flows, damaged = to_flows(pl.concat(held), layout, self._rows, self.counts)
        if damaged.height:
            self.skipped.append(damaged.cast(SKIPPED))
            self._damaged.update(dict(damaged["file"].value_counts().iter_rows()))
        if flows.height:
            # The same flows in two makers' logs were seen by two observers.
            yield with_keys(flows.with_columns(pl.col("observer").xor(pl.lit(layout.name).hash())))

    def _stop(self, name: str, error: InputError) -> None:
        if self.warnings is not None:
            stop = {"file": name, "rows": self._rows[name], "only_names": False}
            self.warnings.append(Diagnostic("reading.stopped", {**stop, "problem": str(error)}))
        elif isinstance(error, Unusable):
            raise error
        else:
            self.skipped.append(stopped_at(name, self._rows[name], error))
