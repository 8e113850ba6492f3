"""Stored states of each format, and states that do not fit.

Each stored state was saved by `detect MODEL conn.log --state`, after the first `SAVED` rows of the
simulated `sweep`, with the stored model of format 1. Only the log's folder was changed in it.
"""

import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

MODEL = Path(__file__).parents[1] / "detector" / "format-1" / "auto.model"
STATES = Path(__file__).with_name("states")
SAVED, ROWS, HOSTS = 30, 70, 40


def sweep(rows):
    """One host tries port 23 of 40 others, and then goes round again."""
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state"
    names += " orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
    lines = (
        f"{1e9 + at} C{at} 10.0.0.1 {40_000 + at} 2001:db8::1:{at % HOSTS} "
        "23 tcp 0.5 S0 9 9999999 0 0"
        for at in range(rows)
    )
    return "#separator \\x09\n" + "\n".join([f"#fields {names}", *lines, ""]).replace(" ", "\t")


def edit_manifest(path, change):
    arrays = dict(np.load(path))
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)


@pytest.fixture
def detect(flowsieve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(rows, *options):
        Path("conn.log").write_text(sweep(rows))
        return flowsieve("detect", MODEL, "conn.log", *options)

    return run


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_state_carries_on_its_position_and_windows(detect, version):
    shutil.copy(STATES / f"format-{version}.state", "state")
    resumed = detect(ROWS, "--state", "state", "--format", "csv", "--all").out.splitlines()
    assert resumed[1:] == detect(ROWS, "--format", "csv", "--all").out.splitlines()[1 + SAVED :]
    assert len(resumed) == 1 + ROWS - SAVED


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_alert_goes_on_and_counts_no_host_twice(detect, version):
    shutil.copy(STATES / f"format-{version}.state", "state")
    detect(45, "--state", "state")
    last = json.loads(detect(ROWS, "--state", "state", "--format", "ecs").out.splitlines()[-1])
    whole = json.loads(detect(ROWS, "--format", "ecs").out)
    assert (last["flowsieve"]["records"], last["flowsieve"]["target_count"]) == (ROWS, HOSTS)
    assert last["flowsieve"]["targets"] == whole["flowsieve"]["targets"]
    for name in ("id", "start", "end", "risk_score"):
        assert last["event"][name] == whole["event"][name]
    assert last["event"]["reason"]


@pytest.mark.skipif(os.name != "posix", reason="modes")
def test_a_state_is_its_owner_s_alone(detect):
    Path("state").write_bytes((STATES / "format-1.state").read_bytes())
    Path("state").chmod(0o644)
    assert detect(ROWS, "--state", "state").status == 0
    assert stat.S_IMODE(Path("state").stat().st_mode) == 0o600


def setting(*keys, to):
    def change(part):
        for key in keys[:-1]:
            part = part[key]
        assert part[keys[-1]] != to
        part[keys[-1]] = to

    return lambda path: edit_manifest(path, change)


@pytest.mark.parametrize(
    ("version", "spoil", "message"),
    [
        (2, lambda path: os.truncate(path, 2_000), "damaged"),
        (2, lambda path: path.write_bytes(path.read_bytes().replace(b"), }", b"(, }")), "damaged"),
        (2, lambda path: path.write_text("my notes"), "not a flowsieve state"),
        (2, lambda path: shutil.copy(MODEL, path), "not a flowsieve state"),
        (2, setting("version", to=3), "Upgrade"),
        (2, setting("model", to="0"), "another model"),
        (2, setting("inputs", to=[{"no": 1}]), "damaged"),
        (1, setting("inputs", -1, "offset", to="12"), "damaged"),
        (2, setting("inputs", -1, "offset", to=-1), "damaged"),
        (2, setting("inputs", -1, "tail", to="€"), "damaged"),
        (2, setting("inputs", -1, "format", to="no such"), "damaged"),
        (2, setting("inputs", -1, "parser", "rows", to="30"), "damaged"),
        (2, setting("output", to=["out", "long", ""]), "damaged"),
        (1, setting("alerts", "open", "alerts", 0, "figures", "records", to="x"), "damaged"),
        (2, setting("alerts", "open", 0, "score", to="high"), "damaged"),
        (2, setting("alerts", "open", 0, "worst", "reasons", 0, "code", to="os.x"), "damaged"),
        (2, setting("alerts", "clock", to=[]), "damaged"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_left_alone(detect, version, spoil, message):
    state = Path(shutil.copy(STATES / f"format-{version}.state", "state"))
    spoil(state)
    before, run = state.read_bytes(), detect(ROWS, "--state", state)
    assert (run.status, state.read_bytes(), run.err.count("\n")) == (2, before, 1)
    assert message in run.err
