"""The `flowsieve` command: finds the subcommand, and turns each failure into one line."""

import gc
import os
import re
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn, cast

from cyclopts import App, CycloptsError, Parameter

import flowsieve
from flowsieve.cli.options import command_line
from flowsieve.records.errors import InputError
from flowsieve.views.text import printable

# Each is a function in the module of its name, which imports the numerical stack only when run.
COMMANDS = (
    "demo",
    "hunt",
    "triage",
    "mark",
    "inspect",
    "train",
    "evaluate",
    "detect",
    "select",
    "compare",
    "reproduce",
    "extract",
    "data",
)
BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130


def make_app() -> App:
    app = App(
        name="flowsieve",
        help="Learn which features of network connections matter, and flag intrusions.",
        help_epilogue="Start with: flowsieve demo",
        help_format="plaintext",
        version=lambda: flowsieve.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_none",
        suppress_keyboard_interrupt=False,
    )
    for position, name in enumerate(COMMANDS):
        app.command(getattr(import_module(f"flowsieve.cli.{name}"), name), sort_key=position)
    app.register_install_completion_command()
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command line and give its exit status."""
    command_line.set(shlex.join(["flowsieve", *arguments]))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain("warning", message)
            make_app()(list(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return INTERRUPTED
    except CycloptsError as error:
        _complain("error", f"{' '.join(str(error).split())} See --help.")
        return BAD_INPUT
    except InputError as error:
        _complain("error", error)
        return BAD_INPUT
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}." if error.filename else error)
        return FAILURE
    except MemoryError:
        _complain("error", "Out of memory. Try fewer records, for example with --since.")
        return FAILURE
    return 0


def _complain(kind: str, message: object) -> None:
    # A mistyped --notify turns its address into an unknown option, a value or a file's name.
    text = str(message)
    for address in re.findall(r"\w://(\S+)", " ".join(shlex.split(command_line.get() or ""))):
        text = text.replace(f"://{address}", "://...").replace(f":/{address}", "://...")
    print(f"{kind}: {printable(text)}", file=sys.stderr)


def main() -> NoReturn:
    # Like Ctrl-C, so that half-written files are removed on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A label or a title may have letters that the output's encoding lacks.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # Imports make many long-lived objects, and sweeping them again and again slows start-up.
    gc.set_threshold(200_000, 50, 100)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
