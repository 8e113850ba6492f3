"""`Monitor`: a detector at work on a stream, from batches of records to verdicts and alerts."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from flowsieve.alerting.allow import Rule, first_matches, read_rules
from flowsieve.detector.detector import Detector
from flowsieve.detector.screening import Screening, Verdicts
from flowsieve.monitor.alerting import Alerting, News
from flowsieve.monitor.endpoints import endpoints
from flowsieve.monitor.overview import Overview, alert_table
from flowsieve.readers.checks import InputChecks
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.errors import InputError, InputWarning
from flowsieve.records.records import Records
from flowsieve.validation.result import Result


class Monitor:
    """Records outside `since` and `until`, and those that `rules` silence, count in the windows."""

    def __init__(
        self,
        detector: Detector,
        rules: Sequence[Rule] = (),
        since: float | None = None,
        until: float | None = None,
        announce: bool = False,
    ) -> None:
        self.screening = Screening(detector)
        self.alerting = Alerting(announce)
        self.checks = InputChecks(ReadOptions(since=since, until=until, strict_labels=False))
        self._rules = list(rules)
        self._excuses = tuple(f"allowed by the rule: {rule.text}" for rule in rules)
        self._overview = Overview([rule.text for rule in rules])

    def watch(self, batch: Records) -> tuple[Verdicts, News]:
        return self.group(self.score(batch))

    def score(self, batch: Records) -> Verdicts:
        """The first half of `watch`. It shares no state with the second, so it may run ahead."""
        verdicts = self.screening.score(batch, self.checks.admit)
        return self._silence(verdicts) if self._rules and len(verdicts.records) else verdicts

    def group(self, verdicts: Verdicts) -> tuple[Verdicts, News]:
        news = self.alerting.add(verdicts)
        self._overview.add_records(verdicts)
        self._overview.add_alerts(news)
        return verdicts, news

    def finish(self, keep_open: bool = False) -> News:
        """Close the open alerts, or else give their latest figures."""
        news = self.alerting.pause() if keep_open else self.alerting.close_all()
        self._overview.add_alerts(news)
        return news

    def result(self) -> Result:
        """The run so far: its counts, its worst alerts, a timeline and the hosts involved."""
        return self._overview.result(self.screening)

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
        excuse = verdicts.excuse.copy()
        excuse[flagged] = first_matches(self._rules, parts)
        return replace(verdicts, excuse=excuse, excuses=self._excuses)


def alerts(
    detector: Detector,
    records: Records | Iterable[Records],
    allow: str | os.PathLike[str] | None = None,
) -> pl.DataFrame:
    """The flagged records grouped into alerts: a row for each, the worst first.

    `allow` is the path of an allow list.
    """
    monitor = Monitor(detector, read_rules(allow) if allow else ())
    batches = [records] if isinstance(records, Records) else records
    news = [alert for batch in batches for alert in monitor.watch(batch)[1]] + monitor.finish()
    for message in monitor.screening.warnings():
        warnings.warn(message, InputWarning, stacklevel=2)
    return alert_table(news)
