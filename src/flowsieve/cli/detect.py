import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_outputs
from flowsieve.records.errors import InputError
from flowsieve.runtime.threads import limit_threads

if TYPE_CHECKING:
    from flowsieve.monitor.output import View

Format = Literal["table", "ecs", "csv", "jsonl"]


def detect(
    model: shared.ModelFile,
    files: shared.Files,
    /,
    *,
    format: Annotated[
        Format,
        Parameter(
            help="table and ecs give grouped alerts; csv and jsonl, a line per flagged record."
        ),
    ] = "table",
    everything: Annotated[
        bool, Parameter("--all", help="With csv or jsonl, a line for every record.")
    ] = False,
    output: Annotated[
        Path | None, Parameter(alias="-o", help="Write here instead of to standard output.")
    ] = None,
    follow: Annotated[
        bool, Parameter(help="Keep reading the last file as it grows and is rotated.")
    ] = False,
    state: Annotated[
        Path | None,
        Parameter(help="Carry the position, the windows and the open alerts from run to run here."),
    ] = None,
    allow: Annotated[
        Path | None, Parameter(help="A list of hosts, networks and ports that raise no alert.")
    ] = None,
    false_alarms: shared.FalseAlarms = None,
    report: Annotated[
        Path | None, Parameter(help="Also write an offline HTML report here.")
    ] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.Reading(),
) -> None:
    """Flag intrusions in files, a growing log or standard input.

    Example: flowsieve detect site.model conn.log --follow --state conn.state --format ecs
    """
    if everything and format not in ("csv", "jsonl"):
        raise InputError("--all lists every record, so it needs --format csv or --format jsonl.")
    check_outputs([output, state, report], [model, allow, *files])
    if threads:
        limit_threads(threads)
    # The reading thread makes many short calls, and by default would wait 5 ms after each.
    sys.setswitchinterval(1e-4)
    from flowsieve.monitor.ahead import is_pipe, start_reading

    piped = any(map(is_pipe, files))
    live = follow or piped or state is not None
    # The monitor applies the span of time itself, once the windows have seen every record.
    asked = reading.options(strict_labels=False)
    options = replace(asked, since=None, until=None)
    # The spinner ends here, or it would draw over verdicts that go to the same terminal.
    with shared.working(threads):
        from flowsieve.alerting.allow import read_rules
        from flowsieve.detector.detector import load
        from flowsieve.monitor.checkpoint import Checkpoint
        from flowsieve.monitor.monitor import Monitor
        from flowsieve.monitor.running import run_live, run_once

        detector = load(model)
    if false_alarms is not None:
        detector = detector.with_false_alarms(false_alarms)
    options = replace(options, columns=detector.columns)
    rules = read_rules(allow) if allow else []
    monitor = Monitor(detector, rules, asked.since, asked.until, announce=live)
    view = _view(format, everything, detector.method, follow, piped)
    if live:
        checkpoint = Checkpoint.of(state, model) if state else None
        result = run_live(monitor, files, options, view, output, follow, checkpoint)
    else:
        result = run_once(monitor, start_reading(files, options), view, output)

    from flowsieve.views import terminal

    for warning in result["warnings"]:
        terminal.warn(warning)
    if report:
        shared.write_report(result, report, [model, *files])
    terminal.say(result.finding)


def _view(format: Format, everything: bool, method: str, follow: bool, piped: bool) -> "View":
    from flowsieve.views import alerts, ecs, verdicts

    match format:
        case "ecs":
            return ecs.Ecs(method)
        case "csv":
            return verdicts.Csv(everything)
        case "jsonl":
            return verdicts.JsonLines(everything)
    return (
        alerts.AlertLines() if follow else alerts.AlertTable(sys.stderr.buffer if piped else None)
    )
