"""Other programs that tests compare with."""

import os
import shutil
import subprocess

import pytest


def require(program):
    """Skips the test without the program, except in CI."""
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def output_of(program, *arguments):
    require(program)
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
