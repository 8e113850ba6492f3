"""The alerts that a site has raised, each in its latest form."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flowsieve.alerting.alert import Alert
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.store.database import Database

_PLAIN = (
    *("id", "kind", "score", "host", "severity", "start", "end"),
    *("connections", "bytes_sent", "bytes_received", "evidence"),
)
_LISTS = ("peers", "domains", "ports", "techniques")
_FIELDS = (*_PLAIN, *_LISTS)
MIN_ID_LETTERS = 4


def to_json(alert: Alert) -> str:
    """The stored form. Its keys are part of the store's format."""
    fields = {name: getattr(alert, name) for name in _FIELDS}
    # The reasons of one finding share their figures, which are written once.
    figures: list[Any] = []
    for reason in alert.reasons:
        if reason.values not in figures:
            figures.append(reason.values)
    reasons = [(reason.code, figures.index(reason.values)) for reason in alert.reasons]
    return json.dumps({**fields, "reasons": reasons, "figures": figures}, separators=(",", ":"))


def from_json(body: str, status: str = "open") -> Alert:
    fields = json.loads(body)
    figures = fields["figures"]
    plain: dict[str, Any] = {
        name: tuple(fields[name]) if name in _LISTS else fields[name] for name in _FIELDS
    }
    return Alert(
        **plain,
        reasons=tuple(Diagnostic(code, figures[place]) for code, place in fields["reasons"]),
        status=status,
    )


def subjects_of(alert: Alert) -> list[tuple[str, str]]:
    """The kind and target of the alert, and then of each finding in it: what a mark judges."""
    findings = [(finding["kind"], finding["target"]) for finding in alert.evidence["findings"]]
    return list(dict.fromkeys([(alert.kind, alert.evidence["target"]), *findings]))


def save_alerts(
    database: Database, alerts: Sequence[Alert], since: float, oldest: float
) -> list[Alert]:
    """Make these, from a hunt on all that came after `since`, the current ones. Gives the new.

    An earlier alert stays until it ends before `oldest`, unless the hunt saw all of its hours
    again and did not raise it.
    """
    with database.transaction():
        known = {
            row[0]: row[1:]
            for row in database.execute("SELECT id, start, end, first_start FROM alerts")
        }
        database.execute("UPDATE alerts SET is_current = 0 WHERE is_current")
        for alert in alerts:
            start, end, first_start = known.get(alert.id, (alert.start, None, alert.start))
            # As the hours slide on, only the tail of a finished incident is left to be seen.
            if start < since and alert.end == end:
                database.execute("UPDATE alerts SET is_current = 1 WHERE id = ?", (alert.id,))
                continue
            counterparts = " ".join(["", *alert.domains, *alert.peers, ""])
            database.execute(
                "REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?)",
                (
                    *(alert.id, alert.kind, alert.severity, alert.score, alert.host),
                    *(alert.start, alert.end, min(first_start, alert.start or 0), alert.status),
                    *(json.dumps(subjects_of(alert)), counterparts, to_json(alert)),
                ),
            )
        database.execute(
            "DELETE FROM alerts WHERE NOT is_current AND "
            "(end < ? OR first_start >= ? AND id NOT IN (SELECT alert FROM marks))",
            (oldest, since),
        )
    return [alert for alert in alerts if alert.id not in known]


def find_alert(database: Database, id: str) -> Alert:
    """By its id, or the start of it. An alert that was marked is found after it was forgotten."""
    id = id.strip().lower()
    rows = database.execute(
        "SELECT id, body, status FROM alerts WHERE substr(id, 1, ?1) = ?2 "
        "UNION ALL SELECT alert, body, 'open' FROM marks WHERE substr(alert, 1, ?1) = ?2",
        (len(id), id),
    ).fetchall()
    if len(id) < MIN_ID_LETTERS or len({row[0] for row in rows}) != 1:
        problem = "several alerts whose ids start with" if rows else "no alert"
        raise InputError(
            f'The store {database.folder} has {problem} "{id[:40]}". '
            f"List them with: flowsieve hunt --store {database.folder}"
        )
    return replace(from_json(rows[0][1]), status=rows[0][2])
