"""Following logs for a hunt: `LiveLogs(places, TrafficReader(options), positions)`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flowsieve.readers.contract import Format, LineParser, ReadOptions, Source
from flowsieve.readers.file_names import without_copies
from flowsieve.readers.live.parsing import Chosen
from flowsieve.readers.sources import Entry
from flowsieve.readers.traffic_batches import TrafficFormat, TrafficParser, as_traffic
from flowsieve.readers.traffic_files import check_family, describe_entry
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.records.traffic import Traffic


class TrafficReader:
    """A `parsing.Reader` of `Traffic`. It applies no span of time, since a line is read once."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = replace(options, strict_labels=False, since=None, until=None)

    def choose(self, entries: list[Entry], changed: list[Entry]) -> list[Chosen]:
        originals = {entry.name for entry in without_copies(entries)}
        described = (
            (entry, describe_entry(entry, self.options, False)[0])
            for entry in changed
            if entry.name in originals
        )
        return [Chosen(entry, file.problem) for entry, file in described if file]

    def parser(self, format: Format, name: str, head: bytes) -> "_Parser":
        assert format.parser
        return _Parser(format.parser(name, head, self.options), name)

    def read(self, format: Format, source: Source, done: int) -> Iterator[tuple[Traffic, int]]:
        """Connections, events and damaged rows all count as rows, in the order they come."""
        met = 0
        for batch in self._whole(format, source):
            new = {}
            for name in ("connections", "events", "skipped"):
                new[name] = getattr(batch, name).slice(max(done - met, 0))
                met += getattr(batch, name).height
            if met > done or not done:
                yield replace(batch, **new), met

    def _whole(self, format: Format, source: Source) -> Iterator[Traffic]:
        if isinstance(format, TrafficFormat) and format.traffic_many:
            yield from format.traffic_many([source], self.options)
        elif isinstance(format, TrafficFormat) and format.traffic:
            yield from format.traffic(source, self.options)
        elif format.read:
            yield from (_checked(batch, source.name) for batch in format.read(source, self.options))
        else:
            raise InputError(f"{source.name}: these {format.name} records are not connections.")


class _Parser:
    def __init__(self, parser: LineParser, name: str) -> None:
        self._parser, self._name = parser, name

    def parse(self, chunk: bytes) -> Traffic:
        if isinstance(self._parser, TrafficParser):
            return self._parser.parse_traffic(chunk)
        return _checked(self._parser.parse(chunk), self._name)

    def state(self) -> dict[str, Any]:
        return self._parser.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._parser.restore(state)


def _checked(records: Records, name: str) -> Traffic:
    check_family(records, name)
    return as_traffic(records)
