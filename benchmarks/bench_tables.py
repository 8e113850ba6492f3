"""Reading tables, beside bare `read_csv` calls that recognise, check and label nothing."""

import gzip
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl

import flowsieve as fs
from benchmarks.harness import Row, best_time, data_path

KDD99 = "kdd99/kddcup.data_10_percent.gz"
UNSW = "unsw-nb15/UNSW_NB15_testing-set.csv.gz"
NETFLOW = "tables/nf-botiot-v2.csv.gz"
TARGETS = {"Polars": {"must": 0.6, "goal": 0.9}, "pandas": {}}


def beside_peers(work, path, has_header, position, name):
    """Each reader must give the same sum of one column."""
    seconds, records = best_time(lambda: fs.read(path))
    total = records.table[name].sum()
    peers = {
        "Polars": lambda: pl.read_csv(path, has_header=has_header)[:, position],
        "pandas": lambda: pd.read_csv(path, header=0 if has_header else None).iloc[:, position],
    }
    for peer, read in peers.items():
        peer_seconds, column = best_time(read)
        if (len(column), column.sum()) != (len(records), total):
            raise AssertionError(f"{peer} disagrees on {path}")
        yield Row(
            f"Read {work}, {len(records):,} rows",
            seconds,
            peer,
            peer_seconds,
            agreement=f"same rows and sum of {name}",
            **TARGETS[peer],
        )


def write_wide(path):
    """Ten shuffles of UNSW-NB15's features side by side, under names that no layout knows."""
    table = pl.read_csv(data_path(UNSW))
    features = table.drop("id", "attack_cat", "label")
    parts = [
        features.sample(fraction=1, shuffle=True, seed=copy).select(
            pl.all().name.suffix(f"_v{copy}")
        )
        for copy in range(10)
    ]
    pl.concat([*parts, table.select("label")], how="horizontal").write_csv(path)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(gzip.decompress(data_path(KDD99).read_bytes()))
        yield from beside_peers("KDD99", path, False, 4, "src_bytes")
        path.write_bytes(gzip.decompress(data_path(NETFLOW).read_bytes()))
        yield from beside_peers("NF-BoT-IoT, with the search for leaks", path, True, 6, "in_bytes")
        write_wide(path)
        yield from beside_peers(
            "421 columns, with the search for leaks", path, True, 6, "sbytes_v0"
        )
    yield from beside_peers("KDD99 from gzip", data_path(KDD99), False, 4, "src_bytes")
    yield from beside_peers("UNSW-NB15 from gzip", data_path(UNSW), True, 7, "sbytes")
