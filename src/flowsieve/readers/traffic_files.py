"""The files that a hunt reads, as parts that any thread or worker can read by itself."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

from flowsieve.readers.choosing import choose_files, once_each
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.glances import WHAT_IS_HUNTED, Glance, check_family
from flowsieve.readers.joining import Text
from flowsieve.readers.reading import listed_sources
from flowsieve.readers.sensors.zeek import JSON_KEY, ZEEK
from flowsieve.readers.sensors.zeek_logs import EVENT_FIELDS, log_in_name
from flowsieve.readers.sources import list_entries, shown
from flowsieve.readers.tables.frames import FRAME_NAME, is_frame, read_frame
from flowsieve.readers.traffic_batches import TrafficFormat
from flowsieve.records.errors import InputError


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What can be read alone: a file, a frame, or all the files of a format that pairs flows.

    It can be pickled, and holds no file open.
    """

    name: str
    """The first file's, if there are several."""
    size: int
    """In bytes, as stored; 0 for a pipe or a frame."""
    places: tuple[tuple[str, str], ...] = ()
    """Each file's path, or that of its archive, and its full name."""
    frame: Any = field(default=None, repr=False)
    has_connections: bool = True
    has_events: bool = True
    """Both are as far as the file's head shows, and true where it cannot tell."""
    problem: str | None = None
    """Why it cannot be read at all. Reading it gives only a warning."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Of the files that were passed over, to go out with this one's first batch."""
    layout: tuple[bytes, str] | None = None
    """Equal for small Zeek logs that can be parsed as one text."""

    @property
    def is_pipe(self) -> bool:
        return not self.size and self.frame is None and not self.problem

    def sources(self) -> Iterator[Source]:
        """Each file, opened when its turn comes."""
        listed = cache(lambda path: {entry.name: entry for entry in list_entries(path)})
        for path, name in self.places:
            if name not in listed(path):
                raise InputError(f"{name}: it has gone from its archive.")
            yield listed(path)[name].open(skip_zeros=True)


def traffic_files(sources: Any, options: ReadOptions) -> list[TrafficFile]:
    """The files that hold connections or events, among anything that `read` takes.

    Only their heads are read. Raises `InputError` if a source is missing, or if none is usable.
    """
    listed = listed_sources(sources)
    paths = [os.fspath(source) for source in listed if not is_frame(source)]
    files = [_of_frame(source, options) for source in listed if is_frame(source)]
    chosen, counts = choose_files([*map(list_entries, paths)], options, hunting=True)
    together: dict[str, list[TrafficFile]] = {}
    for glance in once_each([*chain.from_iterable(chosen)], may_repeat=False):
        if isinstance(format := glance.format, TrafficFormat) and format.traffic_many:
            together.setdefault(format.name, []).append(_of_glance(glance))
        else:
            files.append(_of_glance(glance))
    for group in together.values():
        places = tuple(place for file in group for place in file.places)
        files.append(replace(group[0], size=sum(file.size for file in group), places=places))
    if all(file.problem for file in files):
        nothing = f"{', '.join(paths[:3])}: no connections or names in it. {WHAT_IS_HUNTED}"
        raise InputError(files[0].problem if files else nothing)
    return [replace(files[0], counts=counts), *files[1:]]


def _of_frame(frame: Any, options: ReadOptions) -> TrafficFile:
    check_family(next(read_frame(frame, replace(options, strict_labels=False))), FRAME_NAME)
    return TrafficFile(FRAME_NAME, 0, frame=frame, has_events=False)


def _of_glance(glance: Glance) -> TrafficFile:
    entry = glance.entry
    is_names = glance.problem and log_in_name(entry.name) in EVENT_FIELDS
    is_small = glance.format is ZEEK and glance.size and entry.path
    return TrafficFile(
        shown(entry.name),
        entry.size,
        ((entry.place, entry.name),),
        has_connections=glance.has_connections and not is_names,
        has_events=glance.has_events,
        problem=glance.problem,
        layout=layout_of(glance.opening) if is_small and glance.opening else None,
    )


def layout_of(text: Text) -> tuple[bytes, str]:
    """All that decides how a Zeek log is parsed: its header or first keys, and its log's name."""
    keys = b"" if text.header else b",".join(JSON_KEY.findall(text.body.partition(b"\n")[0]))
    return keys or text.layout, log_in_name(text.name)
