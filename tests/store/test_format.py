"""A store that an earlier release wrote opens whole. Its traffic is simulated.

`python -m tests.store.test_format FOLDER` wrote the fixture, which must never be written again.
"""

import json
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

import flowsieve as fs
from flowsieve.hunting.summary import TABLES
from flowsieve.store import outbox
from flowsieve.store.alerts import find_alert, from_json, to_json
from flowsieve.store.database import open_database
from flowsieve.store.marks import all_marks
from flowsieve.store.summaries import Summaries
from flowsieve.studies.simulate import DAY, FIRST_DAY
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.views.hunt.records import reasons_of
from tests.store_site import HOUR, INTRUDED, beacon, hunt, sql

FIXTURE = Path(__file__).parent / "format-1"
SIGNATURE = {
    "timestamp": "2026-01-06T03:00:00.000000+0000",
    "flow_id": 1,
    "event_type": "alert",
    "src_ip": "10.0.0.8",
    "src_port": 50_000,
    "dest_ip": "203.0.113.8",
    "dest_port": 80,
    "proto": "TCP",
    "alert": {"signature": "Simulated check-in", "severity": 1},
}


def write_fixture(folder):
    for day in range(2):
        logs = SimulatedLogs(FIRST_DAY + day * DAY, day)
        beacon(logs, every=HOUR, name="c2.example")
        beacon(logs, "10.0.0.6", "203.0.113.6", every=HOUR)
        logs.connect(HOUR, "10.0.0.7", "203.0.113.7", 4444, seconds=20 * HOUR)
        logs.write(folder / f"logs/{day}")
    (folder / "logs/eve.json").write_text(json.dumps(SIGNATURE) + "\n")
    alerts = {alert["host"]: alert["id"] for alert in hunt(folder / "logs", folder / "store")}
    fs.mark(folder / "store", alerts[INTRUDED], "malicious", note="simulated", domain=True)
    fs.mark(folder / "store", alerts["10.0.0.6"], "harmless", duration="9999w", all_hosts=True)
    with open_database(folder / "store") as database:
        waiting = find_alert(database, alerts["10.0.0.7"])
        outbox.enqueue(database, ["receiver"], {waiting.id: to_json(waiting)})


@pytest.fixture
def site(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "site")


def test_everything_in_it_is_read(site):
    with open_database(site / "store") as database:
        summaries = Summaries(database)
        totals = dict.fromkeys(TABLES, 0)
        for part in summaries.between(0, 1 << 30):
            for name, rows in part.items():
                assert rows.schema == TABLES[name].schema
                counted = rows.select(pl.col("^(connections|requests|closed)$"))
                totals[name] += counted.sum().item()
        assert totals == {
            "channels": 2 * (3 * 24 + 1),
            "sessions": 2,
            "names": 48,
            "lookups": 48,
            "answers": 48,
            "signatures": 1,
            "flagged": 0,
        }
        assert summaries.contacts()["first"].min() == FIRST_DAY * 1000
        assert [(mark.status, mark.host, mark.note) for mark in all_marks(database)] == [
            ("malicious", INTRUDED, "simulated"),
            ("harmless", None, ""),
        ]
        (waiting,) = outbox.waiting(database, "receiver").values()
    bodies = sql(site / "store", "SELECT body FROM alerts UNION ALL SELECT body FROM marks")
    assert len(bodies) == 4 + 2
    assert all(reasons_of(from_json(body)) for (body,) in (*bodies, (waiting,)))


@pytest.mark.parametrize("only_marks", [False, True])
def test_it_carries_on_with_its_marks_and_ids(flowsieve, site, only_marks):
    store = site / "store"
    ids = sql(store, "SELECT id, status FROM alerts ORDER BY id")
    if only_marks:
        shutil.rmtree(store / "summaries")
        (store / "site.db").unlink()
    done = flowsieve("hunt", site / "logs", "--store", store)
    assert ("Added" in done.err, "1 marked harmless" in done.err) == (only_marks, True)
    assert sql(store, "SELECT id, status FROM alerts ORDER BY id") == ids


if __name__ == "__main__":
    write_fixture(Path(sys.argv[1]))
