import os
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.records.durations import parse_duration
from flowsieve.records.errors import InputError
from flowsieve.runtime.allocators import reuse_freed_memory
from flowsieve.runtime.threads import limit_threads

_EVERY_DAY = "With a store"


def hunt(
    files: Annotated[
        list[shared.FileName] | None,
        Parameter(
            help="Logs, captures or flow logs: files, folders, .gz or .zip; - is standard input."
        ),
    ] = None,
    /,
    *,
    format: Annotated[
        Literal["table", "jsonl", "csv", "ecs"], Parameter(help="How the alerts are written.")
    ] = "table",
    output: Annotated[
        Path | None, Parameter(alias="-o", help="Write here instead of to standard output.")
    ] = None,
    report: Annotated[
        Path | None, Parameter(help="Also write an offline HTML report, with the evidence drawn.")
    ] = None,
    min_severity: Annotated[
        Literal["low", "medium", "high", "critical"],
        Parameter(help="critical: act now; high: look today; medium: this week; low: context."),
    ] = "medium",
    local: Annotated[
        tuple[str, ...],
        Parameter(
            help="Your networks, comma-separated; by default the private ranges.",
            show_default=False,
        ),
    ] = (),
    allow: Annotated[
        Path | None,
        Parameter(help="A list of hosts, networks, domains and ports that raise no alert."),
    ] = None,
    intel: Annotated[
        Path | None, Parameter(help="A list of bad addresses, networks and domains.")
    ] = None,
    model: Annotated[
        Path | None,
        Parameter(help="A model from `flowsieve train`, whose flags count as evidence."),
    ] = None,
    since: Annotated[
        str | None, Parameter(help="Leave out what starts before this time (UTC by default).")
    ] = None,
    until: Annotated[
        str | None, Parameter(help="Leave out what starts at or after this time.")
    ] = None,
    input_format: Annotated[
        str | None, Parameter(help="The files' format, where their content does not make it plain.")
    ] = None,
    threads: shared.Threads = None,
    dask: Annotated[
        str | None, Parameter(help="Summarise the files on the Dask cluster at this address.")
    ] = None,
    store: Annotated[
        Path | None,
        Parameter(
            group=_EVERY_DAY, help="Add what is new to this history, and report on its last day."
        ),
    ] = None,
    keep: Annotated[
        str | None,
        Parameter(group=_EVERY_DAY, help="How much history the store keeps; at first 30d."),
    ] = None,
    follow: Annotated[
        bool, Parameter(group=_EVERY_DAY, help="Keep reading the logs as they grow and rotate.")
    ] = False,
    silence: Annotated[
        str,
        Parameter(group=_EVERY_DAY, help="With --follow, warn after this long with nothing new."),
    ] = "15m",
    notify: Annotated[
        tuple[str, ...],
        Parameter(
            group=_EVERY_DAY,
            help="Tell this Apprise address of each new alert. Repeat it for more.",
            env_var="FLOWSIEVE_NOTIFY",
            show_default=False,
        ),
    ] = (),
) -> None:
    """Find the few things worth a look in your logs. Needs no model and no baseline.

    Example: flowsieve hunt /opt/zeek/logs/2026-01-05 --report hunt.html
    """
    files = files or []
    if any("://" in file for file in files):  # Not quoted, as it may hold a receiver's secrets.
        raise InputError("Logs are read from files, not addresses. Give each its own --notify.")
    if not store and (keep or follow or (notify and not os.environ.get("FLOWSIEVE_NOTIFY"))):
        raise InputError(
            "--keep, --follow and --notify need a store to remember in. Add --store DIR."
        )
    if not files and (follow or not store):
        raise InputError("Give the logs to read, such as: flowsieve hunt /opt/zeek/logs/current")
    if store and dask:
        raise InputError("A store reads only what is new, on this machine. Leave out --dask.")
    if follow and (since or until):
        raise InputError("--follow reports on the present, so --since and --until cannot apply.")
    check_paths([allow, intel, model, *files], alerts=output, report=report)
    if threads:
        limit_threads(threads)
    reuse_freed_memory()
    from flowsieve.api.hunting import load_detector, make_settings, run_hunt
    from flowsieve.cli.hunt_output import HuntOutput
    from flowsieve.views.terminal import showing_progress

    settings, detector = make_settings(min_severity, local, allow, intel), load_detector(model)
    options = shared.Reading(input_format=input_format, since=since, until=until).options()
    shown = HuntOutput(format, output, report, min_severity, _without_addresses(notify))
    if not store:
        with showing_progress():
            tally, outcome = run_hunt(files, options, settings, detector, dask)
        shown.finish(tally, outcome)
        return
    from flowsieve.api.site_hunting import StoreHunt

    stored = StoreHunt(store, files, options, settings, detector, keep, notify)
    if follow:
        shown.follow(stored, parse_duration(silence, "--silence"))
        return
    with showing_progress():
        tally, found = stored.once()
    shown.finish(tally, found.outcome, found)


def _without_addresses(notify: tuple[str, ...]) -> str | None:
    """The command line for a report, unless it holds a receiver's secrets."""
    return None if notify else shared.command_line.get()
