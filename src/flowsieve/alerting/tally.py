"""What a run has found, in a bounded space however long it goes on."""

import heapq
from collections import Counter
from collections.abc import Iterable

import numpy as np

from flowsieve.alerting.alert import Alert
from flowsieve.alerting.group import Group
from flowsieve.alerting.timeline import Timeline
from flowsieve.detector.scoring import Verdicts

MAX_KEPT = 1_000
"""The worst alerts, for a run's table and report: more than anyone reads."""
MAX_HOSTS = 10_000
"""In each role. Past twice this, the rarest are dropped; a report shows only the commonest."""


class Tally:
    def __init__(self, rules: int) -> None:
        self.flagged = self.alert_count = 0
        self.silenced = np.zeros(rules, np.int64)
        """Records, for each rule of the allow list."""
        self.timeline = Timeline()
        self.hosts: dict[str, Counter[str]] = {"sources": Counter(), "targets": Counter()}
        """How many alerts name each host."""
        self._worst: list[Alert] = []

    @property
    def worst(self) -> list[Alert]:
        return worst_first(self._worst)[:MAX_KEPT]

    def add_records(self, verdicts: Verdicts) -> None:
        rule = verdicts.suppressed_by
        self.flagged += int(verdicts.flagged.sum())
        self.silenced += np.bincount(rule[rule >= 0], minlength=len(self.silenced))

    def add_alerts(self, alerts: list[Alert]) -> None:
        self._worst += alerts
        if len(self._worst) > 2 * MAX_KEPT:
            self._worst = self.worst
        for role, hosts in self.hosts.items():
            hosts.update(host for alert in alerts for host in alert.evidence[role])
            if len(hosts) > 2 * MAX_HOSTS:
                self.hosts[role] = Counter(dict(hosts.most_common(MAX_HOSTS)))

    def among_the_worst(self, groups: list[Group]) -> list[Group]:
        """Those that would be kept."""
        if len(groups) + len(self._worst) <= MAX_KEPT or not groups:
            return groups
        ranks = [(-group.score, -group.records, group.id) for group in groups]
        last = heapq.nsmallest(MAX_KEPT, [*map(_rank, self._worst), *ranks])[-1]
        return [group for group, rank in zip(groups, ranks, strict=True) if rank <= last]


def worst_first(alerts: Iterable[Alert]) -> list[Alert]:
    return sorted(alerts, key=_rank)


def _rank(alert: Alert) -> tuple[float, int, str]:
    return -alert.score, -alert.connections, alert.id
