"""The loop of `detect`: batches in, text out, and in a live run a checkpoint now and then."""

import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from flowsieve.detector.screening import Verdicts
from flowsieve.monitor.alerting import News
from flowsieve.monitor.checkpoint import Checkpoint
from flowsieve.monitor.feeds import live_feed
from flowsieve.monitor.monitor import Monitor
from flowsieve.monitor.output import View, cut_back, secure
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.errors import InputError, InputWarning
from flowsieve.records.records import Records
from flowsieve.runtime.files import write_whole
from flowsieve.runtime.read_ahead import read_ahead
from flowsieve.validation.result import Result

CHECKPOINT_SECONDS = 5.0
WARNING_SECONDS = 3600.0


def run_once(
    monitor: Monitor, batches: Iterable[Records], view: View, output: Path | None
) -> Result:
    """Finished files, to an output that is written whole or not at all."""
    with write_whole(output) if output else nullcontext(sys.stdout.buffer) as out:
        for verdicts in read_ahead(map(monitor.score, batches)):
            _write(*monitor.group(verdicts), view, out)
        monitor.checks.finish()
        return _finish(monitor, view, out, keep_open=False)


def run_live(
    monitor: Monitor,
    files: Sequence[str],
    options: ReadOptions,
    view: View,
    output: Path | None,
    follow: bool,
    checkpoint: Checkpoint | None,
) -> Result:
    """Until the input ends or a signal comes. A checkpoint keeps open alerts for the next run."""
    resuming = checkpoint is not None and checkpoint.load(monitor)
    caveats, unsaved, saved_at = _Caveats(monitor), False, -CHECKPOINT_SECONDS

    def save() -> None:
        if checkpoint:
            checkpoint.output = secure(output, out, view) if output else None
            checkpoint.save(monitor)

    opened = output.open("ab") if output else nullcontext(sys.stdout.buffer)
    with opened as out, _stopping_on_signals() as stop:
        feed = live_feed(files, options, checkpoint.marks if checkpoint else [], follow, stop)
        if output and checkpoint and resuming:
            cut_back(output, checkpoint.output, view)
            save()
        elif output and output.is_file():
            # Input that cannot be read at all must not cost the user an earlier output.
            feed = chain(list(islice(feed, 1)), feed)
            out.truncate(0)
        for batch in feed:
            if batch is None:
                caveats.mention()
            else:
                _write(*monitor.watch(batch), view, out)
                unsaved = True
            if unsaved and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                save()
                unsaved, saved_at = False, time.monotonic()
        result = _finish(monitor, view, out, keep_open=checkpoint is not None)
        save()
    if not follow and not resuming and result["skipped_rows"] > result["rows"]:
        raise InputError(f"Most rows are damaged. {result['warnings'][0]}")
    result["warnings"] = caveats.unmentioned(result["warnings"])
    return result


def _write(verdicts: Verdicts, news: News, view: View, out: BinaryIO) -> None:
    view.write_verdicts(verdicts, out)
    view.write_news(news, out)
    out.flush()


def _finish(monitor: Monitor, view: View, out: BinaryIO, keep_open: bool) -> Result:
    view.write_news(monitor.finish(keep_open), out)
    view.write_result(result := monitor.result(), out)
    out.flush()
    return result


class _Caveats:
    """A run that may never end gives its warnings as it goes: at first, and then hourly."""

    def __init__(self, monitor: Monitor) -> None:
        self._screening = monitor.screening
        self._due = -WARNING_SECONDS
        self._mentioned: list[str] = []

    def mention(self) -> None:
        if self._screening.rows + self._screening.skipped and time.monotonic() >= self._due:
            current = self._screening.warnings()
            for message in self.unmentioned(current):
                warnings.warn(message, InputWarning, stacklevel=2)
            self._mentioned, self._due = current, time.monotonic() + WARNING_SECONDS

    def unmentioned(self, messages: list[str]) -> list[str]:
        return [message for message in messages if message not in self._mentioned]


@contextmanager
def _stopping_on_signals() -> Iterator[threading.Event]:
    """SIGTERM or Ctrl-C sets the event, so that the batch in hand is finished. A second aborts."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    earlier = {number: signal.signal(number, handle) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
