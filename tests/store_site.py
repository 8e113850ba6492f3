"""Simulated logs for a store, and ways to look into one."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

import flowsieve as fs
from flowsieve.hunting.summary import TABLES
from flowsieve.store.database import open_database
from flowsieve.store.summaries import Summaries
from flowsieve.studies.simulate import DAY, FIRST_DAY, write_zeek_log
from flowsieve.studies.simulated_logs import SimulatedLogs

HOUR = 3_600
INTRUDED, SERVER = "10.0.0.5", "203.0.113.5"


def quiet_day(day=0):
    """One desk that browses at random, all day."""
    logs = SimulatedLogs(FIRST_DAY + day * DAY, abs(day))
    times = np.sort(logs.random.uniform(1, DAY - 1, 600))
    sites = logs.random.integers(1, 9, len(times))
    names, peers = [f"www.site{n}.example" for n in sites], [f"198.51.100.{n}" for n in sites]
    logs.connect(times, "10.0.0.9", peers, name=names)
    return logs


def beacon(logs, host=INTRUDED, peer=SERVER, every=300, **options):
    logs.connect(np.arange(100, DAY, every), host, peer, **options)
    return logs


def hunt(logs, store, **options):
    """The alerts, as dicts."""
    rows = fs.hunt(logs, store, **options).to_dicts()
    return [row | {"evidence": json.loads(row["evidence"])} for row in rows]


def write_hour(tables, hour, folder, name="{log}.{hour:02}.log"):
    """The logs of one hour of a day, as Zeek rotates them."""
    folder.mkdir(parents=True, exist_ok=True)
    for log, table in tables.items():
        if (rows := table.filter(pl.col("ts") % DAY // HOUR == hour)).height:
            write_zeek_log(rows, folder / name.format(log=log, hour=hour), log)


def sql(store, query):
    with closing(sqlite3.connect(store / "site.db")) as database:
        return database.execute(query).fetchall()


def contents(store):
    """All that a store knows, but for the names of the logs."""
    with open_database(store) as database:
        summaries = Summaries(database)
        tables = {"contacts": [summaries.contacts()]}
        for part in summaries.between(0, 1 << 30):
            for name, rows in part.items():
                tables.setdefault(name, []).append(TABLES[name].tidy(rows))
        found = {
            name: sorted(pl.concat(parts).drop("file", "row", strict=False).rows(), key=repr)
            for name, parts in tables.items()
        }
        found["hours"] = summaries.hours()
    query = "SELECT id, score, start, end, status FROM alerts WHERE is_current ORDER BY id"
    return found | {"alerts": sql(store, query)}
