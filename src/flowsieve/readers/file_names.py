"""What the names of files say about them, where their content cannot."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from flowsieve.readers.sensors.zeek_logs import CONN, log_in_name
from flowsieve.readers.sources import HEAD_BYTES, Entry
from flowsieve.records.errors import InputError

_STREAMING = "json_streaming_"
"""Zeek's json-streaming-logs package writes each log a second time, under this prefix."""
_ROTATION = re.compile(r"\d[\da-f:._-]*(?<![a-f])|\.gz$|\.")
_LOG_ENDING = re.compile(r"\.log(\.labeled)?([.\d_:-]*)(\.gz)?$")
_EVE = re.compile(r"\beve\b[^/]*\.json[^/]*$")


def series_of(name: str) -> str:
    """The same for files that differ only in folder, number, time or compression."""
    return _ROTATION.sub("", name.rpartition(os.sep)[2])


def log_named(name: str) -> str:
    """The log that a file is named as: "dns" for dns.1.log.gz, and "conn" for eve.json too."""
    return log_in_name(name) if _LOG_ENDING.search(name) else CONN * bool(_EVE.search(name))


def without_copies(entries: Iterable[Entry]) -> list[Entry]:
    """All but the files that repeat another one beside them. A damaged file is never a copy."""
    entries = list(entries)
    by_name = {entry.name: entry for entry in entries}
    streamed = {name: _log_of(name) for name in by_name if _STREAMING in name}
    logs = {_log_of(name) for name in by_name.keys() - streamed.keys()} if streamed else set()
    return [
        entry
        for entry in entries
        if streamed.get(entry.name) not in logs and not _is_compressed_copy(entry, by_name)
    ]


def _log_of(name: str) -> tuple[str, str]:
    folder, file = os.path.split(name)
    log = file.removeprefix(_STREAMING).partition(".")[0]
    return folder, log if _LOG_ENDING.search(file) else name


def _is_compressed_copy(entry: Entry, by_name: dict[str, Entry]) -> bool:
    """Whether it is x.gz beside the same x, as `gunzip -k` or an unfinished rotation leaves."""
    if entry.name.endswith(".gz") and (plain := by_name.get(entry.name.removesuffix(".gz"))):
        with suppress(InputError):
            return plain.open(HEAD_BYTES).head.startswith(entry.open(HEAD_BYTES).head)
    return False
