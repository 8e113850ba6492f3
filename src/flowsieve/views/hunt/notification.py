"""What a chat room or a mailbox is told."""

import re
from collections.abc import Sequence

from flowsieve.alerting.alert import Alert
from flowsieve.views.amounts import counted
from flowsieve.views.hunt.headline import headline, severity_counts
from flowsieve.views.hunt.records import reasons_of
from flowsieve.views.text import printable

MOST_WITH_REASONS = 5
"""In a longer digest, each alert has only its headline."""
_MARKUP = re.compile(r"[<>@`*~|\[\]\\&]|(?<=:)//")
"""Chat services read links, mentions and styles out of plain text, and outsiders pick names."""


def notification(
    alerts: Sequence[Alert], texts: Sequence[str], most_letters: int
) -> tuple[str, str]:
    """The title and the body. What does not fit in `most_letters` is counted."""
    alerts = sorted(alerts, key=lambda alert: -alert.score)
    if len(alerts) == 1:
        title = f"{alerts[0].severity} {headline(alerts[0])}"
    else:
        title = (
            f"{counted(len(alerts), 'new alert')} ({severity_counts(alerts)})"
            if alerts
            else texts[0]
        )
    entries = [
        *map(_plain, texts),
        *(_entry(alert, len(alerts) <= MOST_WITH_REASONS) for alert in alerts),
    ]
    room = most_letters - 80
    shown = [entry for entry in entries if (room := room - len(entry) - 1) >= 0]
    if len(shown) < len(entries):
        shown.append(f"And {len(entries) - len(shown):,} more; see flowsieve triage.")
    return _plain(f"flowsieve: {title}"), "\n".join(shown)


def _entry(alert: Alert, with_reasons: bool) -> str:
    lines = [f"{alert.severity} {headline(alert)} (id {alert.id})"]
    lines += [f"- {reason}" for reason in reasons_of(alert)[:3]] if with_reasons else []
    return "\n".join(map(_plain, lines))


def _plain(text: str) -> str:
    return _MARKUP.sub("·", printable(text))
