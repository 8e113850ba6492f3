"""`hunt`: logs in, and the few things worth a look out."""

import os
import warnings
from collections.abc import Iterable
from datetime import date
from ipaddress import ip_network
from typing import TYPE_CHECKING, Any

import polars as pl

from flowsieve.alerting.alert import SEVERITIES, Severity
from flowsieve.alerting.allow import read_rules
from flowsieve.hunting.indicators import read_indicators
from flowsieve.hunting.pipeline import Outcome, Settings, Tally, find_alerts
from flowsieve.hunting.reading import summarise_files
from flowsieve.hunting.spool import Spool
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.times import parse_moment
from flowsieve.readers.traffic_files import traffic_files
from flowsieve.records.errors import InputError, InputWarning
from flowsieve.runtime.forks import require_polars
from flowsieve.views.hunt.output import raise_any_damage, warnings_of
from flowsieve.views.hunt.records import alert_frame

if TYPE_CHECKING:
    from flowsieve.detector.detector import FittedDetector

Path = str | os.PathLike[str]


def hunt(
    source: Any = None,
    store: Path | None = None,
    *,
    min_severity: Severity = "medium",
    local: str | Iterable[str] = (),
    allow: Path | None = None,
    intel: Path | None = None,
    model: "Path | FittedDetector | None" = None,
    since: str | float | date | None = None,
    until: str | float | date | None = None,
    input_format: str | None = None,
    dask: str | None = None,
    keep: str | None = None,
    notify: str | Iterable[str] = (),
) -> pl.DataFrame:
    """The few things worth a look in these logs: a row for each alert, the worst first.

    `source` is a file, a folder or a frame of connections, or a list of them. It needs no model
    and no baseline. `evidence` is JSON text, as each kind of alert has figures of its own.
    With a `store`, what is new is added to that history, and its last day is reported on.
    Damage in the logs is an `InputWarning`, and input with nothing usable an `InputError`.
    """
    require_polars()
    settings = make_settings(min_severity, local, allow, intel)
    options = ReadOptions(input_format, since=parse_moment(since), until=parse_moment(until))
    detector, receivers = load_detector(model), [notify] if isinstance(notify, str) else [*notify]
    if store is None:
        if keep or receivers:
            raise InputError("keep and notify need a store to remember in.")
        tally, outcome = run_hunt(
            [] if source is None else source, options, settings, detector, dask
        )
    else:
        from flowsieve.api.site_hunting import StoreHunt

        sources = source if isinstance(source, list | tuple) else [] if source is None else [source]
        if dask or not all(isinstance(each, str | os.PathLike) for each in sources):
            raise InputError("A store reads files on this machine, so give paths and no dask.")
        places = list(map(os.fspath, sources))
        tally, report = StoreHunt(
            store, places, options, settings, detector, keep, receivers
        ).once()
        outcome = report.outcome
    for message in warnings_of(tally):
        warnings.warn(message, InputWarning, stacklevel=2)
    return alert_frame(outcome.shown)


def make_settings(
    min_severity: Severity, local: str | Iterable[str], allow: Path | None, intel: Path | None
) -> Settings:
    """Reads the lists, so that a mistake in one is found before the long part."""
    if min_severity not in SEVERITIES:
        raise InputError(f'The severity is one of {", ".join(SEVERITIES)}, not "{min_severity}".')
    networks = []
    for text in (
        ",".join([local] if isinstance(local, str) else map(str, local)).replace(",", " ").split()
    ):
        try:
            networks.append(ip_network(text, strict=False))
        except ValueError:
            raise InputError(
                f'--local takes networks such as 10.0.0.0/8,2001:db8::/32, not "{text}".'
            ) from None
    rules = read_rules(allow) if allow else ()
    return Settings(min_severity, networks, rules, read_indicators(intel) if intel else None)


def run_hunt(
    source: Any,
    options: ReadOptions,
    settings: Settings,
    detector: "FittedDetector | None" = None,
    dask: str | None = None,
) -> tuple[Tally, Outcome]:
    files = traffic_files(source, options)
    with Spool() as spool:
        # What a model or a cluster needs is slow to import, and most hunts use neither.
        if dask:
            from flowsieve.api.hunt_cluster import summarise_on_cluster

            tally = summarise_on_cluster(dask, files, options, spool)
        else:
            tally = summarise_files(files, options, spool)
        require_records(tally, options)
        if detector:
            from flowsieve.hunting.flagging import flagged_summaries

            for summary in flagged_summaries(detector, files, options, tally):
                spool.add(summary)
        return tally, find_alerts(spool, settings)


def load_detector(model: "Path | FittedDetector | None") -> "FittedDetector | None":
    if not isinstance(model, str | os.PathLike):
        return model
    from flowsieve.detector.model_file import load_model

    return load_model(model)


def require_records(tally: Tally, options: ReadOptions) -> None:
    """Nothing read must never pass for nothing found."""
    if tally.connections or tally.events:
        return
    raise_any_damage(tally)
    if options.since is not None or options.until is not None:
        raise InputError("No record lies between --since and --until. Times are read as UTC.")
    met = f" (only {', '.join(tally.counts)})" if tally.counts else ""
    raise InputError(f"These logs hold no connections and no names{met}.")
