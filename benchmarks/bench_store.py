"""`hunt --store`: one more hour on a month of history, a first load, and the store's size.

The days are simulated from the public office's hosts, each copied into many subnets.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import offices
from benchmarks.harness import Row, data_path, run_flowsieve
from flowsieve.studies.simulate import DAY

COPIES, DAYS = 33, 30


def varied_day(logs, day):
    """The same hosts on another day.

    Each starts at another time, and skips a fifth of its peers. It meets another fifth at new
    addresses, as content networks have it.
    """
    start = logs["conn"]["ts"].min() // DAY * DAY
    hosts = sorted(set(logs["conn"]["id.orig_h"]))
    shifts = dict(zip(hosts, np.random.default_rng(day).normal(0, 5_000, len(hosts)), strict=True))
    shift = offices.HOST.replace_strict(shifts, default=0, return_dtype=pl.Float64)

    def moved(address):
        is_moved = (address.hash(day) % 5 == 0) & ~address.str.starts_with("10.") & (day > 0)
        elsewhere = address.str.replace(r"^(\d+\.\d+)\.\d+\.", f"${{1}}.{day}.")
        return pl.when(is_moved).then(elsewhere).otherwise(address)

    def vary(table):
        is_skipped = pl.concat_str(offices.HOST, offices.PEER).hash(day) % 5 == 0
        answers = pl.col("answers").str.split(",").list.eval(moved(pl.element())).list.join(",")
        return (
            table.filter(~is_skipped | (pl.col("id.resp_p") == 53))
            .with_columns(
                (pl.col("ts") - start + shift) % DAY + start + day * DAY,
                pl.col("uid") + f"d{day}",
                moved(offices.PEER),
                *([answers] if "answers" in table else []),
            )
            .sort("ts")
        )

    return {name: vary(table) for name, table in logs.items()}


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def rows(copies=COPIES, days=DAYS):
    logs = offices.copied(offices.read_office(data_path(""))[0], copies)
    # Peers of a single host, without which no earlier day would be searched for slow beacons.
    logs, _ = offices.with_beacons(logs, ["10.21.0.12"], 0, beacons=[(240, 0.2), (360, 0)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store, day, unpacked = folder / "store", folder / "day", 0
        for number in range(days):
            unpacked += size_of(offices.write_logs(varied_day(logs, number), day))
            seconds, peak = run_flowsieve("hunt", day, "--store", store)
            if not number:
                first_load = seconds, peak
                whole_day = min(run_flowsieve("hunt", day)[0] for _ in range(3))
        share = size_of(store) / unpacked
        tomorrow, runs = varied_day(logs, days), []
        for hour in range(4):
            is_in_hour = pl.col("ts") % DAY // 3_600 == hour
            part = {name: table.filter(is_in_hour) for name, table in tomorrow.items()}
            offices.write_logs(part, folder / str(hour))
            runs.append(run_flowsieve("hunt", folder / str(hour), "--store", store))
    peer, connections = "hunt on one whole day, with no store", logs["conn"].height
    return [
        Row(
            f"hunt --store, one more hour on {days} simulated days of {connections:,} connections",
            float(np.median([seconds for seconds, _ in runs])),
            peer,
            whole_day,
            must=1,
            goal=3,
            agreement=f"the store takes {share:.1%} of the logs' size",
            peak_mb=max(peak for _, peak in runs),
        ),
        Row("hunt --store, its first day", first_load[0], peer, whole_day, peak_mb=first_load[1]),
    ]
