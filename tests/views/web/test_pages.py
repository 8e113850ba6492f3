"""What the pages say and what their forms do, through plain HTTP."""

import re
import subprocess
import sys
from datetime import UTC, datetime
from html import unescape
from time import time

import polars as pl
import pytest

from flowsieve.store.database import open_database
from flowsieve.store.queries import Freshness
from flowsieve.studies.simulated_office import simulate_office
from flowsieve.views.web import app
from flowsieve.views.web.wording import staleness
from tests.triage_site import multiply_alerts, serving, stored_alerts

AGENTS = ("beacon", "10.0.1.1"), ("beacon", "10.0.1.14")
STOPPED, INTRUDER = ("beacon", "10.0.1.12"), ("beacon", "10.0.1.17")


def ids(office, *keys):
    return {office.alerts[key].id for key in keys}


def test_the_queue_is_the_last_days_alerts_with_the_worst_first(site, office):
    page = site.get()
    assert page.ids == [alert.id for key, alert in office.alerts.items() if key != STOPPED]
    scores = [int(score) for score in re.findall(r'class="score">(\d+)', page.html)]
    assert scores == sorted(scores, reverse=True)
    assert "2 new since yesterday" in page.text and "1 more open alert from before" in page.text
    assert set(site.get(period="new").ids) == ids(office, *AGENTS)
    assert set(site.get(period="all").ids) == ids(office, *office.alerts)
    assert set(site.get(order="newest").ids[:2]) == ids(office, *AGENTS)


def test_filters_by_kind_and_least_severity(site, office):
    alerts = office.alerts.values()
    grave = {alert.id for alert in alerts if alert.severity == "critical"}
    assert 0 < len(grave) < len(alerts)
    assert set(site.get(severity="critical", period="all").ids) == grave
    assert set(site.get(kind="beacon").ids) == ids(office, INTRUDER, *AGENTS)


@pytest.mark.parametrize(
    ("search", "keys"),
    [
        ("10.0.1.14 beacon", AGENTS[1:]),
        ("10.0.1.1 beacon", AGENTS[:1]),
        ("AGENT-hub", AGENTS),
        ("poll.agent-hub[.]example", AGENTS),
        ("203.0.113.61", [STOPPED]),
        ("4444", [STOPPED]),
        *((text, []) for text in ("%", "_", "' OR 1=1 --", '"', "\\", "²²", "9" * 30)),
    ],
)
def test_search(site, office, search, keys):
    page = site.get(search=search, period="all")
    assert (page.status, set(page.ids)) == (200, ids(office, *keys))


@pytest.mark.parametrize(
    ("path", "query", "status"),
    [
        ("/", {"order": "score; DROP TABLE marks"}, 400),
        ("/", {"search": "a " * 99}, 400),
        ("/", {"search": "\0"}, 200),
        ("/", {"page": "9" * 30, "marked": "9" * 30 + "-1", "undone": "x"}, 200),
        ("/alert/0000ffff", {}, 404),
        ("/host", {}, 400),
        ("/host", {"name": "10.0.1.17", "days": 10**9}, 400),
        ("/domain", {"name": "../../never.example"}, 200),
    ],
)
def test_odd_requests_get_an_answer(site, path, query, status):
    assert site.get(path, **query).status == status


def test_an_alert_shows_its_reasons_its_pictures_and_the_lines_of_its_logs(site, office):
    alert = office.alerts[INTRUDER]
    page = site.get(f"/alert/{alert.id}")
    assert "metrics-sync.example" in page.text and "Gaps between connections" in page.text
    assert "Going on since 2026-01-05" in page.text
    places = re.findall(r"(/\S+\.log), line ([\d,]+)", page.text)
    samples = [sample for sample in alert.evidence["samples"] if sample["file"]]
    assert len(places) == len(samples) > 0
    for (path, number), sample in zip(places, samples, strict=True):
        line = (office.logs / path).read_text().splitlines()[int(number.replace(",", "")) - 1]
        assert line.split("\t")[1] == sample["uid"] and line.split("\t")[0] in page.text


def test_the_pages_of_a_host_a_peer_and_a_domain_agree_with_the_logs(site, office):
    connections = (
        office.days[1].tables()["conn"].filter(pl.col("ts") < office.days[1].start + 86_400)
    )
    own = connections.filter(pl.col("id.orig_h") == "10.0.1.14", pl.col("id.resp_p") == 8531)
    host = site.get("/host", name="10.0.1.14")
    assert f"203.0.113.62 {own.height:,} 1.3 MB 5.8 MB 2 2026-01-06 new" in host.text
    assert "First seen 2026-01-05 00:00" in host.text and "Connections by hour" in host.text
    for role, name in (("peer", "203.0.113.62"), ("domain", "agent-hub.example")):
        page = site.send("GET", next(link for link in host.links if f"/{role}?name={name}" in link))
        assert set(page.ids) == ids(office, *AGENTS) and "First seen 2026-01-06" in page.text
        assert "Who talks to it 2" in page.text and "2 hosts in all" in page.text
    gone = site.get("/peer", name="203.0.113.61")
    assert "last in the hour to 2026-01-05 20:00" in gone.text and "10.0.1.12 1,200" in gone.text
    assert "from 2026-01-05" in site.get("/host", name="10.0.1.14", days=7).text
    assert "from 2026-01-05" not in host.text
    newcomers = host.text.partition("New for this host")[2].partition("Peers")[0]
    assert "agent-hub.example 2 hosts" in newcomers and "vendor.example" not in newcomers


def test_a_wide_mark_covers_other_hosts_and_is_withdrawn(site, office):
    first, second = (office.alerts[key].id for key in AGENTS)
    site.post("/mark", id=first, status="harmless", note="Our RMM", all_hosts="on", domain="on")
    assert set(site.get(status="harmless").ids) == {first, second}
    assert site.get(status="", search="rmm").ids == [first]
    assert "by another alert's mark" in site.get(f"/alert/{second}").text
    assert "all hosts, anything with agent-hub.example Our RMM" in site.get("/marks").text
    site.post("/mark", id=first, status="open")
    assert site.get(status="harmless").ids == [] and "0 marks" in site.get("/marks").text
    assert "harmless replaced" in site.get(f"/alert/{first}").text


def test_an_alert_returns_when_its_mark_ends_with_no_hunt_between(site, office, marks):
    id = office.alerts[INTRUDER].id
    site.post("/mark", id=id, status="harmless", until="2999-01-31")
    assert marks()[0].ends == pytest.approx(datetime(2999, 2, 1, tzinfo=UTC).timestamp(), abs=5)
    assert id not in site.get().ids
    with open_database(office.store) as database:
        database.execute("UPDATE marks SET ends = ?", (time() - 1,))
    assert id in site.get().ids and "harmless ended" in site.get(f"/alert/{id}").text


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"status": "fine"}, "harmless, malicious or open"),
        ({"id": []}, "No alert was selected"),
        ({"until": "2001-01-01"}, "has passed"),
        ({"until": "soon"}, "year-month-day"),
        ({"note": "x" * 10_001}, "past the limit"),
        ({"domain": "on"}, "not about one domain"),
        ({"all_hosts": "on"}, "no one peer"),
    ],
)
def test_a_bad_mark_says_why_and_marks_none(site, office, marks, form, words):
    both = [office.alerts[INTRUDER].id, office.alerts["scan", "10.0.1.17"].id]
    reply = site.post("/mark", **{"id": both, "status": "harmless", **form})
    assert reply.status == 400 and words in reply.text and marks() == []


def test_pages_hold_each_alert_once_and_all_that_match_can_be_marked(copy):
    multiply_alerts(copy, 130)
    with serving(copy) as site:
        pages = [site.get(page=number) for number in (1, 2, 3)]
        assert [id for page in pages for id in page.ids] == [a.id for a in stored_alerts(copy)]
        beacons = {alert.id for alert in stored_alerts(copy) if alert.kind == "beacon"}
        matching = re.search(r'name="matching" value="(\w+)"', site.get(kind="beacon").html)[1]
        form = {"matching": matching, "status": "harmless"}
        assert site.send("POST", site.target("/mark"), form).status == 409
        assert site.send("POST", site.target("/mark", kind="beacon"), form).status == 303
    assert {alert.id for alert in stored_alerts(copy) if alert.status == "harmless"} == beacons


def test_it_reads_and_marks_while_a_hunt_writes(copy, office, tmp_path):
    logs, id, notes = simulate_office(2).write(tmp_path / "logs"), office.alerts[INTRUDER].id, []
    command = [sys.executable, "-m", "flowsieve", "hunt", logs, "--store", copy]
    with serving(copy) as site, subprocess.Popen(command, stdout=subprocess.DEVNULL) as hunt:
        while hunt.poll() is None:
            notes.append(f"look number {len(notes)}.")
            assert site.post("/mark", id=id, status="malicious", note=notes[-1]).status == 303
            assert (site.get().status, site.get("/host", name="10.0.1.17").status) == (200, 200)
        page = site.get(f"/alert/{id}").text
        assert hunt.returncode == 0 and all(note in page for note in notes)
        assert "Logs to 2026-01-08" in page and site.get(status="malicious").ids == [id]
        (copy / "site.db").rename(tmp_path / "moved")
        assert site.get().status == 503 and "site.db is missing" in site.get().text


def test_a_stale_store_says_whether_the_hunts_or_the_logs_stopped(site):
    def hours_ago(hunted, logs):
        return staleness(Freshness(time() - hunted * 3_600, 0, time() - logs * 3_600))

    assert hours_ago(1, 1) is None and hours_ago(23, 30) is None
    assert "No hunt has run for 50 h" in hours_ago(50, 50)
    assert "logs were 49 h old" in hours_ago(1, 50)
    assert "check the sensor" in site.get().text


def test_a_store_that_no_hunt_has_finished_says_so(tmp_path):
    with open_database(tmp_path / "store", create=True):
        pass
    with serving(tmp_path / "store") as site:
        assert "No hunt has finished" in site.get().text
        assert "no traffic from 10.0.0.1" in site.get("/host", name="10.0.0.1").text


def test_large_logs_are_searched_further_only_on_request(office, monkeypatch):
    monkeypatch.setattr(app, "QUICK_SEARCH_BYTES", 0)
    client = app.make_app(office.store, "secret").test_client()
    page = client.get(f"/alert/{office.alerts[INTRUDER].id}?token=secret").text
    assert ".log, line" not in page and "The search stopped" in page
    further = unescape(re.search(r'href="([^"#]*)#rows">Search further', page)[1])
    assert ".log, line" in client.get(further).text
