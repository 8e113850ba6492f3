import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of public data. Tests that need it skip without it, except in CI."""
    folder = os.environ.get("FLOWSIEVE_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    if os.environ.get("CI"):
        pytest.fail("FLOWSIEVE_DATA must name the folder of public data in CI")
    pytest.skip("set FLOWSIEVE_DATA to the folder of public data")


@pytest.fixture
def flowsieve(capsys):
    """Run a command line in this process: its exit status, output and errors."""
    from flowsieve.cli.app import run

    def command(*arguments):
        status = run([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return command


@pytest.fixture(scope="session")
def process():
    """Run a command line as users do, in a new process: its exit status, output and errors."""

    def command(*arguments, env=None, timeout=600, **options):
        done = subprocess.run(
            [sys.executable, "-m", "flowsieve", *map(str, arguments)],
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
        return SimpleNamespace(status=done.returncode, out=done.stdout, err=done.stderr)

    return command
