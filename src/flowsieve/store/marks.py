"""Decisions about alerts, and which later findings each one covers.

Marks are only ever added. An alert's latest mark is the one in force, so undoing is deleting it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from time import time
from typing import Literal

from flowsieve.alerting.alert import Alert
from flowsieve.hunting.ranking import ANY_PEER
from flowsieve.records.errors import InputError
from flowsieve.store.alerts import subjects_of, to_json
from flowsieve.store.database import Database

Status = Literal["harmless", "malicious", "open"]
ANY_KIND = "*"
MAX_NOTE_LETTERS = 10_000
_OWN_EVIDENCE = ("intel", "signature")
"""A list or a signature knows what the analyst did not, so a domain's mark spares them."""


@dataclass(frozen=True)
class Mark:
    number: int
    alert: str
    status: Status
    host: str | None
    """None where it was widened to all hosts."""
    subjects: list[tuple[str, str]]
    """Each kind and target that it covers."""
    note: str
    made: float
    ends: float | None


class Marks:
    """Those in force now. Of several that cover a finding, the narrowest wins, then the latest."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        latest = {mark.alert: mark for mark in marks}
        self._covering: dict[tuple[str | None, str, str], Mark] = {
            (mark.host, kind, target): mark
            for mark in sorted(latest.values(), key=lambda mark: mark.number)
            if mark.ends is None or mark.ends > time()
            for kind, target in mark.subjects
        }

    def covering(self, kind: str, host: str, target: str) -> Mark | None:
        kinds = (kind,) if kind in _OWN_EVIDENCE else (kind, ANY_KIND)
        found = (self._covering.get((who, what, target)) for who in (host, None) for what in kinds)
        return next(filter(None, found), None)

    def __call__(self, kind: str, host: str, target: str, score: float = 0) -> str:
        mark = self.covering(kind, host, target)
        return mark.status if mark else "open"

    def status_of(self, host: str, subjects: Iterable[tuple[str, str]]) -> str:
        """Of an alert, from `subjects_of`: that of its own subject, unless any is malicious."""
        statuses = [self(kind, host, target) for kind, target in subjects]
        if "malicious" in statuses:
            return "malicious"
        return statuses[0]


def all_marks(database: Database) -> list[Mark]:
    """The oldest first, with those that have ended or were replaced."""
    query = "SELECT number, alert, status, host, subjects, note, made, ends FROM marks ORDER BY 1"
    return [
        Mark(number, alert, status, host, [*map(tuple, json.loads(subjects))], note, made, ends)
        for number, alert, status, host, subjects, note, made, ends in database.execute(query)
    ]


def add_marks(
    database: Database,
    alerts: Iterable[Alert],
    status: Status,
    note: str = "",
    seconds: float | None = None,
    whole_domain: bool = False,
    all_hosts: bool = False,
) -> list[int]:
    """All or none. Gives their numbers, for `remove_marks`. "open" withdraws an earlier mark."""
    if len(note) > MAX_NOTE_LETTERS:
        raise InputError(f"The note is past the limit of {MAX_NOTE_LETTERS:,} characters.")
    now, numbers = time(), []
    with database.transaction():
        for alert in alerts:
            subjects = _widened(alert, whole_domain, all_hosts)
            row = (alert.id, status, None if all_hosts else alert.host, json.dumps(subjects))
            text = note.encode(errors="replace").decode()
            added = database.execute(
                "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, text, now, None if seconds is None else now + seconds, to_json(alert)),
            )
            numbers.append(added.lastrowid or 0)
        refresh_statuses(database)
    return numbers


def remove_marks(database: Database, numbers: Iterable[int]) -> None:
    """As if they had never been made."""
    with database.transaction():
        database.executemany("DELETE FROM marks WHERE number = ?", zip(numbers))
        refresh_statuses(database)


def refresh_statuses(database: Database) -> None:
    """Bring the stored alerts in line with the marks in force."""
    with database.transaction():
        marks, changed = Marks(all_marks(database)), defaultdict(list)
        for id, host, subjects, old in database.execute(
            "SELECT id, host, subjects, status FROM alerts"
        ):
            if (new := marks.status_of(host, json.loads(subjects))) != old:
                changed[new].append((new, id))
        for rows in changed.values():
            database.executemany("UPDATE alerts SET status = ? WHERE id = ?", rows)


def _widened(alert: Alert, whole_domain: bool, all_hosts: bool) -> list[tuple[str, str]]:
    subjects, target = subjects_of(alert), alert.evidence["target"]
    if whole_domain:
        if target not in alert.domains:
            raise InputError(
                f"The alert {alert.id} is not about one domain, so its mark cannot cover one."
            )
        subjects.append((ANY_KIND, target))
    if all_hosts:
        if not target or target.startswith(ANY_PEER):
            raise InputError(
                f"The alert {alert.id} has no one peer, so a mark for all hosts would hide every "
                f"{alert.kind}. Mark each host's, or use an allow list."
            )
        subjects = [subject for subject in subjects if subject[1]]
    return subjects
