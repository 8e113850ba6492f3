"""Reading on a thread of its own, beside the scoring."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.records.records import Records
from flowsieve.runtime.read_ahead import read_ahead

BATCHES_AHEAD = 3


def start_reading(files: Sequence[str], options: ReadOptions) -> Iterator[Records]:
    """The first batch is read on this thread: it imports, and two importing threads deadlock."""
    batches = stream(files, options)
    return chain(list(islice(batches, 1)), read_ahead(batches, BATCHES_AHEAD))


def is_pipe(name: str) -> bool:
    return name == "-" or Path(name).is_fifo()
