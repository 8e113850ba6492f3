"""Reading on a thread of its own, which must never import while another thread does.

Python can deadlock when two threads import one package of circular modules, such as Numba.
"""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice
from typing import Any, TypeVar

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.readers.registry import TABLE_FORMATS, recognise
from flowsieve.readers.sources import HEAD_BYTES, entry_at
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.runtime.read_ahead import read_ahead

Item = TypeVar("Item")

BATCHES_AHEAD = 4
"""About as many as are parsed while Numba and a model load. Each takes some 40 MB."""
MOST_FILES_EARLY = 50
"""Looking into more of them beforehand would cost what starting early saves."""


def stream_early(files: Sequence[str], options: ReadOptions) -> Iterator[Records] | None:
    """`stream`, started before Numba and the model load; None if reading may need either."""
    if len(files) > MOST_FILES_EARLY or not _are_sensor_logs(files, options):
        return None
    for name in ("numpy.ma", "encodings.utf_8_sig"):  # What these readers would import as they go.
        import_module(name)
    batches: Iterator[Any] = read_ahead(chain([None], stream(files, options)), BATCHES_AHEAD)
    next(batches)  # Its thread starts when the first item is asked for.
    return batches


def batches_ahead(batches: Iterable[Records]) -> Iterator[Records]:
    """The same batches, read a little ahead of their user, once Numba is loaded."""
    import_module("flowsieve.readers.capture.connections")  # A later file may be a capture.
    return first_here_rest_ahead(iter(batches))


def first_here_rest_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Make the first item now, with whatever that imports, and start a thread on the others."""
    first = list(islice(items, 1))
    rest: Iterator[Any] = read_ahead(chain([None], items))
    next(rest)  # Its thread starts when the first item is asked for.
    return chain(_used_up(first), rest)


def _used_up(items: list[Item]) -> Iterator[Item]:
    """Empty the list as it is read, so that the first batch is not kept for the whole run."""
    while items:
        yield items.pop()


def _are_sensor_logs(files: Sequence[str], options: ReadOptions) -> bool:
    """Whether all are text logs of one sensor."""
    formats = set()
    for name in files:
        if (entry := entry_at(name)) is None:
            return False
        try:
            format = recognise(entry.open(HEAD_BYTES).head, name, options)
        except InputError:
            return False
        formats.add(format.name)
        if len(formats) > 1 or not format.parser or format in TABLE_FORMATS:
            return False
    return True
