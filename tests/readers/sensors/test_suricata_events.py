import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.sensors.suricata import SuricataLog
from tests.sensor_logs import (
    CUTS,
    EDITS,
    check_damage_costs_one_event,
    read_all_traffic,
    traffic_in_pieces,
)

START = 1_700_000_000
ASKING = {"src_ip": "10.0.0.5", "src_port": 5000, "dest_ip": "10.0.0.1", "dest_port": 53}
REPLYING = {"src_ip": "10.0.0.1", "src_port": 53, "dest_ip": "10.0.0.5", "dest_port": 5000}
QUESTION = {"rrname": "WWW.Example.com", "rrtype": "A"}
RECORDS = [
    {"rrname": "www.example.com", "rrtype": "CNAME", "rdata": "edge.example.net"},
    {"rrname": "edge.example.net", "rrtype": "A", "rdata": "192.0.2.7"},
]


def event(kind, second=0, ends=ASKING, flow_id=7, extra=(), **body):
    minute, second = divmod(20 + second, 60)
    time = f"2023-11-14T23:{13 + minute}:{second:02}.000000+0100"
    common = {"timestamp": time, "flow_id": flow_id, "event_type": kind, "proto": "UDP"}
    return json.dumps(common | ends | {kind: body} | dict(extra))


def query(second=0, id=1, **more):
    return event("dns", second, type="query", id=id, **QUESTION | more)


def answer(second=1, id=1, **more):
    fields = QUESTION | {"rcode": "NOERROR"} | more
    return event("dns", second, version=2, type="answer", id=id, **fields)


VERSIONS = {
    "1": [
        query(),
        *(event("dns", 1, REPLYING, type="answer", id=1, rcode="NOERROR", **r) for r in RECORDS),
    ],
    "2": [query(), answer(answers=RECORDS)],
    "2, grouped": [query(), answer(grouped={"A": ["192.0.2.7"], "CNAME": ["edge.example.net"]})],
    "3": [
        event("dns", version=3, type="request", id=1, rcode="NOERROR", queries=[QUESTION]),
        event("dns", 1, REPLYING, version=3, type="response", id=1, rcode="NOERROR",
              queries=[QUESTION], answers=RECORDS),
    ],
}  # fmt: skip


def events(lines, *columns, cuts=()):
    return traffic_in_pieces(SuricataLog, lines, cuts).events.sort("row").select(columns).rows()


@pytest.mark.parametrize("damage", [[], ["{cut"]])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_query_and_its_answer_are_one_lookup(version, damage):
    found = traffic_in_pieces(SuricataLog, [*VERSIONS[version], *damage], [1])
    assert found.events.drop("file").to_dicts() == [
        {
            "row": 1,
            "ts": START,
            "uid": "7",
            "id.orig_h": "10.0.0.5",
            "id.resp_h": "10.0.0.1",
            "id.resp_p": 53,
            "kind": "dns",
            "name": "www.example.com",
            "type": "A",
            "status": "NOERROR",
            "answers": "edge.example.net,192.0.2.7",
            "priority": None,
        }
    ]
    assert len(found.skipped) == len(damage)


def test_a_query_or_an_answer_alone_is_a_lookup_from_the_client():
    lines = [
        VERSIONS["3"][0],
        answer(id=2, rcode="NXDOMAIN"),
        VERSIONS["3"][1].replace(": 7", ": 8"),
    ]
    assert events(lines, "id.orig_h", "status") == [
        ("10.0.0.5", None),
        ("10.0.0.5", "NXDOMAIN"),
        ("10.0.0.5", "NOERROR"),
    ]


def test_a_client_that_never_changes_its_id_or_port():
    lines = [query(0, rrname="a.test"), query(0, rrname="b.test")]
    lines += [answer(1, rrname="a.test"), answer(1, rrname="b.test", rcode="NXDOMAIN")]
    lines += [query(5, rrname="a.test"), answer(6, rrname="a.test")]
    assert events(lines, "name", "status") == [
        ("a.test", "NOERROR"),
        ("b.test", "NXDOMAIN"),
        ("a.test", "NOERROR"),
    ]


@settings(max_examples=5)
@given(CUTS, st.booleans())
def test_cuts_change_no_lookup(cuts, answer_first):
    lines = []
    for step in range(12):
        pair = [query(20 * step, step), answer(20 * step + 2, step)]
        lines += pair[:: -1 if answer_first else 1]
    expected = [(START + 20 * step, "NOERROR") for step in range(12)]
    assert events(lines, "ts", "status", cuts=cuts) == expected


def test_a_growing_log_gives_up_waiting_for_an_answer():
    parser = SuricataLog("log", b"", ReadOptions())
    lines = (query(), event("stats", 10), event("stats", 40))
    assert [len(parser.parse_traffic(f"{line}\n".encode()).events) for line in lines] == [0, 0, 1]


def test_names_and_signatures():
    match = {"signature": "ET Bad Thing: Port 80.", "category": "Trojan", "severity": 1}
    lines = [
        event("tls", sni="Mail.Example.com"),
        event("tls", version="TLS 1.3"),
        event("quic", sni="video.example.com"),
        event("http", hostname="example.org", http_method="POST", url="/x"),
        event("http", hostname="proxy", http_method="CONNECT", url="far.example:443"),
        event("alert", ends=REPLYING, extra={"direction": "to_client"}, **match),
    ]
    assert events(lines, "kind", "name", "type", "priority") == [
        ("tls", "mail.example.com", None, None),
        ("tls", None, None, None),
        ("tls", "video.example.com", None, None),
        ("http", "example.org", "POST", None),
        ("http", "far.example", "CONNECT", None),
        ("signature", "ET Bad Thing: Port 80.", "Trojan", 1),
    ]
    assert set(events(lines, "id.orig_h", "id.resp_p")) == {("10.0.0.5", 53)}


def test_an_alert_with_no_address_is_no_damage():
    found = traffic_in_pieces(SuricataLog, [event("alert", ends={}, signature="Bad header")], [])
    assert (len(found.skipped), list(found.counts.values())) == (0, [1])


@settings(max_examples=20)
@given(EDITS)
def test_damage_costs_one_event(edits):
    lines = [answer(rrname=f"{n}.test", id=100 * n, answers=RECORDS, ttl=1) for n in (1, 22, 333)]
    check_damage_costs_one_event(SuricataLog, [], lines, edits)


def test_events_wrapped_as_aws_does():
    wrapped = [f'{{"firewall_name": "a", "event": {line}}}' for line in VERSIONS["2"]]
    assert events(wrapped, "name", "answers") == events(VERSIONS["2"], "name", "answers")


def test_a_real_log_in_no_order_of_time(data):
    path = data / "suricata/eve.json.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    logged = list(map(json.loads, lines))
    found = read_all_traffic(path)
    asked = [e["dns"]["rrname"] for e in logged if e.get("dns", {}).get("type") == "query"]
    assert Counter(found.events.filter(kind="dns")["name"]) == Counter(map(str.lower, asked))
    flows = [e for e in logged if e["event_type"] == "flow"]
    assert found.connections["uid"].to_list() == [str(flow["flow_id"]) for flow in flows]
    for row, name in found.events.filter(kind="signature").select("row", "name").rows():
        assert logged[row - 1]["alert"]["signature"] == name
