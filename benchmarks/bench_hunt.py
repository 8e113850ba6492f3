"""`hunt` on the composed office's real traces, copied to many hosts."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import flowsieve as fs
from benchmarks import offices
from benchmarks.harness import Row, best_time, data_path, run_flowsieve, run_process

PEERS = Path(__file__).with_name("hunt_peers.py")
COPIES = 72
"""About 1.8 million connections, with 1.6 million names."""
LARGE_COPIES = 11 * COPIES
SMALL_FILES, SMALL_ROWS = 2_000, 100


def fastest(*runs, repeats=3):
    """Seconds and megabytes of each, taken in turns."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [min(each) for each in zip(*rounds, strict=True)]


def rows():
    logs, incidents = offices.read_office(data_path(""))
    harmless = offices.without_hosts(offices.without_incidents(logs, incidents), offices.BOTS)
    with TemporaryDirectory() as scratch:
        small = offices.write_logs(logs, Path(scratch, "small"))
        ours, zat = fastest(
            lambda: run_flowsieve("hunt", small),
            lambda: run_process(sys.executable, PEERS, "zat", small),
        )
        yield Row(
            "hunt, the office (80,000 rows)", ours[0], "zat and pandas", zat[0], peak_mb=ours[1]
        )

        many = offices.copied(harmless, COPIES)
        planted, beacon = offices.with_beacons(many, ["10.21.7.13"], 0, beacons=[(5, 0.3)])
        day = offices.write_logs(planted, Path(scratch, "day"))
        ours, zat, parsing = fastest(
            lambda: run_flowsieve("hunt", day),
            lambda: run_process(sys.executable, PEERS, "zat", day),
            lambda: run_process(sys.executable, PEERS, "parse", day),
        )
        seconds, alerts = best_time(lambda: fs.hunt(day), enough=6)
        found, false = offices.judge(alerts.to_dicts(), beacon)
        answers = f"{len(found)} of 1 beacon, {len(false)} false alerts"
        work = f"hunt, {sum(map(len, planted.values())) / 1e6:.1f}M rows"
        yield Row(work, ours[0], "zat and pandas", zat[0], 2, 4, answers, ours[1])
        yield Row(work, ours[0], "Polars only parsing", parsing[0], 1 / 3, 1 / 1.5)
        yield Row(f"fs.{work}", seconds)

        start = {name: table.head(SMALL_FILES * SMALL_ROWS // 4) for name, table in many.items()}
        whole = offices.write_logs(start, Path(scratch, "whole"))
        for first in range(0, len(start["conn"]), SMALL_ROWS):
            part = {name: table.slice(first, SMALL_ROWS) for name, table in start.items()}
            offices.write_logs(part, Path(scratch, "cut", str(first)))
        ours, uncut = fastest(
            lambda: run_flowsieve("hunt", Path(scratch, "cut")),
            lambda: run_flowsieve("hunt", whole),
        )
        work = f"hunt, {SMALL_FILES:,} files of {SMALL_ROWS} rows"
        yield Row(work, ours[0], "the same rows in four files", uncut[0], 1 / 2, 1 / 1.3)

        connections = 0
        for first in range(0, LARGE_COPIES, COPIES):
            part = offices.copied(harmless, COPIES, first=first)
            offices.write_logs(part, Path(scratch, "large", str(first)))
            connections += len(part["conn"])
        seconds, megabytes = run_flowsieve("hunt", Path(scratch, "large"))
        work = f"hunt, {connections / 1e6:.0f}M connections and their names"
        yield Row(work, seconds, peak_mb=megabytes)
