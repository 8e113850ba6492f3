"""`flowsieve hunt` as users run it, in a new process."""

import csv
import gzip
import io
import json
import shutil
import subprocess
import sys

import polars as pl
import pytest

import flowsieve as fs
from flowsieve.hunting.weights import WEIGHTS
from flowsieve.studies.simulate import write_zeek_log
from flowsieve.studies.simulated_office import INTRUDED, simulate_office, timer
from flowsieve.views.messages.hunting import MESSAGES

KEYS = [
    "id",
    "kind",
    "severity",
    "score",
    "host",
    "peers",
    "domains",
    "ports",
    "start",
    "end",
    "connections",
    "bytes_sent",
    "bytes_received",
    "reasons",
    "evidence",
    "techniques",
    "status",
]


def lines(done):
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


def test_every_format_holds_the_same_alerts(office, process, tmp_path):
    alerts = lines(process("hunt", office, "--format", "jsonl", "--threads", 1))
    assert sorted(alert["kind"] for alert in alerts) == [
        "beacon",
        "dns-tunnel",
        "lateral",
        "scan",
        "upload",
    ]
    assert all(list(alert) == KEYS for alert in alerts)
    scores, ids = [alert["score"] for alert in alerts], [alert["id"] for alert in alerts]
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([sum(alert["evidence"]["terms"].values()) for alert in alerts])
    assert [
        line["event"]["id"] for line in lines(process("hunt", office, "--format", "ecs"))
    ] == ids
    table = csv.DictReader(io.StringIO(process("hunt", office, "--format", "csv").out))
    assert [row["id"] for row in table] == ids
    frame = fs.hunt(office)
    assert (frame.columns, frame["id"].to_list()) == (KEYS, ids)
    for _ in range(2):  # The second run replaces the first's files.
        done = process("hunt", office, "-o", tmp_path / "alerts", "--report", tmp_path / "page")
        assert (done.status, done.out) == (0, "")
    assert all(id in (tmp_path / name).read_text() for id in ids for name in ("alerts", "page"))


def test_samples_lead_back_to_the_log(office, hunt):
    for alert in hunt(office):
        for sample in alert["evidence"]["samples"]:
            with open(sample["file"]) as log:  # noqa: PTH123
                rows = [line.split("\t") for line in log if not line.startswith("#")]
            assert rows[sample["row"] - 1][1:3] == [sample["uid"], alert["host"]]


def test_an_id_is_the_same_on_the_next_day(office, hunt):
    assert {a["id"] for a in hunt(simulate_office(day=1))} == {a["id"] for a in hunt(office)}


def test_every_term_has_its_sentence():
    assert WEIGHTS.keys() - MESSAGES.keys() == {"also"}


def test_logs_are_hunted_without_the_numerical_stack(office):
    script = "import sys, flowsieve; flowsieve.hunt(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, office], capture_output=True, text=True)
    assert "polars" in done.stdout.split()
    assert not {"numba", "sklearn", "scipy", "matplotlib"} & set(done.stdout.split())


def test_a_damaged_name_log_costs_only_its_names(office, process, tmp_path):
    folder = shutil.copytree(office, tmp_path / "logs")
    (folder / "dns.log.gz").write_bytes(gzip.compress((folder / "dns.log").read_bytes())[:50])
    (folder / "dns.log").unlink()
    done = process("hunt", folder, "--format", "jsonl")
    assert {"beacon", "lateral", "scan", "upload"} <= {alert["kind"] for alert in lines(done)}
    assert "dns.log.gz" in done.err


@pytest.mark.parametrize("content", ["", "Some notes.\nAnd more.\n", "a,b,label\n1,2,normal\n"])
def test_nothing_usable_is_an_error(process, tmp_path, content):
    (tmp_path / "conn.log").write_text(content)
    done = process("hunt", tmp_path)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_bad_options_and_empty_spans_are_refused(office, tmp_path):
    (tmp_path / "list").write_text("10.0.0.1\nnot a thing!\n")
    for options, cause in [
        ({"since": "2031-01-01"}, "No record lies between"),
        ({"local": "10.0.0.0/99"}, "--local"),
        ({"min_severity": "urgent"}, "severity"),
        ({"intel": tmp_path / "list"}, "line 2"),
    ]:
        with pytest.raises(fs.InputError, match=cause):
            fs.hunt(office, **options)


def test_names_stay_text(logs, process, tmp_path):
    name = "=cmd|\x1b[2J<script>alert(1)</script>{{7*7}}[red].example"
    logs.connect(timer(logs.random, 60), "10.0.1.5", "203.0.113.9", name=f"a.{name}")
    folder = logs.write(tmp_path / "logs")
    done = process("hunt", folder, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "{{7*7}}[red].example" in done.out
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\x1b" not in done.out + page
    (row,) = csv.DictReader(io.StringIO(process("hunt", folder, "--format", "csv").out))
    assert row["domains"].startswith("'=cmd")


@pytest.mark.parametrize("method", ["auto", "ehk-svm"])
def test_a_models_flags_come_in_as_evidence(process, tmp_path, method):
    def day(number):
        logs = simulate_office(number, intrusion=False)
        times = logs.random.uniform(0, 86_400, 150)
        logs.connect(
            times, INTRUDED, "203.0.113.77", 8_081, sent=31, received=31, seconds=9, state="RSTO"
        )
        return logs.tables()["conn"].filter(
            (pl.col("id.orig_h") < "10.0.1.19") & (pl.col("id.resp_p") != 53)
        )

    label = (
        pl.when(pl.col("id.resp_p") == 8_081).then(pl.lit("Malicious")).otherwise(pl.lit("Benign"))
    )
    fs.train(fs.read(day(0).with_columns(label=label)), method).save(tmp_path / "model")
    write_zeek_log(day(1), tmp_path / "conn.log")
    assert "203.0.113.77" not in fs.hunt(tmp_path / "conn.log")["peers"].explode()
    alerts = lines(
        process("hunt", tmp_path / "conn.log", "--model", tmp_path / "model", "--format", "jsonl")
    )
    (flagged,) = (alert for alert in alerts if alert["kind"] == "unusual")
    assert (flagged["host"], flagged["peers"]) == (INTRUDED, ["203.0.113.77"])
