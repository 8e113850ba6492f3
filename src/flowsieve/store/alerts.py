"""The alerts that a site has raised, each in its latest form."""

import json
from collections.abc import Sequence
from typing import Any

from flowsieve.alerting.alert import Alert
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.store.database import Database

_LISTS = ("peers", "domains", "ports", "techniques")
_FIELDS = (
    *("id", "kind", "score", "host", "severity", "start", "end"),
    *("connections", "bytes_sent", "bytes_received", "evidence", *_LISTS),
)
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
    """Raises `JSONDecodeError` if it is damaged, which `open_database` explains."""
    fields = json.loads(body)
    try:
        plain: dict[str, Any] = {
            name: tuple(fields[name]) if name in _LISTS else fields[name] for name in _FIELDS
        }
        figures = fields["figures"]
        reasons = tuple(Diagnostic(code, figures[place]) for code, place in fields["reasons"])
    except (LookupError, TypeError, ValueError) as error:
        raise json.JSONDecodeError("not an alert", body, 0) from error
    return Alert(**plain, reasons=reasons, status=status)


def subjects_of(alert: Alert) -> list[tuple[str, str]]:
    """The kind and target of the alert, and then of each finding in it: what a mark judges."""
    findings = [(finding["kind"], finding["target"]) for finding in alert.evidence["findings"]]
    return list(dict.fromkeys([(alert.kind, alert.evidence["target"]), *findings]))


def save_alerts(
    database: Database, alerts: Sequence[Alert], since: float, oldest: float
) -> set[str]:
    """Make these, from a hunt on all that came after `since`, the current ones. Gives the new ids.

    An earlier alert stays until it ends before `oldest`, unless the hunt saw all of its hours
    again and did not raise it.
    """
    with database.transaction():
        query = "SELECT id, start, end, first_start FROM alerts"
        known = {row[0]: row[1:] for row in database.execute(query)}
        database.execute("UPDATE alerts SET is_current = 0 WHERE is_current")
        for alert in alerts:
            start, end, first_start = known.get(alert.id, (alert.start, None, alert.start))
            # As the hours slide on, only the tail of a finished incident is left to be seen.
            if start < since and alert.end == end:
                database.execute("UPDATE alerts SET is_current = 1 WHERE id = ?", (alert.id,))
            else:
                _store(database, alert, min(first_start, alert.start or 0), True)
        database.execute(
            "DELETE FROM alerts WHERE NOT is_current AND "
            "(end < ? OR first_start >= ? AND id NOT IN (SELECT alert FROM marks))",
            (oldest, since),
        )
    return {alert.id for alert in alerts} - known.keys()


def add_alerts(database: Database, alerts: Sequence[Alert], are_current: bool) -> set[str]:
    """Store those that are new, so that they can be marked, and give their ids."""
    with database.transaction():
        known = {id for (id,) in database.execute("SELECT id FROM alerts")}
        for alert in alerts:
            if alert.id not in known:
                _store(database, alert, alert.start or 0, are_current)
    return {alert.id for alert in alerts} - known


def _store(database: Database, alert: Alert, first_start: float, is_current: bool) -> None:
    counterparts = " ".join(["", *alert.domains, *alert.peers, ""])
    database.execute(
        "REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(alert.id, alert.kind, alert.severity, alert.score, alert.host),
            *(alert.start, alert.end, first_start, is_current, alert.status),
            *(json.dumps(subjects_of(alert)), counterparts, to_json(alert)),
        ),
    )


def find_alert(database: Database, id: str) -> Alert:
    """The alert whose id starts so. A marked alert is found even after it has expired."""
    id = id.strip().lower().encode(errors="replace").decode()
    rows = database.execute(
        "SELECT id, body, status FROM alerts WHERE substr(id, 1, ?1) = ?2 "
        "UNION ALL SELECT alert, body, 'open' FROM "
        "(SELECT alert, body FROM marks WHERE substr(alert, 1, ?1) = ?2 ORDER BY number DESC)",
        (len(id), id),
    ).fetchall()
    if len(id) < MIN_ID_LETTERS:
        raise InputError(f"Give at least {MIN_ID_LETTERS} characters of the alert's id.")
    if len({row[0] for row in rows}) != 1:
        problem = "several alerts whose ids start with" if rows else "no alert"
        raise InputError(
            f'The store {database.folder} has {problem} "{id[:40]}". '
            f"List them with: flowsieve hunt --store {database.folder}"
        )
    return from_json(*rows[0][1:])
