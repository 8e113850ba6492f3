"""`detect` as a whole process, on real and simulated Zeek logs, beside zat and a forest."""

import compileall
import gzip
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import flowsieve as fs
from benchmarks.harness import Row, data_path, run_flowsieve, run_process
from flowsieve.alerting.monitor import Monitor
from flowsieve.studies.simulate import simulate_day, write_zeek_log

ROWS = 1_000_000
LABELS = ("label", "detailedlabel")
NUMBERS = ["id.resp_p", "duration", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"]
CAPTURES = {
    "a flood and a beacon": "iot23/CTU-IoT-Malware-Capture-34-1.tabs-variant.conn.log.labeled.gz",
    "scans of a public address": "ctu-zeek/010-zeek-mixed.conn.log.labeled.gz",
}
PEER_NAME = "zat and an isolation forest"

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


def fit_forest(table, path):
    from sklearn.ensemble import IsolationForest

    sample = table.select(NUMBERS).fill_null(0).sample(min(len(table), 100_000), seed=0)
    forest = IsolationForest(contamination=0.01, random_state=0).fit(np.log1p(sample.to_numpy()))
    path.write_bytes(pickle.dumps(forest))


def prepare(folder):
    """Both sides learn from one unlabelled day, and then read the next, which has attacks."""
    quiet, day = simulate_day(0, ROWS, attacks=False).drop(LABELS), simulate_day(1, ROWS)
    fs.train(fs.read(quiet)).save(folder / "site.model")
    fs.train(fs.read(simulate_day(0, ROWS))).save(folder / "labelled.model")
    fit_forest(quiet, folder / "forest.pickle")
    day = day.drop(LABELS)
    write_zeek_log(day, folder / "day.log")
    write_zeek_log(day.head(2_000), folder / "small.log")
    number = pl.int_range(pl.len())
    sources = pl.format("11.{}.{}.{}", number // 65_536, number // 256 % 256, number % 256)
    write_zeek_log(day.with_columns(sources.alias("id.orig_h")), folder / "hosts.log")


def repeat_capture(source, path, rows):
    """The capture again and again, each time starting when the last has ended."""
    lines = gzip.decompress(source.read_bytes()).decode().splitlines(keepends=True)
    header = [line for line in lines if line.startswith("#") and not line.startswith("#close")]
    cut = [line.split("\t", 1) for line in lines if not line.startswith("#")]
    times = np.array([float(start) for start, _ in cut])
    with path.open("w") as file:
        file.writelines(header)
        for turn in range(-(-rows // len(cut))):
            shifted = (times + turn * (np.ptp(times) + 1))[: rows - turn * len(cut)].tolist()
            file.writelines(
                f"{at:.6f}\t{rest}" for at, (_, rest) in zip(shifted, cut, strict=False)
            )


def best_of(runs, *arguments):
    return min(run_flowsieve(*arguments) for _ in range(runs))


def beside_the_peer(work, targets, forest, *arguments):
    # In turns, since a shared machine's speed wanders.
    peer = sys.executable, "-c", PEER, forest, *arguments[1:]
    runs = [
        (run_flowsieve("detect", *arguments), run_process(*peer))
        for _ in range(4 if targets else 2)
    ]
    (seconds, peak), (peer_seconds, _) = map(min, zip(*runs, strict=True))
    return Row(f"`detect`, {work}", seconds, PEER_NAME, peer_seconds, *targets, peak_mb=peak)


def flagged_share(model, log):
    command = [sys.executable, "-m", "flowsieve", "detect", model, log]
    closing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    read, flagged = re.search(r"([\d,]+) records read, .*? ([\d,]+) flagged", closing).groups()
    return int(flagged.replace(",", "")) / int(read.replace(",", ""))


def real_rows(folder):
    """The model learns from the capture's labels, and the forest from its rows."""
    model, forest, log = folder / "real.model", folder / "real.pickle", folder / "real.log"
    for shape, name in CAPTURES.items():
        records = fs.read(data_path(name))
        fs.train(records).save(model)
        fit_forest(records.table, forest)
        repeat_capture(data_path(name), log, ROWS)
        os.sync()
        work = (
            f"1M rows of a real capture repeated: {shape}, {flagged_share(model, log):.0%} flagged"
        )
        yield beside_the_peer(work, (2, 4), forest, model, log)
    # A model of another site flags nearly all, and the hosts' records are interleaved.
    share = flagged_share(model, day := folder / "day.log")
    work = f"1M simulated Zeek rows, that capture's model, {share:.1%} flagged"
    yield beside_the_peer(work, (), forest, model, day)
    repeat_capture(data_path(name), log, 10 * ROWS)
    seconds, peak = run_flowsieve("detect", model, log)
    yield Row("`detect`, 10M rows of the last capture", seconds, peak_mb=peak)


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
        yield Row("`detect`, 2,000 rows", seconds, "the budget", 1.5, 1, None, "", peak)
        yield Row("`--help`", best_of(5, "--help")[0], "the budget", 0.3, 1)
        yield from real_rows(folder)

        for work, targets, arguments in (
            ("whole process", (2, 4), (model, day)),
            ("a model trained with labels", (2, 4), (folder / "labelled.model", day)),
            ("a CSV line with reasons per flagged row", (), (model, day, "--format", "csv")),
            ("each from another host", (), (model, folder / "hosts.log")),
        ):
            work = f"1M simulated Zeek rows, {work}"
            yield beside_the_peer(work, targets, folder / "forest.pickle", *arguments)
        yield Row("A verdict on one record at a time", one_at_a_time(folder))
