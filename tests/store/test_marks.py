"""A mark hides only what was judged."""

import time

import numpy as np
import pytest

import flowsieve as fs
from flowsieve.store import marks
from tests.store_site import DAY, HOUR, INTRUDED, SERVER, beacon, hunt, quiet_day, sql

NAME = "api.agent.example"


def seen(alerts):
    return {(alert["host"], alert["kind"], alert["evidence"]["target"]) for alert in alerts}


@pytest.fixture
def site(tmp_path):
    """A store with one beacon, and its id. That beacon also sends a fair amount."""
    logs = beacon(quiet_day(), name=NAME, sent=60_000).write(tmp_path / "logs/0")
    (alert,) = hunt(logs, tmp_path / "store")
    assert [each["kind"] for each in alert["evidence"]["findings"]] == ["beacon", "upload"]
    return tmp_path / "store", alert["id"]


def test_the_same_host_doing_something_else_still_alerts(site, tmp_path):
    store, id = site
    fs.mark(store, id, "harmless")
    assert hunt(None, store, min_severity="low") == []
    logs = beacon(quiet_day(1), name=NAME)
    logs.connect(3 * HOUR + 7, INTRUDED, SERVER, name=NAME, sent=4e9, seconds=500)
    beacon(logs, peer="203.0.113.9", every=410)
    beacon(logs, "10.0.0.6", name=NAME)
    assert seen(hunt(logs.write(tmp_path / "logs/1"), store)) == {
        (INTRUDED, "upload", "agent.example"),
        (INTRUDED, "beacon", "203.0.113.9"),
        ("10.0.0.6", "beacon", "agent.example"),
    }


def test_widened_and_withdrawn(flowsieve, site, tmp_path):
    store, id = site
    logs = beacon(beacon(quiet_day(1), name=NAME), "10.0.0.6", name=NAME)
    logs.connect(3 * HOUR, "10.0.0.7", SERVER, name=NAME, sent=4e9, seconds=500)
    alerts = {each["host"]: each["id"] for each in hunt(logs.write(tmp_path / "logs/1"), store)}

    def hosts_after(id, *words):
        assert flowsieve("mark", store, id[:6], *words).status == 0
        return {alert["host"] for alert in hunt(None, store)}

    assert hosts_after(alerts["10.0.0.6"], "open") == set(alerts)
    assert hosts_after(id, "harmless", "--all-hosts") == {"10.0.0.7"}
    assert hosts_after(id, "harmless", "--all-hosts", "--domain") == set()
    assert hosts_after(alerts["10.0.0.6"], "open") == {"10.0.0.6"}
    assert hosts_after(id, "open") == set(alerts)
    (tmp_path / "bad.txt").write_text("agent.example\n")
    fs.mark(store, id, "harmless", domain=True, all_hosts=True)
    assert {alert["kind"] for alert in hunt(None, store, intel=tmp_path / "bad.txt")} == {"intel"}


def test_a_mark_ends(site, monkeypatch):
    store, id = site
    fs.mark(store, id, "harmless", duration="30d")
    now = time.time()
    for days, statuses in ((29, []), (31, ["open"])):
        monkeypatch.setattr(marks, "time", lambda days=days: now + days * DAY)
        assert [alert["status"] for alert in hunt(None, store)] == statuses


def test_a_look_at_the_store_takes_no_alert_away_and_can_be_marked(site, tmp_path):
    store, id = site
    (tmp_path / "allow.txt").write_text("agent.example\n")
    assert hunt(None, store, allow=tmp_path / "allow.txt") == []
    assert sql(store, "SELECT id FROM alerts WHERE is_current") == [(id,)]
    logs = quiet_day(-1)
    logs.connect(np.arange(50, DAY, 200), "10.0.0.8", "203.0.113.8")
    hunt(logs.write(tmp_path / "late"), store)
    (earlier,) = hunt(None, store, until="2026-01-05")
    fs.mark(store, earlier["id"], "malicious")
    assert hunt(None, store, until="2026-01-05")[0]["status"] == "malicious"
