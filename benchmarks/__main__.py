"""Print the speed table: ``python -m benchmarks [SUITE...]``.

A suite is a file ``bench_SUITE.py`` whose ``rows()`` yields `Row`s. Each runs in its own process,
so that one library's idle threads cannot slow another suite.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

HEADER = ["Work", "flowsieve", "Peer", "Peer's time", "Ratio", "Must", "Goal", "Peak", "Answers"]


def cells(row):
    ratio = row.peer_seconds / row.seconds if row.peer_seconds else None

    def target(value):
        return "" if value is None else f"{value:.3g}× {'met' if ratio >= value else 'missed'}"

    return [
        row.work,
        f"{row.seconds:.3g} s",
        row.peer,
        f"{row.peer_seconds:.3g} s" if ratio else "",
        f"{ratio:.{1 if ratio >= 3 else 2}f}×" if ratio else "",
        target(row.must),
        target(row.goal),
        f"{row.peak_mb:,.0f} MB" if row.peak_mb else "",
        row.agreement,
    ]


def print_line(values):
    print("|", " | ".join(values), "|", flush=True)


def main(names):
    if names[:1] == ["--rows"]:
        for row in importlib.import_module(f"benchmarks.bench_{names[1]}").rows():
            print_line(cells(row))
        return
    found = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    # These two pin OpenBLAS to slow kernels, which would flatter us against the peers.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in pinned}
    print_line(HEADER)
    print_line(["---"] * len(HEADER))
    command = [sys.executable, "-m", "benchmarks", "--rows"]
    failed = [name for name in names or found if subprocess.call([*command, name], env=environment)]
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")


main(sys.argv[1:])
