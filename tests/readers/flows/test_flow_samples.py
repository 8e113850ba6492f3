"""Real flow logs, against nfdump and sums taken here; and the composed office, rewritten."""

import gzip
import json
import re

import polars as pl
import pytest

import flowsieve as fs
from tests.flow_logs import aws_text, nfdump_csv, one_way, right_way_round
from tests.programs import output_of, require


def totals(path):
    records = fs.read(path)
    assert records.skipped.is_empty()
    table = records.table
    return tuple((table[f"orig_{n}"] + table[f"resp_{n}"]).sum() for n in ("pkts", "ip_bytes"))


def text_of(path):
    return (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    ).decode()


@pytest.fixture
def nfcapd(data, tmp_path):
    require("nfdump")
    packed = data / "flows/nfdump/nfcapd.202002251200.gz"
    (path := tmp_path / "nfcapd.202002251200").write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def test_the_three_nfdump_forms_give_the_same_connections_and_nfdumps_totals(
    data, nfcapd, monkeypatch
):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    said = dict(re.findall(r"(\w+): (\d+)", output_of("nfdump", "-I", "-r", nfcapd)))
    assert totals(data / "flows/nfdump") == (int(said["Packets"]), int(said["Bytes"]))
    binary = fs.read(nfcapd).table
    csv, from_json = (fs.read(path).table for path in sorted(data.glob("flows/nfdump/flows*")))
    assert binary.equals(from_json)
    # The CSV's times are whole seconds.
    order = [pl.col("ts").floor(), *csv.drop("ts", "duration").columns]
    assert csv.select(order).sort(pl.all()).equals(binary.select(order).sort(pl.all()))
    # Its router translates addresses. Unmatched, half of its TCP connections would be one-sided.
    assert (binary.filter(proto="tcp")["resp_pkts"] > 0).mean() > 0.8


def test_a_cut_nfcapd_file_is_named(nfcapd):
    nfcapd.with_name("nfcapd.cut").write_bytes(nfcapd.read_bytes()[:300_000])
    ((file, _, _, reason),) = fs.read(nfcapd.parent).skipped.rows()
    assert file.endswith("nfcapd.cut")
    assert "cut short" in reason


def test_cloud_samples_add_up_to_their_own_totals(data):
    for path in data.glob("flows/aws-vpc/*"):
        counts = re.findall(r" (\d+) (\d+) \d{10} \d{10} ", text_of(path))
        assert totals(path) == tuple(sum(map(int, column)) for column in zip(*counts, strict=True))
    for path in data.glob("flows/azure-*/*"):
        counts = re.findall(r',(\d+),(\d+),(\d+),(\d+)"', text_of(path))
        sums = [sum(map(int, column)) for column in zip(*counts, strict=True)]
        assert totals(path) == (sums[0] + sums[2], sums[1] + sums[3])
    (path,) = data.glob("flows/gcp-vpc/*")
    entry, table = json.loads(text_of(path))["jsonPayload"], fs.read(path).table
    logged = (80, int(entry["packets_sent"]), int(entry["bytes_sent"]))
    assert table.select("id.resp_p", "resp_pkts", "resp_bytes").row(0) == logged


@pytest.mark.parametrize(
    ("rewrite", "slack"), [(lambda table: nfdump_csv(one_way(table)), 0), (aws_text, 60)]
)
def test_the_offices_connections_come_back_the_right_way_round(rewrite, slack, data, tmp_path):
    office = fs.read(data / "office/logs/conn.log.gz").table
    (path := tmp_path / "simulated-flows").write_text(rewrite(office))
    assert right_way_round(office, fs.read(path).table, slack)["is_right"].mean() > 0.98
    assert totals(path) == one_way(office).select("packets", "bytes").sum().row(0)


def test_a_model_of_zeek_logs_scores_flow_logs(data, process, tmp_path):
    model, table = tmp_path / "office.model", tmp_path / "flows.csv"
    assert process("train", data / "zeek/rotated", "-o", model).status == 0
    done = process("detect", model, data / "flows/aws-vpc", "-o", tmp_path / "alerts.json")
    assert done.status in (0, 1), done.err
    assert "181" in done.out + done.err
    assert process("extract", data / "flows/aws-vpc", "-o", table).status == 0
    assert totals(table) == totals(data / "flows/aws-vpc")
