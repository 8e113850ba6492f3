"""Many small logs, several loggers, and windows on a busy link. All the input is simulated."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.bench_traffic import connections, write_zeek
from benchmarks.harness import Row, best_time
from flowsieve import read
from flowsieve.features.windows.stream import add_windows

ROWS = 1_000_000


def write_parts(parts, folder, packed=False):
    folder.mkdir()
    for at, part in enumerate(parts):
        write_zeek(part, path := folder / f"conn.{at}.log")
        if packed:
            path.with_suffix(".log.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
            path.unlink()
    return folder


def beside_one_file(work, many, one, **targets):
    (seconds, found), (whole_seconds, whole) = (best_time(lambda s=s: read(s)) for s in (many, one))
    is_same = found.table["uid"].equals(whole.table["uid"])
    answer = "the same rows, in the same order" if is_same else "DIFFERENT"
    return Row(
        work, seconds, "the same rows in one file", whole_seconds, agreement=answer, **targets
    )


def rows():
    table = connections(ROWS).sort(pl.col("ts") + pl.col("duration").fill_null(0))
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for kind, packed in (("", False), (", gzipped", True)):
            one = write_parts([table], root / f"one{packed}", packed)
            small = write_parts(table.iter_slices(ROWS // 2000), root / f"small{packed}", packed)
            work = f"Read 2,000 Zeek logs of 500 rows{kind}"
            yield beside_one_file(work, small, one, must=1 / 2, goal=1 / 1.3)
        loggers = write_parts([table[at::3] for at in range(3)], root / "loggers")
        yield beside_one_file("Merge three loggers' logs, 1M rows", loggers, root / "oneFalse")
        records = read(root / "oneFalse")
    seconds, windowed = best_time(lambda: add_windows(records))
    peer_seconds, counts = best_time(lambda: _rolling_counts(records.table))
    same = np.mean(windowed.table["pair_count_10m"].to_numpy() == counts)
    peer = "Polars' rolling sum, for one of them"
    yield Row(
        "Eight window features, 1M rows", seconds, peer, peer_seconds, agreement=f"{same:.2%} equal"
    )


def _rolling_counts(table):
    end = ((pl.col("ts") + pl.col("duration")) * 1e6).round().cast(pl.Int64)
    count = pl.col("one").rolling_sum_by("end", "600000000i", closed="both")
    timed = table.select("id.orig_h", "id.resp_h", end=end, one=1)
    return timed.select(count.over("id.orig_h", "id.resp_h")).to_series().to_numpy()
