"""Starting and stopping the page, and whom it refuses."""

import signal
import socket
from urllib.request import urlopen

import pytest

from tests.triage_site import serving

PATHS = ("/", "/marks", "/host", "/alert/abcd", "/static/triage.js", "/alert.css", "/nothing")


def test_a_plain_client_can_follow_the_address_and_every_link(site):
    assert site.address.startswith("http://127.0.0.1:") and len(site.token) >= 32
    with urlopen(site.address) as reply:
        assert b"metrics-sync.example" in reply.read()
    for link in set(site.get().links):
        assert link.startswith("/") and site.send("GET", link).status == 200, link


@pytest.mark.parametrize("token", [None, "", "wrong", "é" * 32, "short", "long"])
def test_a_missing_or_wrong_token_is_refused(site, office, marks, token):
    token = {"short": site.token[:-1], "long": site.token + "x"}.get(token, token)
    form = {"id": office.alerts["scan", "10.0.1.17"].id, "status": "harmless"}
    for method, path in [*(("GET", path) for path in PATHS), ("POST", "/mark"), ("POST", "/undo")]:
        target = path if token is None else site.target(path, token=token)
        reply = site.send(method, target, form if method == "POST" else None)
        assert reply.status == 403 and "token" in reply.text
        assert site.token not in reply.html + str(reply.headers)
    assert marks() == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80"},
        {"Host": "localhost:80@other.example"},
        {"Host": "other.example", "X-Forwarded-Host": "localhost"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(site, office, marks, headers):
    form = {"id": office.alerts["scan", "10.0.1.17"].id, "status": "harmless"}
    assert site.send("GET", site.target("/"), headers=headers).status == 403
    assert site.send("POST", site.target("/mark"), form, headers).status == 403
    assert marks() == []


def test_a_tunnel_may_give_it_another_port(site, office, marks):
    form = {"id": office.alerts["scan", "10.0.1.17"].id, "status": "harmless"}
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert site.send("POST", site.target("/mark"), form, headers).status == 303
    assert len(marks()) == 1


def test_a_change_by_get_is_refused(site, office, marks):
    id = office.alerts["scan", "10.0.1.17"].id
    assert site.get("/mark", id=id, status="harmless").status == 405
    assert marks() == []
    site.post("/mark", id=id, status="harmless")
    number = marks()[0].number
    assert site.get("/undo", marked=f"{number}-{number}").status == 405
    assert len(marks()) == 1


def test_every_answer_restricts_the_browser_and_sets_no_cookie(site):
    for reply in (site.get(), site.get("/nothing"), site.send("GET", "/")):
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "Set-Cookie" not in reply.headers
        assert reply.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    "back", ["//other.example/", "http://other.example/x", "/\\other.example", "http://[", "/mark"]
)
def test_a_form_leads_back_only_to_this_site(site, back):
    location = site.post("/undo", marked="x", back=back).headers["Location"]
    assert location.startswith("/?") and "other" not in location


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_and_the_token_is_never_logged(site, office, number):
    with serving(office.store) as other:
        assert other.token != site.token
        assert (other.get().status, other.get("/nothing").status) == (200, 404)
        other.process.send_signal(number)
        out, err = other.process.communicate(timeout=30)
    assert (other.process.returncode, out) == (0, "")
    assert err.count("\n") == 1 and other.token not in err


def assert_one_line(done, words):
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err


def test_a_busy_or_impossible_port_gets_one_line(office, process, flowsieve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_line(process("triage", office.store, "--port", port), f"port {port}")
    assert_one_line(flowsieve("triage", office.store, "--port", 70_000), "65535")


def test_a_missing_or_damaged_store_gets_one_line(copy, tmp_path, flowsieve):
    assert_one_line(flowsieve("triage", tmp_path / "none"), "not a store")
    assert not (tmp_path / "none").exists()
    whole = (database := copy / "site.db").read_bytes()
    for content in (b"not a database" * 99, whole[:9_000], whole[:16_384].ljust(len(whole), b"x")):
        database.write_bytes(content)
        assert_one_line(flowsieve("triage", copy), "damaged")
    database.write_bytes(whole)
    for file in copy.rglob("*.parquet"):
        file.write_bytes(b"PAR1")
    assert_one_line(flowsieve("triage", copy), "damaged")
