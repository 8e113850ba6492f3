"""`detect` with a state file, and as a real process that is stopped and killed."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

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


def edit_manifest(path, **changes):
    arrays = dict(np.load(path))
    manifest = json.loads(arrays["manifest"].tobytes()) | changes
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: os.truncate(path, 2_000), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"), }", b"(, }")), "damaged"),
        (lambda path: path.write_text("my notes"), "not a flowsieve state"),
        (lambda path: edit_manifest(path, inputs=[{"no": 1}]), "damaged"),
        (lambda path: edit_manifest(path, version=3), "Upgrade"),
        (lambda path: edit_manifest(path, model="0"), "another model"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_left_alone(
    site, flowsieve, tmp_path, spoil, message
):
    state = tmp_path / "state"
    flowsieve("detect", site.model, site.log, "--state", state)
    spoil(state)
    before, run = state.read_bytes(), flowsieve("detect", site.model, site.log, "--state", state)
    assert (run.status, state.read_bytes()) == (2, before)
    assert message in run.err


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
