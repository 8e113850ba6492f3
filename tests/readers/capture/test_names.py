import os
import struct
import subprocess
import sys
from collections import Counter
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.captures import (
    CLIENT,
    CLIENT6,
    SERVER,
    SERVER6,
    START,
    client_hello,
    datagram,
    dns,
    dns_name,
    events,
    ip,
    look_up,
    pcap,
    segments,
    simulated_intrusions,
    udp,
)
from tests.programs import output_of


def found(packets, *columns):
    return events(pcap(enumerate(packets))).select(columns or ("kind", "name")).rows()


def test_a_look_up_is_one_event_with_its_answers():
    answers = [
        (5, b"\x03cdn\xc0\x10"),
        (1, bytes([192, 0, 2, 200])),
        (46, bytes(30)),
        (15, b"\x00\x0a" + dns_name("mail.example.org")),
        (16, b"\x05a,b\n\xff"),
    ]
    (event,) = events(pcap(look_up(2, "WWW.Example.com", 1, answers))).rows(named=True)
    assert event == {
        "file": "simulated.pcap",
        "row": 1,
        "ts": START + 2,
        "uid": None,
        "priority": None,
        "id.orig_h": CLIENT,
        "id.resp_h": SERVER,
        "id.resp_p": 53,
        "kind": "dns",
        "name": "www.example.com",
        "type": "A",
        "status": "NOERROR",
        "answers": r"cdn.Example.com,192.0.2.200,mail.example.org,TXT 5 a\x2cb\x0a\xff",
    }


@given(st.lists(st.sampled_from([0, 0, 1, 0xAB0, 0xFFFE]), min_size=8, max_size=8))
def test_ipv6_answers_are_spelled_as_addresses_are(groups):
    address = ip_address(struct.pack("!8H", *groups))
    packets = look_up(0, "a.example", 28, [(28, address.packed)], client=CLIENT6, server=SERVER6)
    assert events(pcap(packets)).select("id.orig_h", "answers").row(0) == (CLIENT6, str(address))


def test_queries_and_responses_that_lack_each_other():
    asked, _ = look_up(0, "lost.example", 16)
    _, answered = look_up(1, "late.example", 999, status=3, port=40001)
    repeated = [asked, (2, asked[1]), (100, look_up(0, "lost.example", 16)[1][1])]
    table = events(pcap(sorted([*repeated, answered])))
    assert table.select("id.orig_h", "name", "type", "status").rows() == [
        (CLIENT, "lost.example", "TXT", None),
        (CLIENT, "late.example", "query-999", "NXDOMAIN"),
        (CLIENT, "lost.example", "TXT", None),
        (CLIENT, "lost.example", "TXT", "NOERROR"),
    ]


def test_more_look_ups_than_one_batch_holds():
    both = (look_up(n / 1000, f"n{n}.example", status=n % 4, port=1024 + n) for n in range(9000))
    table = events(pcap(sorted(packet for pair in both for packet in pair)))
    codes = ("NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN")
    assert table.select("name", "status").rows() == [
        (f"n{n}.example", codes[n % 4]) for n in range(9000)
    ]


@pytest.mark.parametrize("size", [1, 2, 33, 1400])
def test_dns_over_tcp(size):
    queries = [dns(name, number=number) for number, name in enumerate(("a.example", "b.example"))]
    stream = b"".join(len(query).to_bytes(2) + query for query in queries)
    assert found(segments(stream, size, 53)) == [("dns", "a.example"), ("dns", "b.example")]


def test_a_response_in_fragments():
    body = datagram(dns("big.example", 1, [(1, bytes([10, 0, 0, n])) for n in range(100)]), 53, 999)
    pieces = [
        ip(body[at : at + 800], 17, SERVER, CLIENT, id=7, mf=at + 800 < len(body), offset=at // 8)
        for at in range(0, len(body), 800)
    ]
    assert found(pieces, "answers") == [(",".join(f"10.0.0.{n}" for n in range(100)),)]


def test_names_that_loop_or_overrun_are_not_events():
    header = dns("a")[:12]
    names = (b"\xc0\x0c", b"\x01a\xc0\x0c", b"\x3fshort", b"\x3f" + b"a" * 63 + b"\xc0\x0c")
    assert not found(udp(header + name + bytes(4), dport=53) for name in names)


@given(st.integers(60, 1400), st.sampled_from([50, 1 << 14]), st.randoms())
def test_a_hello_in_segments_of_any_order_some_sent_twice(size, record_size, random):
    packets = segments(client_hello("Host.example", 1900, record_size), size, seq=2**32 - 700)
    packets += random.sample(packets, 2)
    random.shuffle(packets)
    assert found(packets) == [("tls", "host.example")]


def test_hellos_of_many_connections_at_once():
    def halves(number):
        for packet in segments(client_hello(f"h{number}.example", 1900)):
            yield packet[:20] + (1024 + number).to_bytes(2) + packet[22:]

    firsts, seconds = zip(*map(halves, range(200)), strict=True)
    names = events(pcap((0, packet) for packet in firsts + seconds))["name"]
    assert names.to_list() == [f"h{number}.example" for number in range(200)]


def test_a_hello_with_no_name_is_an_event_but_one_not_captured_whole_is_not():
    assert found(segments(client_hello(None))) == [("tls", None)]
    assert events(pcap(enumerate(segments(client_hello("a.example"))), snap=96)).is_empty()


@pytest.mark.parametrize("size", [5, 1400])
@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (
            b"GET /a//b HTTP/1.1\r\nX-Host: no\r\nhOsT:  Web.example:8080 \r\n\r\n",
            "GET web.example",
        ),
        (b"CONNECT far.example:443 HTTP/1.1\r\nHost: proxy\r\n\r\n", "CONNECT far.example"),
        (b"POST http://me@far.example/a HTTP/1.1\r\nHost: other\r\n\r\n", "POST far.example"),
        (b"GET /?to=http://no.example HTTP/1.1\nHost: [2001:db8::1]:80\n\n", "GET 2001:db8::1"),
        (b"PROPPATCH / HTTP/1.0\r\n\r\nHost: in the body\r\n", "PROPPATCH None"),
        (b"OPTIONS rtsp://camera.example RTSP/1.0\r\n\r\n", None),
    ],
)
def test_http_hosts(request_, expected, size):
    told = [
        f"{method} {name}" for method, name in found(segments(request_, size, 80), "type", "name")
    ]
    assert told == ([expected] if expected else [])


def test_each_request_of_a_connection_counts():
    request = b"GET / HTTP/1.1\r\nHost: a.example\r\n\r\n"
    assert found(segments(request * 3, len(request), 80)) == [("http", "a.example")] * 3


FIELDS = (
    *("dns.flags.response", "dns.qry.name", "dns.count.answers", "dns.resp.type"),
    *("dns.a", "dns.aaaa", "dns.cname"),
    *("tls.handshake.extensions_server_name", "http.host"),
)


def assert_names_equal_tsharks(path):
    fields = (part for field in FIELDS for part in ("-e", field))
    wanted = "(dns or mdns or llmnr or tls.handshake.type == 1 or (tcp and http.request)) and !icmp"
    text = output_of("tshark", "-n", "-r", path, "-Y", wanted, "-T", "fields", *fields)
    theirs, looked_up, answers = Counter(), set(), set()
    for line in text.lower().splitlines():
        is_response, question, count, types, *given, server, host = line.split("\t")
        question = question.partition(",")[0]
        looked_up.add(question)
        if question:
            # It lists the additional records after the answers.
            answered = types.split(",")[: int(count)]
            for kind, values in zip(("1", "28", "5"), given, strict=True):
                answers.update((question, one) for one in values.split(",")[: answered.count(kind)])
        theirs.update({("tls", server): bool(server), ("http", host.partition(":")[0]): bool(host)})
        theirs["dns", question] += is_response in ("0", "false") and bool(question)
    table = events(path.read_bytes()).drop_nulls("name")
    ours = Counter(table.select("kind", "name").rows())
    assert not +theirs - ours, path
    # A response whose query was not captured is an event too.
    assert all(kind == "dns" and name in looked_up for kind, name in ours - theirs), path
    told = table.drop_nulls("answers").select("name", "answers").rows()
    pairs = {(name, one) for name, listed in told for one in listed.lower().split(",")}
    assert {(name, one) for name, one in pairs if not one.startswith("txt ")} == answers, path
    return Counter(table["kind"]), len(told)


def test_names_in_real_captures_equal_tsharks(data):
    kinds, answered = Counter(), 0
    for path in sorted(data.glob("pcap*/**/*.pcap*")):
        met, count = assert_names_equal_tsharks(path)
        kinds, answered = kinds + met, answered + count
    assert min(kinds["dns"], kinds["tls"], kinds["http"], answered) > 0


def test_names_in_hellos_that_span_packets_equal_tsharks(tmp_path):
    (path := tmp_path / "simulated.pcap").write_bytes(pcap(simulated_intrusions(hours=1)))
    assert assert_names_equal_tsharks(path)[0] == {"dns": 710, "tls": 110}


def test_fuzzed_packets_with_bounds_checked(request):
    """In a process of its own, whose kernels are compiled with checks and cached apart."""
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(request.config.cache.mkdir("fuzz"))}
    command = [sys.executable, "-m", "tests.fuzz_captures", "4000"]
    options = {"cwd": request.config.rootpath, "env": os.environ | checked, "timeout": 900}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
