import gzip
import subprocess
import sys

import polars as pl
import pytest

import flowsieve as fs
from tests.captures import CLIENT6, SERVER6, conversation, pcap, udp

ZEEK_NAMES = (
    "ts id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes community_id"
)


@pytest.fixture
def capture(tmp_path):
    """Simulated: web requests and DNS, and in their midst a scan of 60 ports."""
    packets = []
    for visit in range(150):
        script = f"+{visit * 1.000003} >S <SA >A:GET_/ <A:{visit * 7} >FA <FA >A"
        packets += conversation(script, 80, client_port=20000 + visit)
        packets.append((visit + 0.5, udp(bytes(30), 30000 + visit, 53, CLIENT6, SERVER6)))
    for port in range(1, 61):
        packets += conversation(f"+{70 + port / 50} >S {'<RA' * (port % 2)}", port)
    (path := tmp_path / "simulated.pcap").write_bytes(pcap(sorted(packets), nanoseconds=True))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_capture_and_its_table_get_identical_scores(capture, suffix, flowsieve):
    out = capture.with_suffix(suffix)
    assert flowsieve("extract", capture, "-o", out).status == 0
    original, again = fs.read(capture), fs.read(out)
    assert again.table.select(original.table.columns).equals(original.table)
    assert again.schema.format == "pcap"
    detector = fs.train(original)
    scores = detector.detect(original)["score"]
    assert scores.n_unique() > 10
    assert scores.equals(detector.detect(again)["score"])


@pytest.mark.parametrize(
    "name",
    [
        "ctu-zeek/001-njrat.conn.log.labeled.gz",
        "suricata/eve.json.gz",
        "argus/test5-tabs.binetflow",
    ],
)
def test_logs_read_back_the_same_with_their_labels(name, data, tmp_path, flowsieve):
    flowsieve("extract", data / name, "-o", out := tmp_path / "out.csv")
    assert {*pl.read_csv(out, n_rows=0).columns} >= {*ZEEK_NAMES.split()}
    original, again = fs.read(data / name), fs.read(out)
    tables = (part.table.drop("label", "detailedlabel", strict=False) for part in (original, again))
    assert pl.DataFrame.equals(*tables)
    assert again.meta["label"].equals(original.meta["label"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_several_inputs_make_one_table(capture, data, suffix, flowsieve):
    log, out = data / "ctu-zeek/001-njrat.conn.log.labeled.gz", capture.with_suffix(suffix)
    done = flowsieve("extract", capture, log, capture, "-o", out)
    assert f"Wrote {360 + 992 + 360:,} connections" in done.err
    assert fs.read(out).is_attack.sum() == 244


def test_the_kdd_layout_leaves_out_what_needs_payloads(capture, flowsieve):
    done = flowsieve(
        "extract", capture, "--layout", "kdd", "-o", out := capture.with_suffix(".csv")
    )
    table = pl.read_csv(out)
    assert table.columns[:4] == ["duration", "protocol_type", "service", "flag"]
    assert "num_failed_logins" in done.err
    assert "num_failed_logins" not in table.columns
    assert {*table["flag"]} == {"SF", "S0", "REJ"}
    assert table["count"].max() > 25
    assert fs.read(out).schema.family == "kdd"


def test_the_kyoto_layout_reads_back_as_kyoto(capture, flowsieve):
    flowsieve("extract", capture, "--layout", "kyoto", "-o", out := capture.with_suffix(".parquet"))
    records = fs.read(out)
    assert (records.schema.family, len(records), len(records.schema.features)) == ("kyoto", 360, 16)


def test_a_formula_in_a_log_stays_text(tmp_path, flowsieve):
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state"
    log = f"#fields {names}\n1.5 =cmd() 192.0.2.1 1 192.0.2.2 2 tcp S0\n"
    (path := tmp_path / "conn.log").write_text(log.replace(" ", "\t"))
    flowsieve("extract", path, "-o", out := tmp_path / "out.csv")
    assert pl.read_csv(out)["uid"].to_list() == ["'=cmd()"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_damaged_input_leaves_the_old_output_whole(capture, suffix, flowsieve):
    flowsieve("extract", capture, "-o", out := capture.with_suffix(suffix))
    old = out.read_bytes()
    (log := capture.with_name("conn.log")).write_bytes(
        gzip.compress(b"#separator \\x09\n" * 9)[:-9]
    )
    done = flowsieve("extract", capture, log, "-o", out)
    assert (done.status, out.read_bytes()) == (2, old)
    assert "cut short" in done.err
    assert {*capture.parent.iterdir()} == {capture, log, out}


def test_refusals(capture, tmp_path, flowsieve):
    (table := tmp_path / "table.csv").write_text("a,b,label\n1,2,normal\n3,4,attack\n")
    for source, out, message in (
        (table, tmp_path / "out.csv", "not connections"),
        (table, table, "also an input"),
        (capture, tmp_path / "out.xlsx", ".csv or .parquet"),
    ):
        done = flowsieve("extract", source, "-o", out)
        assert (done.status, message in done.err) == (2, True)
    assert {*tmp_path.iterdir()} == {capture, table}


def test_a_capture_on_standard_input(capture):
    command = [sys.executable, "-m", "flowsieve", "extract", "-", "-o", capture.with_suffix(".csv")]
    subprocess.run(
        command, input=capture.read_bytes(), check=True, capture_output=True, timeout=120
    )
    assert fs.read(command[-1]).table["ts"].equals(fs.read(capture).table["ts"])
