"""A store's triage page as a new process, and a plain HTTP client for it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from html import unescape
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode, urlsplit

from flowsieve.hunting.ranking import alert_id
from flowsieve.store import queries
from flowsieve.store.alerts import save_alerts
from flowsieve.store.database import open_database


@dataclass
class Client:
    process: subprocess.Popen
    address: str

    @property
    def port(self):
        return urlsplit(self.address).port

    @property
    def token(self):
        return parse_qs(urlsplit(self.address).query)["token"][0]

    def send(self, method, target, form=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        kind = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        connection.request(method, target, form and urlencode(form, True), kind | (headers or {}))
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        return SimpleNamespace(
            status=reply.status,
            headers=reply.headers,
            html=text,
            text=" ".join(unescape(re.sub(r"<[^>]*>", " ", text)).split()),
            ids=re.findall(r'data-id="(\w+)"', text),
            links=[unescape(link) for link in re.findall(r'(?:href|src)="([^"]*)"', text)],
        )

    def target(self, path, **query):
        return f"{path}?{urlencode({'token': self.token, **query})}"

    def get(self, path="/", **query):
        return self.send("GET", self.target(path, **query))

    def post(self, path, **form):
        return self.send("POST", self.target(path), form)


@contextmanager
def serving(store, *options):
    command = [sys.executable, "-m", "flowsieve", "triage", *map(str, (store, *options))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield Client(process, address)
        finally:
            process.terminate()


def stored_alerts(store):
    with open_database(store) as database:
        ids = queries.queue(database, queries.Filters(status="", period="all")).ids
        return [entry.alert for entry in queries.entries(database, ids)]


def multiply_alerts(store, count):
    """Fill a store with simulated alerts: copies of its own, each from another host."""
    originals = stored_alerts(store)
    alerts = list(originals)
    for number in range(count - len(originals)):
        alert, host = originals[number % len(originals)], f"10.9.{number // 250}.{number % 250}"
        id = alert_id(alert.kind, host, alert.evidence["target"])
        alerts.append(replace(alert, id=id, host=host, score=alert.score - number % 7 / 10))
    with open_database(store) as database:
        save_alerts(database, alerts, 0, 0)
