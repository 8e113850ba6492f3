"""What the triage page asks of a store's alerts and marks. Nothing here writes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from time import time
from typing import Any, NamedTuple

import polars as pl

from flowsieve.alerting.alert import SEVERITIES, Alert
from flowsieve.hunting.domains import registered_domains
from flowsieve.store.alerts import from_json, subjects_of
from flowsieve.store.database import Database
from flowsieve.store.marks import Mark, Marks, all_marks

ORDERS = {
    "score": "score DESC, id",
    "newest": "first_start DESC, score DESC, id",
    "host": "max(score) OVER (PARTITION BY host) DESC, host, score DESC, id",
}
_HAS_COUNTERPART = "instr(counterparts, ' ' || ? || ' ')"


@dataclass(frozen=True)
class Filters:
    """An empty text lets everything through."""

    status: str = "open"
    severity: str = ""
    """The least."""
    kind: str = ""
    period: str = "day"
    """The last hunt's "day", what is "new" in that day, or "all"."""
    search: str = ""
    order: str = "score"


@dataclass(frozen=True)
class Freshness:
    """When the last hunt ran and which day it covered, in seconds since 1970."""

    hunted: float
    day_start: float
    day_end: float


class Entry(NamedTuple):
    alert: Alert
    first_start: float
    is_current: bool
    """The last hunt raised it."""
    is_new: bool
    """And it began in that hunt's day."""


@dataclass(frozen=True)
class Queue:
    ids: list[str]
    """Of all that pass the filters, in order."""
    by_status: Counter[str]
    by_period: Counter[str]
    by_kind: Counter[str]
    by_severity: Counter[str]
    """Each counts the alerts that pass the other filters."""


def freshness(database: Database) -> Freshness | None:
    if (hunt := database.setting("last_hunt")) is None:
        return None
    return Freshness(hunt["time"], hunt["first_hour"] * 3_600, (hunt["last_hour"] + 1) * 3_600)


def queue(database: Database, filters: Filters) -> Queue:
    """Filter and count the alerts in one pass. It reads their bodies only to search for a port."""
    searches = [_search(word) for word in filters.search.split()]
    rows = database.execute(
        "SELECT id, status, kind, severity, is_current, first_start FROM alerts "
        f"WHERE {' AND '.join(f'({test})' for test, _ in searches) or 1} "
        f"ORDER BY {ORDERS[filters.order]}",
        [value for _, values in searches for value in values],
    )
    day_start = _day_start(database)
    severities = SEVERITIES[SEVERITIES.index(filters.severity or "low") :]
    found = Queue([], Counter(), Counter(), Counter(), Counter())
    for id, status, kind, severity, is_current, first_start in rows:
        periods = ("all", "day", "new")[: 1 + is_current * (1 + (first_start >= day_start))]
        has_status, has_kind = filters.status in ("", status), filters.kind in ("", kind)
        has_severity, has_period = severity in severities, filters.period in periods
        if has_kind and has_severity and has_period:
            found.by_status[status] += 1
            if has_status:
                found.ids.append(id)
        if has_status and has_kind and has_severity:
            for period in periods:
                found.by_period[period] += 1
        if has_status and has_period:
            found.by_kind[kind] += has_severity
            found.by_severity[severity] += has_kind
    return found


def entries(database: Database, ids: Iterable[str]) -> list[Entry]:
    """These alerts in the order given, without those that have expired."""
    query = "SELECT body, status, first_start, is_current FROM alerts WHERE id = ?"
    day_start = _day_start(database)
    return [
        Entry(from_json(body, status), first, bool(current), bool(current) and first >= day_start)
        for id in ids
        for body, status, first, current in database.execute(query, (id,))
    ]


def involving(database: Database, name: str) -> list[str]:
    """The alerts that have this host, peer or domain on either side, the unjudged first."""
    query = (
        f"SELECT id FROM alerts WHERE host = ? OR {_HAS_COUNTERPART} "
        "ORDER BY status = 'harmless', score DESC, id"
    )
    return [id for (id,) in database.execute(query, (name, name))]


def marks_in_force(database: Database) -> list[Mark]:
    """The harmless and malicious marks in force, the newest first."""
    return [mark for mark in reversed(Marks(all_marks(database)).in_force) if mark.status != "open"]


def mark_history(database: Database, alert: Alert) -> list[tuple[Mark, bool]]:
    """The marks on or covering this alert, the newest first, each with whether it is in force."""
    marks = all_marks(database)
    live = Marks(marks)
    covering = (live.covering(kind, alert.host or "", whom) for kind, whom in subjects_of(alert))
    numbers = {mark.number for mark in covering if mark}
    return [
        (mark, mark.number in numbers)
        for mark in reversed(marks)
        if mark.alert == alert.id or mark.number in numbers
    ]


def marks_between(database: Database, first: int, last: int) -> list[int]:
    """The numbers of those that still exist."""
    query = "SELECT number FROM marks WHERE number BETWEEN ? AND ? ORDER BY 1"
    return [number for (number,) in database.execute(query, (first, last))]


def ended_marks(database: Database) -> tuple[int, int]:
    """How many have run out, and the last of them: it changes whenever another does."""
    query = "SELECT count(*), coalesce(max(number), 0) FROM marks WHERE ends <= ?"
    return database.execute(query, (time(),)).fetchone()


def target_named(word: str) -> str | None:
    """The address or registered domain that a pasted word stands for, also if it is defanged."""
    word = word.lower().replace("[.]", ".")
    try:
        return str(ip_address(word))
    except ValueError:
        return registered_domains(pl.Series([word.strip(".")])).item()


def _search(word: str) -> tuple[str, list[Any]]:
    """A test in SQL, and its values. A whole address matches only itself, and not 10.0.0.1x."""
    word, target = word.lower(), target_named(word)
    in_notes = "id IN (SELECT alert FROM marks WHERE instr(lower(note), ?))"
    if target and (":" in target or target.replace(".", "").isdecimal()):
        return f"host = ? OR {_HAS_COUNTERPART} OR {in_notes}", [target] * 3
    # The subjects are JSON, whose own punctuation is in every alert.
    text = "host || counterparts" + " || subjects" * set(word).isdisjoint('"[],')
    test = f"instr(id, ?) = 1 OR instr(lower({text}), ?) OR {in_notes}"
    values: list[Any] = [word] * 3
    if target:
        test, values = f"{test} OR {_HAS_COUNTERPART}", [*values, target]
    elif word.isascii() and word.isdecimal() and len(word) <= 5:
        test += " OR ? IN (SELECT value FROM json_each(body, '$.ports'))"
        values.append(int(word))
    return test, values


def _day_start(database: Database) -> float:
    return hunt.day_start if (hunt := freshness(database)) else 0
