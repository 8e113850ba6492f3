"""A detector's alerts in words: a frame, a table at the end of a run, or lines as they come."""

import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import polars as pl

from flowsieve.alerting.alert import Alert
from flowsieve.alerting.endpoints import WITHOUT_PORTS
from flowsieve.alerting.monitor import AlertUpdate
from flowsieve.views.amounts import amount, counted
from flowsieve.views.ecs_fields import iso_time
from flowsieve.views.messages import word
from flowsieve.views.result import Result
from flowsieve.views.text import printable
from flowsieve.views.writer import Writer

ON_A_SCREEN = 15
"""Any more, and the worst would scroll out of sight."""
WIDEST_COLUMN = 20
"""Characters. One long category must not push every activity off the screen."""

Summary = dict[str, Any]

_COLUMNS: dict[str, Any] = {
    "id": pl.String,
    "score": pl.Float64,
    "category": pl.String,
    "activity": pl.String,
    "records": pl.Int64,
    "start": pl.Float64,
    "end": pl.Float64,
    **dict.fromkeys(("reasons", "sources", "targets", "ports"), pl.List(pl.String)),
    **dict.fromkeys(("source_count", "target_count", "port_count"), pl.Int64),
    "file": pl.String,
    "row": pl.Int64,
}


def summary(alert: Alert) -> Summary:
    """As plain values, with its reasons worded. `file` and `row` are its worst record's."""
    evidence, worst = alert.evidence, alert.evidence["worst"]
    return {
        "id": alert.id,
        "score": alert.score,
        "category": worst["category"],
        "activity": evidence["kind_of_record"] or _activity(alert),
        "records": alert.connections,
        "start": alert.start,
        "end": alert.end,
        "reasons": [word(reason) for reason in alert.reasons],
        **{name: evidence[name] for name in ("sources", "targets", "ports")},
        **{name: evidence[name] for name in ("source_count", "target_count", "port_count")},
        "file": worst["file"],
        "row": worst["row"],
        "worst": worst,
    }


def alert_frame(alerts: Sequence[Alert]) -> pl.DataFrame:
    return pl.from_dicts([summary(alert) for alert in alerts], _COLUMNS)


def status(update: AlertUpdate) -> str:
    return "closed" if update.is_closed else "open"


class AlertTable(Writer):
    name = "table"

    def __init__(self, on_a_screen: bool, announce: bool) -> None:
        """With `announce`, alerts also go to standard error as they open and grow."""
        self._limit, self.needs_updates = ON_A_SCREEN if on_a_screen else None, announce

    def updates(self, updates: list[AlertUpdate]) -> bytes:
        if self.needs_updates:
            opened = [update for update in updates if not update.is_closed]
            print(AlertLines().updates(opened).decode(), end="", file=sys.stderr, flush=True)
        return b""

    def result(self, result: Result) -> bytes:
        alerts = result["alerts"][: self._limit]
        lines = alert_lines(alerts) if alerts else ["No alerts."]
        if hidden := result["alert_count"] - len(alerts):
            lines.append(f"… and {counted(hidden, 'lesser alert')}; --format ecs gives them all.")
        return _text(lines)


class AlertLines(Writer):
    name, needs_updates = "table", True

    def updates(self, updates: list[AlertUpdate]) -> bytes:
        lines = []
        for update in updates:
            alert = summary(update.alert)
            records = counted(alert["records"], "record")
            facts = f"score {alert['score']:.2f}, {alert['category']}, {records}"
            heading = status(update).ljust(6), alert["id"], time_text(alert["start"])
            lines.append(f"{'  '.join(filter(None, heading))}  {alert['activity']} ({facts})")
            lines += _details(alert, 8)
        return _text(lines)


def alert_lines(alerts: Sequence[Summary]) -> list[str]:
    """A row for each alert, with its reasons beneath it."""
    columns = {
        "score": [f"{alert['score']:.2f}" for alert in alerts],
        "records": [f"{alert['records']:,}" for alert in alerts],
    }
    if any(alert["start"] is not None for alert in alerts):
        columns["start (UTC)"] = [time_text(alert["start"]) or "–" for alert in alerts]
        columns["lasted"] = [_lasted(alert) for alert in alerts]
    if any(alert["sources"] for alert in alerts):  # Otherwise the activity names the category.
        columns["category"] = [alert["category"] for alert in alerts]
    padded = []
    for heading, cells in columns.items():
        width = min(max(map(len, (heading, *cells))), WIDEST_COLUMN)
        pad = str.ljust if heading in ("start (UTC)", "category") else str.rjust
        padded.append([pad(cell, width) for cell in (heading, *cells)])
    activities = ["activity", *(alert["activity"] for alert in alerts)]
    heading, *rows = map("  ".join, zip(*padded, activities, strict=True))
    lines, indent = [heading], len(padded[0][0]) + 2
    for alert, row in zip(alerts, rows, strict=True):
        lines += [row, *_details(alert, indent)]
    return lines


def whereabouts(alert: Summary) -> str:
    """Where the worst record is, and which host its reasons speak of."""
    worst = alert["worst"]
    place = f"worst: {PurePath(worst['file']).name} row {worst['row']:,}"
    if alert["records"] == 1 or worst["source"] is None:
        return place
    has_port = worst["port"] is not None and worst["protocol"] not in WITHOUT_PORTS
    port = f" port {worst['port']}" if has_port else ""
    return f"{place}, {worst['source']} → {worst['target']}{port}"


def time_text(seconds: float | None) -> str | None:
    """To the second, as in "2026-01-05 08:00:00"."""
    return text.partition(".")[0].replace("T", " ") if (text := iso_time(seconds)) else None


def _activity(alert: Alert) -> str:
    evidence = alert.evidence

    def named(role: str, noun: str, others: Sequence[str] = ()) -> str:
        if (size := evidence[f"{role}_count"]) <= 2:
            return " and ".join(evidence[f"{role}s"])
        number, noun = size - len(others), noun + "s" * (size - len(others) != 1)
        return " and ".join([f"{number:,}{'+' * evidence['is_capped']} {noun}", *others])

    ports = named("port", "port", evidence["without_ports"])
    return f"{named('source', 'host')} → {named('target', 'host')} on {ports}"


def _details(alert: Summary, indent: int) -> list[str]:
    lines = [*(f"- {reason}" for reason in alert["reasons"]), whereabouts(alert)]
    return [" " * indent + line for line in lines]


def _lasted(alert: Summary) -> str:
    if alert["start"] is None or alert["end"] is None:
        return "–"
    return amount(round(alert["end"] - alert["start"], 1), "seconds")


def _text(lines: list[str]) -> bytes:
    return "".join(f"{printable(line)}\n" for line in lines).encode()
