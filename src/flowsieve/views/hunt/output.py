"""A hunt's alerts in the format asked for, and what is said beside them."""

from collections.abc import Sequence
from io import StringIO
from typing import TYPE_CHECKING, Literal

from rich.console import Console

from flowsieve.alerting.alert import Alert
from flowsieve.hunting.pipeline import Outcome, Tally
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.views.amounts import counted
from flowsieve.views.ecs_fields import iso_time
from flowsieve.views.hunt import records
from flowsieve.views.hunt.headline import severity_counts
from flowsieve.views.hunt.table import print_alerts
from flowsieve.views.messages import word

if TYPE_CHECKING:
    from flowsieve.store.site import Report

Format = Literal["table", "jsonl", "csv", "ecs"]


def alerts_text(alerts: Sequence[Alert], format: Format, header: bool = True) -> str:
    """Without `header`, for adding to earlier output."""
    match format:
        case "jsonl":
            return records.json_lines(alerts)
        case "csv":
            return records.csv_text(alerts, header)
        case "ecs":
            from flowsieve.views.hunt.ecs import ecs_lines

            return ecs_lines(alerts)
    text = StringIO()
    plain = Console(file=text, force_terminal=False, markup=False, emoji=False, highlight=False)
    print_alerts(alerts, plain, header)
    return text.getvalue()


def closing_line(
    tally: Tally, outcome: Outcome, min_severity: str, stored: "Report | None" = None
) -> str:
    read, shown = counted(tally.connections, "connection"), outcome.shown
    if tally.events:
        read += f" and {counted(tally.events, 'name or signature', 'names and signatures')}"
    hosts = counted(outcome.hosts, "local host")
    if stored is None:
        line = f"Read {read} of {hosts}: "
    else:
        end = str(iso_time((stored.last_hour + 1) * 3_600))[:16].replace("T", " ")
        hours = counted(stored.last_hour + 1 - stored.first_hour, "hour")
        line = f"Added {read}. " if tally.connections or tally.events else ""
        line += f"In the {hours} to {end} UTC, on {hosts}: "
    if shown:
        new = f", {len(stored.new):,} new" if stored and stored.new else ""
        line += f"{counted(len(shown), 'alert')} ({severity_counts(shown)}){new}."
    else:
        line += (
            "no alerts."
            if min_severity == "low"
            else f"no alerts of {min_severity} severity or more."
        )
    if harmless := len(outcome.alerts) - len(shown):
        line += f" {harmless:,} marked harmless left out."
    if outcome.allowed:
        line += f" The allow list took out {outcome.allowed:,} connections and look-ups."
    return line


def raise_any_damage(tally: Tally) -> None:
    """For when nothing was read, and what would be a warning is the cause."""
    if problems := warnings_of(tally):
        raise InputError(f"Nothing could be read. {problems[0]}")


def warnings_of(tally: Tally) -> list[str]:
    """What was damaged."""
    warnings = list(tally.warnings)
    if tally.first_skipped:
        values = {**tally.first_skipped, "count": tally.skipped}
        warnings.append(Diagnostic("hunting.skipped", values))
    return list(map(word, warnings))


def notes_of(tally: Tally, outcome: Outcome) -> list[str]:
    """What was assumed, and what was left out on purpose."""
    counts = [
        f"{what[0].upper()}{what[1:]}: {count:,}." for what, count in sorted(tally.counts.items())
    ]
    return [*map(word, outcome.notes), *counts]
