"""Decisions about alerts, and which later findings each one covers.

Marks are only ever added. An alert's latest mark is the one in force, so undoing is deleting it.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import time
from typing import Literal

from flowsieve.alerting.alert import Alert
from flowsieve.hunting.ranking import ANY_PEER
from flowsieve.hunting.weights import THRESHOLDS
from flowsieve.records.errors import InputError
from flowsieve.store.alerts import from_json, subjects_of, to_json
from flowsieve.store.database import Database
from flowsieve.store.mark_copy import copying_new_marks, reconcile, rewrite_copy

Status = Literal["harmless", "malicious", "open"]
ANY_KIND = "*"
MAX_NOTE_LETTERS = 10_000
MINOR_SCORE = THRESHOLDS["medium"] + 5
"""What was too slight to alert by itself is covered up to here, so that a wobble is no news."""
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
    minor: list[tuple[str, str]] = field(default_factory=list)
    """Subjects that were too slight to have been judged. They are covered while they stay so."""


class Marks:
    """The marks in force. Of several that cover a finding, the narrowest wins, then the latest."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        latest = sorted({mark.alert: mark for mark in marks}.values(), key=lambda m: m.number)
        self.in_force = [mark for mark in latest if mark.ends is None or mark.ends > time()]
        self._covering: dict[tuple[str | None, str, str], list[Mark]] = defaultdict(list)
        for mark in reversed(self.in_force):
            for kind, target in mark.subjects:
                self._covering[mark.host, kind, target].append(mark)

    def covering(self, kind: str, host: str, target: str, score: float = math.inf) -> Mark | None:
        kinds = (kind,) if kind in _OWN_EVIDENCE else (kind, ANY_KIND)
        found = [
            mark
            for who in (host, None)
            for what in kinds
            for mark in self._covering.get((who, what, target), ())
            if score < MINOR_SCORE or (what, target) not in mark.minor
        ]
        # "open" withdraws what came before it, and does not stand against a later decision.
        last = max((mark.number for mark in found), default=0)
        return next((mark for mark in found if mark.status != "open" or mark.number == last), None)

    def __call__(self, kind: str, host: str, target: str, score: float = math.inf) -> str:
        mark = self.covering(kind, host, target, score)
        return mark.status if mark else "open"

    def status_of(self, host: str, subjects: Iterable[tuple[str, str]]) -> str:
        """An alert's status: that of the first of its `subjects_of`, unless any is malicious."""
        statuses = [self(kind, host, target) for kind, target in subjects]
        if "malicious" in statuses:
            return "malicious"
        return statuses[0]


def all_marks(database: Database) -> list[Mark]:
    """The oldest first, with those that have ended or were replaced."""
    rows = database.execute(
        "SELECT number, alert, status, host, subjects, note, made, ends, minor "
        "FROM marks ORDER BY 1"
    )
    return [
        Mark(number, alert, status, host, _pairs(subjects), note, made, ends, _pairs(minor))
        for number, alert, status, host, subjects, note, made, ends, minor in rows
    ]


def marked_alert(database: Database, number: int) -> Alert:
    """The alert as it was when that mark was made, with the mark's status."""
    query = "SELECT body, status FROM marks WHERE number = ?"
    return from_json(*database.execute(query, (number,)).fetchone())


def add_marks(
    database: Database,
    alerts: Iterable[Alert],
    status: Status,
    note: str = "",
    seconds: float | None = None,
    whole_domain: bool = False,
    all_hosts: bool = False,
) -> list[int]:
    """Mark all the alerts or none, and give the marks' numbers. "open" withdraws a mark."""
    if len(note) > MAX_NOTE_LETTERS:
        raise InputError(f"The note is past the limit of {MAX_NOTE_LETTERS:,} characters.")
    now, numbers = time(), []
    with copying_new_marks(database):
        for alert in alerts:
            subjects = _widened(alert, whole_domain, all_hosts)
            row = (alert.id, status, None if all_hosts else alert.host, json.dumps(subjects))
            ends = None if seconds is None else now + seconds
            text = note.encode(errors="replace").decode()
            added = database.execute(
                "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, json.dumps(_minor(alert)), text, now, ends, to_json(alert)),
            )
            numbers.append(added.lastrowid or 0)
        refresh_statuses(database)
    return numbers


def remove_marks(database: Database, numbers: Iterable[int]) -> None:
    """Delete these marks, so that any earlier ones count again."""
    with database.transaction():
        database.executemany("DELETE FROM marks WHERE number = ?", zip(numbers))
        refresh_statuses(database)
        rewrite_copy(database)


def restore_marks(database: Database) -> None:
    """Take back from their second copy any marks that the database has lost."""
    if reconcile(database):
        refresh_statuses(database)


def refresh_statuses(database: Database) -> None:
    """Bring the stored alerts in line with the marks in force."""
    with database.transaction():
        marks = Marks(all_marks(database))
        alerts = database.execute("SELECT id, host, subjects, status FROM alerts")
        changed = [
            (new, id)
            for id, host, subjects, old in alerts
            if (new := marks.status_of(host, json.loads(subjects))) != old
        ]
        database.executemany("UPDATE alerts SET status = ? WHERE id = ?", changed)


def _pairs(text: str) -> list[tuple[str, str]]:
    return list(map(tuple, json.loads(text)))


def _minor(alert: Alert) -> list[tuple[str, str]]:
    """The alert's findings that were too slight to be judged, such as a beacon's small upload."""
    findings = alert.evidence["findings"]
    judged = {
        (each["kind"], each["target"])
        for each in findings
        if each["kind"] == alert.kind or each["score"] >= THRESHOLDS["medium"]
    }
    return sorted({(each["kind"], each["target"]) for each in findings} - judged)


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
        # Without a peer it would cover every host's scan, or whatever else was merged into it.
        subjects = [subject for subject in subjects if subject[1]]
    return subjects
