"""Which of the files that a user gives are read, whether they are finished or followed.

A log that cannot be read is chosen too, so that it is reported and never silently left out.
"""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.file_names import log_named, series_of, without_copies
from flowsieve.readers.glances import TIMED, Glance, Kind, glance_at, logs_read
from flowsieve.readers.sources import Entry, shown

CERTAIN = (Kind.LOG, Kind.KNOWN, Kind.OTHER)
"""Whether a file of another kind is read depends on the files beside it."""


def choose_files(
    places: Sequence[list[Entry]], options: ReadOptions, hunting: bool
) -> tuple[list[list[Glance]], dict[str, int]]:
    """What to read of each place that was listed, and a count of the files passed over."""
    originals = without_copies(chain.from_iterable(places))
    glances = dict(zip(originals, glance_at(originals, options, hunting), strict=True))
    chosen = [choose([glances[e] for e in place if e in glances], hunting) for place in places]
    read = {glance.entry.identity for glance in chain.from_iterable(chosen)}
    others = {e.identity: e.name for e in chain.from_iterable(places) if e.identity not in read}
    example = shown(Path(min(others.values(), default="")).name)
    what = f"copies and files of other kinds passed over, such as {example}"
    return chosen, {what: len(others)} if others else {}


def choose(glances: Sequence[Glance], hunting: bool) -> list[Glance]:
    """The files to read of one place: logs and known records, or else extracts, or else text."""
    if len(glances) == 1 and glances[0].entry.is_named:
        return [] if hunting and glances[0].kind is Kind.OTHER else [*glances]
    kinds = {glance.kind for glance in glances if glance.has_connections}
    wanted = {Kind.LOG, Kind.KNOWN}
    for fallback in (Kind.EXTRACT, Kind.TEXT):
        if kinds.isdisjoint(wanted):
            wanted.add(fallback)
    has_doubts = not kinds.issubset(CERTAIN)
    logs = [each for each in glances if has_doubts and each.kind is Kind.LOG]
    series = {series_of(log.entry.name) for log in logs}
    tabs = {log.tabs for log in logs if log.has_connections} - {0}

    def is_damaged_log(glance: Glance) -> bool:
        name = glance.entry.name
        if glance.kind not in (Kind.DAMAGED, Kind.TEXT, Kind.UNKNOWN):
            return False
        if log := log_named(name):
            return log in logs_read(hunting)
        # A hunt is given all of Zeek's logs, and has no use for those with other names.
        if glance.kind is Kind.DAMAGED and not (hunting and ".log" in Path(name).name):
            return True
        return series_of(name) in series or glance.tabs in tabs

    return [glance for glance in glances if glance.kind in wanted or is_damaged_log(glance)]


def once_each(glances: Sequence[Glance], may_repeat: bool) -> list[Glance]:
    """Drop the files that were reached twice. With `may_repeat`, one named twice stays twice."""
    seen = {each.entry.identity for each in glances if may_repeat and each.entry.is_named}
    unique = []
    for glance in glances:
        if glance.entry.identity not in seen or (may_repeat and glance.entry.is_named):
            unique.append(glance)
            seen.add(glance.entry.identity)
    return unique


def in_reading_order(glances: Sequence[Glance]) -> list[list[Glance]]:
    """Runs of files of one format, by their `start`. Sensors' columns differ, so they never mix."""
    groups: dict[object, list[Glance]] = {}
    ordered = sorted(glances, key=lambda glance: glance.start)
    runs = groupby(ordered, lambda glance: (glance.format, glance.kind in TIMED))
    for at, ((format, is_timed), run) in enumerate(runs):
        is_whole = is_timed or (format and format.read_many)
        groups.setdefault(format if is_whole else at, []).extend(run)
    return list(groups.values())
