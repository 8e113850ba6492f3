"""The templates that show alerts, for the offline report and the triage page alike."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from jinja2 import Environment

from flowsieve.alerting.alert import Alert
from flowsieve.records.outputs import write_output
from flowsieve.views import page
from flowsieve.views.amounts import counted, size, span
from flowsieve.views.hunt import pictures
from flowsieve.views.hunt.headline import arrow, counterpart, headline, when
from flowsieve.views.hunt.records import reasons_of

MOST_ALERTS = 300
"""Drawn in a report, which then stays under some megabytes."""


def environment() -> Environment:
    """With the filters that templates/alert.html needs."""
    templates = page.environment()
    helpers = (arrow, counterpart, headline, when, reasons_of, pictures.pictures)
    templates.filters.update(
        {helper.__name__: helper for helper in (*helpers, counted, size, span)}
    )
    templates.globals.update(picture_width=pictures.WIDTH, picture_height=pictures.HEIGHT)
    return templates


def write_report(
    path: str | os.PathLike[str],
    alerts: Sequence[Alert],
    summary: str,
    notes: Sequence[str] = (),
    command: str | None = None,
    title: str = "Hunt",
) -> None:
    """One page with no scripts, which fetches nothing."""
    text = (
        environment()
        .get_template("hunt.html")
        .render(
            title=title,
            alerts=alerts[:MOST_ALERTS],
            unlisted=len(alerts[MOST_ALERTS:]),
            summary=summary,
            notes=notes,
            command=command,
            written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            version=version("flowsieve"),
        )
    )
    with write_output(path, "report") as stream:
        stream.write(text.encode())
