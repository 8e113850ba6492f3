"""What a live run does between batches: checkpoints, and warnings that cannot wait for its end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from flowsieve.alerting.monitor import Monitor
from flowsieve.alerting.updates import GroupStream
from flowsieve.api.detector import warn
from flowsieve.features.windows.stream import WindowStream
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.feed import Feed
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.store.live_output import LiveOutput
from flowsieve.store.state_file import State, StateFile
from flowsieve.views.messages import word

CHECKPOINT_SECONDS = 5.0
"""Between checkpoints: what a kill makes the next run do again."""
CHECKPOINT_SHARE = 0.1
"""Of the time, at most, goes to checkpoints, which grow large in a flood."""
WARNING_SECONDS = 3600.0
"""Between reminders of skipped rows and drift, whose counts change with every batch."""


@contextmanager
def live_run(
    monitor: Monitor,
    files: Sequence[str],
    options: ReadOptions,
    follow: bool,
    state_file: StateFile | None,
    stop: Event,
    output: Path | None = None,
) -> Iterator["LiveRun"]:
    """Lock and load the state, and put the monitor where the last run left it."""
    with ExitStack() as stack:
        saved = None
        if state_file:
            stack.enter_context(state_file.locked())
            if saved := state_file.load(monitor.scorer.detector):
                monitor.groups, monitor.scorer.windows = saved.groups, saved.windows
                with state_file.refusing_damage():
                    for group in saved.groups.open:
                        list(map(word, group.alert().reasons))
        positions = saved.positions if saved else [] if state_file else None
        feed = Feed(files, options, positions, follow, stop)
        stack.enter_context(closing(feed.logs))
        out = LiveOutput(output, saved.output if saved else None) if output else None
        if out:
            stack.enter_context(closing(out))
        yield LiveRun(monitor, feed, state_file, saved, out)


class LiveRun:
    def __init__(
        self,
        monitor: Monitor,
        feed: Feed,
        state_file: StateFile | None,
        saved: State | None,
        output: LiveOutput | None,
    ) -> None:
        self.feed, self.output, self.keeps_state = feed, output, state_file is not None
        self._monitor, self._state_file, self._resumes = monitor, state_file, saved is not None
        self._checkpoint_due = self._warnings_due = -float("inf")
        self._has_begun = self._resumes
        self._is_saved = True
        self._mentioned: list[Diagnostic] = []
        self._damaged: list[Diagnostic] = []
        if saved and state_file and output and output.position() != saved.output:
            state_file.save(replace(saved, output=output.position()))

    def before_output(self) -> None:
        """A run that is killed before its first checkpoint must also know what it has written."""
        if self._state_file and self.output and not self._has_begun:
            detector = self._monitor.scorer.detector
            windows = WindowStream(detector.encoding.inputs, detector.family)
            self._state_file.save(State([], self.output.position(), GroupStream(True), windows))
        self._has_begun, self._is_saved = True, False

    def between_batches(self, is_idle: bool) -> None:
        now, scorer = time.monotonic(), self._monitor.scorer
        self._warn_of_files()
        if is_idle and scorer.rows + scorer.skipped and now >= self._warnings_due:
            warn(self.unmentioned())
            self._mentioned, self._warnings_due = scorer.diagnostics(), now + WARNING_SECONDS
        if not self._is_saved and now >= self._checkpoint_due and self.feed.is_settled:
            self._save()
            pause = max(CHECKPOINT_SECONDS, (time.monotonic() - now) / CHECKPOINT_SHARE)
            self._checkpoint_due = now + pause

    def end(self) -> None:
        """Raises `InputError`, once all else is read and saved, if some input was of no use."""
        self._save()
        self._warn_of_files()
        scorer = self._monitor.scorer
        if self.feed.follows:
            return
        warn([*self.feed.logs.unfinished(), *self._damaged[1:]])
        if self._damaged:
            raise InputError(f"{word(self._damaged[0])} The other files were read.")
        if not self._resumes and scorer.skipped > scorer.rows:
            raise InputError(f"Most rows are damaged. {word(scorer.diagnostics()[0])}")

    def unmentioned(self) -> list[Diagnostic]:
        current = self._monitor.scorer.diagnostics()
        return [diagnostic for diagnostic in current if diagnostic not in self._mentioned]

    def _warn_of_files(self) -> None:
        for diagnostic in self.feed.logs.take_warnings():
            if diagnostic.code == "detection.damaged_file" and not self.feed.follows:
                self._damaged.append(diagnostic)
            else:
                warn([diagnostic])
        if self.output:
            warn(self.output.take_warnings())

    def _save(self) -> None:
        if self._state_file:
            monitor, output = self._monitor, self.output.position() if self.output else None
            positions = self.feed.logs.positions()
            self._state_file.save(State(positions, output, monitor.groups, monitor.scorer.windows))
        self._is_saved = True
