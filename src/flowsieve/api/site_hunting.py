"""Hunting with a store: once, or following the logs; and `mark`."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from time import monotonic, process_time, time
from typing import TYPE_CHECKING, get_args

from flowsieve.alerting.alert import Alert
from flowsieve.api.notifying import Notifier, parse_receivers
from flowsieve.hunting.pipeline import Settings, Tally
from flowsieve.hunting.summary import Summary
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.bookmarks import place_of
from flowsieve.readers.live.log_files import is_pipe
from flowsieve.readers.traffic_files import TrafficFile, traffic_files
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.durations import parse_duration
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.threads import thread_count
from flowsieve.store.alerts import find_alert
from flowsieve.store.database import open_database
from flowsieve.store.marks import Status, add_marks, restore_marks
from flowsieve.store.site import REPORT_HOURS, Report, SiteStore, open_store
from flowsieve.views.hunt.output import raise_any_damage
from flowsieve.views.messages import word

if TYPE_CHECKING:
    from flowsieve.detector.detector import FittedDetector

POLL_SECONDS = 1.0
REST_FACTOR = 9
"""A follower rests this many times as long as a round took, and so uses a tenth of the machine."""
LONGEST_REST_SECONDS = 300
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
        with self._opened(follows=False) as (store, notifier):
            tally = store.read_new()
            if not store.summaries.hours() and self.places:
                traffic_files(self.places, self.options)  # Says what is wrong with them.
                raise_any_damage(tally)
            since, until = self.options.since, self.options.until
            flagged = partial(self._flagged, tally)
            report = store.report(self.settings, since, until, flagged, notifier.receivers)
            tally.warnings += notifier.send()
        return tally, report

    def follow(self, stop: Event, silence: float) -> Iterator[tuple[Tally, Report | None]]:
        """A round at a time until `stop` is set, with a report whenever there are new records."""
        with self._opened(follows=True) as (store, notifier):
            watch = _SilenceWatch(self.places, silence)
            is_due, retry_at = True, 0.0
            while not stop.is_set():
                began, report = process_time(), None
                tally = store.read_new(watch.noting(stop), last=False)
                if (is_due or tally.connections or tally.events) and store.summaries.hours():
                    flagged = partial(self._flagged, tally)
                    report = store.report(self.settings, None, None, flagged, notifier.receivers)
                # The first round catches up, and says little about the next.
                rest = 0 if is_due else REST_FACTOR * (process_time() - began) / thread_count()
                is_due = False
                for change in watch.changes():
                    tally.warnings.append(change)
                    notifier.tell(f"{change.code} {time()}", word(change))
                if monotonic() >= retry_at and (failures := notifier.send()):
                    tally.warnings += failures
                    retry_at = monotonic() + RETRY_SECONDS
                yield tally, report
                stop.wait(min(max(rest, POLL_SECONDS), LONGEST_REST_SECONDS))

    @contextmanager
    def _opened(self, follows: bool) -> Iterator[tuple[SiteStore, Notifier]]:
        services, keep_hours = parse_receivers(self.notify), self._keep_hours()
        self._check_places()
        with open_store(self.folder, self.places, self.options, keep_hours, follows) as store:
            yield store, Notifier(store.database, services)

    def _check_places(self) -> None:
        if self.detector and not self.places:
            raise InputError("--model scores the logs themselves. Give them as well as --store.")
        for place in self.places:
            if is_pipe(place):
                raise InputError(
                    "A store must know what it has read, so it takes files, not a pipe."
                )
            if not Path(place).expanduser().exists():
                raise InputError(f"{place}: no such file or folder. Check the path.")
            if _resolved(self.folder).is_relative_to(_resolved(place)):
                raise InputError(
                    f"The store would be read with the logs in {place}. Put it elsewhere."
                )

    def _keep_hours(self) -> int | None:
        if self.keep is None:
            return None
        if (hours := math.ceil(parse_duration(self.keep, "--keep") / 3_600)) < REPORT_HOURS:
            raise InputError("--keep must be a day or more, since a hunt reports on the last day.")
        return hours

    def _flagged(self, tally: Tally, since: float) -> Iterator[Summary]:
        """A store depends on no model, so the model reads the files that this run was given."""
        if self.detector is None:
            return
        from flowsieve.hunting.flagging import flagged_summaries

        files = traffic_files(self.places, self.options)
        recent = [file for file in files if file.has_connections and _may_reach(file, since)]
        yield from flagged_summaries(self.detector, recent or files, self.options, tally)


def _resolved(place: str | os.PathLike[str]) -> Path:
    return Path(place).expanduser().resolve()


def _may_reach(file: TrafficFile, since: float) -> bool:
    """A file holds nothing from after it was last written, give or take a time zone."""
    with suppress(OSError):
        return any(_resolved(path).stat().st_mtime >= since - 86_400 for path, _ in file.places)
    return True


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
                    if Path(place_of(file)).is_relative_to(place_of(Path(place).expanduser())):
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
        database.check()
        restore_marks(database)
        alert = find_alert(database, id)
        add_marks(database, [alert], status, note, seconds, domain, all_hosts)
    return alert
