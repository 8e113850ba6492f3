"""`hunt`, as users run it, on flow logs and on a capture."""

import json

import pytest

import flowsieve as fs
from benchmarks.offices import judge
from tests.captures import BEACON, TUNNEL, pcap, simulated_intrusions
from tests.flow_logs import aws_text, nfdump_csv, one_way


@pytest.fixture(scope="module")
def alerts(process, tmp_path_factory):
    def hunt(path):
        output = tmp_path_factory.mktemp("hunt") / "alerts.jsonl"
        done = process("hunt", path, "--format", "jsonl", "-o", output)
        assert done.status == 0, done.err
        return [json.loads(line) for line in output.read_text().splitlines()]

    return hunt


def test_a_tunnel_and_a_beacon_that_changes_addresses_in_a_simulated_capture(alerts, tmp_path):
    (path := tmp_path / "simulated.pcap").write_bytes(pcap(simulated_intrusions()))
    assert {(alert["kind"], alert["host"], *alert["domains"]) for alert in alerts(path)} == {
        ("dns-tunnel", TUNNEL["host"], TUNNEL["domain"]),
        ("beacon", BEACON["host"], BEACON["domain"]),
    }


def test_the_office_as_flow_logs_gives_the_incidents_of_its_conn_log(alerts, data, tmp_path):
    log = data / "office/logs/conn.log.gz"
    incidents = json.loads((data / "office/incidents.json").read_text())
    expected = {each["name"] for each in judge(alerts(log), incidents)[0]}
    assert len(expected) >= 5
    office = fs.read(log).table
    for name, text in (("nfdump.csv", nfdump_csv(one_way(office))), ("aws.log", aws_text(office))):
        (path := tmp_path / name).write_text(text)
        found, false = judge(alerts(path), incidents)
        missed = expected - {each["name"] for each in found}
        assert len(missed) <= 1
        assert len(false) <= 10
