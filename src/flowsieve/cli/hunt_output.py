"""Where a hunt's alerts, report and closing words go."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flowsieve.alerting.alert import Alert
from flowsieve.hunting.pipeline import Outcome, Tally
from flowsieve.records.outputs import write_output
from flowsieve.views import terminal
from flowsieve.views.hunt.output import Format, alerts_text, closing_line, notes_of, warnings_of
from flowsieve.views.hunt.table import print_alerts

if TYPE_CHECKING:
    from flowsieve.api.site_hunting import StoreHunt
    from flowsieve.store.site import Report


@dataclass(frozen=True)
class HuntOutput:
    format: Format
    output: Path | None
    report: Path | None
    min_severity: str
    command: str | None

    def finish(self, tally: Tally, outcome: Outcome, stored: "Report | None" = None) -> None:
        if self.output:
            with write_output(self.output, "alerts") as stream:
                stream.write(alerts_text(outcome.shown, self.format).encode())
        else:
            self._print(outcome.shown)
        warnings, notes = warnings_of(tally), notes_of(tally, outcome)
        summary = closing_line(tally, outcome, self.min_severity, stored)
        self._write_report(outcome, summary, warnings + notes)
        for warning in warnings:
            terminal.warn(warning)
        for line in (*notes, summary):
            terminal.say(line)

    def follow(self, hunt: "StoreHunt", silence: float) -> None:
        """Each alert once, as it is raised. A terminal or a pipe first gets those that stand."""
        from flowsieve.api.stopping import stop_on_signals
        from flowsieve.store.live_output import LiveOutput

        with ExitStack() as stack:
            stop = stack.enter_context(stop_on_signals())
            live = self.output and stack.enter_context(closing(LiveOutput(self.output)))
            is_first = not live or live.is_empty
            written = set() if is_first else self._ids_written()
            for tally, found in hunt.follow(stop, silence):
                for warning in warnings_of(tally):
                    terminal.warn(warning)
                if found is None:
                    continue
                summary = closing_line(tally, found.outcome, self.min_severity, found)
                self._write_report(found.outcome, summary, notes_of(tally, found.outcome))
                if news := [alert for alert in found.outcome.shown if alert.id not in written]:
                    if live:
                        live.write(alerts_text(news, self.format, is_first).encode())
                    else:
                        self._print(news, is_first)
                    written.update(alert.id for alert in news)
                    is_first = False

    def _ids_written(self) -> set[str]:
        """The file itself says what it has, so a kill can neither lose an alert nor repeat one."""
        if not (self.output and self.output.is_file()):
            return set()
        with self.output.open(errors="replace") as lines:
            return {id for line in lines for id in re.findall(r"\b[0-9a-f]{12}\b", line)}

    def _print(self, alerts: Sequence[Alert], header: bool = True) -> None:
        if self.format == "table" and sys.stdout.isatty():
            print_alerts(alerts, terminal.make_console(), header)
        else:
            sys.stdout.write(alerts_text(alerts, self.format, header))
        sys.stdout.flush()

    def _write_report(self, outcome: Outcome, summary: str, notes: list[str]) -> None:
        if self.report:
            from flowsieve.views.hunt.pages import write_report

            write_report(self.report, outcome.shown, summary, notes, self.command)
