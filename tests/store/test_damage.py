"""A full disk or a damaged file is one clear line, and costs no mark."""

import os
import shutil
import stat

import pytest

import flowsieve as fs
from flowsieve.store.database import open_database
from flowsieve.store.summaries import Summaries
from tests.cli.test_full_disk import room_for
from tests.store_site import beacon, contents, hunt, quiet_day, sql

MARKS = "SELECT alert, status, note FROM marks"


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder, umask = tmp_path_factory.mktemp("marked"), os.umask(0)
    try:
        (alert,) = hunt(beacon(quiet_day()).write(folder / "logs"), folder / "store")
        fs.mark(folder / "store", alert["id"], "harmless", note="the backup agent")
    finally:
        os.umask(umask)
    return folder / "logs", folder / "store", [(alert["id"], "harmless", "the backup agent")]


@pytest.fixture
def site(marked, tmp_path):
    return marked[0], shutil.copytree(marked[1], tmp_path / "store"), marked[2]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x10
    path.write_bytes(content)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def test_everything_is_its_owners_alone(marked):
    with open_database(marked[1]):
        files = [marked[1], *marked[1].rglob("*")]
        assert {"site.db-wal", "marks.jsonl", "writer.lock"} <= {file.name for file in files}
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600, 0o700}


@pytest.mark.parametrize("damage", [flip, halve, os.unlink])
def test_any_damaged_summary(flowsieve, site, damage):
    logs, store, marks = site
    for file in store.glob("summaries/*/*"):
        content = file.read_bytes()
        damage(file)
        done = flowsieve("hunt", logs, "--store", store)
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
        assert f"is damaged: {file.relative_to(store)}" in done.err
        file.write_bytes(content)
    shutil.rmtree(store / "summaries")
    assert "1 marked harmless" in flowsieve("hunt", logs, "--store", store).err
    assert sql(store, MARKS) == marks


@pytest.mark.parametrize(
    "damage",
    [halve, os.unlink, lambda path: path.write_text(""), lambda path: path.write_text("x" * 999)],
)
def test_a_damaged_database_and_the_advice_given(flowsieve, site, damage):
    logs, store, marks = site
    damage(store / "site.db")
    for line in (("hunt", logs, "--store", store), ("mark", store, marks[0][0], "open")):
        done = flowsieve(*line)
        assert (done.status, done.err.count("\n"), "is damaged" in done.err) == (2, 1, True)
    shutil.rmtree(store / "summaries")
    for file in store.glob("site.db*"):
        file.unlink()
    assert "1 marked harmless" in flowsieve("hunt", logs, "--store", store).err
    assert sql(store, MARKS) == marks


def test_either_copy_of_the_marks_mends_the_other(site):
    _, store, marks = site
    copy, database = store / "marks.jsonl", store / "site.db"
    whole = copy.read_bytes()
    flip(copy)
    assert (hunt(None, store), copy.read_bytes()) == ([], whole)
    database.write_bytes(database.read_bytes().replace(b"backup agent", b"b4ckup agent"))
    assert sql(store, MARKS) != marks
    assert (hunt(None, store), sql(store, MARKS)) == ([], marks)


@pytest.mark.parametrize("room", [0, 33_000])
def test_a_full_disk(flowsieve, site, tmp_path, room):
    (_, store, marks), logs = site, quiet_day(1)
    logs.connect(
        logs.random.uniform(1, 86_000, 9_000),
        "10.0.0.9",
        [f"198.51.100.{n % 50}" for n in range(9_000)],
    )
    more, before = logs.write(tmp_path / "more"), contents(store)
    with room_for(room):
        hunted = flowsieve("hunt", more, "--store", store)
        noted = flowsieve("mark", store, marks[0][0], "malicious", "--note", "é" * 9_000)
    for done in (hunted, noted):
        assert (done.status, done.err.count("\n"), str(store) in done.err) == (1, 1, True)
    assert hunt(None, store) == []
    assert (contents(store), sql(store, MARKS)) == (before, marks)
    hunt(more, store)
    assert len(contents(store)["hours"]) == 48


def test_a_reader_outlives_the_files_that_a_hunt_replaces(site, tmp_path):
    _, store, _ = site
    late = beacon(quiet_day(), "10.0.0.77").write(tmp_path / "late") / "conn.log"
    with open_database(store) as database:
        summaries, stale = Summaries(database), []
        stale.append(summaries._listed("channels", 0, 1 << 30))
        hunt(late, store)
        listed = summaries._listed
        summaries._listed = lambda *span: stale.pop() if stale else listed(*span)
        (part,) = summaries.between(0, 1 << 30, ("channels",))
    assert "10.0.0.77" in part["channels"]["host"]


def test_what_is_refused(flowsieve, site, tmp_path):
    logs, store, _ = site
    for line, message in (
        (("hunt", logs, "--store", logs / "inside"), "Put it elsewhere"),
        (("hunt", logs, "--store", tmp_path), "holds other things"),
        (("hunt", "--store", tmp_path / "none"), "is not a store"),
        (("hunt", "-", "--store", store), "not a pipe"),
        (("hunt", logs, "--store", store, "--keep", "30"), "such as 30d"),
        (("mark", store, "ffffff", "harmless"), "has no alert"),
    ):
        done = flowsieve(*line)
        assert (done.status, message in done.err) == (2, True), done.err
    sql(store, "PRAGMA user_version = 2")
    assert "Upgrade flowsieve" in flowsieve("hunt", "--store", store).err
