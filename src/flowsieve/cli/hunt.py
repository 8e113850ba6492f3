import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.runtime.threads import limit_threads


def hunt(
    files: Annotated[
        list[shared.FileName],
        Parameter(
            help="Logs, captures or flow logs: files, folders, .gz or .zip; - is standard input."
        ),
    ],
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
) -> None:
    """Find the few things worth a look in your logs. Needs no model and no baseline.

    Example: flowsieve hunt /opt/zeek/logs/2026-01-05 --report hunt.html
    """
    check_paths([allow, intel, model, *files], alerts=output, report=report)
    if threads:
        limit_threads(threads)
    from flowsieve.api.hunting import make_settings, run_hunt
    from flowsieve.records.outputs import write_output
    from flowsieve.views import terminal
    from flowsieve.views.hunt.output import alerts_text, closing_line, notes_of, warnings_of
    from flowsieve.views.hunt.table import print_alerts

    settings = make_settings(min_severity, local, allow, intel)
    options = shared.Reading(input_format=input_format, since=since, until=until).options()
    with terminal.showing_progress():
        tally, outcome = run_hunt(files, options, settings, model, dask)
    if output:
        with write_output(output, "alerts") as stream:
            stream.write(alerts_text(outcome.shown, format).encode())
    elif format == "table" and sys.stdout.isatty():
        print_alerts(outcome.shown, terminal.make_console())
    else:
        sys.stdout.write(alerts_text(outcome.shown, format))
        sys.stdout.flush()
    warnings, notes = warnings_of(tally), notes_of(tally, outcome)
    summary = closing_line(tally, outcome, min_severity)
    if report:
        from flowsieve.views.hunt.pages import write_report

        write_report(report, outcome.shown, summary, warnings + notes, shared.command_line.get())
    for warning in warnings:
        terminal.warn(warning)
    for line in (*notes, summary):
        terminal.say(line)
