"""The triage page's own sentences and small formats."""

from time import time

from flask import url_for

from flowsieve.store.log_lines import LogLine
from flowsieve.store.marks import ANY_KIND, Mark
from flowsieve.store.queries import Freshness
from flowsieve.views.amounts import span
from flowsieve.views.ecs_fields import iso_time

STALE_SECONDS = 26 * 3_600
"""A daily hunt, or daily logs, and two hours of grace."""


def staleness(hunt: Freshness | None) -> str | None:
    """Why the queue may be quiet for the wrong reason."""
    if hunt is None:
        return "No hunt has finished on this store. Run: flowsieve hunt LOGS --store DIR"
    if (idle := time() - hunt.hunted) > STALE_SECONDS:
        return f"No hunt has run for {span(idle)}, so newer alerts are missing. Is it scheduled?"
    if (lag := hunt.hunted - hunt.day_end) > STALE_SECONDS:
        return (
            f"The newest logs were {span(lag)} old at the last hunt. "
            "If they should be live, check the sensor."
        )
    return None


def ago(seconds: float) -> str:
    return "just now" if (age := time() - seconds) < 90 else f"{span(age)} ago"


def minute(seconds: float | None) -> str:
    return (iso_time(seconds) or "unknown")[:16].replace("T", " ")


def thousands(count: int) -> str:
    return f"{count:,}"


def scope(mark: Mark) -> str:
    who = "all hosts" if mark.host is None else "this host"
    domains = [target for kind, target in mark.subjects if kind == ANY_KIND]
    return f"{who}, anything with {domains[0]}" if domains else f"{who}, this behaviour"


def named_cells(line: LogLine) -> list[tuple[str, str]]:
    """Each value of a Zeek text line beside its field. Nothing for a line of another kind."""
    cells = line.text.split("\t")
    return list(zip(line.fields, cells, strict=True)) if len(cells) == len(line.fields) else []


def name_url(name: str, role: str) -> str:
    """The page of a host, a peer or a domain."""
    return url_for(role, name=name)
