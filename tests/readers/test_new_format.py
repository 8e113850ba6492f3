"""A new format takes one file and one line in the registry."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

import flowsieve

CALLS = """
import numpy as np
import polars as pl

from flowsieve.readers.connections import conform
from flowsieve.readers.contract import Format

NAMES = ["ts", "id.orig_h", "id.resp_h", "id.resp_p", "conn_state"]


def read(source, options):
    table = pl.read_csv(source.stream.read(), skip_rows=1, has_header=False, new_columns=NAMES)
    table = table.with_columns(pl.lit(40000).alias("id.orig_p"), proto=pl.lit("tcp"))
    rows = np.arange(1, len(table) + 1)
    yield conform(table, source.name, options, rows=rows, lines=rows + 1, sensor="calls")


CALLS = Format("calls", lambda head: head.startswith(b"CALLS"), read=read)
"""


@pytest.fixture
def command(process, tmp_path):
    """Runs a copy of the package that has the new format."""
    package = shutil.copytree(Path(flowsieve.__file__).parent, tmp_path / "src/flowsieve")
    (package / "readers/calls.py").write_text(CALLS)
    registry = package / "readers/registry.py"
    registry.write_text(registry.read_text().replace("_LISTED = (", '_LISTED = ("calls:CALLS",'))

    def run(*arguments):
        done = process(*arguments, env={"PYTHONPATH": os.fspath(package.parent)})
        assert done.status == 0, done.err
        return done.out

    return run


def test_a_folder_of_it_is_cut_by_time_and_hunted(command, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    scan = [f"{1700000000 + n},10.0.0.5,10.0.{1 + n // 200}.{n % 200},445,S0\n" for n in range(600)]
    (logs / "a").write_text("".join(["CALLS\n", *scan[::2]]))
    (logs / "b.gz").write_bytes(gzip.compress("".join(["CALLS\n", *scan[1::2]]).encode()))
    (logs / "notes").write_text("Some words.")

    found = command("inspect", logs, "--input-format", "calls", "--since", 1700000100, "--json")
    assert [json.loads(found)[key] for key in ("format", "rows")] == ["calls", 500]
    assert "10.0.0.5" in command("hunt", logs)
