"""Each maker's fields, in records written here and worked out on paper."""

import gzip
import json

import polars as pl
import pytest

import flowsieve as fs
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.readers.traffic import read_traffic, traffic_files
from flowsieve.readers.traffic_batches import join_traffic
from tests.flow_logs import AWS_HEADER

T0 = 1_700_000_000  # 2023-11-14 22:13:20 UTC
A, B = "10.0.0.5", "198.51.100.7"
ENDS = ("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto")
COUNTS = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
WEB = (A, 50000, B, 443, "tcp", 10, 1000, 8, 9000)


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def nfdump_objects(first="first", last="last"):
    times = {first: "2023-11-14T22:13:20.000", last: "2023-11-14T22:13:22.000"}
    return [
        {"type": "FLOW", **times, "proto": 6, "tcp_flags": "...AP.SF", "label": '<{none"}>'}
        | dict(zip(("src4_addr", "src_port", "dst4_addr", "dst_port"), ends, strict=True))
        | {"in_packets": packets, "in_bytes": size}
        for *ends, packets, size in ((B, 443, A, 50000, 8, 9000), (A, 50000, B, 443, 10, 1000))
    ]


def goflow2(names, unit):
    flows = ((A, B, 50000, 443, 10, 1000), (B, A, 443, 50000, 8, 9000))
    rows = ((T0 * unit, (T0 + 2) * unit, 6, *flow) for flow in flows)
    return lines(*(dict(zip(names.split(), row, strict=True)) for row in rows))


def azure(key, *tuples):
    flows = [{"rule": "r", "flows": [{"mac": "000D3A000001", "flowTuples": list(tuples)}]}]
    return json.dumps({"records": [{"macAddress": "000D3A000001", key: {"flows": flows}}]})


def netflow(source, sport, target, dport, packets, size):
    times = {"start": "2023-11-14T23:13:20.000000+0100", "end": "2023-11-14T23:13:22.000000+0100"}
    return {
        "timestamp": times["end"],
        "event_type": "netflow",
        "proto": "TCP",
        "app_proto": "tls",
        "src_ip": source,
        "src_port": sport,
        "dest_ip": target,
        "dest_port": dport,
        "netflow": {"pkts": packets, "bytes": size + 14 * packets, **times},
        "tcp": {"tcp_flags": "1b"},
    }


def gcp(source, sport, target, dport, packets, size, reporter="SRC"):
    ends = {"src_ip": source, "src_port": sport, "dest_ip": target, "dest_port": dport}
    payload = {
        "connection": ends | {"protocol": 6},
        "start_time": "2023-11-14T22:13:20.000000001Z",
        "end_time": "2023-11-14T22:13:22Z",
        "packets_sent": str(packets),
        "bytes_sent": str(size - 40 * packets),
    }
    return {"insertId": "a", "jsonPayload": payload | {"reporter": reporter}}


BOTH = ((B, 443, A, 50000, 8, 9000), (A, 50000, B, 443, 10, 1000))
AWS = [
    f"2 123456789012 eni-0123456789abcdef0 {s} {d} {sp} {dp} 6 {n} {size} {T0} {T0 + 2} ACCEPT OK"
    for s, sp, d, dp, n, size in BOTH
]
CSV = (
    "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    f"2023-11-14 22:13:20.000,2.000,6,{B},443,{A},50000,8,9000,1\n"
    f"2023-11-14 22:13:20.000,2.000,6,{A},50000,{B},443,10,1000,1\n"
)
LOGS = {
    "nfdump: CSV of 1.7.5": CSV,
    "nfdump: semicolons and a title": "Flows\n\n" + CSV.replace(",", ";").replace("2.0", "2,0"),
    "nfdump: from a spreadsheet": CSV.replace(",", ";")
    .replace("2023-11-14 22:13:20.000", "45244.9259259259")
    .replace("50000", "50.000")
    .replace("9000", "9.000"),
    "nfdump: csv-fast": (
        "cnt,af,firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,input,flags,packets,bytes\n"
        f"1,2,{T0}000,{T0 + 2}000,6,{A},50000,{B},443,1,...AP.SF,10,1000\n"
        f"2,2,{T0}000,{T0 + 2}000,6,{B},443,{A},50000,2,...AP.SF,8,9000\n"
    ),
    "nfdump: two-way CSV of 1.6": (
        "ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt\n"
        f"2023-11-14 22:13:20,2023-11-14 22:13:22,2.000,{B},{A},443,50000,"
        "TCP,.AP.SF,8,9000,10,1000\n"
        "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,10000,18,0,0,0\n"
    ),
    "nfdump: JSON": json.dumps(nfdump_objects(), indent="\t"),
    "nfdump: JSON on one line": json.dumps(nfdump_objects(), separators=(",", ":")),
    "nfdump: JSON of 1.6": "".join(
        json.dumps(one, indent=1) for one in nfdump_objects("t_first", "t_last")
    ),
    "nfdump: ndjson": lines(*nfdump_objects()),
    "goflow2: version 2": goflow2(
        "time_flow_start_ns time_flow_end_ns proto src_addr dst_addr "
        "src_port dst_port packets bytes",
        10**9,
    ),
    "goflow2: version 1": goflow2(
        "TimeFlowStart TimeFlowEnd Proto SrcAddr DstAddr SrcPort DstPort Packets Bytes", 1
    ),
    "aws-vpc: S3": "\n".join([AWS_HEADER, *AWS, ""]),
    "aws-vpc: joined files": "\n".join([AWS_HEADER, AWS[0], AWS_HEADER, AWS[1], ""]),
    "aws-vpc: joined with other fields": (
        f"{AWS_HEADER}\n{AWS[0]}\n"
        "bytes packets start end dstaddr srcaddr dstport srcport protocol\n"
        f"1000 10 {T0} {T0 + 2} {B} {A} 443 50000 6\n"
    ),
    "aws-vpc: CloudWatch": "\n".join(AWS),
    "aws-vpc: console": "timestamp,message\r\n" + "".join(f"{T0}000,{line}\r\n" for line in AWS),
    "aws-vpc: export task": "".join(f"2023-11-14T22:13:20.000Z {line}\n" for line in AWS),
    "aws-vpc: aws logs": json.dumps(
        {"events": [{"timestamp": T0, "message": line, "eventId": "1"} for line in AWS]}, indent=4
    ),
    "aws-vpc: behind a NAT gateway": (
        "srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport protocol packets bytes start end\n"
        f"{A} 10.0.0.220 {A} {B} 50000 443 6 10 1000 {T0} {T0 + 2}\n"
        f"10.0.0.220 {A} {B} - 443 50000 6 8 9000 {T0} {T0 + 2}\n"
    ),
    "azure: NSG": azure(
        "properties",
        f"{T0},{A},{B},50000,443,T,O,A,B,,,,",
        f"{T0 + 1},{A},{B},50000,443,T,O,A,C,4,400,3,3000",
        f"{T0 + 2},{A},{B},50000,443,T,O,A,E,6,600,5,6000",
    ),
    "azure: virtual network": azure(
        "flowRecords",
        f"{T0}000,{A},{B},50000,443,6,O,B,NX,0,0,0,0",
        f"{T0 + 2}000,{A},{B},50000,443,6,O,E,NX,10,1000,8,9000",
    ),
    "gcp: sink": lines(*(gcp(*flow) for flow in BOTH), gcp(*BOTH[1], reporter="DEST")),
    "gcp: gcloud": json.dumps([gcp(*flow) for flow in BOTH], indent=2),
    "suricata-netflow: EVE": lines(*(netflow(*flow) for flow in BOTH)),
    "suricata-netflow: AWS": lines(*({"firewall_name": "f", "event": netflow(*f)} for f in BOTH)),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="flows"):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


def traffic(path):
    files = traffic_files(path, ReadOptions())
    return join_traffic([batch for file in files for batch in read_traffic(file, ReadOptions())])


@pytest.mark.parametrize("name", LOGS)
def test_one_connection_in_every_layout(name, saved):
    records = fs.read(saved(LOGS[name]))
    assert records.schema.format == name.partition(":")[0]
    assert records.table.select(*ENDS, *COUNTS, "ts", "duration").rows() == [(*WEB, T0, 2)]
    assert records.skipped.is_empty()


@pytest.mark.parametrize("rows", [2, 60_000])
def test_aws_parquet_of_any_size(rows, tmp_path):
    names = AWS_HEADER.replace("-", "_").split()
    table = pl.read_csv("\n".join(AWS).encode(), separator=" ", has_header=False, new_columns=names)
    later = pl.int_range(rows) // 2 * 1000
    table = table[[0, 1] * (rows // 2)].with_columns(pl.col("start", "end") + later)
    table.write_parquet(path := tmp_path / "flows.parquet", compression="uncompressed")
    found = fs.read(path).table
    assert found.select(*ENDS, *COUNTS).rows() == [WEB] * (rows // 2)
    assert traffic(path).connections.height == rows // 2


def test_two_way_records_beside_icmp(saved):
    ping = f"2023-11-14 22:13:30,2023-11-14 22:13:30,0.000,{A},{B},0,2048,ICMP,......,1,84,1,84\n"
    log = LOGS["nfdump: two-way CSV of 1.6"].replace("Summary", ping + "Summary")
    found = fs.read(saved(log)).table.select(*ENDS, *COUNTS)
    assert found.rows() == [WEB, (A, 8, B, 0, "icmp", 1, 84, 1, 84)]


def test_aws_rows_without_data_are_counted(saved):
    empty = f"2 123456789012 eni-0123456789abcdef0 - - - - - - - {T0} {T0 + 60} - "
    records = fs.read(saved("\n".join([empty + "NODATA", *AWS, *[empty + "SKIPDATA"] * 2])))
    assert (len(records), len(records.skipped)) == (1, 0)
    assert {what.split()[0]: n for what, n in records.counts.items()} == {
        "NODATA": 1,
        "SKIPDATA": 2,
    }


def test_aws_flags_tell_the_server_whatever_its_port(saved):
    header = "srcaddr dstaddr srcport dstport protocol packets bytes start end tcp-flags\n"
    rows = f"{B} {A} 60000 80 6 8 900 {T0} {T0 + 9} 19\n{A} {B} 80 60000 6 9 800 {T0} {T0 + 9} 3\n"
    assert fs.read(saved(header + rows)).table.select("id.resp_p", "conn_state").row(0) == (
        60000,
        "SF",
    )


def test_azure_denials_and_logs_without_counts(saved):
    log = azure("properties", f"{T0},{B},{A},443,50000,T,I,D", f"{T0},{A},{B},50001,53,U,O,A")
    assert fs.read(saved(log)).table.sort("proto").select("id.orig_h", "orig_pkts").rows() == [
        (B, None),
        (A, None),
    ]
    log = azure("flowRecords", f"{T0}000,{B},{A},443,50000,6,I,D,NX,0,0,0,0")
    assert fs.read(saved(log)).table["outcome"].item() == "unanswered"


def test_hunt_is_told_of_sampling_and_aggregation(saved):
    def told(log):
        return traffic(saved(log)).connections.select("sampling", "resolution", "orig_pkts").row(0)

    sampled = LOGS["goflow2: version 2"].replace("{", '{"sampling_rate": 512, ')
    assert told(sampled)[::2] == (512, 5120)
    assert any("estimates" in what for what in fs.read(saved(sampled)).counts)
    assert told(LOGS["aws-vpc: S3"]) == (None, 60, 10)
    assert told(LOGS["aws-vpc: S3"].replace(f"{T0 + 2}", f"{T0 + 590}")) == (None, 600, 10)
    # nfcapd has scaled the counts already.
    scaled = (
        f"2023-11-14 22:13:20.5,0,6,{A},{n},{B},80,{n % 3 * 100 + 100},9,1\n" for n in range(30)
    )
    assert told(CSV.partition("\n")[0] + "\n" + "".join(scaled))[:2] == (100, None)


def test_names_beside_netflow_events_reach_hunt(saved):
    hello = {**netflow(*BOTH[1]), "event_type": "tls", "tls": {"sni": "a.example"}}
    del hello["netflow"]
    path = saved(lines(hello) + LOGS["suricata-netflow: EVE"])
    assert fs.read(path).counts == {"Suricata tls events left out": 1}
    batch = traffic(path)
    assert (batch.connections["service"].item(), batch.events["name"].item()) == (
        "ssl",
        "a.example",
    )


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            f"interface-id srcaddr dstaddr start end\neni-1 {A} {B} 1 2\n",
            r"srcport.*protocol.*bytes",
        ),
        (
            "ts,te,td,pr,val,ipkt,ibyt\n2023-11-14 22:13:20,2023-11-14 22:13:20,0,6,6,1,1\n",
            r"\(sa\)",
        ),
        (lines({"time_flow_start_ns": 1, "src_addr": A}), r"goflow2.*dst_addr.*packets"),
        (f"5 eni-0123456789abcdef0 {A} {B} 1 2 6 ACCEPT\n", "custom fields, and no header"),
    ],
)
def test_a_layout_that_lacks_fields_is_refused_with_their_names(log, message, saved):
    with pytest.raises(fs.InputError, match=message):
        fs.read(saved(log))


def test_a_labelled_copy_stays_a_table(saved):
    header, *rows = CSV.splitlines()
    log = f"{header},label\n{rows[0]},normal\n{rows[1]},attack\n"
    assert fs.read(saved(log)).is_attack.tolist() == [False, True]


def test_a_model_of_a_flow_logs_own_columns_still_gets_them(saved):
    columns = fs.read(path := saved(CSV), input_format="csv").schema.columns
    (records,) = filter(len, stream(path, ReadOptions(columns=columns)))
    assert records.table["bytes"].to_list() == [9000, 1000]


def test_a_damaged_row_is_named_and_the_rest_read(saved):
    others = [AWS[1].replace("50000", port) for port in ("50001", "50002")]
    log = "\n".join(
        [AWS_HEADER, AWS[0], AWS[0].replace("9000", "9kB"), AWS[1], *others, AWS[1][:50]]
    )
    records = fs.read(saved(log))
    assert records.table.sort("id.orig_p").select(COUNTS).row(0) == WEB[5:]
    assert records.skipped.select("row", "line", "reason").rows() == [
        (2, 3, '"9kB" in bytes is not a number from 0 to 2^64'),
        (6, 7, "5 fields where 14 are expected"),
    ]


@pytest.mark.parametrize("name", ["nfdump: JSON", "azure: NSG", "gcp: gcloud"])
def test_json_cut_anywhere_is_read_up_to_there_and_named(name, saved):
    log = LOGS[name].removesuffix("\n]")
    log = f"{log},{log[1:]}" if log[0] == "[" else log
    for end in range(len(log) - 2, len(log) - 40, -6):
        records = fs.read(path := saved(log[:end]))
        assert records.table.select(ENDS).rows() == [WEB[:5]]
        assert records.skipped["file"].to_list() == [str(path)]


def test_a_cut_gzip_file_costs_no_other_file(saved, tmp_path):
    rows = (AWS[1].replace("50000", str(port)) for port in range(20000, 24000))
    packed = gzip.compress("\n".join([AWS_HEADER, *rows, ""]).encode())
    cut = saved(packed[: len(packed) // 2], "1.log.gz")
    saved(LOGS["aws-vpc: S3"], "2.log")
    records = fs.read(tmp_path)
    assert len(records) > 1000
    assert WEB in records.table.select(*ENDS, *COUNTS).rows()
    assert records.skipped["file"].unique().to_list() == [str(cut)]
    batch = traffic(tmp_path)
    assert batch.connections.height == len(records)
    assert [warning.values["file"] for warning in batch.warnings] == [str(cut)]


def test_nfcapd_without_the_program(saved, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(fs.InputError, match="apt install nfdump"):
        fs.read(saved(b"\x0c\xa5\x01\x00" + bytes(300)))


def test_parquet_past_the_cell_limit_is_refused_among_good_logs(tmp_path, monkeypatch):
    monkeypatch.setattr("flowsieve.readers.tables.frames.BATCH_CELLS", 1)
    monkeypatch.setattr("flowsieve.readers.tables.frames.MAX_PARQUET_CELLS_PER_BYTE", 0)
    text = "\n".join([AWS_HEADER, *AWS, ""])
    (tmp_path / "a.log").write_text(text)
    pl.read_csv(text.encode(), separator=" ").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(fs.InputError, match=r"b\.parquet: over the limit .* save it as CSV"):
        fs.read(tmp_path)
