"""A hunt that remembers: new logs go into the store, and its last day is reported on."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from time import time

from flowsieve.alerting.alert import SEVERITIES, Alert
from flowsieve.hunting.pipeline import Outcome, Settings, Tally, find_alerts, summaries
from flowsieve.hunting.spool import Spool, size_of
from flowsieve.hunting.summary import Summary, merge
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.readers.live.traffic import TrafficReader
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic
from flowsieve.store import outbox
from flowsieve.store.alerts import save_alerts, to_json
from flowsieve.store.database import Database, only_writer, open_database
from flowsieve.store.marks import Marks, all_marks, refresh_statuses
from flowsieve.store.summaries import Summaries, latest_hour

REPORT_HOURS = 24
DEFAULT_KEEP_HOURS = 30 * 24
COMMIT_BYTES = 128 << 20
"""Of summaries held before they are written, which bounds memory and what a kill sets back."""


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    new: list[Alert]
    """Those of its alerts that the store had not raised before."""
    first_hour: int
    last_hour: int


class SiteStore:
    """From `open_store`."""

    def __init__(self, database: Database, logs: LiveLogs[Traffic] | None) -> None:
        self.database = database
        self.summaries = Summaries(database)
        self._logs = logs

    @property
    def keep_hours(self) -> int:
        return self.database.setting("keep_hours", DEFAULT_KEEP_HOURS)

    def read_new(
        self, goes_on: Callable[[Traffic], bool] = lambda _: True, last: bool = True
    ) -> Tally:
        """Add what the logs have gained. `goes_on` sees each batch, and may stop after it."""
        tally = Tally()
        if (logs := self._logs) is None:
            return tally

        def batches() -> Iterator[Traffic]:
            for batch in logs.poll():
                yield batch
                if not goes_on(batch):
                    return

        held: list[Summary] = []
        for summary in summaries(batches(), tally):
            held.append(summary)
            if sum(map(size_of, held)) >= COMMIT_BYTES:
                self.summaries.add(merge(held), logs.positions(), self.keep_hours)
                held = []
        if held or last or logs.positions() != self.database.setting("positions", []):
            self.summaries.add(merge(held), logs.positions(), self.keep_hours)
        tally.warnings += [*logs.take_warnings(), *(logs.unfinished() if last else ())]
        return tally

    def report(
        self,
        settings: Settings,
        since: float | None = None,
        until: float | None = None,
        flagged: Iterable[Summary] = (),
        receivers: Sequence[str] = (),
    ) -> Report:
        """With `since` or `until` it is a look at other hours, which stores and tells nothing."""
        hours = self.summaries.hours()
        if (latest := latest_hour(hours)) is None:
            raise InputError(f"The store {self.database.folder} holds no logs yet. Give it some.")
        last = latest if until is None else math.ceil(until / 3_600) - 1
        first = last + 1 - REPORT_HOURS if since is None else math.floor(since / 3_600)
        if not any(first <= hour <= last for hour in hours):
            raise InputError("The store has no hour between --since and --until. Times are UTC.")
        # The triage page has the medium alerts, whatever this run is to print.
        least = min(settings.min_severity, "medium", key=SEVERITIES.index)
        with Spool() as spool:
            for summary in self.summaries.between(first, last):
                spool.add(summary)
            for summary in flagged:
                rows = summary["flagged"]
                spool.add({"flagged": rows.filter(rows["hour"].is_between(first, last))})
            history, marks = self.summaries.before(first), Marks(all_marks(self.database))
            found = find_alerts(spool, replace(settings, min_severity=least), history, marks)
        outcome = replace(found, alerts=[alert for alert in found.alerts if settings.shows(alert)])
        new: set[str] = set()
        if since is None and until is None:
            new = self._save(found, outcome, first, latest, receivers)
        return Report(outcome, [alert for alert in outcome.shown if alert.id in new], first, last)

    def _save(
        self, found: Outcome, told: Outcome, first: int, latest: int, receivers: Sequence[str]
    ) -> set[str]:
        database, oldest = self.database, (latest + 1 - self.keep_hours) * 3_600
        with database.transaction():
            new = save_alerts(database, found.alerts, first * 3_600, oldest)
            refresh_statuses(database)
            messages = {alert.id: to_json(alert) for alert in told.alerts if alert.status == "open"}
            outbox.enqueue(database, receivers, messages)
            outbox.forget_delivered(database, time() - self.keep_hours * 3_600)
            database.set("last_hunt", {"time": time(), "first_hour": first, "last_hour": latest})
        return {alert.id for alert in new}


@contextmanager
def open_store(
    folder: str | os.PathLike[str],
    places: Sequence[str] = (),
    options: ReadOptions | None = None,
    keep_hours: int | None = None,
) -> Iterator[SiteStore]:
    """Given logs to add, it makes the store if need be, and is its only writer until it closes."""
    with ExitStack() as stack:
        database = stack.enter_context(open_database(folder, create=bool(places)))
        logs = None
        if places or keep_hours:
            stack.enter_context(only_writer(database))
            Summaries(database).forget_if_removed()
            if keep_hours:
                database.set("keep_hours", keep_hours)
            reader = TrafficReader(options or ReadOptions())
            try:
                logs = LiveLogs(places, reader, database.setting("positions", []))
            except ValueError as error:
                raise database.damaged("its positions in the logs make no sense") from error
            stack.callback(logs.close)
        yield SiteStore(database, logs)
