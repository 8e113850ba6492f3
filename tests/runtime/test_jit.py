"""The kernel cache, as a second process finds it."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.progress import listening

HELPERS = """
from typing import NamedTuple
import numpy as np
from flowsieve.runtime.jit import kernel, subroutine

LIMIT = 10
TABLE = np.array([100, 200])

class Pair(NamedTuple):
    first: int
    second: int

@subroutine
def inner(x):
    return x + 1000

@kernel(allocates=False)
def outer(x):
    '''A helper.'''
    return inner(x) + TABLE[0]
"""
SCRIPT = """
import sys
import numpy as np
import helpers
from helpers import LIMIT, Pair
from flowsieve.runtime.jit import kernel

@kernel
def total(pair):
    return helpers.outer(pair.first) + LIMIT + len(np.zeros(0))

print(total(Pair(first=1, second=2)), len(total.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""
WITHOUT_PRIVATE_PARTS = "import sys; sys.modules['flowsieve.runtime.kernel_cache'] = None\n"


@pytest.fixture
def run(tmp_path):
    def both_files(helpers=HELPERS, script=SCRIPT):
        (tmp_path / "helpers.py").write_text(helpers)
        (tmp_path / "main.py").write_text(script)
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.check_output(command, text=True, env=env).split()

    return both_files


def test_a_kernel_is_compiled_again_only_when_what_it_uses_changes(run):
    assert run() == ["1111", "0", "True"]
    source = "# A new comment.\nUNUSED = 1\n" + HELPERS.replace("A helper", "Reworded")
    assert run(source) == ["1111", "1", "False"]
    for old, new, expected in [
        ("x + 1000", "x + 2000", "2111"),
        ("LIMIT = 10", "LIMIT = 20", "2121"),
        ("[100,", "[300,", "2321"),
    ]:
        source = source.replace(old, new)
        assert run(source)[:2] == [expected, "0"]
    swapped = source.replace("first: int\n    second", "second: int\n    first")
    assert run(swapped)[0] == "2321"


def test_emptied_and_damaged_files_are_rebuilt(run, tmp_path):
    run()
    emptied, flipped = sorted(tmp_path.rglob("*.kernel"))
    emptied.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 8] ^= 1
    flipped.write_bytes(content)
    assert [run()[:2], run()[:2]] == [["1111", "0"], ["1111", "1"]]
    assert emptied.stat().st_size


def test_compiling_a_kernel_of_ours_is_announced():
    def double(x):
        return 2 * x

    double.__module__, steps = "flowsieve.learn.svm.kernels", []
    compiled = kernel(double)
    with listening(steps.append), patch.object(compiled._cache, "cache_path", None):
        assert compiled(2) == 4
    assert steps == ["Compiling the svm kernels for this machine (first run only)"]


def test_kernels_are_cached_without_numbas_private_parts(run, tmp_path):
    runs = [run(script=WITHOUT_PRIVATE_PARTS + SCRIPT)[:2] for _ in range(2)]
    assert runs == [["1111", "0"], ["1111", "1"]]
    assert not list(tmp_path.rglob("*.kernel"))
