"""Hunts on the composed office and the real incidents, with default settings."""

import pytest

from benchmarks import offices


@pytest.fixture(scope="module")
def composed(data):
    logs, incidents = offices.read_office(data)
    return offices.without_incidents(logs, incidents), incidents


def test_the_composed_office(data, composed, hunt):
    alerts = hunt(data / "office/logs")
    found, false = offices.judge(alerts, composed[1])
    assert len(found) == 9
    assert len(false) <= 3
    assert len(alerts) <= 12


def test_simulated_beacons_among_its_harmless_traffic(composed, hunt, tmp_path):
    hosts = ["10.20.0.12", "10.20.0.13", "10.20.0.21"]
    logs, beacons = offices.with_beacons(composed[0], hosts, seed=1, named=False)
    found, false = offices.judge(hunt(offices.write_logs(logs, tmp_path / "planted")), beacons)
    assert len(found) == 12
    assert len(false) <= 4


def test_its_harmless_hosts_copied_many_times(composed, hunt, tmp_path):
    many = offices.copied(offices.without_hosts(composed[0], offices.BOTS), 12)
    logs, beacon = offices.with_beacons(many, ["10.21.7.13"], seed=1, beacons=[(5, 0.3)])
    found, false = offices.judge(hunt(offices.write_logs(logs, tmp_path / "many")), beacon)
    assert len(found) == 1
    assert len(false) <= 3


def test_the_emulated_intrusion(data, hunt):
    found = {(a["kind"], a["host"], *a["peers"]) for a in hunt(data / "incidents/apt29-day1")}
    assert found == {("beacon", "10.0.1.6", "192.168.0.4"), ("lateral", "10.0.1.4", "10.0.1.6")}


def test_the_public_server(data, hunt):
    first, second, *rest = hunt(data / "incidents/public-server", min_severity="low")
    assert {(alert["kind"], alert["host"], *alert["ports"]) for alert in (first, second)} == {
        ("beacon", "73.54.23.243", 80),
        ("long-connection", "73.54.23.243", 22),
    }
    assert second["severity"] != "low"
    assert {alert["severity"] for alert in rest} == {"low"}
    assert sum("knocking" in alert["evidence"]["terms"] for alert in rest) == 1


def test_every_tunnel_and_not_the_crawl(data, hunt):
    tunnels = sorted((data / "incidents/dns-tunnels").iterdir())
    assert len(tunnels) == 7
    for folder in tunnels:
        found = [(alert["kind"], alert["host"], *alert["domains"]) for alert in hunt(folder)]
        assert found == [("dns-tunnel", "192.168.0.30", "example.attack")], folder.name
    assert hunt(data / "incidents/dns-crawl") == []
