"""A hunt's alerts for a terminal: a line each, with its reasons beneath."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from flowsieve.alerting.alert import Alert
from flowsieve.views.hunt.headline import arrow, counterpart, when
from flowsieve.views.hunt.records import reasons_of
from flowsieve.views.text import printable

REASONS_SHOWN = 4
_STYLES = {"critical": "bold white on red", "high": "bold red", "medium": "yellow", "low": "dim"}
_INDENT = 10


def print_alerts(alerts: Sequence[Alert], console: Console, header: bool = True) -> None:
    """Reasons wrap on a screen, and stay on their line for other programs."""
    if not alerts:
        console.print("No alerts.")
        return
    kinds = max(len(alert.kind) for alert in alerts)
    hosts = max(len(printable(str(alert.host))) for alert in alerts)
    if header:
        console.print(f"severity  score  {'kind':{kinds}}  {'host':{hosts}}   with", style="bold")
    for alert in alerts:
        line = Text.assemble(
            (f"{alert.severity:8}", _STYLES[str(alert.severity)]),
            f"  {alert.score:5.0f}  {alert.kind:{kinds}}  ",
            (f"{printable(str(alert.host)):{hosts}} {arrow(alert)} ", "bold"),
            (printable(counterpart(alert)), "bold"),
            ("  (marked malicious)" if alert.status == "malicious" else "", "red"),
        )
        console.print(line, soft_wrap=True)
        details = [Text(printable(f"- {reason}")) for reason in _shown_reasons(alert)]
        details.append(Text(f"{when(alert)} (UTC), id {alert.id}", "dim"))
        for text in details:
            if console.is_terminal:
                console.print(Padding(text, (0, 0, 0, _INDENT), expand=False))
            else:
                console.print(" " * _INDENT + text.plain, soft_wrap=True)
        console.print()


def _shown_reasons(alert: Alert) -> list[str]:
    """The weightiest, and whatever speaks against them."""
    reasons = reasons_of(alert)
    doubts = [text for text in reasons[REASONS_SHOWN:] if text.startswith(("but ", "the counts"))]
    return [*reasons[:REASONS_SHOWN], *doubts]
