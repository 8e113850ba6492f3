"""`hunt` on real traces of an office and of a public server, also copied to many hosts."""

import gzip
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import flowsieve as fs
from benchmarks import hunt_peers, offices
from benchmarks.harness import Row, best_time, data_path, run_flowsieve, run_process

COPIES = 72
"""About 1.8 million connections, with 1.6 million names."""
LARGE_COPIES = 11 * COPIES
SERVERS = 20
SMALL_FILES, SMALL_ROWS = 2_000, 100


def fastest(*runs, repeats=3):
    """Seconds and megabytes of each, taken in turns."""
    os.sync()  # Or the logs would still be going to disk.
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [min(each) for each in zip(*rounds, strict=True)]


def beside_peers(work, folder, **musts):
    """The command and the function beside zat and bare parsing, with counts checked by zat's."""
    ours, zat, parsing = fastest(
        lambda: run_flowsieve("hunt", folder),
        lambda: run_process(sys.executable, hunt_peers.__file__, "zat", folder),
        lambda: run_process(sys.executable, hunt_peers.__file__, "parse", folder),
    )
    seconds, alerts = best_time(lambda: fs.hunt(folder), enough=6)
    with redirect_stdout(None):
        peer_seconds, pairs = best_time(lambda: hunt_peers.zat(folder), enough=6)
    counts = pairs["connections"].to_dict()
    same = [
        alert["connections"] == counts.get((alert["host"], *alert["peers"], *alert["ports"]))
        for alert in alerts.to_dicts()
        if alert["kind"] == "beacon" and len(alert["peers"]) == len(alert["ports"]) == 1
    ]
    answers = f"{sum(same)} of {len(same)} beacons to one port have zat's count"
    against_zat, against_parsing = (musts.get(peer, (None, None)) for peer in ("zat", "parsing"))
    yield Row(f"hunt, {work}", ours[0], "zat and pandas", zat[0], *against_zat, answers, ours[1])
    yield Row(f"hunt, {work}", ours[0], "Polars only parsing", parsing[0], *against_parsing)
    yield Row(f"fs.hunt, {work}", seconds, "zat and pandas, in process", peer_seconds)


def counted(logs):
    return f"{sum(map(len, logs.values())):,} rows"


def server_rows(scratch):
    """Two days of a public server, mostly the internet's knocking, and twenty such servers."""
    folder = data_path("incidents/public-server")
    logs = {
        name: pl.concat(
            map(offices.read_log, sorted(folder.rglob(f"{name}.*"))), how="vertical_relaxed"
        )
        for name in ("conn", "dns", "ssl", "http")
    }
    one = offices.write_logs(logs, scratch / "server")
    yield from beside_peers(f"a public server, {counted(logs)}", one)
    server = logs["conn"]["id.resp_h"].mode()[0]
    farm = {
        name: pl.concat(
            table.with_columns(
                pl.col("ts") + 61 * number,
                pl.col("uid") + str(number),
                pl.col("id.orig_h", "id.resp_h").replace(server, f"192.0.2.{number}"),
            )
            for number in range(SERVERS)
        ).sort("ts")
        for name, table in logs.items()
    }
    many = offices.write_logs(farm, scratch / "servers")
    yield from beside_peers(f"{SERVERS} copies of that server, {counted(farm)}", many)


def as_archive(logs, folder):
    """A gzip file for each log and hour, as Zeek keeps them."""
    for name, table in logs.items():
        for (hour,), part in table.group_by(pl.col("ts") // 3_600):
            path = offices.write_logs({name: part}, folder) / f"{name}.log"
            (folder / f"{name}.{hour:.0f}.log.gz").write_bytes(gzip.compress(path.read_bytes(), 3))
            path.unlink()
    return folder


def rows():
    logs, incidents = offices.read_office(data_path(""))
    harmless = offices.without_hosts(offices.without_incidents(logs, incidents), offices.BOTS)
    with TemporaryDirectory() as scratch:
        small = offices.write_logs(logs, Path(scratch, "small"))
        yield from beside_peers(f"the office, {counted(logs)}", small)

        many = offices.copied(harmless, COPIES)
        planted, _ = offices.with_beacons(many, ["10.21.7.13"], 0, beacons=[(5, 0.3)])
        day = offices.write_logs(planted, Path(scratch, "day"))
        work = f"{COPIES} copies of the office, {counted(planted)}"
        yield from beside_peers(work, day, zat=(2, 4), parsing=(1 / 3, 1 / 1.5))

        archive = as_archive(planted, Path(scratch, "archive"))
        ours, plain = fastest(
            lambda: run_flowsieve("hunt", archive), lambda: run_flowsieve("hunt", day)
        )
        work = "hunt, the same as hourly gzip files"
        yield Row(work, ours[0], "the four plain files", plain[0], peak_mb=ours[1])
        yield from server_rows(Path(scratch))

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
        ((seconds, megabytes),) = fastest(
            lambda: run_flowsieve("hunt", Path(scratch, "large")), repeats=1
        )
        work = f"hunt, {connections / 1e6:.0f}M connections and their names"
        yield Row(work, seconds, peak_mb=megabytes)
