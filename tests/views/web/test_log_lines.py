import gzip
import json
import os
import threading
from time import sleep

import pytest

import flowsieve as fs
from flowsieve.store.database import open_database
from flowsieve.store.log_lines import LineSearch
from flowsieve.studies.simulate import FIRST_DAY
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import timer
from tests.triage_site import stored_alerts


def find(store, budget=1 << 30):
    samples = [row for row in stored_alerts(store)[0].evidence["samples"] if row["file"]]
    with open_database(store) as database:
        search = LineSearch(database, budget)
    assert len(samples) > 1
    return samples, search.find(samples), search.gave_up


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A beacon's conn.log, which a store has read by a relative path."""
    logs = SimulatedLogs(FIRST_DAY)
    logs.connect(timer(logs.random, 3), "10.0.1.5", "203.0.113.9", 4444)
    logs.write(tmp_path / "logs")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        fs.hunt("logs", store="store")
    return tmp_path / "logs" / "conn.log"


def test_lines_are_found_from_any_folder_and_after_rotation(log, tmp_path):
    lines = log.read_text().splitlines()
    samples, found, _ = find(tmp_path / "store")
    assert [line.text for line in found] == [lines[line.number - 1] for line in found]
    assert [line.text.split("\t")[1] for line in found] == [row["uid"] for row in samples]
    rotated = log.with_name("conn.00:00:00-01:00:00.log.gz")
    rotated.write_bytes(gzip.compress(log.read_bytes(), 1))
    log.unlink()
    assert not any(find(tmp_path / "store")[1]), "the store has not recorded that path yet"
    fs.hunt(log.parent, store=tmp_path / "store")
    moved = find(tmp_path / "store")[1]
    assert [(line.path, line.text) for line in moved] == [(str(rotated), f.text) for f in found]


@pytest.mark.parametrize("change", ["uids", "addresses", "pipe", "folder", "damage"])
def test_a_file_that_changed_gives_no_line(log, tmp_path, change):
    text = log.read_text()
    log.unlink()
    {
        "uids": lambda: log.write_text(text.replace("Sim", "xSim")),
        "addresses": lambda: log.write_text(text.replace("10.0.1.5", "10.0.1.55")),
        "pipe": lambda: os.mkfifo(log),
        "folder": log.mkdir,
        "damage": lambda: log.write_bytes(b"\x1f\x8b" + text.encode()),
    }[change]()
    assert not any(find(tmp_path / "store")[1])


def test_the_search_stops_at_its_budget_and_leaves_no_thread(log, tmp_path):
    threads = threading.active_count()
    _, found, gave_up = find(tmp_path / "store", budget=1)
    assert gave_up and found[0] and not found[-1]
    for _ in range(100):
        sleep(0.05 * (threading.active_count() > threads))
    assert threading.active_count() <= threads


@pytest.mark.parametrize("kind", ["argus", "json"])
def test_without_a_uid_it_is_the_line_of_that_row(tmp_path, kind):
    times = [(minute // 60, minute % 60) for minute in range(1_440)]
    if kind == "argus":
        lines = ["StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos"]
        lines[0] += ",TotPkts,TotBytes,SrcBytes"
        lines += [
            f"2026/01/05 {h:02}:{m:02}:00.000000,0.5,tcp,10.0.1.5,{2000 + h * 60 + m},   ->,"
            "203.0.113.9,4444,FSPA_FSPA,0,0,10,2000,900"
            for h, m in times
        ]
    else:
        ends = {"id.orig_h": "10.0.1.5", "id.resp_h": "203.0.113.9", "id.resp_p": 4444}
        usual = {**ends, "proto": "tcp", "conn_state": "SF", "orig_bytes": 90, "resp_bytes": 90}
        lines = [
            json.dumps({"ts": f"2026-01-05T{h:02}:{m:02}:00Z", "id.orig_p": 2000 + m, **usual})
            for h, m in times
        ]
    (tmp_path / "conn.log").write_text("\n".join(lines) + "\n")
    fs.hunt(tmp_path / "conn.log", store=tmp_path / "store")
    samples, found, _ = find(tmp_path / "store")
    assert all(row["time"][11:19] in line.text for row, line in zip(samples, found, strict=True))
