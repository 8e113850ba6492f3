"""A receiver on loopback hears of each alert once, and its address goes nowhere else."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import flowsieve as fs
from tests.store_site import beacon, hunt, quiet_day

SECRET = "hunter2secret"


@pytest.fixture
def receiver(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.heard.append(f"{body['title']}\n{body['message']}")
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.heard = 200, []
        server.url = f"json://me:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}?-key={SECRET}"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_alert_once_across_reruns_and_an_outage(process, receiver, tmp_path):
    logs, store, report = tmp_path / "logs", tmp_path / "store", tmp_path / "hunt.html"
    beacon(quiet_day()).write(logs / "0")
    (first,) = hunt(logs, store, notify=receiver.url)
    hunt(logs, store, notify=receiver.url)
    assert [first["id"] in text for text in receiver.heard] == [True]

    burst = beacon(quiet_day(1))
    for number in range(20, 50):
        beacon(burst, f"10.0.0.{number}", f"203.0.113.{number}", every=600)
    burst.write(logs / "1")
    receiver.status = 503
    done = process("hunt", logs, "--store", store, "--notify", receiver.url, "--report", report)
    assert (done.status, "did not take 30 messages" in done.err) == (0, True)
    ids = [alert["id"] for alert in hunt(None, store) if alert["id"] != first["id"]]
    fs.mark(store, ids[0], "harmless")

    receiver.status = 200
    quiet_day(2).write(logs / "2")  # The burst has passed, and is told all the same.
    later = process("hunt", logs, "--store", store, env={"FLOWSIEVE_NOTIFY": receiver.url})
    hunt(logs, store, notify=receiver.url)
    assert len(receiver.heard) == 2
    assert [receiver.heard[1].count(id) for id in (first["id"], *ids)] == [0, 0] + [1] * 29
    assert SECRET not in done.out + done.err + later.out + later.err
    for file in (report, *store.rglob("*")):
        assert file.is_dir() or SECRET.encode() not in file.read_bytes()


def test_another_host_under_a_malicious_mark_is_news(receiver, tmp_path):
    logs, store = tmp_path / "logs", tmp_path / "store"
    (first,) = hunt(beacon(quiet_day()).write(logs / "0"), store)
    fs.mark(store, first["id"], "malicious", all_hosts=True)
    beacon(beacon(quiet_day(1)), "10.0.0.6").write(logs / "1")
    hunt(logs, store, notify=receiver.url)
    (text,) = receiver.heard
    assert ("10.0.0.6" in text, first["id"] in text) == (True, False)


@pytest.mark.parametrize(
    "words",
    [
        "--store S --notify nonesuch://{secret}",
        "--store S --notify {url} {url}",
        "--store S --notfy={url}",
        "--store S --notfy {url}",
        "--store S --format {url}",
        "--store S --keep {url}",
        "--store S --allow {url}",
        "--notify {url}",
    ],
)
def test_no_usage_error_quotes_an_address(flowsieve, receiver, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    done = flowsieve("hunt", "logs", *words.format(url=receiver.url, secret=SECRET).split())
    assert done.status == 2
    assert SECRET not in done.out + done.err
