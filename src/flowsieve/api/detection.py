"""A detector at work: on records, on finished files, or on logs that are still being written."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import polars as pl

from flowsieve.alerting.allow import read_rules
from flowsieve.alerting.monitor import AlertUpdate, Monitor
from flowsieve.alerting.tally import worst_first
from flowsieve.api.detector import warn
from flowsieve.api.live_run import LiveRun, live_run
from flowsieve.api.stopping import stop_on_signals
from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.model_file import load_model
from flowsieve.detector.scoring import Verdicts
from flowsieve.readers.ahead import batches_ahead, first_here_rest_ahead
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import as_batches
from flowsieve.records.errors import InputError
from flowsieve.records.outputs import write_output
from flowsieve.records.records import Records
from flowsieve.runtime.forks import require_polars
from flowsieve.store.state_file import StateFile
from flowsieve.views.alerts import alert_frame, status
from flowsieve.views.detection import detection_result
from flowsieve.views.messages import word
from flowsieve.views.result import Result
from flowsieve.views.writer import Writer, format_of

PathName = str | os.PathLike[str]
_WITHOUT_LABELS = ReadOptions(strict_labels=False, needs_labels=False)


class Step(NamedTuple):
    verdicts: Verdicts | None
    """None in the last step, which has only the alerts that were still open."""
    updates: list[AlertUpdate]


def alerts(detector: FittedDetector, records: Any, allow: PathName | None = None) -> pl.DataFrame:
    """The flagged records grouped into alerts: a row for each, the worst first.

    `records` are `Records`, an iterable of them, or anything that `read` takes; files are then
    read a batch at a time. `allow` is the path of an allow list.
    """
    require_polars()
    monitor = Monitor(detector, read_rules(allow) if allow else ())
    batches = batches_ahead(as_batches(records, detector.read_options(_WITHOUT_LABELS)))
    closed = [update.alert for step in _steps(monitor, batches) for update in step.updates]
    warn(monitor.scorer.diagnostics())
    return alert_frame(worst_first(closed))


def watch(
    model: PathName,
    files: PathName | Sequence[PathName],
    *,
    follow: bool = True,
    state: PathName | None = None,
    allow: PathName | None = None,
    stop: Event | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield alerts as they open, grow and close: the columns of `alerts`, and `status`.

    It does what `detect --follow --state` does, and ends when `stop` is set, or without `follow`
    when nothing is left to read. A frame counts as delivered once the next is asked for, so after
    leaving the loop early, the next run with the same `state` may repeat the last few.
    """
    require_polars()
    names = [
        os.fspath(name) for name in ([files] if isinstance(files, str | os.PathLike) else files)
    ]
    detector = load_model(model)
    monitor = Monitor(detector, read_rules(allow) if allow else (), announce=True)
    options = detector.read_options(_WITHOUT_LABELS)
    state_file = StateFile(Path(state), Path(model)) if state else None
    with live_run(monitor, names, options, follow, state_file, stop or Event()) as live:
        for _, updates in _steps(monitor, live.feed, live):
            if updates:
                frame = alert_frame([update.alert for update in updates])
                yield frame.with_columns(status=pl.Series([*map(status, updates)]))
        live.end()
        warn(live.unmentioned())


def write_finished(
    monitor: Monitor, batches: Iterable[Records], writer: Writer, output: Path | None
) -> Result:
    """Finished input, to an output that is written whole or not at all."""
    with write_output(output, "alerts") if output else nullcontext() as file:
        write = file.write if file else _to_standard_output
        for step in _steps(monitor, batches):
            _write(step, writer, write)
        monitor.checks.finish()
        write(writer.result(result := detection_result(monitor)))
    return result


def write_live(
    monitor: Monitor,
    files: Sequence[str],
    options: ReadOptions,
    writer: Writer,
    output: Path | None,
    follow: bool,
    state_file: StateFile | None,
) -> Result:
    """Until the input ends or a signal comes, to an output that only grows."""
    with (
        stop_on_signals() as stop,
        live_run(monitor, files, options, follow, state_file, stop, output) as live,
    ):
        write = live.output.write if live.output else _to_standard_output
        if live.output and (first_line := live.output.first_line()):
            if (begun_as := format_of(first_line)) != writer.name:
                raise InputError(
                    f"{output} was begun as {begun_as}. Keep that --format, or write elsewhere."
                )
            writer.continue_from(first_line)
        for step in _steps(monitor, live.feed, live):
            if live.output and live.output.is_empty:
                writer.continue_from(b"")  # It was rotated, and needs a header again.
            _write(step, writer, write)
        write(writer.result(result := detection_result(monitor)))
        live.end()
        result["warnings"] = [word(diagnostic) for diagnostic in live.unmentioned()]
    return result


def _steps(
    monitor: Monitor, batches: Iterable[Records | None], live: LiveRun | None = None
) -> Iterator[Step]:
    """The one loop of detection. A live feed gives None while it has nothing new."""
    scored = (None if batch is None else monitor.score(batch) for batch in batches)
    # A checkpoint needs the windows and the alerts at the same record, so it cannot score ahead.
    for verdicts in scored if live else first_here_rest_ahead(scored):
        if verdicts:
            updates = monitor.group(verdicts)
            if live:
                live.before_output()
            yield Step(verdicts, updates)
        if live:
            live.between_batches(is_idle=verdicts is None)
    yield Step(None, monitor.finish(keep_open=bool(live and live.keeps_state)))


def _write(step: Step, writer: Writer, write: Callable[[bytes], object]) -> None:
    for lines in writer.verdicts(step.verdicts) if step.verdicts else ():
        write(lines)
    write(writer.updates(step.updates))


def _to_standard_output(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()
