"""What `hunt` is timed against, each as a whole process: ``python hunt_peers.py NAME FOLDER``."""

import sys
from itertools import islice
from pathlib import Path


def parse(folder):
    """Polars reads every column, with the types that the header gives, and does nothing more."""
    import polars as pl

    numbers = {"time": pl.Float64, "interval": pl.Float64, "port": pl.Int32, "count": pl.Int64}
    for path in folder.iterdir():
        with path.open() as file:
            names, types = (line.split()[1:] for line in islice(file, 5, 7))
        pl.read_csv(
            path,
            separator="\t",
            skip_rows=7,
            has_header=False,
            quote_char=None,
            null_values="-",
            schema={
                name: numbers.get(kind, pl.String) for name, kind in zip(names, types, strict=True)
            },
        )


def zat(folder):
    """The figures that hunting notebooks compute: even gaps, total durations and subdomains."""
    import pandas as pd
    from zat.log_to_dataframe import LogToDataFrame

    def read(name, columns):
        path = str(folder / f"{name}.log")
        return LogToDataFrame().create_dataframe(path, ts_index=False, usecols=["ts", *columns])

    conn = read("conn", ["uid", "id.orig_h", "id.resp_h", "id.resp_p", "duration", "orig_bytes"])
    names = pd.concat(
        read(log, ["uid", column]).rename(columns={column: "name"})[["uid", "name"]]
        for log, column in (("ssl", "server_name"), ("http", "host"))
    )
    conn = conn.merge(names.drop_duplicates("uid"), on="uid", how="left").sort_values("ts")
    pair = ["id.orig_h", "id.resp_h", "id.resp_p"]
    conn["gap"] = conn.groupby(pair, observed=True)["ts"].diff().dt.total_seconds()
    pairs = conn.groupby(pair, observed=True).agg(
        name=("name", "first"),
        connections=("ts", "size"),
        gap=("gap", "median"),
        gap_deviation=("gap", "std"),
        size_deviation=("orig_bytes", "std"),
        duration=("duration", "sum"),
    )
    dns = read("dns", ["id.orig_h", "query"]).drop_duplicates(["id.orig_h", "query"])
    dns["domain"] = dns["query"].astype(str).str.extract(r"([^.]+\.[^.]+)$")
    subdomains = dns.groupby(["id.orig_h", "domain"], observed=True).size()
    pairs["unevenness"] = pairs["gap_deviation"] / pairs["gap"]
    print(pairs[pairs["connections"] > 20].nsmallest(20, "unevenness"))
    print(pairs.nlargest(20, "duration"), subdomains.nlargest(20))
    return pairs


if __name__ == "__main__":
    {"parse": parse, "zat": zat}[sys.argv[1]](Path(sys.argv[2]))
