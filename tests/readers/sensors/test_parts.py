"""A chunk that is shared among threads gives what it gives whole."""

import json

import pytest

import flowsieve as fs
from tests.readers.sensors.test_argus import MANAGEMENT, WEB, binetflow
from tests.sensor_logs import read_all_traffic

CONN = {"ts": 1.7e9, "uid": "C1", "id.orig_h": "192.0.2.1", "id.orig_p": 40000}
CONN |= {"id.resp_h": "192.0.2.2", "id.resp_p": 443, "proto": "tcp", "conn_state": "SF"}
LOGS = {
    "argus": binetflow(*[WEB] * 20, MANAGEMENT, WEB | {"Dur": "x"}, *[WEB] * 20, MANAGEMENT),
    "zeek": [json.dumps(row) for row in [*[CONN] * 20, CONN | {"id.resp_p": "x"}, *[CONN] * 20]],
}


@pytest.mark.parametrize("name", LOGS)
def test_parts_change_nothing(name, tmp_path, monkeypatch):
    lines = [*LOGS[name][:-3], "", "cut", *LOGS[name][-3:], ""]
    (path := tmp_path / "log").write_text("\n".join(lines))
    whole, whole_traffic = fs.read(path), read_all_traffic(path)
    monkeypatch.setenv("FLOWSIEVE_THREADS", "5")
    monkeypatch.setattr("flowsieve.readers.sensors.parts.LEAST_PART_BYTES", 100)
    shared, traffic = fs.read(path), read_all_traffic(path)
    assert (len(shared), len(shared.skipped), shared.counts) == (40, 2, whole.counts)
    for part in ("table", "meta", "skipped"):
        assert getattr(shared, part).equals(getattr(whole, part))
    assert traffic.connections.equals(whole_traffic.connections)
    assert traffic.skipped.equals(whole_traffic.skipped)
