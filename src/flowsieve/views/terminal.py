"""Messages and progress on standard error. Rich is slow to import, so only a screen gets it."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from flowsieve.runtime.progress import listening
from flowsieve.views.text import printable

if TYPE_CHECKING:
    from rich.console import Console

PIPED_WIDTH = 200
"""Wide enough that a row piped to another program stays on one line."""
PROGRESS_SECONDS = 2
"""Between lines of progress in a log, which a spinner would flood."""


def make_console(stderr: bool = False) -> "Console":
    """A console that never reads markup, since log text may look like it."""
    from rich.console import Console

    class PipeConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else PIPED_WIDTH
    return PipeConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def warn(message: str) -> None:
    if sys.stderr.isatty():
        make_console(stderr=True).out(f"warning: {printable(message)}", style="yellow")
    else:
        say(f"warning: {message}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """A spinner on a screen; elsewhere an occasional plain line."""
    if sys.stderr.isatty():
        from rich.text import Text

        with (
            make_console(stderr=True).status("") as status,
            listening(lambda step: status.update(Text(printable(step)))),
        ):
            yield
        return
    last_said, last_step = -math.inf, ""

    def log(step: str) -> None:
        nonlocal last_said, last_step
        if time.monotonic() - last_said >= PROGRESS_SECONDS and step != last_step:
            last_said, last_step = time.monotonic(), step
            say(f"{step}…")

    with listening(log):
        yield
