"""A hunt that remembers: new logs go into the store, and its last day is reported on."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Thread
from time import time

from flowsieve.alerting.alert import SEVERITIES, Alert
from flowsieve.hunting.pipeline import Outcome, Settings, Tally, find_alerts, summaries
from flowsieve.hunting.popularity import load_lists
from flowsieve.hunting.spool import Spool, size_of
from flowsieve.hunting.summary import Summary, merge
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic
from flowsieve.store import outbox
from flowsieve.store.alerts import add_alerts, save_alerts, to_json
from flowsieve.store.database import Database, only_writer, open_database
from flowsieve.store.hours import latest_hour
from flowsieve.store.marks import Marks, all_marks, refresh_statuses, restore_marks
from flowsieve.store.positions import Positions
from flowsieve.store.summaries import Summaries, hours_filter, oldest_hour

REPORT_HOURS = 24
DEFAULT_KEEP_HOURS = 30 * 24
COMMIT_BYTES = 128 << 20
"""Of summaries held before they are written, which bounds memory and what a kill sets back."""

Flagged = Callable[[float], Iterable[Summary]]
"""A model's summaries of the logs, for a report that begins at this time."""


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    new: list[Alert]
    """Those of its alerts that the store had not raised before."""
    first_hour: int
    last_hour: int


class SiteStore:
    """Adds logs to a store and reports on it. `open_store` makes one."""

    def __init__(self, database: Database, positions: Positions | None) -> None:
        self.database = database
        self.summaries = Summaries(database)
        self._positions = positions

    @property
    def keep_hours(self) -> int:
        return self.database.setting("keep_hours", DEFAULT_KEEP_HOURS)

    def read_new(
        self, goes_on: Callable[[Traffic], bool] = lambda _: True, last: bool = True
    ) -> Tally:
        """Add what the logs have gained. `goes_on` sees each batch, and may stop after it."""
        tally = Tally()
        if (positions := self._positions) is None:
            return tally
        logs, note_read = positions.logs, partial(positions.save, keep_hours=self.keep_hours)

        def batches() -> Iterator[Traffic]:
            for batch in logs.poll():
                yield batch
                if not goes_on(batch):
                    return

        held: list[Summary] = []
        too_old = 0
        for summary in summaries(batches(), tally):
            held.append(summary)
            if sum(map(size_of, held)) >= COMMIT_BYTES:
                held = [merge(held)]
                too_old += self.summaries.add(held.pop(), self.keep_hours, note_read)
        if held or last or positions.have_moved:
            held = [merge(held)]
            too_old += self.summaries.add(held.pop(), self.keep_hours, note_read)
        tally.warnings += [*logs.take_warnings(), *(logs.unfinished() if last else ())]
        if too_old:
            values = {"count": too_old, "seconds": self.keep_hours * 3_600}
            tally.warnings.append(Diagnostic("store.too_old", values))
        return tally

    def report(
        self,
        settings: Settings,
        since: float | None = None,
        until: float | None = None,
        flagged: Flagged = lambda _: (),
        receivers: Sequence[str] = (),
    ) -> Report:
        """Hunt the last day and save its alerts. With `since` or `until`, nobody is notified."""
        hours = self.summaries.hours()
        if (latest := latest_hour(hours)) is None:
            raise InputError(f"The store {self.database.folder} holds no logs yet. Give it some.")
        last = latest if until is None else math.ceil(until / 3_600) - 1
        first = last + 1 - REPORT_HOURS if since is None else math.floor(since / 3_600)
        # A few records after a gap do not move the day, but may be just what is hunted.
        through = last + REPORT_HOURS if until is None else last
        if not any(first <= hour <= through for hour in hours):
            raise InputError("The store has no hour between --since and --until. Times are UTC.")
        # The triage page has the medium alerts, whatever this run is to print.
        least = min(settings.min_severity, "medium", key=SEVERITIES.index)
        Thread(target=load_lists).start()  # While Polars unpacks the day.
        with Spool() as spool, self.summaries.before(first) as history:
            for summary in self.summaries.between(first, through):
                spool.add(summary)
            for summary in self.summaries.earlier_names(first, through):
                spool.add(summary)
            for summary in flagged(first * 3_600):
                is_inside = hours_filter("flagged", first, through)
                spool.add({"flagged": summary["flagged"].filter(is_inside)})
            marks = Marks(all_marks(self.database))
            found = find_alerts(spool, replace(settings, min_severity=least), history, marks)
        outcome = replace(found, alerts=[alert for alert in found.alerts if settings.shows(alert)])
        if until is None and (ahead := sum(hours[hour] for hour in hours if hour > through)):
            note = Diagnostic("store.ahead", {"count": ahead})
            outcome = replace(outcome, notes=(*outcome.notes, note))
        is_present = since is None and until is None
        with self.database.transaction():
            if is_present and self._positions:
                new = self._save(found.alerts, first, latest, settings)
            else:  # Its options may not be the daily hunt's, so it takes no alert away.
                new = add_alerts(self.database, found.alerts, is_present)
            refresh_statuses(self.database)
            if is_present:
                judged = {mark.alert for mark in marks.in_force if mark.status != "open"}
                news = {each.id: to_json(each) for each in outcome.shown if each.id not in judged}
                outbox.enqueue(self.database, receivers, news)
        return Report(outcome, [alert for alert in outcome.shown if alert.id in new], first, last)

    def _save(self, alerts: list[Alert], first: int, latest: int, settings: Settings) -> set[str]:
        database, oldest = self.database, oldest_hour(latest, self.keep_hours) * 3_600
        new = save_alerts(database, alerts, first * 3_600, oldest)
        outbox.forget(database, time() - self.keep_hours * 3_600)
        hunt = {"time": time(), "first_hour": first, "last_hour": latest}
        database.set("last_hunt", {**hunt, "local": list(map(str, settings.local))})
        return new


@contextmanager
def open_store(
    folder: str | os.PathLike[str],
    places: Sequence[str] = (),
    options: ReadOptions | None = None,
    keep_hours: int | None = None,
    follows: bool = False,
) -> Iterator[SiteStore]:
    """Given logs to add, it makes the store if need be, and is its only writer until it closes.

    Raises `InputError` if any file of the store is damaged.
    """
    with ExitStack() as stack:
        database = stack.enter_context(open_database(folder, create=bool(places)))
        database.check()
        positions = None
        if places or keep_hours:
            stack.enter_context(only_writer(database))
        if places:
            Summaries(database).forget_if_removed()
        Summaries(database).check()
        restore_marks(database)
        if places or keep_hours:
            positions = Positions(database, places, options or ReadOptions(), follows)
            stack.callback(positions.logs.close)
        if keep_hours:
            database.set("keep_hours", keep_hours)
        yield SiteStore(database, positions)
