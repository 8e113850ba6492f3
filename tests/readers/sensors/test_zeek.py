import csv
import gzip
import json

import pytest
from hypothesis import given, settings

import flowsieve as fs
from flowsieve.readers.sensors.zeek import ZeekLog
from tests.sensor_logs import (
    CUTS,
    EDITS,
    check_cuts_change_nothing,
    check_damage_stays_in_its_row,
    read_lines,
)

WEB = {
    "ts": 1700000000.25,
    "uid": "C1",
    "id.orig_h": "192.0.2.1",
    "id.orig_p": 40000,
    "id.resp_h": "2001:db8::2",
    "id.resp_p": 443,
    "proto": "tcp",
    "service": "http,ssl",
    "duration": 1.5,
    "orig_bytes": 100,
    "resp_bytes": 2000,
    "conn_state": "SF",
    "orig_pkts": 5,
    "orig_ip_bytes": 360,
    "resp_pkts": 4,
    "resp_ip_bytes": 2208,
}
UNSET = dict.fromkeys(("service", "duration", "orig_bytes", "resp_bytes"))
PROBE = WEB | UNSET | {"uid": "C2", "conn_state": "S0", "resp_pkts": 0, "resp_ip_bytes": 0}
EXPECTED = [WEB | {"outcome": "completed"}, PROBE | {"duration": 0, "outcome": "unanswered"}]
DNS = ["#separator \\x09", "#path\tdns", "#fields\tts\tuid\tquery", "1700000000.5\tC9\texample.org"]


def tsv(rows, separator="\t", unset="-"):
    header = [("#unset_field", unset), ("#path", "conn"), ("#fields", *rows[0])]
    cells = ([unset if value is None else str(value) for value in row.values()] for row in rows)
    lines = map(separator.join, [*header, *cells])
    return [f"#separator \\x{ord(separator):02x}", *lines]


def as_json(rows):
    return [
        json.dumps({key: value for key, value in row.items() if value is not None}) for row in rows
    ]


def both(**changes):
    return [WEB | changes, PROBE | changes]


def underscored(row):
    return {name.replace(".", "_"): value for name, value in row.items()}


def nested(row):
    inner = {name[3:]: value for name, value in row.items() if name.startswith("id.")}
    return {"id": inner} | {name: value for name, value in row.items() if name[3:] not in inner}


DIALECTS = {
    "tabs": tsv(both()),
    "another separator and mark": tsv(both(), "|", "NONE"),
    "another order and more columns": tsv([dict(reversed(row.items())) for row in both(vlan=7)]),
    "underscores": tsv([underscored(row) for row in both()]),
    "a changed header": [*tsv([WEB]), "#close\t2023", *tsv([{"node": "a"} | PROBE])],
    "other logs between": [*DNS, *tsv([WEB]), *DNS, *tsv([PROBE])],
    "Windows line ends and blank lines": [f"{line}\r\n\r" for line in tsv(both())],
    "escapes": tsv([WEB | {"uid": "\\x431", "service": "ssl,http"}, PROBE]),
    "JSON": as_json(both()),
    "JSON milliseconds": as_json(both(ts=1700000000250)),
    "JSON ISO times": as_json(both(ts="2023-11-14T22:13:20.250000Z")),
    "JSON underscores": as_json(map(underscored, both())),
    "JSON nested": as_json(map(nested, both())),
    "JSON lists and quoted numbers": as_json(
        [WEB | {"service": ["SSL", "http"], "orig_pkts": "5"}, PROBE]
    ),
    "JSON of several logs": as_json([{"_path": "x509", "ts": 1, "id": "F1"}, *both(_path="conn")]),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_gives_the_same_table(name, tmp_path):
    records = read_lines(tmp_path, DIALECTS[name])
    assert records.table.to_dicts() == EXPECTED
    assert records.meta.select("row", "time").rows() == [(1, WEB["ts"]), (2, WEB["ts"])]
    assert (records.schema.format, len(records.skipped)) == ("zeek", 0)


def test_rows_of_other_logs_are_counted(tmp_path):
    counts = read_lines(tmp_path, DIALECTS["other logs between"]).counts
    assert counts == {"Zeek dns rows left out": 2}
    still_open = WEB | {"_path": "conn_long"}
    counts = read_lines(tmp_path, as_json([WEB, still_open, {"ts": 1, "uid": "C"}])).counts
    assert counts == {"Zeek conn_long rows left out": 1, "Zeek other rows left out": 1}
    with pytest.raises(fs.InputError, match=r"no records.*Zeek dns rows"):
        read_lines(tmp_path, DNS)


@pytest.mark.parametrize("write", [tsv, as_json])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"orig_pkts": "12kB"}, '"12kB" in orig_pkts is not a number'),
        ({"duration": -1.5}, '"-1.5" in duration is not a number from 0'),
        ({"resp_bytes": "inf"}, '"inf" in resp_bytes is not a number'),
        ({"id.resp_p": 70000}, '"70000" in id.resp_p is not a port'),
        ({"id.resp_p": None}, "id.resp_p is missing"),
        ({"id.orig_h": None}, "id.orig_h is missing"),
        ({"ts": "yesterday"}, '"yesterday" in ts is not a time'),
        ({"conn_state": "S9"}, '"S9" in conn_state is not a Zeek state'),
    ],
)
def test_a_bad_value_skips_its_row_and_shifts_no_other(write, change, reason, tmp_path):
    lines = write([WEB, WEB | change, PROBE])
    records = read_lines(tmp_path, lines)
    assert records.table.to_dicts() == EXPECTED
    assert records.meta["row"].to_list() == [1, 3]
    ((_, row, line, why),) = records.skipped.rows()
    assert (row, line) == (2, len(lines) - 1)
    assert reason in why


@pytest.mark.parametrize("write", [tsv, as_json])
def test_a_cut_line_is_skipped(write, tmp_path):
    *lines, last = write([WEB, PROBE, WEB])
    records = read_lines(tmp_path, [*lines, last[:-9]])
    assert (len(records), records.skipped["row"].to_list()) == (2, [3])


def test_a_short_line_and_a_long_one_do_not_cancel_out(tmp_path):
    *header, line = tsv([WEB | {"history": "Dd", "tunnel_parents": None}])
    short, long = line.rpartition("\t")[0], f"{line}\tmore"
    records = read_lines(tmp_path, [*header, line, short, long, line])
    assert records.skipped["row"].to_list() == [2, 3]


def test_json_nested_too_deeply_is_a_damaged_row(tmp_path):
    deep, brackets_in_text = '{"a":' + "[" * 200_000, json.dumps(WEB | {"note": "[" * 500})
    records = read_lines(tmp_path, [*as_json([WEB]), deep, brackets_in_text])
    assert records.meta["row"].to_list() == [1, 3]
    assert "deeper than the limit" in records.skipped["reason"][0]


@pytest.mark.parametrize("write", [tsv, as_json])
def test_a_column_that_the_site_does_not_log_is_absent_and_not_empty(write, tmp_path):
    row = {name: value for name, value in WEB.items() if name != "resp_ip_bytes"}
    records = read_lines(tmp_path, write([row]))
    assert "resp_ip_bytes" not in {*records.table.columns, *records.schema.ignored}


VERDICTS = [("Benign", "DNS"), ("Malicious", "C&C"), ("Malicious", None), ("Background", None)]
LABELLED = [WEB | {"label": label, "detailed-label": name} for label, name in VERDICTS]
IOT23 = [
    "   ".join(line.rsplit("\t", 2)) if line.count("\t") > 2 else line for line in tsv(LABELLED)
]


@pytest.mark.parametrize("lines", [tsv(LABELLED), IOT23, as_json(LABELLED)])
def test_labels(lines, tmp_path):
    assert read_lines(tmp_path, lines).meta["label"].to_list() == ["normal", "c&c", "attack", None]


def test_a_log_of_attacks_alone(tmp_path):
    assert read_lines(tmp_path, tsv(LABELLED[1:2])).meta["label"].to_list() == ["c&c"]


@pytest.mark.parametrize("write", [tsv, as_json])
def test_another_label_column(write, tmp_path):
    lines = write([WEB | {"label": "x", "verdict": verdict} for verdict in ("ok", "scan")])
    records = read_lines(tmp_path, lines, label="verdict", normal="ok")
    assert records.meta["label"].to_list() == ["normal", "scan"]
    with pytest.raises(fs.InputError, match="no column class"):
        read_lines(tmp_path, lines, label="class")


@settings(max_examples=8)
@given(CUTS)
def test_cuts_change_nothing(cuts):
    rows = [WEB, PROBE, WEB | {"duration": "x"}, WEB]
    check_cuts_change_nothing(ZeekLog, [*tsv(rows), "cut", *DNS, "", *tsv(rows, "|", "?")], cuts)
    others = as_json([{"_path": "dns", "ts": 1}, underscored(WEB), WEB | {"orig_pkts": -3}])
    check_cuts_change_nothing(ZeekLog, [*as_json(rows), "{", *others, "", *as_json(rows)], cuts)


@given(EDITS)
def test_damage_stays_in_its_row(edits):
    *header, line = tsv([WEB])
    check_damage_stays_in_its_row(ZeekLog, header, line, edits)
    check_damage_stays_in_its_row(ZeekLog, [], json.dumps(WEB), edits)


def test_real_logs_are_read_whole(data):
    paths = [*data.glob("ctu-zeek/*"), *data.glob("iot23/*.gz"), *data.glob("zeek/*.*")]
    assert len(paths) > 12
    for path in paths:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        lines = sum(not line.strip().startswith(b"#") for line in content.splitlines())
        records = fs.read(path)
        assert (len(records) + sum(records.counts.values()), len(records.skipped)) == (lines, 0)


def test_both_forms_of_iot23_agree(data):
    spaces, tabs = map(fs.read, sorted(data.glob("iot23/*34-1*")))
    assert spaces.table.equals(tabs.table)
    assert spaces.meta["label"].value_counts(sort=True).rows()[:2] == [
        ("ddos", 14394),
        ("c&c", 6706),
    ]


def test_json_times_may_turn_from_numbers_to_text(tmp_path):
    rows = [WEB | {"ts": time} for time in (1700000000.25, "2023-11-14T22:13:20.25Z")]
    for ordered in (rows, rows[::-1]):
        assert read_lines(tmp_path, as_json(ordered)).table["ts"].to_list() == [1700000000.25] * 2


@pytest.mark.parametrize("error", ["#VALUE!", "#N/A", "#NAME?", "#DIV/0!", "########"])
def test_a_spreadsheets_error_is_damage_and_no_comment(error, tmp_path):
    records = read_lines(tmp_path, [*tsv([WEB, WEB | {"ts": error}, PROBE]), "# A note"])
    assert records.table.to_dicts() == EXPECTED
    assert records.skipped.select("row", "line").rows() == [(2, 6)]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_log_saved_again_with_commas(quoting, tmp_path):
    rows = [line.split("\t") for line in tsv([WEB, PROBE])]
    with (tmp_path / "conn.csv").open("w", newline="") as file:
        csv.writer(file, quoting=quoting).writerows(row + [""] * (17 - len(row)) for row in rows)
    assert fs.read(tmp_path / "conn.csv").table.to_dicts() == EXPECTED


def test_rows_with_no_header_say_so(tmp_path):
    with pytest.raises(fs.InputError, match="no #fields header"):
        read_lines(tmp_path, tsv([WEB])[-1:], input_format="zeek")


def test_json_logs_of_open_connections_are_known_by_name(tmp_path):
    for name in ("conn.log", "open_conn.08:00:00-09:00:00.log", "conn_long.log"):
        (tmp_path / name).write_text("\n".join(as_json([WEB | {"uid": name}])))
    assert fs.read(tmp_path).table["uid"].to_list() == ["conn.log"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_rows_saved_again_under_the_old_header(separator, tmp_path):
    *header, web, probe = tsv([WEB, PROBE])
    rows = (separator.join(f'"{cell}"' for cell in row.split("\t")) for row in (web, probe))
    assert read_lines(tmp_path, [*header, *rows]).table.to_dicts() == EXPECTED


def test_a_conn_log_under_a_sites_own_path(tmp_path):
    rows = [WEB | {"_path": "conn_dmz"}, PROBE | {"_path": "Conn"}]
    assert read_lines(tmp_path, as_json(rows)).table.to_dicts() == EXPECTED
