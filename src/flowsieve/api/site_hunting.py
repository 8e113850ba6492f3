"""Hunting with a store: once, or following the logs; and `mark`."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from time import monotonic, time
from typing import TYPE_CHECKING, get_args

from flowsieve.alerting.alert import Alert
from flowsieve.api.notifying import Notifier, parse_receivers
from flowsieve.hunting.pipeline import Settings, Tally
from flowsieve.hunting.summary import Summary
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic_files import traffic_files
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.durations import parse_duration
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic
from flowsieve.store.alerts import find_alert
from flowsieve.store.database import open_database
from flowsieve.store.marks import Status, add_marks
from flowsieve.store.site import REPORT_HOURS, Report, open_store
from flowsieve.views.messages import word

if TYPE_CHECKING:
    from flowsieve.detector.detector import FittedDetector

POLL_SECONDS = 1.0
REST_FACTOR = 9
"""A follower rests this many times as long as a round took, and so uses a tenth of the machine."""
RETRY_SECONDS = 15
"""Between tries at a receiver that is down."""


@dataclass(frozen=True)
class StoreHunt:
    folder: str | os.PathLike[str]
    places: Sequence[str]
    options: ReadOptions
    settings: Settings
    detector: "FittedDetector | None" = None
    keep: str | None = None
    notify: Sequence[str] = field(default=(), repr=False)

    def once(self) -> tuple[Tally, Report]:
        services = parse_receivers(self.notify)
        self._check_places()
        with open_store(self.folder, self.places, self.options, self._keep_hours()) as store:
            notifier, tally = Notifier(store.database, services), store.read_new()
            if not store.summaries.hours() and self.places:
                traffic_files(self.places, self.options)  # Says what is wrong with them.
            since, until = self.options.since, self.options.until
            report = store.report(
                self.settings, since, until, self._flagged(tally), notifier.receivers
            )
            tally.warnings += notifier.send()
        return tally, report

    def follow(self, stop: Event, silence: float) -> Iterator[tuple[Tally, Report | None]]:
        """A round at a time until `stop` is set, with a report whenever there are new records."""
        services = parse_receivers(self.notify)
        self._check_places()
        with open_store(self.folder, self.places, self.options, self._keep_hours()) as store:
            notifier, watch = (
                Notifier(store.database, services),
                _SilenceWatch(self.places, silence),
            )
            is_due, retry_at = bool(store.summaries.hours()), 0.0
            while not stop.is_set():
                began, report = monotonic(), None
                tally = store.read_new(watch.noting(stop), last=False)
                if is_due or tally.connections or tally.events:
                    flagged = self._flagged(tally)
                    report = store.report(self.settings, None, None, flagged, notifier.receivers)
                rest, is_due = max(POLL_SECONDS, REST_FACTOR * (monotonic() - began)), False
                for change in watch.changes():
                    tally.warnings.append(change)
                    notifier.tell(f"{change.code} {time()}", word(change))
                if monotonic() >= retry_at and (failures := notifier.send()):
                    tally.warnings += failures
                    retry_at = monotonic() + RETRY_SECONDS
                yield tally, report
                stop.wait(min(rest, 300))

    def _check_places(self) -> None:
        for place in self.places:
            if place == "-" or Path(place).is_fifo():
                raise InputError(
                    "A store must know what it has read, so it takes files, not a pipe."
                )
            if not Path(place).expanduser().exists():
                raise InputError(f"{place}: no such file or folder. Check the path.")
            if Path(self.folder).resolve().is_relative_to(Path(place).resolve()):
                raise InputError(
                    f"The store would be read with the logs in {place}. Put it elsewhere."
                )

    def _keep_hours(self) -> int | None:
        if self.keep is None:
            return None
        if (hours := math.ceil(parse_duration(self.keep, "--keep") / 3_600)) < REPORT_HOURS:
            raise InputError("--keep must be a day or more, since a hunt reports on the last day.")
        return hours

    def _flagged(self, tally: Tally) -> Iterator[Summary]:
        """A store depends on no model, so the model reads the files that this run was given."""
        if self.detector is None:
            return
        if not self.places:
            raise InputError("--model scores the logs themselves. Give them as well as --store.")
        from flowsieve.hunting.flagging import flagged_summaries

        files = traffic_files(self.places, self.options)
        yield from flagged_summaries(self.detector, files, self.options, tally)


class _SilenceWatch:
    """Notices when one of the followed files or folders stops growing, and when it starts again."""

    def __init__(self, places: Sequence[str], seconds: float) -> None:
        self._seconds = seconds
        self._heard = dict.fromkeys(places, monotonic())
        self._silent: set[str] = set()

    def noting(self, stop: Event) -> Callable[[Traffic], bool]:
        def goes_on(batch: Traffic) -> bool:
            for file in (*batch.connections["file"].head(1), *batch.events["file"].head(1)):
                for place in self._heard:
                    if Path(file).is_relative_to(Path(place).expanduser()):
                        self._heard[place] = monotonic()
            return not stop.is_set()

        return goes_on

    def changes(self) -> list[Diagnostic]:
        silent = {
            place for place, heard in self._heard.items() if monotonic() - heard >= self._seconds
        }
        changed, self._silent = sorted(silent ^ self._silent), silent
        return [
            Diagnostic(
                f"store.{'silent' if place in silent else 'resumed'}",
                {"place": place, "seconds": self._seconds},
            )
            for place in changed
        ]


def mark(
    store: str | os.PathLike[str],
    id: str,
    status: Status,
    *,
    note: str = "",
    duration: str | None = None,
    domain: bool = False,
    all_hosts: bool = False,
) -> None:
    """Record that an alert is harmless or malicious; "open" withdraws that.

    The mark covers that host doing that thing with that peer or domain, from now on or for a
    `duration` such as "30d". `domain` widens it to anything with the alert's domain, and
    `all_hosts` to every host.
    """
    mark_alert(store, id, status, note, duration, domain, all_hosts)


def mark_alert(
    store: str | os.PathLike[str],
    id: str,
    status: Status,
    note: str,
    duration: str | None,
    domain: bool,
    all_hosts: bool,
) -> Alert:
    if status not in get_args(Status):
        raise InputError(f'A mark is harmless, malicious or open, not "{status}".')
    seconds = None if duration is None else parse_duration(duration, "--for")
    with open_database(store) as database:
        alert = find_alert(database, id)
        add_marks(database, [alert], status, note, seconds, domain, all_hosts)
    return alert
