"""A hunt's two steps: logs to summaries, and summaries to alerts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from threading import Lock

from flowsieve.alerting.alert import Alert, Severity
from flowsieve.alerting.allow import Rule
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.evidence import alerts_of
from flowsieve.hunting.history import History
from flowsieve.hunting.indicators import Indicators
from flowsieve.hunting.ranking import Marks, incidents
from flowsieve.hunting.site import survey
from flowsieve.hunting.spool import Spool
from flowsieve.hunting.summarising import summarise
from flowsieve.hunting.summary import Summary
from flowsieve.hunting.weights import THRESHOLDS
from flowsieve.readers.traffic_batches import join_traffic
from flowsieve.records.addresses import Network
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.progress import announce

BATCH_ROWS = 200_000
"""Small batches are gathered to about this size, as each summary has a fixed cost."""
QUIET_ROWS = 1_000_000
"""A smaller hunt is over before progress is worth reporting."""


@dataclass(frozen=True)
class Settings:
    min_severity: Severity = "medium"
    local: Sequence[Network] = ()
    rules: Sequence[Rule] = ()
    indicators: Indicators | None = None

    def shows(self, alert: Alert) -> bool:
        return alert.score >= THRESHOLDS[self.min_severity] or alert.status == "malicious"


@dataclass
class Tally:
    """What was read. Threads may add to it at once."""

    connections: int = 0
    events: int = 0
    skipped: int = 0
    first_skipped: dict[str, object] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[Diagnostic] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        with _TALLY_LOCK:
            self.connections += other.connections
            self.events += other.events
            self.skipped += other.skipped
            self.first_skipped = self.first_skipped or other.first_skipped
            self.counts.update(other.counts)
            self.warnings += other.warnings

    @classmethod
    def of(cls, batch: Traffic) -> "Tally":
        first = next(batch.skipped.iter_rows(named=True), None)
        heights = batch.connections.height, batch.events.height, batch.skipped.height
        return cls(*heights, first, Counter(batch.counts), list(batch.warnings))


_TALLY_LOCK = Lock()


@dataclass(frozen=True)
class Outcome:
    alerts: list[Alert]
    """The worst first. Those marked harmless are among them."""
    hosts: int
    allowed: int
    """Connections and look-ups that the allow list took out."""
    notes: tuple[Diagnostic, ...]
    """What was assumed about the site."""

    @property
    def shown(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.status != "harmless"]


def summaries(batches: Iterable[Traffic], tally: Tally) -> Iterator[Summary]:
    return map(summarise, gathered(batches, tally))


def gathered(batches: Iterable[Traffic], tally: Tally) -> Iterator[Traffic]:
    """The batches, counted, and joined where they are small."""
    held: list[Traffic] = []
    rows = 0
    for batch in batches:
        tally.add(Tally.of(batch))
        if (read := tally.connections + tally.events) >= QUIET_ROWS:
            announce(f"Reading: {read:,} records so far")
        held.append(batch)
        rows += batch.connections.height + batch.events.height
        if rows >= BATCH_ROWS:
            yield join_traffic(held)
            held, rows = [], 0
    if rows:
        yield join_traffic(held)


def find_alerts(
    spool: Spool, settings: Settings, history: History | None = None, marks: Marks | None = None
) -> Outcome:
    site = survey(spool, settings.local)
    alerts, allowed = [], 0
    for number, summary in enumerate(spool.by_host(site.local), 1):
        if summary["channels"].height >= QUIET_ROWS / 4:
            announce(f"Weighing what each host did, part {number}")
        activity = Activity.of(summary, site, settings.rules, settings.indicators, history)
        least = THRESHOLDS[settings.min_severity]
        alerts += alerts_of(list(incidents(activity, least, marks)), activity)
        allowed += activity.allowed
    alerts.sort(key=lambda alert: (-alert.score, alert.id))
    notes = list(site.notes)
    if settings.indicators and settings.indicators.unused:
        notes.append(Diagnostic("hunting.unused_indicators", {"count": settings.indicators.unused}))
    return Outcome(alerts, site.hosts, allowed, tuple(notes))
