"""The `detect` command on finished files."""

import csv
import gzip
import io
import json
import os
import re
import sys
from functools import cache

import dpkt
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import flowsieve as fs
from flowsieve.studies.simulate import write_zeek_log


def per_record(flowsieve, *arguments):
    run = flowsieve("detect", *arguments, "--format", "jsonl", "--all")
    assert run.status == 0, run.err
    return pl.read_ndjson(run.out.encode(), infer_schema_length=None)


def test_the_table_lists_the_worst_first_and_the_run_ends_with_counts(site, flowsieve):
    run, verdicts = (
        flowsieve("detect", site.model, site.log),
        per_record(flowsieve, site.model, site.log),
    )
    flagged = (verdicts["verdict"] == "attack").sum()
    assert run.out.splitlines()[1].split()[0] == f"{verdicts['score'].max():.2f}"
    assert "usually" in run.out
    counts = f"{len(site.lines):,} records read, 0 skipped, {flagged:,} flagged and grouped into"
    assert run.err.splitlines()[-1].startswith(counts)


def test_csv_has_the_flagged_records_in_order(site, flowsieve):
    flagged = per_record(flowsieve, site.model, site.log).filter(verdict="attack")
    rows = list(
        csv.DictReader(
            io.StringIO(flowsieve("detect", site.model, site.log, "--format", "csv").out)
        )
    )
    assert [row["uid"] for row in rows] == flagged["uid"].to_list()
    assert rows[0]["reasons"] == "; ".join(flagged["reasons"][0])


def test_a_larger_budget_flags_more(site, flowsieve):
    usual, loose = (
        (per_record(flowsieve, site.model, site.log, *more)["verdict"] == "attack").sum()
        for more in ((), ("--false-alarms", 0.2))
    )
    assert loose > usual


def test_since_and_until_change_no_score(site, flowsieve):
    whole = per_record(flowsieve, site.model, site.log)
    since, until = (int(whole["ts"].quantile(share)) for share in (0.4, 0.8))
    part = per_record(flowsieve, site.model, site.log, "--since", since, "--until", until)
    assert part.equals(whole.filter(pl.col("ts").is_between(since, until, closed="left")))


def test_the_allow_list_silences_counts_and_changes_no_score(site, flowsieve, tmp_path):
    (allow := tmp_path / "allow").write_text("from 203.0.113.0/24\n")
    whole = per_record(flowsieve, site.model, site.log)
    allowed = per_record(flowsieve, site.model, site.log, "--allow", allow)
    silenced = whole["id.orig_h"].str.starts_with("203.") & (whole["verdict"] == "attack")
    assert allowed["score"].equals(whole["score"])
    assert (allowed["verdict"] != whole["verdict"]).equals(silenced)
    run = flowsieve("detect", site.model, site.log, "--allow", allow)
    assert f"{silenced.sum():,} more silenced" in run.err
    assert silenced.any()
    assert "203.0.113" not in run.out


def test_a_damaged_row_is_unscored_in_its_place(site, flowsieve, tmp_path):
    (log := tmp_path / "conn.log").write_bytes(
        b"".join([site.header, *site.lines[:2], b"cut\n", *site.lines[2:9]])
    )
    verdicts = per_record(flowsieve, site.model, log)
    assert verdicts["row"].to_list() == list(range(1, 11))
    assert verdicts.filter(verdict="unscored")["row"].to_list() == [3]


def lone_attack(site, tmp_path, **columns):
    record = site.table.head(1).with_columns(
        orig_pkts=10**8,
        orig_ip_bytes=10**12,
        **{name: pl.lit(value) for name, value in columns.items()},
    )
    write_zeek_log(record, tmp_path / "conn.log")
    return tmp_path / "conn.log"


def test_ecs_has_the_standard_fields(site, flowsieve, tmp_path):
    flow = {
        "id.orig_h": "128.232.110.120",
        "id.orig_p": 34855,
        "id.resp_h": "66.35.250.204",
        "id.resp_p": 80,
    }
    log = lone_attack(site, tmp_path, ts=86_400.5, duration=2.0, proto="tcp", **flow)
    alert = json.loads(flowsieve("detect", site.model, log, "--format", "ecs").out)
    assert alert["network"] == {
        "transport": "tcp",
        "community_id": "1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
    }
    assert alert["source"] == {"ip": "128.232.110.120", "port": 34855}
    assert alert["destination"] == {"ip": "66.35.250.204", "port": 80}
    event = alert["event"]
    assert alert["@timestamp"] == event["start"] == "1970-01-02T00:00:00.500Z"
    assert event["end"] == "1970-01-02T00:00:02.500Z"
    assert (event["kind"], event["category"]) == ("alert", ["intrusion_detection"])
    assert "sent" in event["reason"]


def test_log_text_stays_text(site, flowsieve, tmp_path):
    log = lone_attack(site, tmp_path, **{"id.orig_h": "=\x1b[2J[red]x"})
    table, cells, ecs = (
        flowsieve("detect", site.model, log, "--format", format).out
        for format in ("table", "csv", "ecs")
    )
    assert "\x1b" not in table + cells + ecs
    assert "[red]x" in table
    assert ",'=" in cells
    assert "ip" not in json.loads(ecs)["source"]


def test_the_report_shows_alerts_and_hosts(site, flowsieve, tmp_path):
    assert flowsieve("detect", site.model, site.log, "--report", tmp_path / "r.html").status == 0
    page = (tmp_path / "r.html").read_text()
    assert all(
        text in page for text in ("Records over time", "usually", "203.0.113.", "The sources")
    )
    assert re.search(r"worst: day.log row [\d,]+, 203\.0\.113\.\d+ → ", page)


def test_bad_usage_costs_no_file(site, flowsieve, tmp_path):
    (out := tmp_path / "out").write_text("No alerts.\n")
    for arguments in (
        (out, "-o", out),
        (site.log, "--all", "-o", out),
        (site.log, "--state", out, "-o", out),
        (site.log, tmp_path / "missing", "-o", out),
        (tmp_path / "missing", "--follow", "-o", out),
        (site.model, "--follow", "-o", out),
    ):
        assert flowsieve("detect", site.model, *arguments).status == 2
    assert out.read_text() == "No alerts.\n"


def test_a_capture_and_its_extracted_table_get_the_same_scores(site, flowsieve, tmp_path):
    """The capture is of a simulated scan, and every third port refuses."""
    scanner, victim = bytes([203, 0, 113, 9]), bytes([10, 0, 0, 10])

    def packet(source, target, **fields):
        ip = dpkt.ip.IP(src=source, dst=target, p=6, data=dpkt.tcp.TCP(**fields))
        return bytes(dpkt.ethernet.Ethernet(data=ip))

    with (capture := tmp_path / "scan.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for port in range(1, 1_001):
            time = 1.7e9 + port * 0.0371
            writer.writepkt(packet(scanner, victim, sport=40_000, dport=port, flags=2), time)
            if port % 3 == 0:
                writer.writepkt(
                    packet(victim, scanner, sport=port, dport=40_000, flags=20), time + 0.001
                )
    expected = per_record(flowsieve, site.model, capture)
    assert len(expected) == 1_000
    for table in (tmp_path / "scan.csv", tmp_path / "scan.parquet"):
        assert flowsieve("extract", capture, "-o", table).status == 0
        assert per_record(flowsieve, site.model, table)["score"].equals(expected["score"])
    (alert,) = flowsieve("detect", site.model, capture, "--format", "ecs").out.splitlines()
    assert json.loads(alert)["flowsieve"]["port_count"] > 990


@pytest.fixture(scope="module")
def model_of(data, tmp_path_factory):
    def trained(name, rows=None):
        records, path = fs.read(data / name), tmp_path_factory.mktemp("model") / "model"
        fs.train(records.take(np.arange(rows)) if rows else records).save(path)
        return path

    return cache(trained)


CAPTURE_008 = "ctu-zeek/008-zeek-mixed.conn.log.labeled.gz"


def test_a_model_of_one_capture_detects_on_another(data, model_of, flowsieve):
    other = data / "ctu-zeek/010-zeek-mixed.conn.log.labeled.gz"
    verdicts, records = per_record(flowsieve, model_of(CAPTURE_008), other), fs.read(other)
    assert (verdicts["verdict"].filter(records.is_attack) == "attack").mean() > 0.9
    # Another host's normal traffic is often flagged too, but the attacks must rank above it.
    known = records.is_labelled
    assert roc_auc_score(records.is_attack[known], verdicts["score"].filter(known)) > 0.9


@pytest.mark.parametrize(
    "name",
    ["suricata/eve.json.gz", "argus/test2.binetflow.gz", "pcap/wikipedia-http-dns/wikipedia.pcap"],
)
def test_a_zeek_model_runs_on_other_sensors_with_a_warning(data, model_of, flowsieve, name):
    verdicts = per_record(flowsieve, model_of(CAPTURE_008), data / name)
    assert verdicts["score"].is_finite().sum() == len(fs.read(data / name))
    assert "Sensors cut and count" in flowsieve("detect", model_of(CAPTURE_008), data / name).err


def test_a_kyoto_model_runs_on_a_log_with_a_warning(site, model_of, flowsieve):
    run = flowsieve("detect", model_of("kyoto/20061101.txt.gz"), site.log)
    assert run.status == 0
    assert "old benchmarks" in run.err


def test_a_kdd_model_names_what_a_log_lacks_and_groups_its_own_records(
    site, data, model_of, flowsieve
):
    model = model_of("nsl-kdd/KDDTest-21.txt.gz", 2_000)
    refusal = flowsieve("detect", model, site.log)
    assert refusal.status == 2
    assert "num_failed_logins" in refusal.err
    assert "srv_count" not in refusal.err
    run = flowsieve("detect", model, data / "nsl-kdd/KDDTest-21.txt.gz", "--format", "ecs")
    alerts = [json.loads(line) for line in run.out.splitlines()]
    assert 1 < len({alert["event"]["id"] for alert in alerts}) == len(alerts) < 200
    assert any("protocol tcp, service http" in alert["message"] for alert in alerts)


@pytest.mark.parametrize(
    ("proto", "source", "transport"),
    [("icmp", "fe80::1%eth0", "ipv6-icmp"), ("unknown_transport", "10.0.0.1", None)],
)
def test_ecs_holds_nothing_that_ecs_has_no_name_for(
    site, flowsieve, tmp_path, proto, source, transport
):
    log = lone_attack(site, tmp_path, proto=proto, **{"id.orig_h": source})
    alert = json.loads(flowsieve("detect", site.model, log, "--format", "ecs").out)
    assert alert.get("network", {}).get("transport") == transport
    assert alert["source"] == {"address" if "%" in source else "ip": source}


def test_jsonl_escapes_what_a_terminal_would_act_on(site, flowsieve, tmp_path):
    log = lone_attack(site, tmp_path, uid="é\x9b2J\u2028")
    line = flowsieve("detect", site.model, log, "--format", "jsonl").out
    assert line[:-1].isprintable()
    assert json.loads(line)["uid"] == "é\x9b2J\u2028"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a name must be text")
def test_a_file_name_that_is_not_utf_8(site, flowsieve, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (log := folder / os.fsdecode(b"caf\xe9.log")).write_bytes(site.log.read_bytes())
    for place in ([log], [folder], [log, "--state", tmp_path / "state"]):
        assert per_record(flowsieve, site.model, *place)["file"][0].endswith("caf?.log")


def test_a_column_that_a_later_header_drops_is_named(site, flowsieve, tmp_path):
    write_zeek_log(site.table.head(50), first := tmp_path / "first")
    write_zeek_log(site.table.slice(50, 70).drop("resp_pkts"), second := tmp_path / "second")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert "no value for resp_pkts: 70" in flowsieve("detect", site.model, first).err


def test_a_log_in_no_order_of_time_gets_the_sorted_log_s_scores(site, flowsieve, tmp_path):
    write_zeek_log(site.table.sample(fraction=1, shuffle=True, seed=0), log := tmp_path / "log")
    write_zeek_log(site.table.sort(pl.col("ts") + pl.col("duration")), ordered := tmp_path / "end")
    shuffled, expected = (per_record(flowsieve, site.model, path) for path in (log, ordered))
    assert shuffled.select("uid", "score").equals(expected.select("uid", "score"))


def test_a_state_refuses_lines_that_it_cannot_count(site, flowsieve, tmp_path):
    (log := tmp_path / "log").write_bytes(site.log.read_bytes().replace(b"\n", b"\r"))
    run = flowsieve("detect", site.model, log, "--state", tmp_path / "state")
    assert (run.status, "carriage return" in run.err) == (2, True)


def test_argus_without_packets_each_way_needs_a_model_of_its_own(data, site, flowsieve, tmp_path):
    flows = pl.read_csv(data / "argus/test2.binetflow.gz", infer_schema=False).head(1_000)
    flows.drop("SrcPkts").write_csv(log := tmp_path / "ctu-13.binetflow", quote_style="never")
    refusal = flowsieve("detect", site.model, log)
    assert (refusal.status, "needs: orig_pkts" in refusal.err) == (2, True)
    assert flowsieve("train", log, "-o", tmp_path / "model").status == 0
    scores = per_record(flowsieve, tmp_path / "model", log)["score"]
    assert scores.is_finite().sum() == len(fs.read(log)) > 990


def test_a_log_beside_its_packed_copy_is_read_once(site, tmp_path):
    (tmp_path / "conn.log").write_bytes(site.log.read_bytes())
    (packed := tmp_path / "conn.log.gz").write_bytes(gzip.compress(site.log.read_bytes()))
    assert len(fs.read(tmp_path)) == len(site.lines)
    packed.write_bytes(gzip.compress(site.header + b"".join(site.lines[5:9])))
    assert len(fs.read(tmp_path)) == len(site.lines) + 4


def test_scoring_leaves_the_model_as_it_was(site, flowsieve):
    before = site.model.read_bytes(), site.model.stat().st_mtime_ns
    assert flowsieve("detect", site.model, site.log, "--false-alarms", 0.1).status == 0
    assert (site.model.read_bytes(), site.model.stat().st_mtime_ns) == before


def test_a_tab_at_the_end_of_each_line_changes_nothing(site, tmp_path):
    (log := tmp_path / "conn.log").write_bytes(site.log.read_bytes().replace(b"\n", b"\t\n"))
    assert fs.read(log).table.equals(fs.read(site.log).table)
