import pytest
from hypothesis import given, settings

import flowsieve as fs
from flowsieve.readers.blocks import BlockStream
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.lines import file_batches
from flowsieve.readers.sensors.argus import ARGUS, ArgusLog
from flowsieve.records.records import join_batches
from tests.sensor_logs import (
    CUTS,
    EDITS,
    check_cuts_change_nothing,
    check_damage_stays_in_its_row,
    parse_whole,
    read_lines,
)

WEB = {
    "StartTime": "2023/11/14 22:13:20.250000",
    "Dur": 1.5,
    "Proto": "tcp",
    "SrcAddr": "192.0.2.1",
    "Sport": 40000,
    "Dir": "   ->",
    "DstAddr": "192.0.2.2",
    "Dport": 443,
    "State": "FSPA_FSPA",
    "TotPkts": 9,
    "TotBytes": 2694,
    "SrcBytes": 430,
    "SrcPkts": 5,
}
MANAGEMENT = WEB | {"Proto": "man", "SrcAddr": 0, "State": "STA"}


def binetflow(*rows, separator=","):
    return [separator.join(map(str, cells)) for cells in (rows[0], *map(dict.values, rows))]


@pytest.mark.parametrize("separator", [",", "\t", " ,  "])
def test_a_flow_in_zeeks_terms(separator, tmp_path):
    records = read_lines(tmp_path, binetflow(MANAGEMENT, WEB, separator=separator))
    assert records.table.to_dicts() == [
        {
            "ts": 1700000000.25,
            "id.orig_h": "192.0.2.1",
            "id.orig_p": 40000,
            "id.resp_h": "192.0.2.2",
            "id.resp_p": 443,
            "proto": "tcp",
            "duration": 1.5,
            "conn_state": "SF",
            "outcome": "completed",
            "orig_pkts": 5,
            "orig_ip_bytes": 360,
            "resp_pkts": 4,
            "resp_ip_bytes": 2208,
        }
    ]
    assert (records.schema.format, records.counts) == ("argus", {"Argus man rows left out": 1})


def test_a_file_saved_again_by_a_spreadsheet(tmp_path):
    resaved = binetflow(WEB | {"Dur": "1,5", "Sport": "40000.0"}, separator=";")
    assert read_lines(tmp_path, resaved).table.equals(read_lines(tmp_path, binetflow(WEB)).table)


def test_outcomes_from_flags_or_words(tmp_path):
    outcomes = {"S_": "unanswered", "S_RA": "refused", "SRPA_SPA": "reset", "PA_PA": "other"}
    outcomes |= {"REQ": "unanswered", "FIN": "completed", "RST": "reset"}
    lone = {"TotPkts": 2, "SrcPkts": 1}
    rows = [*(WEB | {"State": state} for state in outcomes), WEB | lone | {"State": "RST"}]
    table = read_lines(tmp_path, binetflow(*rows)).table
    assert table["outcome"].to_list() == [*outcomes.values(), "refused"]


def test_protocols_and_ports(tmp_path):
    rows = (
        WEB | {"Proto": "icmp", "Sport": "0x0008", "Dport": "0x7208"},
        WEB | {"Proto": "icmp", "Sport": "0x0403", "Dport": "0x0000"},
        WEB | {"Proto": "ipv6-icmp", "SrcAddr": "fe80::1", "Sport": 135, "Dport": 0},
        WEB | {"Proto": "rtp"},
        WEB | {"Proto": 6},
        WEB | {"Proto": "igmp", "Sport": "", "Dport": ""},
    )
    table = read_lines(tmp_path, binetflow(*rows)).table
    assert table.select("proto", "id.orig_p", "id.resp_p").rows() == [
        ("icmp", 8, 0),
        ("icmp", 3, 4),
        ("icmp", 135, 136),
        ("udp", 40000, 443),
        ("tcp", 40000, 443),
        ("unknown_transport", 0, 0),
    ]


def test_counts_that_cannot_be_split_by_direction_are_left_out(tmp_path):
    row = {name: value for name, value in WEB.items() if name != "SrcPkts"}
    features = read_lines(tmp_path, binetflow(row)).schema.features
    assert [column.name for column in features] == ["id.resp_p", "proto", "duration", "outcome"]


def test_labels(tmp_path):
    labels = {
        "flow=From-Normal-V42-Jist": "normal",
        "flow=From-Botnet-V42-TCP-CC": "botnet",
        "flow=Background-UDP": None,
        "flow=To-Background-DNS": None,
        "": None,
        "scan": "scan",
    }
    records = read_lines(tmp_path, binetflow(*(WEB | {"Label": label} for label in labels)))
    assert records.meta["label"].to_list() == list(labels.values())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"TotBytes": "2kB"}, '"2kB" in totbytes'),
        ({"SrcPkts": 10}, "resp_pkts is not a number from 0"),
        ({"Dport": "https"}, "use ra -n"),
        ({"StartTime": "22:13:20.25"}, "in starttime is not a time"),
        ({"Dir": "a,b"}, "14 fields where 13 are expected"),
    ],
)
def test_a_bad_value_skips_its_row(change, reason, tmp_path):
    records = read_lines(tmp_path, binetflow(WEB, WEB | change, WEB))
    assert records.meta["row"].to_list() == [1, 3]
    assert records.skipped.select("row", "line").rows() == [(2, 3)]
    assert reason in records.skipped["reason"][0]


@settings(max_examples=8)
@given(CUTS)
def test_cuts_change_nothing(cuts):
    rows = (MANAGEMENT, WEB, WEB | {"Dur": "x"}, WEB | {"Proto": "udp"})
    reordered = (dict(reversed(row.items())) for row in rows)
    lines = [*binetflow(*rows), "cut", "", *binetflow(*reordered, separator="\t")]
    check_cuts_change_nothing(ArgusLog, lines * 2, cuts)


@given(EDITS)
def test_damage_stays_in_its_row(edits):
    *header, line = binetflow(WEB)
    check_damage_stays_in_its_row(ArgusLog, header, line, edits)


def test_real_files(data):
    commas, tabs = map(fs.read, sorted(data.glob("argus/*")))
    assert (len(commas), len(commas.skipped), commas.is_labelled.sum()) == (6721, 0, 0)
    assert (len(tabs), sum(tabs.counts.values()), tabs.is_attack.sum()) == (296, 4, 277)


def test_decimal_commas_make_a_point_a_thousands_mark(tmp_path):
    resaved = WEB | {"Dur": "1,5", "TotBytes": "2.694"}
    records = read_lines(tmp_path, binetflow(resaved, separator=";"))
    assert records.table.equals(read_lines(tmp_path, binetflow(WEB)).table)


def report(start, state, sent=1, received=1, duration=4.0, **changes):
    """One status record, with 100 bytes of IP in each packet."""
    counts = {"SrcPkts": sent, "TotPkts": sent + received}
    counts |= {"SrcBytes": 114 * sent, "TotBytes": 114 * (sent + received)}
    return WEB | counts | {"StartTime": 1.7e9 + start, "Dur": duration, "State": state} | changes


def connections(tmp_path, *reports):
    records = read_lines(tmp_path, binetflow(*reports))
    start = records.table["ts"] - 1.7e9
    return records.table.select(start, "duration", "conn_state", "orig_pkts", "resp_pkts").rows()


@pytest.mark.parametrize("states", [("SPA_SPA", "PA_PA", "FA_FA"), ("CON", "CON", "FIN")])
def test_status_records_of_one_connection_are_one_record(states, tmp_path):
    first, middle, last = states
    reports = [report(0, first, 3, 2), report(5, middle, 10, 20), report(200, last, 2, 2, 0.5)]
    other = report(6, "S_", 1, 0, 0, Sport=40001)
    joined = read_lines(tmp_path, binetflow(*reports[:2], other, reports[2]))
    whole = read_lines(tmp_path, binetflow(other, report(0, "FSPA_FSPA", 15, 24, 200.5)))
    assert joined.table.equals(whole.table)
    assert joined.meta["row"].to_list() == [3, 1]


def test_a_report_from_the_other_end_is_turned_round(tmp_path):
    ends = {"SrcAddr": "192.0.2.2", "Sport": 443, "DstAddr": "192.0.2.1", "Dport": 40000}
    reports = report(0, "SA_SA", 2, 1), report(100, "RA_", 7, 0, **ends)
    assert connections(tmp_path, *reports) == [(0, 104, "RSTR", 2, 8)]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (report(0, "SA_SA"), report(5, "SA_SA"), 2),
        (report(0, "SA_SA"), report(305, "PA_PA"), 2),
        (report(0, "FSA_FSA"), report(10, "A_A"), 2),
        (report(0, "FSA_FSA"), report(5, "A_A"), 1),
        (report(0, "S_", 1, 0, 0), report(3, "SA_SA"), 1),
        (report(0, "S_", 1, 0, 0), report(60, "S_", 1, 0, 0), 2),
        (report(0, "CON", Proto="udp"), report(60, "CON", Proto="udp"), 1),
        (report(0, "CON", Proto="udp"), report(65, "CON", Proto="udp"), 2),
        (report(0, "CON", Proto="udp", Dport=53), report(15, "CON", Proto="udp", Dport=53), 2),
        (report(0, "INT", Proto="gre"), report(5, "INT", Proto="esp"), 2),
        (report(0, "SA_SA", Label="normal"), report(5, "PA_PA", Label="scan"), 2),
    ],
)
def test_connections_end_where_zeek_would_end_them(first, second, count, tmp_path):
    assert len(connections(tmp_path, first, second)) == count


@settings(max_examples=5)
@given(CUTS)
def test_cuts_change_nothing_in_long_connections(cuts):
    reports = (report(70 * step, "PA_PA", Sport=step % 3 + step // 12) for step in range(24))
    check_cuts_change_nothing(ArgusLog, binetflow(*reports), cuts)


def test_reading_one_chunk_ahead_changes_nothing(monkeypatch):
    monkeypatch.setenv("FLOWSIEVE_THREADS", "2")
    reports = [report(70 * step, "PA_PA", Sport=step % 3 + step // 12) for step in range(24)]
    reordered = (dict(reversed(row.items())) for row in reports[20:])
    lines = [*binetflow(*reports[:20]), "cut", *binetflow(*reordered, separator="\t")]
    blocks = [f"{line}\n".encode() for line in lines]
    source = Source("log", blocks[0], BlockStream(iter(blocks)))
    ahead = join_batches(file_batches(source, ARGUS, ReadOptions()))
    whole = parse_whole(ArgusLog, blocks[0], b"".join(blocks))
    assert (len(ahead), ahead.skipped["line"].to_list()) == (4 + 3, [22])
    assert ahead.table.equals(whole.table)
    assert ahead.meta.equals(whole.meta)


def test_a_growing_log_holds_back_only_its_last_minutes():
    lines = binetflow(*(report(10 * step, "SA_SA", Sport=step) for step in range(500)))
    parser = ArgusLog("log", b"", ReadOptions())
    out = len(parser.parse("".join(f"{line}\n" for line in lines).encode()))
    assert 400 < out < 470
    assert len(parser.parse(b"")) == 500 - out


def test_counts_narrow_down_a_state_that_is_a_word(tmp_path):
    bare = {"SrcBytes": 3 * 74, "TotBytes": 3 * 74 + 3 * 60}
    reports = [report(0, "FIN", 1, 0), report(0, "RST", 2, 0), report(0, "RST", 3, 3)]
    states = [row[2] for row in connections(tmp_path, *reports, report(0, "RST", 3, 3, **bare))]
    assert states == ["SH", "RSTOS0", "RSTR", "REJ"]


def test_an_unassigned_protocol_is_ip_if_its_addresses_are(tmp_path):
    unassigned = WEB | {"Proto": "unas", "Sport": "", "Dport": ""}
    link = unassigned | {"SrcAddr": "0:1b:21:a:b:c", "DstAddr": "ff:ff:ff:ff:ff:ff"}
    records = read_lines(tmp_path, binetflow(unassigned, link))
    assert records.table["proto"].to_list() == ["unknown_transport"]
    assert records.counts == {"Argus unas rows left out": 1}
