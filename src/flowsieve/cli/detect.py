import gc
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.records.errors import InputError
from flowsieve.runtime.allocators import reuse_freed_memory
from flowsieve.runtime.threads import limit_threads

if TYPE_CHECKING:
    from flowsieve.views.writer import Writer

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
        bool, Parameter(help="Keep reading the logs or folders as they grow and are rotated.")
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
    check_paths([model, allow, *files], alerts=output, state=state, report=report)
    if threads:
        limit_threads(threads)
    # The reading thread makes many short calls, and by default would wait 5 ms after each.
    sys.setswitchinterval(1e-4)
    reuse_freed_memory()
    from flowsieve.readers.ahead import batches_ahead, stream_early
    from flowsieve.readers.live.log_files import is_pipe
    from flowsieve.readers.reading import stream

    piped = any(map(is_pipe, files))
    live = follow or piped or state is not None
    # The monitor applies the span of time itself, once the windows have seen every record.
    asked = reading.options(strict_labels=False)
    options = replace(asked, since=None, until=None, needs_labels=False)
    early = None if live else stream_early(files, options)
    # The spinner ends here, or it would draw over verdicts that go to the same terminal.
    with shared.working(threads):
        from flowsieve.alerting.allow import read_rules
        from flowsieve.alerting.monitor import Monitor
        from flowsieve.api.detection import write_finished, write_live
        from flowsieve.api.detector import load
        from flowsieve.store.state_file import StateFile

        detector = load(model)
    gc.freeze()  # Or a collection would sweep all that was imported, while every thread waits.
    if false_alarms is not None:
        detector = detector.with_false_alarms(false_alarms)
    options = detector.read_options(options)
    writer = _writer(format, everything, detector.method, follow, piped, output)
    rules, brief = read_rules(allow) if allow else [], not (writer.needs_updates or report)
    monitor = Monitor(detector, rules, asked.since, asked.until, announce=live, brief=brief)
    if live:
        state_file = StateFile(state, model) if state else None
        result = write_live(monitor, files, options, writer, output, follow, state_file)
    else:
        batches = early or batches_ahead(stream(files, options))
        result = write_finished(monitor, batches, writer, output)

    from flowsieve.views import terminal

    for warning in result["warnings"]:
        terminal.warn(warning)
    if report:
        shared.write_report(result, report, [model, *files])
    terminal.say(result.finding)


def _writer(
    format: Format, everything: bool, method: str, follow: bool, piped: bool, output: Path | None
) -> "Writer":
    from flowsieve.views import alerts, ecs, verdicts

    match format:
        case "ecs":
            return ecs.Ecs(method)
        case "csv":
            return verdicts.Csv(everything)
        case "jsonl":
            return verdicts.JsonLines(everything)
    on_a_screen = output is None and sys.stdout.isatty()
    return alerts.AlertLines() if follow else alerts.AlertTable(on_a_screen, announce=piped)
