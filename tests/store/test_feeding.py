"""However the logs arrive, the store is that of one clean run."""

import gzip
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

import flowsieve as fs
from flowsieve.readers import glances
from flowsieve.store import summary_files
from flowsieve.store.database import open_database
from flowsieve.store.positions import read_positions
from flowsieve.studies.simulate import DAY, FIRST_DAY
from flowsieve.studies.simulated_logs import SimulatedLogs
from tests.store_site import HOUR, INTRUDED, beacon, contents, hunt, quiet_day, sql, write_hour


@pytest.fixture(scope="module")
def tables():
    logs = beacon(quiet_day(), name="c2.example")
    logs.connect(2 * HOUR, "10.0.0.6", "203.0.113.6", 4444, seconds=20 * HOUR)
    return logs.tables()


@pytest.fixture(scope="module")
def clean(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    for hour in range(24):
        write_hour(tables, hour, folder / "logs")
    assert [alert["kind"] for alert in hunt(folder / "logs", folder / "store")] == [
        "beacon",
        "long-connection",
    ]
    return folder, contents(folder / "store")


def test_the_alerts_are_those_of_a_hunt_with_no_store(clean):
    stored, plain = hunt(None, clean[0] / "store"), hunt(clean[0] / "logs", None)
    for alert in stored:
        assert all(row["uid"] and row["file"] for row in alert["evidence"]["samples"])
    for alert in (*stored, *plain):
        del alert["evidence"]["samples"]
    assert stored == plain


@pytest.mark.parametrize("most_rows", [50_000, 100])
def test_hours_in_any_order(tables, clean, tmp_path, monkeypatch, most_rows):
    monkeypatch.setattr(summary_files, "MOST_DAY_ROWS", most_rows)
    hours = random.Random(0).sample(range(24), 24)
    for start in range(0, 24, 6):
        for hour in hours[start : start + 6]:
            write_hour(tables, hour, tmp_path / "logs")
        hunt(tmp_path / "logs", tmp_path / "store")
    assert contents(tmp_path / "store") == clean[1]
    files = list((tmp_path / "store/summaries/channels").iterdir())
    assert len(files) == (1 if most_rows > 100 else 6)


def test_fed_again_renamed_and_compressed(clean, tmp_path):
    logs, store = shutil.copytree(clean[0] / "logs", tmp_path / "logs"), tmp_path / "store"
    hunt(sorted(logs.glob("*.0[0-5].log")), store)
    hunt(logs, store)
    hunt(shutil.copytree(logs, tmp_path / "copy"), store)
    hunt(shutil.copy(logs / "conn.03.log", tmp_path / "other.txt"), store)
    for file in list(logs.iterdir()):
        file.with_suffix(".log.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    hunt(logs, store)
    hunt([logs / "dns.07.log.gz", logs, tmp_path / "copy"], store)
    assert contents(store) == clean[1]


def test_a_log_that_grows_by_half_lines(tables, clean, tmp_path):
    whole = beacon(quiet_day(), name="c2.example")
    whole.connect(2 * HOUR, "10.0.0.6", "203.0.113.6", 4444, seconds=20 * HOUR)
    texts = {file: file.read_bytes() for file in whole.write(tmp_path / "logs").iterdir()}
    for file, text in texts.items():
        file.write_bytes(text[: text.index(b"\n", len(text) // 2) - 3])
    with pytest.warns(fs.InputWarning, match="no end yet"):
        hunt(tmp_path / "logs", tmp_path / "store")
    for file, text in texts.items():
        file.write_bytes(text)
    hunt(tmp_path / "logs", tmp_path / "store")
    assert contents(tmp_path / "store") == clean[1]


# Commits often, and dies at the given one of its writes, renames, removals and statements.
KILLED = """
import os, signal, sqlite3, sys
from flowsieve.cli.app import run
from flowsieve.hunting import pipeline
from flowsieve.store import site
site.COMMIT_BYTES, pipeline.BATCH_ROWS, left = 0, 1_000, int(sys.argv[1])

def step(*_):
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

def connect(*arguments, real=sqlite3.connect, **options):
    connection = real(*arguments, **options)
    connection.set_trace_callback(lambda text: text.startswith("SELECT") or step())
    return connection

sqlite3.connect = connect
sys.addaudithook(lambda event, _: event in ("os.rename", "os.remove", "os.mkdir") and step())
sys.exit(run(sys.argv[2:]))
"""


def test_killed_at_random_moments(clean, tmp_path):
    line = ["hunt", clean[0] / "logs", "--store", tmp_path / "store"]
    for steps in (6, *random.Random(1).sample(range(25, 75), 4)):
        done = subprocess.run([sys.executable, "-c", KILLED, str(steps), *line])
        assert done.returncode == -signal.SIGKILL
    assert sql(tmp_path / "store", "SELECT * FROM hours")
    hunt(clean[0] / "logs", tmp_path / "store")
    assert contents(tmp_path / "store") == clean[1]
    kept = list((tmp_path / "store/summaries").glob("*/*"))
    assert len(kept) == len(sql(tmp_path / "store", "SELECT * FROM files"))


def test_wild_timestamps_move_nothing(flowsieve, tmp_path):
    logs, store = tmp_path / "logs", tmp_path / "store"
    beacon(quiet_day()).write(logs / "0")
    before = hunt(logs, store, keep="2d")
    wild = SimulatedLogs(FIRST_DAY)
    wild.connect(
        [DAY + 20 * HOUR, 90 * DAY, 90 * DAY + 5, 4_000 * DAY, -FIRST_DAY + 9_000],
        "10.0.0.9",
        "198.51.100.1",
    )
    wild.write(logs / "wild")
    done = flowsieve("hunt", logs, "--store", store)
    assert "In the 24 hours to 2026-01-06 00:00 UTC" in done.err
    assert "Left out 1 record from before" in done.err
    assert "Not weighed: 3 records" in done.err
    assert hunt(None, store) == before


def test_a_few_records_after_a_quiet_night_are_weighed(tmp_path):
    logs = quiet_day()
    logs.connect(DAY + 5 * HOUR, INTRUDED, "203.0.113.5", sent=3e9, seconds=400)
    assert [alert["kind"] for alert in hunt(logs.write(tmp_path / "logs"), tmp_path / "s")] == [
        "upload"
    ]


def test_keep_forgets_and_nothing_comes_back(tmp_path, monkeypatch):
    logs, store = tmp_path / "logs", tmp_path / "store"
    for day in range(5):
        beacon(quiet_day(day), peer=f"203.0.113.{day + 1}").write(logs / str(day))
        (logs / str(day) / "notes.txt").write_text("no log")
        hunt(logs, store, keep="2d" if day == 0 else None)
    kept = contents(store)
    assert min(kept["hours"]) * HOUR == FIRST_DAY + 3 * DAY
    assert {target for host, target, *_ in kept["contacts"] if host == INTRUDED} == {
        "203.0.113.4",
        "203.0.113.5",
    }
    assert len(sql(store, "SELECT * FROM alerts")) == 2
    assert len(list(store.glob("summaries/channels/*"))) == 2
    with open_database(store) as database:
        assert len(read_positions(database)["bookmarks"]) == 2 * 3
    with monkeypatch.context() as patched:
        patched.setattr(glances, "_examine", None)  # No file is opened again.
        hunt(logs, store, keep="30d")
    with pytest.warns(fs.InputWarning, match="Left out"):
        hunt(shutil.move(logs / "0", tmp_path / "again"), store, keep="2d")
    assert contents(store) == kept


def test_a_run_on_current_finds_what_was_archived_since(tables, clean, tmp_path):
    current, archive = tmp_path / "current", tmp_path / "2026-01-05"
    archive.mkdir()
    for hour in range(24):
        write_hour(tables, hour, current, "{log}.log")
        texts = {file: file.read_bytes() for file in current.iterdir()}
        if hour in (0, 1, 9):
            for file, text in texts.items():
                file.write_bytes(text[: text.index(b"\n", len(text) // 2) + 1])
            hunt(current, tmp_path / "store")
        if hour < 23:
            for file, text in texts.items():
                name = f"{file.stem}.{hour:02}:00:00-{hour + 1:02}:00:00.log.gz"
                (archive / name).write_bytes(gzip.compress(text))
                file.unlink()
    hunt(current, tmp_path / "store")
    assert contents(tmp_path / "store") == clean[1]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_following_through_rotation_and_silence(flowsieve, tmp_path):
    spool, archive, store = tmp_path / "spool", tmp_path / "logs/2026-01-05", tmp_path / "store"
    archive.mkdir(parents=True)
    whole = beacon(quiet_day()).write(tmp_path / "whole") / "conn.log"
    lines = whole.read_bytes().splitlines(True)
    header, rows = lines[:7], lines[7:]
    spool.mkdir()
    (current := tmp_path / "logs/current").symlink_to(spool)
    output, errors = tmp_path / "alerts.jsonl", tmp_path / "errors"

    def stored():
        return sql(store, "SELECT sum(records) FROM hours")[0][0]

    line = [current, "--store", store, "--follow", "--silence", "2s", "--format", "jsonl"]
    command = [sys.executable, "-m", "flowsieve", "hunt", *line, "-o", output]
    with errors.open("w") as stream, subprocess.Popen(command, stderr=stream) as follower:
        try:
            wait_for(lambda: "is the sensor running?" in errors.read_text())
            (spool / "conn.log").write_bytes(b"".join(header + rows[:30]))
            wait_for(lambda: stored() == 30)
            second = flowsieve("hunt", whole, "--store", store)
            assert (second.status, "Another hunt" in second.err) == (2, True)
            third = flowsieve("hunt", whole, "--store", tmp_path / "s", "--follow", "-o", output)
            assert (third.status, "Another run is writing" in third.err) == (2, True)
            # The old log is out of sight for a while, as with zeek-archiver's queue.
            (spool / "conn.log").unlink()
            (spool / "conn.log").write_bytes(b"".join(header + rows[700:]))
            wait_for(lambda: stored() == len(rows) - 670)
            packed = gzip.compress(b"".join(header + rows[:700]))
            (archive / ".part").write_bytes(packed)
            (archive / ".part").rename(archive / "conn.00:00:00-01:00:00.log.gz")
            wait_for(lambda: stored() == len(rows) and INTRUDED in output.read_text())
        finally:
            follower.terminate()
    assert follower.returncode == 0
    assert len(output.read_text().splitlines()) == 1
    assert "has new records again" in errors.read_text()
    assert "replaced" not in errors.read_text()
    hunt(whole, tmp_path / "clean")
    assert contents(store)["channels"] == contents(tmp_path / "clean")["channels"]
