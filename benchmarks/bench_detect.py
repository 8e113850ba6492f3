"""`detect` as a whole process, on simulated Zeek logs, beside zat with an isolation forest."""

import compileall
import os
import pickle
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import flowsieve as fs
from benchmarks.harness import Row, run_flowsieve, run_process
from flowsieve.alerting.monitor import Monitor
from flowsieve.studies.simulate import simulate_day, write_zeek_log

ROWS = 1_000_000
LABELS = ("label", "detailedlabel")
NUMBERS = ["id.resp_p", "duration", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"]

# The peer's forest is fitted beforehand, reads only the columns it needs, and uses every core.
PEER = f"""
import pickle, sys
import joblib, numpy as np
from zat.log_to_dataframe import LogToDataFrame

forest = pickle.load(open(sys.argv[1], "rb"))
columns = ["ts", "id.orig_h", "id.resp_h", *{NUMBERS}]
log = LogToDataFrame().create_dataframe(sys.argv[2], usecols=columns)
numbers = log[{NUMBERS}].assign(duration=log["duration"].dt.total_seconds())
with joblib.parallel_config("threading", n_jobs=-1):
    flagged = forest.predict(np.log1p(numbers.to_numpy("float32", na_value=0))) < 0
if sys.argv[3:]:
    log[flagged].to_csv(sys.stdout)
else:
    print(log[flagged].groupby("id.orig_h", observed=True).size())
"""


def prepare(folder):
    """Both sides learn from one unlabelled day, and then read the next, which has attacks."""
    from sklearn.ensemble import IsolationForest

    quiet, day = simulate_day(0, ROWS, attacks=False).drop(LABELS), simulate_day(1, ROWS)
    fs.train(fs.read(quiet)).save(folder / "site.model")
    fs.train(fs.read(simulate_day(0, ROWS))).save(folder / "labelled.model")
    sample = np.log1p(quiet.select(NUMBERS).sample(100_000, seed=0).to_numpy())
    forest = IsolationForest(contamination=0.01, random_state=0).fit(sample)
    (folder / "forest.pickle").write_bytes(pickle.dumps(forest))
    day = day.drop(LABELS)
    write_zeek_log(day, folder / "day.log")
    write_zeek_log(day.head(2_000), folder / "small.log")
    number = pl.int_range(pl.len())
    sources = pl.format("11.{}.{}.{}", number // 65_536, number // 256 % 256, number % 256)
    write_zeek_log(day.with_columns(sources.alias("id.orig_h")), folder / "hosts.log")


def best_of(runs, *arguments):
    return min(run_flowsieve(*arguments) for _ in range(runs))


def one_at_a_time(folder, count=300):
    records, monitor = fs.read(folder / "small.log"), Monitor(fs.load(folder / "site.model"))
    monitor.add(records.take(np.arange(1_000)))
    batches = [records.take(np.array([1_000 + row])) for row in range(count)]
    start = time.perf_counter()
    for batch in batches:
        monitor.add(batch)
    return (time.perf_counter() - start) / count


def rows():
    compileall.compile_dir(Path(fs.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder)
        os.sync()  # Or the logs would still be going to disk during the first runs.
        model, day = folder / "site.model", folder / "day.log"
        seconds, peak = best_of(4, "detect", model, folder / "small.log")
        yield Row(
            "`detect`, 2,000 rows, whole process", seconds, "the budget", 2, 1, None, "", peak
        )
        yield Row("`--help`", best_of(5, "--help")[0], "the budget", 0.3, 1)

        peer = sys.executable, "-c", PEER, folder / "forest.pickle"
        for work, targets, arguments in (
            ("whole process", (2, 4), (model, day)),
            ("a model trained with labels", (2, 4), (folder / "labelled.model", day)),
            ("a CSV line with reasons per flagged row", (), (model, day, "--format", "csv")),
            ("each from another host", (), (model, folder / "hosts.log")),
        ):
            # In turns, since a shared machine's speed wanders.
            runs = [
                (run_flowsieve("detect", *arguments), run_process(*peer, *arguments[1:]))
                for _ in range(4 if targets else 2)
            ]
            (seconds, peak), (peer_seconds, _) = map(min, zip(*runs, strict=True))
            against = "zat and an isolation forest", peer_seconds
            yield Row(f"`detect`, 1M Zeek rows, {work}", seconds, *against, *targets, peak_mb=peak)

        yield Row("A verdict on one record at a time", one_at_a_time(folder))
        days = [day, *(folder / f"day{number}.log" for number in range(2, 11))]
        for number, path in enumerate(days[1:], 2):
            write_zeek_log(simulate_day(number, ROWS).drop(LABELS), path)
        seconds, peak = run_flowsieve("detect", model, *days)
        yield Row("`detect`, 10M Zeek rows", seconds, peak_mb=peak)
