"""`detect` with a state file, and as a real process that is stopped and killed."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import polars as pl
import pytest

import flowsieve as fs
from flowsieve.api.detection import watch
from flowsieve.store.state_file import StateFile

PER_RECORD = ("--format", "jsonl", "--all")
ID = re.compile(r'"id": "\w+"')


def verdicts(text):
    return [json.loads(line) | {"file": None} for line in text.splitlines()]


@pytest.fixture
def whole(site, flowsieve):
    return verdicts(flowsieve("detect", site.model, site.log, *PER_RECORD).out)


def append(path, *parts):
    with path.open("ab") as file:
        file.write(b"".join(parts))


def wait_for(condition, seconds=45):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_lines(path, count):
    wait_for(lambda: path.exists() and path.read_bytes().count(b"\n") >= count)


@contextmanager
def started(*arguments, **streams):
    command = [sys.executable, "-m", "flowsieve", "detect", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_log_followed_through_rotations_and_a_kill_gives_the_whole_file_s_verdicts(
    site, whole, tmp_path
):
    log, out, lines = tmp_path / "conn.log", tmp_path / "out.jsonl", site.lines
    command = site.model, log, *PER_RECORD, "--follow", "--state", tmp_path / "state", "-o", out
    append(log, site.header, *lines[:500], lines[500][:40])
    with started(*command):
        wait_for((tmp_path / "state").exists)
        append(log, lines[500][40:], *lines[501:900])
        log.rename(tmp_path / "conn.log.1")
        append(log, site.header, *lines[900:1300])
        wait_for_lines(out, 1300)
    append(out, b'{"file": "half a li')
    append(log, *lines[1300:1700])
    (tmp_path / "conn.log.1").rename(tmp_path / "conn.log.2")
    log.rename(tmp_path / "conn.log.1")
    append(log, site.header, *lines[1700:2000])
    with started(*command) as process:
        wait_for_lines(out, 2000)
        append(log, *lines[2000:2400])
        shutil.copy(log, tmp_path / "conn.log.old")
        os.truncate(log, 0)
        append(log, *lines[2400:])
        wait_for_lines(out, len(lines))
        process.terminate()
        errors = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 0
    assert "records read, 0 skipped" in errors
    assert "lost" not in errors
    assert verdicts(out.read_text()) == whole


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_an_open_pipe_gives_alerts_at_once_and_ctrl_c_closes_them(site, flowsieve, tmp_path):
    expected = flowsieve("detect", site.model, site.log, "--format", "ecs").out.splitlines()
    out = tmp_path / "out.json"
    with started(site.model, "-", "--format", "ecs", "-o", out, stdin=subprocess.PIPE) as process:
        process.stdin.write(site.log.read_bytes())
        process.stdin.flush()
        wait_for(lambda: out.exists() and len(set(ID.findall(out.read_text()))) == len(expected))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert latest(out.read_text().splitlines()) == latest(expected)


def latest(lines):
    documents = {(found := json.loads(line))["event"]["id"]: found for line in lines}
    return {
        name: (found["event"], found["flowsieve"]["records"]) for name, found in documents.items()
    }


@pytest.mark.parametrize("format", ["csv", "ecs"])
def test_runs_on_a_growing_file_add_up_to_one_run(site, flowsieve, tmp_path, format):
    log, out, content = tmp_path / "conn.log", tmp_path / "out", site.log.read_bytes()
    for size in (100, len(content) // 3, len(content) // 3, len(content) // 2, len(content)):
        append(log, content[log.stat().st_size if log.exists() else 0 : size])
        run = flowsieve(
            "detect", site.model, log, "--state", tmp_path / "state", "--format", format, "-o", out
        )
        assert run.status == 0
    view = latest if format == "ecs" else list
    expected = flowsieve("detect", site.model, log, "--format", format).out
    assert view(out.read_text().splitlines()) == view(expected.splitlines())


@pytest.mark.parametrize("as_folder", [False, True])
def test_state_carries_the_windows_from_one_archived_file_to_the_next(
    site, whole, flowsieve, tmp_path, as_folder
):
    (folder := tmp_path / "logs").mkdir()
    scores = []
    for start in (0, 1000, 1000, 2000):
        path = folder / f"conn.{start}.log.gz"
        path.write_bytes(gzip.compress(site.header + b"".join(site.lines[start : start + 1000])))
        run = flowsieve(
            "detect",
            site.model,
            folder if as_folder else path,
            *PER_RECORD,
            "--state",
            tmp_path / "state",
        )
        scores += [verdict["score"] for verdict in verdicts(run.out)]
    assert scores == [verdict["score"] for verdict in whole[:3000]]


def test_an_output_that_was_rotated_is_not_cut(site, flowsieve, tmp_path):
    out = tmp_path / "out"
    command = "detect", site.model, site.log, "--state", tmp_path / "state", "-o", out
    flowsieve(*command, "--format", "jsonl")
    assert "begun as jsonl" in flowsieve(*command, "--format", "csv").err
    out.write_text(other := out.read_text().splitlines(keepends=True)[0] * 5_000)
    assert "has changed" in flowsieve(*command, "--format", "jsonl").err
    assert out.read_text() == other


@pytest.mark.parametrize("format", ["table", "ecs", "csv"])
def test_live_output_is_kept_when_the_state_is_removed(site, flowsieve, tmp_path, format):
    state, out = tmp_path / "state", tmp_path / "out"
    command = "detect", site.model, site.log, "--state", state, "--format", format, "-o", out
    flowsieve(*command)
    before = out.read_text()
    state.unlink()
    assert flowsieve(*command).status == 0
    assert out.read_text() == before + (before.partition("\n")[2] if format == "csv" else before)


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_followed_folder_adds_to_its_output_and_keeps_its_state_to_itself(
    site, process, tmp_path
):
    (folder := tmp_path / "logs").mkdir()
    append(folder / "conn.1.log", site.header, *site.lines[:100])
    out, state = tmp_path / "out", tmp_path / "state"
    out.write_text(earlier := '{"file":"old","verdict":"attack","reasons":[]}\n')
    with started(site.model, folder, *PER_RECORD, "--follow", "--state", state, "-o", out) as first:
        wait_for_lines(out, 101)
        second = process("detect", site.model, folder, "--state", state)
        append(folder / "conn.2.log", site.header, *site.lines[100:150])
        wait_for_lines(out, 151)
        first.terminate()
        assert first.wait(30) == 0
    assert (second.status, second.out, second.err.count("\n")) == (2, "", 1)
    assert "in use by another run" in second.err
    assert (out.read_text().startswith(earlier), out.read_text().count("\n")) == (True, 151)


@pytest.mark.parametrize("format", ["csv", "ecs"])
@pytest.mark.parametrize("resumed", [False, True])
def test_a_full_disk_is_named_and_the_next_run_completes_the_output(
    site, flowsieve, tmp_path, monkeypatch, format, resumed
):
    log, out, state = tmp_path / "conn.log", tmp_path / "out", tmp_path / "state"
    command = "detect", site.model, log, "--format", format, "--state"
    append(log, site.header, *site.lines[:1000])
    if resumed:
        flowsieve(*command, state, "-o", out)
        flowsieve(*command, tmp_path / "spare", "-o", tmp_path / "expected")
    append(log, *site.lines[1000:])
    flowsieve(*command, tmp_path / "spare", "-o", tmp_path / "expected")
    expected = (tmp_path / "expected").read_bytes()
    room = (len(expected) + (out.stat().st_size if resumed else 0)) // 2
    with monkeypatch.context() as patch:
        # Under a limit on the size of files, the state would meet it first.
        patch.setattr(StateFile, "save", with_room(StateFile.save))
        with room_for(room):
            failed = flowsieve(*command, state, "-o", out)
    assert (failed.status, failed.err.splitlines()[-1].startswith(f"error: {out}: ")) == (1, True)
    assert out.read_bytes() == expected[:room]
    again = flowsieve(*command, state, "-o", out)
    assert (again.status, "repeated" in again.err, out.read_bytes()) == (0, False, expected)


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[1], before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def with_room(function):
    return room_for(None)(function)


def test_later_records_are_fitted_to_the_header_of_a_live_csv(site, flowsieve, tmp_path):
    (out := tmp_path / "out").write_text("file,row,verdict,score,uid,other\n")
    append(log := tmp_path / "conn.log", site.header, site.lines[0])
    flowsieve(
        "detect", site.model, log, "--format", "csv", "--all", "--state", tmp_path / "s", "-o", out
    )
    assert pl.read_csv(out).select("row", "uid", "other").rows() == [
        (1, site.table["uid"][0], None)
    ]


def test_lines_that_another_run_added_to_the_output_stay(site, flowsieve, tmp_path):
    log, out = tmp_path / "conn.log", tmp_path / "out"
    command = "detect", site.model, log, *PER_RECORD, "--state", tmp_path / "state", "-o", out
    append(log, site.header, *site.lines[:10])
    flowsieve(*command)
    append(out, b'{"file":"of another sensor"}\n')
    before = out.read_text()
    append(log, *site.lines[10:15])
    flowsieve(*command)
    assert (out.read_text().startswith(before), out.read_text().count("\n")) == (True, 16)


def test_every_ecs_line_survives_a_store_that_only_creates(site, flowsieve, tmp_path):
    """Data streams keep the first document of an id. The highest sequence is then the latest."""
    log, documents, command = tmp_path / "conn.log", {}, ("--format", "ecs", "--state")
    append(log, site.header)
    lines = []
    for start in range(0, len(site.lines), 1000):
        append(log, *site.lines[start : start + 1000])
        lines += flowsieve("detect", site.model, log, *command, tmp_path / "state").out.splitlines()
    for line in lines:
        documents.setdefault(json.loads(line)["flowsieve"]["line_id"], line)
    assert list(documents.values()) == lines
    in_sequence = sorted(set(lines), key=lambda line: json.loads(line)["event"]["sequence"])
    assert latest(in_sequence) == latest(lines)
    assert len(latest(lines)) < len(lines)


@pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")
def test_watch_gives_python_the_alerts_of_a_followed_log(site, tmp_path):
    log, stop, frames = tmp_path / "conn.log", threading.Event(), []
    append(log, site.header, *site.lines[:1500])
    for frame in watch(site.model, log, state=tmp_path / "state", stop=stop):
        frames.append(frame)
        stop.set()
    append(log, *site.lines[1500:])
    frames += watch(site.model, [log], state=tmp_path / "state", follow=False)
    last = pl.concat(frames).unique("id", keep="last").drop("status").sort("id")
    assert last.equals(fs.alerts(site.detector, log).sort("id"))


@pytest.mark.parametrize("rotated_to", ["logs/conn.log.1", "elsewhere.log"])
def test_a_log_rotated_out_of_its_folder_is_a_gap(site, flowsieve, tmp_path, rotated_to):
    (folder := tmp_path / "logs").mkdir()
    command = "detect", site.model, folder, "--state", tmp_path / "state"
    append(log := folder / "conn.log", site.header, *site.lines[:100])
    flowsieve(*command)
    log.rename(tmp_path / rotated_to)
    append(log, site.header, *site.lines[100:150])
    assert ("replaced after row 100" in flowsieve(*command).err) == (rotated_to == "elsewhere.log")
    assert "replaced" not in flowsieve(*command).err
