"""The lines of the logs behind an alert's sample rows, where the files still have them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from flowsieve.readers.file_names import series_of
from flowsieve.readers.lines import whole_lines
from flowsieve.readers.sources import entry_at
from flowsieve.records.errors import InputError
from flowsieve.store.database import Database
from flowsieve.store.positions import read_positions

Sample = Mapping[str, Any]
LONGEST_LINE = 4_000
"""Characters shown. An HTTP request's line can be far longer."""
ROTATED_TRIED = 2
"""Of the files that rotation may have moved a line to: a connection is logged when it ends."""
_BLOCK_BYTES = 1 << 20
_FIELDS = re.compile(rb"^#fields\t(.*)", re.MULTILINE)
_RECORD = re.compile(rb"^[^#\n].*", re.MULTILINE)
_ADDRESS = re.compile(rb"\d\.\d+\.\d+\.\d|:[0-9a-fA-F]*:")


@dataclass(frozen=True)
class LogLine:
    path: str
    number: int
    text: str
    fields: tuple[str, ...]
    """Of a Zeek text log."""


class LineSearch:
    """Opens only files that the store has read, and unpacks about `budget` bytes at most."""

    def __init__(self, database: Database, budget: int) -> None:
        positions = read_positions(database)["bookmarks"]
        self._modified = {each["name"]: each["modified"] / 1e9 for each in positions}
        self._budget = budget
        self.gave_up = False
        """The budget ran out, so a larger one may find more."""

    def find(self, samples: Sequence[Sample]) -> list[LogLine | None]:
        """The line of each. Samples from one file share a pass over it."""
        found: dict[int, LogLine] = {}
        for paths_of in (self._own_files, self._rotated_files):
            wanted: dict[str, dict[int, Sample]] = defaultdict(dict)
            for place, sample in enumerate(samples):
                for path in paths_of(sample) if sample["file"] else ():
                    wanted[path][place] = sample
            for path, sought in wanted.items():
                missing = {place: sought[place] for place in sought if place not in found}
                with suppress(InputError, OSError):  # It may be rotated or cut at any moment.
                    found.update(self._search(path, missing) if missing else ())
        return [found.get(place) for place in range(len(samples))]

    def _own_files(self, sample: Sample) -> list[str]:
        """A sample names its file as the hunt was given it, perhaps from another folder."""
        name = os.path.normpath(Path(sample["file"]).expanduser())
        if Path(name).is_absolute():
            return [name]
        ending = os.sep + name.replace(os.pardir + os.sep, "")
        return [path for path in self._modified if path.endswith(ending)]

    def _rotated_files(self, sample: Sample) -> list[str]:
        """Where rotation may have moved a line. It takes a uid, as rows repeat between files."""
        if not sample["uid"]:
            return []
        own, series = self._own_files(sample), series_of(sample["file"])
        began = _seconds(sample["time"])
        later = sorted(
            (modified, path)
            for path, modified in self._modified.items()
            if modified >= began and path not in own and series_of(path) == series
        )
        return [path for _, path in later[:ROTATED_TRIED]]

    def _search(self, path: str, missing: dict[int, Sample]) -> Iterator[tuple[int, LogLine]]:
        if not (entry := entry_at(path)):
            return
        source = entry.open(_BLOCK_BYTES, skip_zeros=True)
        if b"\0" in source.head:  # A capture has no lines.
            return
        header, first = _FIELDS.search(source.head), _RECORD.search(source.head)
        fields = tuple(_text(header[1]).split("\t")) if header else ()
        # Rows count records, and so not a line of column names.
        lines, rows = 0, -bool(first and not _ADDRESS.search(first[0]))
        for chunk in whole_lines(source):
            if self._budget <= 0:
                self.gave_up = True
                return
            self._budget -= len(chunk)
            by_row = any(not sample["uid"] for sample in missing.values())
            records = list(_RECORD.finditer(chunk)) if by_row else []
            for place, sample in list(missing.items()):
                if (start := _line_start(chunk, sample, records, rows)) is not None:
                    del missing[place]
                    number = lines + chunk.count(b"\n", 0, start) + 1
                    yield place, LogLine(path, number, _text(_line_at(chunk, start)), fields)
            if not missing:
                return
            lines, rows = lines + chunk.count(b"\n"), rows + len(records)


def _line_start(
    chunk: bytes, sample: Sample, records: Sequence[re.Match[bytes]], rows_before: int
) -> int | None:
    """Where the sample's line starts, found by uid or else by row, and checked by addresses."""
    words = [sample["host"], sample["peer"]]
    if uid := sample["uid"]:
        starts = [chunk.rfind(b"\n", 0, hit) + 1 for hit in _occurrences(chunk, uid)]
        # Sensors spell IPv6 addresses in several ways, and one connection can ask many names.
        words = [word for word in words if ":" not in word] + [sample["name"]] * _is_name(sample)
    else:
        place = (sample["row"] or 0) - rows_before - 1
        starts = [records[place].start()] if 0 <= place < len(records) else []
    for start in starts:
        line = _line_at(chunk, start).lower()
        if all(next(_occurrences(line, word.lower()), None) is not None for word in words):
            return start
    return None


def _is_name(sample: Sample) -> bool:
    """Other text, such as a signature's, may be escaped in the log."""
    return bool(re.fullmatch(r"[a-z0-9_.-]+", sample["name"] or ""))


def _occurrences(text: bytes, word: str) -> Iterator[int]:
    """Where it stands with no letter or digit beside it."""
    sought, start = word.encode(), -1
    while (start := text.find(sought, start + 1)) >= 0:
        end = start + len(sought)
        if not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum()):
            yield start


def _line_at(chunk: bytes, start: int) -> bytes:
    return chunk[start : chunk.index(b"\n", start)]


def _text(line: bytes) -> str:
    text = line.rstrip(b"\r").decode(errors="replace")
    return text if len(text) <= LONGEST_LINE else text[:LONGEST_LINE] + "…"


def _seconds(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp() if iso[:1].isdigit() else float("inf")
