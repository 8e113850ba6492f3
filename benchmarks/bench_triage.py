"""The triage page over HTTP, on a simulated office's store filled up to 10,000 alerts."""

import tempfile
from functools import partial
from pathlib import Path

import flowsieve as fs
from benchmarks.harness import Row, best_time
from flowsieve.studies.simulated_office import INTRUDED, simulate_office
from tests.triage_site import multiply_alerts, serving

ALERTS = 10_000
LIMIT_SECONDS = 0.3


def requests(site):
    """By name. Each gives a reply."""
    ids = site.get().ids

    def mark_and_return():
        reply = site.post("/mark", id=ids.pop(), status="harmless")
        return site.send("GET", reply.headers["Location"])

    return {
        "the queue": site.get,
        "its last page, by host": partial(site.get, page=ALERTS, order="host"),
        "a search for a name": partial(site.get, search="metrics-sync"),
        "a search for a port": partial(site.get, search="445"),
        "an alert with its log lines": partial(site.get, f"/alert/{ids[0]}"),
        "a host": partial(site.get, "/host", name=INTRUDED),
        "a mark, and the queue again": mark_and_return,
    }


def make_store(folder):
    fs.hunt(simulate_office().write(folder / "logs"), store=folder / "store")
    multiply_alerts(folder / "store", ALERTS)
    return folder / "store"


def rows():
    with tempfile.TemporaryDirectory() as folder, serving(make_store(Path(folder))) as site:
        assert f"{ALERTS:,} open alerts" in site.get().text
        for name, request in requests(site).items():
            seconds, reply = best_time(request, repeats=5)
            assert reply.status == 200
            work = f"`triage`, {ALERTS:,} simulated alerts: {name}"
            yield Row(work, seconds, "the limit", LIMIT_SECONDS, must=1)
