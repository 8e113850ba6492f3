import json

import pytest
from hypothesis import given, settings

import flowsieve as fs
from flowsieve.readers.sensors.suricata import SuricataLog
from tests.sensor_logs import (
    CUTS,
    EDITS,
    check_cuts_change_nothing,
    check_damage_stays_in_its_row,
    read_lines,
)

COUNTS = {"pkts_toserver": 5, "pkts_toclient": 4, "bytes_toserver": 430, "bytes_toclient": 2264}
TIMES = {"start": "2023-11-15T00:13:20.250000+0200", "end": "2023-11-15T00:13:21.750000+0200"}
FLOW = {
    "timestamp": "2023-11-15T09:00:00.000000+0200",
    "event_type": "flow",
    "proto": "TCP",
    "src_ip": "2001:0db8:0000:0000:0000:0000:0000:0001",
    "src_port": 40000,
    "dest_ip": "2001:0db8:0000:0000:0000:0000:0000:0002",
    "dest_port": 443,
    "app_proto": "tls",
    "flow": COUNTS | TIMES | {"alerted": True},
    "tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"},
}
ALERT = FLOW | {"event_type": "alert"}


def read_events(tmp_path, *events):
    return read_lines(tmp_path, map(json.dumps, events))


@pytest.mark.parametrize("wrap", [dict, lambda event: {"firewall_name": "a", "event": event}])
def test_a_flow_in_zeeks_terms(wrap, tmp_path):
    records = read_events(tmp_path, wrap(ALERT), wrap(FLOW))
    assert records.table.to_dicts() == [
        {
            "ts": 1700000000.25,
            "id.orig_h": "2001:db8::1",
            "id.orig_p": 40000,
            "id.resp_h": "2001:db8::2",
            "id.resp_p": 443,
            "proto": "tcp",
            "service": "ssl",
            "duration": 1.5,
            "conn_state": "SF",
            "outcome": "completed",
            "orig_pkts": 5,
            "orig_ip_bytes": 360,
            "resp_pkts": 4,
            "resp_ip_bytes": 2208,
        }
    ]
    assert records.counts == {"Suricata alert events left out": 1}


def test_vlan_tags_are_not_ip_bytes(tmp_path):
    assert read_events(tmp_path, FLOW | {"vlan": [7, 100]}).table["orig_ip_bytes"][0] == 360 - 5 * 8


def test_states_from_flags(tmp_path):
    states = {
        "02 00": "S0",
        "02 14": "REJ",
        "06 00": "RSTOS0",
        "06 12": "RSTO",
        "1a 1e": "RSTR",
        "1a 1a": "S1",
        "1b 1a": "S2",
        "1a 1b": "S3",
        "1f 1b": "SF",
        "18 10": "OTH",
    }
    flags = (dict(zip(FLOW["tcp"], pair.split(), strict=True)) for pair in states)
    records = read_events(tmp_path, *(FLOW | {"tcp": pair} for pair in flags))
    assert records.table["conn_state"].to_list() == list(states.values())


def test_protocols_without_ports(tmp_path):
    bare = {name: value for name, value in FLOW.items() if name[-4:] not in ("port", "tcp")}
    ipv4 = bare | {"src_ip": "192.0.2.1", "dest_ip": "192.0.2.2"}
    records = read_events(
        tmp_path,
        bare | {"proto": "IPv6-ICMP", "icmp_type": 128, "icmp_code": 0},
        ipv4 | {"proto": "ICMP", "icmp_type": 3, "icmp_code": 4},
        ipv4 | {"proto": "GRE"},
    )
    assert records.table.select("proto", "id.orig_p", "id.resp_p").rows() == [
        ("icmp", 128, 129),
        ("icmp", 3, 4),
        ("unknown_transport", 0, 0),
    ]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"flow": COUNTS | TIMES | {"bytes_toserver": "many"}}, '"many" in flow.bytes_toserver'),
        ({"flow": TIMES}, "flow.pkts_toserver is missing"),
        ({"flow": COUNTS | TIMES | {"end": "soon"}}, '"soon" in flow.end is not a time'),
        ({"tcp": {"tcp_flags_ts": "zz"}}, '"zz" in tcp.tcp_flags_ts'),
        ({"dest_port": "https"}, '"https" in id.resp_p is not a port'),
    ],
)
def test_a_bad_value_skips_its_row(change, reason, tmp_path):
    records = read_events(tmp_path, FLOW, ALERT, FLOW | change, FLOW)
    assert records.meta["row"].to_list() == [1, 3]
    assert records.table[0].equals(records.table[1])
    assert records.skipped.select("row", "line").rows() == [(2, 3)]
    assert reason in records.skipped["reason"][0]


@settings(max_examples=8)
@given(CUTS)
def test_cuts_change_nothing(cuts):
    lines = [*map(json.dumps, [ALERT, FLOW, {"event": FLOW}, FLOW | {"flow": 3}]), "{", ""]
    check_cuts_change_nothing(SuricataLog, lines * 4, cuts)


@given(EDITS)
def test_damage_stays_in_its_row(edits):
    check_damage_stays_in_its_row(SuricataLog, [], json.dumps(FLOW), edits)


def test_a_real_log(data):
    records = fs.read(data / "suricata/eve.json.gz")
    others = sum(count for what, count in records.counts.items() if what.endswith("left out"))
    assert (len(records), len(records.skipped), others) == (3512, 0, 1488)
    ends = records.table["ts"] + records.table["duration"]
    assert ends.diff().min() > -1e-3  # The file itself is in no order of time.


def test_rotated_logs_are_read_oldest_first(tmp_path):
    for name, day in (("eve.json", "17"), ("eve.json.1", "16"), ("eve.json.2", "15")):
        (tmp_path / name).write_text(json.dumps(FLOW).replace("11-15", f"11-{day}") + "\n")
    assert fs.read(tmp_path).table["ts"].diff().to_list() == [None, 86_400, 86_400]


def test_a_log_in_a_folder_is_read_however_late_its_first_flow(tmp_path):
    read_events(tmp_path, *[ALERT] * 1_000, FLOW)
    assert len(fs.read(tmp_path)) == 1


def test_an_icmp_error_is_no_reply(tmp_path):
    flows = (
        FLOW | {"proto": "UDP", "flow": FLOW["flow"] | {"state": state}}
        for state in ("new", "established")
    )
    table = read_events(tmp_path, *flows).table
    assert table.select("outcome", "resp_pkts", "resp_ip_bytes").rows() == [
        ("unanswered", 0, 0),
        ("completed", 4, 2208),
    ]


def test_protocols_by_number_and_without_ports(tmp_path):
    flows = (FLOW | {"proto": proto} for proto in ("006", "017", "SCTP", "047"))
    assert read_events(tmp_path, *flows).table.select(
        "proto", "id.resp_p", "conn_state"
    ).rows() == [
        ("tcp", 443, "SF"),
        ("udp", 443, "SF"),
        ("unknown_transport", 0, "OTH"),
        ("unknown_transport", 0, "OTH"),
    ]
