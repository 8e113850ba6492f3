"""`Monitor`: a detector at work on a stream, from batches of records to verdicts and alerts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowsieve.alerting.alert import Alert
from flowsieve.alerting.allow import Rule, first_matches
from flowsieve.alerting.endpoints import endpoints
from flowsieve.alerting.group import Group
from flowsieve.alerting.tally import Tally
from flowsieve.alerting.updates import GroupStream, explain
from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.scoring import Scorer, Verdicts
from flowsieve.readers.checks import InputChecks
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records


class AlertUpdate(NamedTuple):
    alert: Alert
    is_closed: bool


class Monitor:
    """It takes a bounded space however long the stream is.

    Records outside `since` and `until`, and those that `rules` silence, count in the windows.
    """

    def __init__(
        self,
        detector: FittedDetector,
        rules: Sequence[Rule] = (),
        since: float | None = None,
        until: float | None = None,
        *,
        announce: bool = False,
        brief: bool = False,
    ) -> None:
        """With `announce`, alerts are updates as they open and grow, not only as they close.

        A `brief` monitor is quicker. It gives no updates, and tallies only counts and the worst.
        """
        self.scorer = Scorer(detector)
        self.groups = GroupStream(announce)
        self.checks = InputChecks(ReadOptions(since=since, until=until, strict_labels=False))
        self.rules = list(rules)
        self.tally = Tally(len(rules))
        self.is_brief = brief

    def add(self, batch: Records) -> list[AlertUpdate]:
        return self.group(self.score(batch))

    def score(self, batch: Records) -> Verdicts:
        """The first half of `add`. It shares no state with the second, so it may run ahead."""
        verdicts = self.scorer.score(batch, self.checks.admit)
        return self._silence(verdicts) if self.rules and len(verdicts.records) else verdicts

    def group(self, verdicts: Verdicts) -> list[AlertUpdate]:
        self.tally.add_records(verdicts)
        if not self.is_brief:
            self.tally.timeline.add(verdicts.records.meta["time"], verdicts.flagged)
        groups = self._wanted(self.groups.add(verdicts))
        if verdicts.flagged.any():
            explain([*self.groups.open, *groups], verdicts)
        return self._updates(groups)

    def finish(self, keep_open: bool = False) -> list[AlertUpdate]:
        """Close the open alerts, or else give the latest figures of those that grew."""
        groups = self.groups.finish(keep_open)
        # Of the alerts that an earlier run left open, only those that have grown are this run's.
        grown = [group.alert() for group in self.groups.open if group.records > group.inherited]
        self.tally.alert_count += len(grown)
        self.tally.add_alerts(grown)
        return self._updates(self._wanted(groups))

    def _wanted(self, groups: list[Group]) -> list[Group]:
        closed = [group for group in groups if group.is_closed]
        self.tally.alert_count += len(closed)
        return self.tally.among_the_worst(closed) if self.is_brief else groups

    def _updates(self, groups: list[Group]) -> list[AlertUpdate]:
        updates = [AlertUpdate(group.alert(), group.is_closed) for group in groups]
        self.tally.add_alerts([update.alert for update in updates if update.is_closed])
        return [] if self.is_brief else updates

    def _silence(self, verdicts: Verdicts) -> Verdicts:
        flagged = np.flatnonzero(verdicts.flagged)
        parts = endpoints(verdicts.records.take(flagged))
        if parts is None:
            raise InputError(
                f"{verdicts.records.meta['file'][0]}: these records have no addresses, "
                "so an allow list cannot apply. Leave it out."
            )
        if not len(flagged):
            return verdicts
        suppressed_by = verdicts.suppressed_by.copy()
        suppressed_by[flagged] = first_matches(self.rules, parts)
        texts = tuple(rule.text for rule in self.rules)
        return replace(verdicts, suppressed_by=suppressed_by, rules=texts)
