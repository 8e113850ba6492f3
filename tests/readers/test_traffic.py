import gzip
import json
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from hypothesis import given, settings

import flowsieve as fs
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.sensors.zeek import ZeekLog
from flowsieve.readers.traffic import traffic_files
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import CONNECTIONS, EVENTS
from flowsieve.views.messages import word
from tests.sensor_logs import (
    CUTS,
    EDITS,
    check_damage_costs_one_event,
    read_all_traffic,
    traffic_in_pieces,
)

ENDS = {"ts": 1700000000.5, "uid": "C1", "id.orig_h": "10.0.0.5", "id.orig_p": 5000}
ENDS |= {"id.resp_h": "2001:DB8::1", "id.resp_p": 443}
CONN = ENDS | {"proto": "tcp", "service": "ssl", "duration": 2.5, "orig_bytes": 10}
CONN |= {"resp_bytes": 20, "conn_state": "SF", "local_orig": True, "local_resp": False}
CONN |= {"orig_pkts": 3, "orig_ip_bytes": 130, "resp_pkts": 2, "resp_ip_bytes": 100}
DNS = ENDS | {"trans_id": 1, "query": "WWW.Example.com.", "qtype_name": "A"}
DNS |= {"rcode_name": "NOERROR", "answers": ["a.example", "192.0.2.7"]}
HTTP = ENDS | {"method": "GET", "host": "example.org:8080", "uri": "/"}
LOGS = {
    "conn": [CONN, CONN | {"service": None, "duration": None, "conn_state": "S0"}],
    "open_conn": [CONN | {"uid": "C2", "conn_state": "S1"}],
    "dns": [DNS, DNS | {"rcode_name": None, "answers": None}, DNS | {"answers": []}],
    "ssl": [ENDS | {"server_name": name, "established": True} for name in ("a.example", None)],
    "quic": [ENDS | {"client_initial_dcid": "ab", "server_name": "q.example"}],
    "http": [
        HTTP,
        HTTP | {"method": "CONNECT", "uri": "Far.example:443"},
        HTTP | {"host": "[2001:db8::2]:80"},
    ],
    "sip": [ENDS | {"method": "INVITE", "uri": "sip:a", "call_id": "1"}],
    "open_http": [HTTP],
}
NAMES = [
    ("dns", "www.example.com", "A", "NOERROR", "a.example,192.0.2.7"),
    ("dns", "www.example.com", "A", None, None),
    ("dns", "www.example.com", "A", "NOERROR", None),
    ("http", "example.org", "GET", None, None),
    ("http", "far.example", "CONNECT", None, None),
    ("http", "2001:db8::2", "GET", None, None),
    ("tls", "q.example", None, None, None),
    ("tls", "a.example", None, None, None),
    ("tls", None, None, None, None),
]


def cell(value):
    if isinstance(value, list):
        return ",".join(value) or "(empty)"
    return "-" if value is None else "FT"[value] if isinstance(value, bool) else str(value)


def as_text(log, rows):
    header = ["#separator \\x09", f"#path\t{log}", "\t".join(["#fields", *rows[0]])]
    return [*header, *("\t".join(map(cell, row.values())) for row in rows), "#close\ttoday"]


def as_json(log, rows):
    return [json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows]


def with_path(log, rows):
    return as_json(log, [{"_path": log} | row for row in rows])


def with_underscores(log, rows):
    return [line.replace('"id.', '"id_') for line in as_json(log, rows)]


def write(path, lines):
    text = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_logs(folder, form=as_text, suffix=".log"):
    for log, rows in LOGS.items():
        write(folder / f"{log}{suffix}", form(log, rows))
    return folder


def names(traffic):
    return traffic.events.select("kind", "name", "type", "status", "answers").rows()


def check_is_whole(traffic):
    assert (traffic.connections.schema, traffic.events.schema) == (CONNECTIONS, EVENTS)
    assert sorted(names(traffic), key=str) == sorted(NAMES, key=str)
    assert set(
        traffic.events.select("ts", "uid", "id.orig_h", "id.resp_h", "id.resp_p").rows()
    ) == {(1700000000.5, "C1", "10.0.0.5", "2001:db8::1", 443)}
    columns = ("uid", "service", "duration", "outcome", "local_orig", "local_resp", "is_open")
    assert traffic.connections.select(columns).rows() == [
        ("C1", "ssl", 2.5, "completed", True, False, False),
        ("C1", None, 0.0, "unanswered", True, False, False),
        ("C2", "ssl", 2.5, "completed", True, False, True),
    ]
    assert (len(traffic.skipped), traffic.warnings) == (0, ())


@pytest.mark.parametrize(
    ("form", "suffix"),
    [(as_text, ".log"), (as_json, ".log.gz"), (with_path, ".json"), (with_underscores, ".log")],
)
def test_every_form_of_a_folder_reads_alike(form, suffix, tmp_path):
    traffic = read_all_traffic(write_logs(tmp_path, form, suffix))
    check_is_whole(traffic)
    assert traffic.events["row"].to_list() == [1, 2, 3, 1, 2, 3, 1, 1, 2]
    assert list(traffic.counts.values()) == [2]


@pytest.mark.parametrize("form", [as_text, with_path])
@settings(max_examples=3)
@given(cuts=CUTS)
def test_a_stream_of_every_log_however_it_is_cut(form, cuts):
    lines = [line for log, rows in LOGS.items() for line in (*form(log, rows), "")]
    traffic = traffic_in_pieces(ZeekLog, lines, cuts)
    check_is_whole(traffic)
    assert sorted(traffic.events["row"]) == list(range(4, 13))
    assert traffic.counts == {"Zeek sip rows left out": 1, "Zeek open_http rows left out": 1}


def test_json_with_no_path_that_turns_to_other_logs_late(tmp_path):
    logs = [("conn", [CONN] * 400), *((log, LOGS[log]) for log in ("dns", "http", "quic", "ssl"))]
    lines = [line for log in logs for line in as_json(*log)]
    traffic = read_all_traffic(write(tmp_path / "all", lines))
    assert (len(traffic.connections), names(traffic)) == (400, NAMES)


def test_a_reply_with_no_request_is_a_row_of_its_log_in_both_forms(tmp_path):
    rows = [HTTP, HTTP | dict.fromkeys(("method", "host", "uri"))]
    for form in (as_text, as_json):
        events = read_all_traffic(write(tmp_path / "log", form("http", rows))).events
        assert events.select("kind", "name").rows() == [("http", "example.org"), ("http", None)]


def test_bytes_that_are_not_text_are_escaped_in_both_forms(tmp_path):
    text = write(tmp_path / "a", as_text("dns", [DNS | {"query": r"a\x01\xff\xc3\xa9\\b.test"}]))
    in_json = write(tmp_path / "b", as_json("dns", [DNS | {"query": r"a\x01\xffé\b.test"}]))
    assert set(read_all_traffic([text, in_json]).events["name"]) == {r"a\x01\xffé\b.test"}


@pytest.mark.parametrize("form", [as_text, as_json])
@settings(max_examples=20)
@given(edits=EDITS)
def test_damage_costs_one_event(form, edits):
    lines = [line for line in form("dns", [DNS] * 3) if not line.startswith("#close")]
    check_damage_costs_one_event(ZeekLog, lines[:-3], lines[-3:], edits)


def test_files_say_what_they_hold(tmp_path):
    files = traffic_files(write_logs(tmp_path), ReadOptions())
    assert [(file.name, file.size, file.has_connections, file.has_events) for file in files] == [
        (
            str(path := tmp_path / f"{log}.log"),
            path.stat().st_size,
            "conn" in log,
            "conn" not in log,
        )
        for log in ("conn", "dns", "http", "open_conn", "quic", "ssl")
    ]


def test_a_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        for log, rows in LOGS.items():
            archive.writestr(f"day/{log}.log", "\n".join(as_text(log, rows)))
    check_is_whole(read_all_traffic(tmp_path / "day.zip"))


def test_copies_are_read_once(tmp_path):
    write_logs(write_logs(tmp_path), suffix=".log.gz")
    for log in ("conn", "dns"):
        write(tmp_path / f"json_streaming_{log}.log", with_path(log, LOGS[log]))
    check_is_whole(read_all_traffic([tmp_path, tmp_path / "dns.log"]))


@pytest.mark.parametrize("form", [as_text, as_json])
def test_logs_that_were_emptied_under_their_writer(form, tmp_path):
    for path in write_logs(tmp_path, form).iterdir():
        path.write_bytes(bytes(5000) + path.read_bytes())
    check_is_whole(read_all_traffic(tmp_path))


def test_frames_and_tables_of_connections(tmp_path):
    frame = fs.read(write(tmp_path / "log", as_text("conn", LOGS["conn"]))).table
    frame.write_csv(tmp_path / "table.csv")
    for source in (frame, tmp_path / "table.csv"):
        found = read_all_traffic(source).connections
        assert found.select("row", "outcome").rows() == [(1, "completed"), (2, "unanswered")]


def test_a_file_given_by_two_paths_is_read_once(tmp_path, monkeypatch):
    monkeypatch.chdir(write_logs(tmp_path))
    check_is_whole(read_all_traffic([".", tmp_path, "./conn.log"]))


def test_since_and_until(tmp_path):
    write(tmp_path / "dns.log", as_text("dns", [DNS | {"ts": 1.7e9 + n} for n in range(4)]))
    traffic = read_all_traffic(tmp_path, since=1.7e9 + 1, until=1.7e9 + 3)
    assert traffic.events["row"].to_list() == [2, 3]
    assert traffic.counts == {"records outside --since and --until": 2}


@pytest.mark.parametrize(
    "content",
    [b"\x1f\x8b\x08 not gzip", b"\0" * 99 + b"junk", b"#fields\tts\tquery\n#path\tdns\n1\ta\n"],
)
def test_an_unreadable_name_log_costs_only_its_names(content, tmp_path):
    (write_logs(tmp_path) / "dns.log").write_bytes(content)
    traffic = read_all_traffic(tmp_path)
    assert (len(traffic.connections), names(traffic)) == (3, NAMES[3:])
    (warning,) = map(word, traffic.warnings)
    assert "dns.log" in warning
    assert "None of its names were read" in warning


def test_a_damaged_row_of_names_is_named(tmp_path):
    lines = as_text("dns", [DNS, DNS | {"ts": "soon"}, DNS])
    traffic = read_all_traffic(write(tmp_path / "dns.log", lines))
    assert traffic.events["row"].to_list() == [1, 3]
    assert 'dns.log, line 5: "soon" in ts is not a time. 1 of 3' in word(traffic.warnings[0])


def test_a_conn_log_is_read_up_to_its_damage(tmp_path):
    rows = [CONN | {"uid": f"C{n**3}", "orig_bytes": n} for n in range(9000)]
    path = write(tmp_path / "conn.log.gz", as_text("conn", rows))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    traffic = read_all_traffic(tmp_path)
    assert traffic.connections["orig_bytes"].to_list()[:5000] == list(range(5000))
    assert "conn.log.gz" in word(traffic.warnings[0])
    assert f"first {len(traffic.connections):,} records" in word(traffic.warnings[0])


def test_nothing_usable_is_an_error(tmp_path):
    write(tmp_path / "sip.log", as_text("sip", LOGS["sip"]))
    table = write(tmp_path / "table.csv", ["size,colour", "1,red", "2,blue"])
    for source in (tmp_path, tmp_path / "sip.log", table, pl.read_csv(table), tmp_path / "none"):
        with pytest.raises(InputError):
            traffic_files(source, ReadOptions())


def test_standard_input_without_numba_or_scikit_learn():
    program = """
import sys
from flowsieve.readers.traffic import ReadOptions, read_traffic, traffic_files
(file,) = traffic_files("-", ReadOptions())
print(sum(len(batch.events) for batch in read_traffic(file, ReadOptions())))
print({"numba", "sklearn"} & sys.modules.keys())
"""
    log = "\n".join(as_text("dns", LOGS["dns"]))
    done = subprocess.run(
        [sys.executable, "-c", program], input=log, capture_output=True, text=True
    )
    assert done.stdout.split() == ["3", "set()"], done.stderr


def test_real_logs_against_a_plain_split(data):
    folder = data / "zeek/wrccdc-2018"
    events = read_all_traffic(folder).events
    for log, kind, field in (("dns", "dns", "query"), ("ssl", "tls", "server_name")):
        lines = gzip.decompress((folder / f"{log}.log.gz").read_bytes()).decode().splitlines()
        place = lines[6].split("\t").index(field) - 1
        logged = [line.split("\t")[place] for line in lines if not line.startswith("#")]
        for ours, theirs in zip(events.filter(kind=kind)["name"], logged, strict=True):
            if theirs.replace(".", "").isalnum():
                assert ours == theirs.lower().removesuffix(".")


def test_real_connections_are_those_that_read_gives(data):
    for path in (data / "zeek/rotated", data / "incidents/apt29-day1", *data.glob("argus/*")):
        found, table = read_all_traffic(path).connections, fs.read(path).table
        shared = [name for name in table.columns if name in CONNECTIONS]
        assert found.select(shared).sort(shared).equals(table.select(shared).sort(shared))


def test_a_hunt_chooses_among_a_folder_s_files_as_read_does(tmp_path, flowsieve):
    write_logs(tmp_path)
    assert flowsieve("extract", tmp_path, "-o", tmp_path / "all.csv").status == 0
    check_is_whole(read_all_traffic(tmp_path))
    write(tmp_path / "xab", as_text("conn", LOGS["conn"])[3:-1])
    (tmp_path / "weird.log.gz").write_bytes(b"\x1f\x8b\x08 not gzip")
    (warning,) = map(word, read_all_traffic(tmp_path).warnings)
    assert "xab" in warning
