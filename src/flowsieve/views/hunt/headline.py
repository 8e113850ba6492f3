"""An alert, and a whole hunt, in one line."""

from collections import Counter
from collections.abc import Sequence

from flowsieve.alerting.alert import SEVERITIES, Alert
from flowsieve.views.amounts import counted, span
from flowsieve.views.ecs_fields import iso_time


def counterpart(alert: Alert) -> str:
    """With whom: one or two by name, or else how many."""
    names, noun = (alert.domains, "domain") if alert.domains else (alert.peers, "peer")
    count = alert.evidence[f"{noun}_count"]
    whom = " and ".join(names) if count <= 2 else counted(count, noun)
    ports = alert.evidence["port_count"]
    if not ports or alert.domains:
        return whom
    return f"{whom} port {alert.ports[0]}" if ports == 1 else f"{whom}, {ports:,} ports"


def arrow(alert: Alert) -> str:
    """Towards the host where outsiders acted on it together."""
    is_at_host = alert.evidence["target"] == alert.host
    return "←" if is_at_host else "→"


def headline(alert: Alert) -> str:
    return f"{alert.kind}: {alert.host} {arrow(alert)} {counterpart(alert)}"


def when(alert: Alert) -> str:
    start = str(iso_time(alert.start))[:16].replace("T", " ")
    return f"{start} for {span((alert.end or 0) - (alert.start or 0))}"


def severity_counts(alerts: Sequence[Alert]) -> str:
    counts = Counter(alert.severity for alert in alerts)
    return ", ".join(f"{counts[name]:,} {name}" for name in reversed(SEVERITIES) if counts[name])
