"""Reading sensor logs. All the input is simulated."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Row, best_time
from flowsieve import read
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_traffic, traffic_files

ZEEK_TYPES = {
    "ts": "time",
    "uid": "string",
    "id.orig_h": "addr",
    "id.orig_p": "port",
    "id.resp_h": "addr",
    "id.resp_p": "port",
    "proto": "enum",
    "service": "string",
    "duration": "interval",
    "orig_bytes": "count",
    "resp_bytes": "count",
    "conn_state": "string",
    "local_orig": "bool",
    "local_resp": "bool",
    "missed_bytes": "count",
    "history": "string",
    "orig_pkts": "count",
    "orig_ip_bytes": "count",
    "resp_pkts": "count",
    "resp_ip_bytes": "count",
    "tunnel_parents": "set[string]",
}
START = 1_700_000_000


def connections(count):
    """2,000 clients and 20,000 servers, a twentieth of them on IPv6; a fifth are lone SYNs."""
    random = np.random.default_rng(0)
    kind = random.choice(4, count, p=[0.35, 0.15, 0.3, 0.2])
    client, server = random.integers(2_000, size=count), random.zipf(1.2, count) % 20_000
    packets = np.where(kind < 2, random.integers(4, 40, (2, count)), [[1], [0]] | (kind == 2))
    payload = packets * random.integers(20, 1200, (2, count)) * (kind < 3)
    lone = pl.lit(pl.Series(kind == 3))

    def of_kind(*values):
        return pl.Series(values).gather(kind)

    def hosts(numbers, ipv4, ipv6):
        pools = [[form.format(n >> 8, n & 255) for n in range(20_000)] for form in (ipv4, ipv6)]
        return pl.Series(pools[0] + pools[1]).gather(numbers + 20_000 * (server % 20 == 19))

    letters = random.integers(ord("a"), ord("z"), (count, 17), np.uint8)
    table = pl.DataFrame(
        {
            "ts": (START + np.cumsum(random.exponential(0.01, count))).round(6),
            "uid": "C" + pl.Series(letters.view("S17").ravel()).cast(pl.String),
            "id.orig_h": hosts(client, "10.20.{}.{}", "2001:db8:1::1{}:1{}"),
            "id.orig_p": random.integers(32768, 61000, count),
            "id.resp_h": hosts(server, "198.18.{}.{}", "2001:db8:2::1{}:1{}"),
            "id.resp_p": of_kind(443, 80, 53, 23),
            "proto": of_kind("tcp", "tcp", "udp", "tcp"),
            "service": of_kind("ssl", "http", "dns", None),
            "duration": random.lognormal(-2, 2, count).round(6) + 0.001,
            "orig_bytes": payload[0],
            "resp_bytes": payload[1],
            "conn_state": of_kind("SF", "RSTO", "SF", "S0"),
            "local_orig": "T",
            "local_resp": "F",
            "missed_bytes": 0,
            "history": of_kind("ShADadFf", "ShADadR", "Dd", "S"),
            "orig_pkts": packets[0],
            "orig_ip_bytes": payload[0] + 52 * packets[0],
            "resp_pkts": packets[1],
            "resp_ip_bytes": payload[1] + 52 * packets[1],
            "tunnel_parents": None,
        }
    )
    return table.with_columns(pl.when(~lone).then(pl.col("duration", "orig_bytes", "resp_bytes")))


def write_zeek(table, path, log="conn"):
    header = [
        "#separator \\x09",
        *("#set_separator\t,", "#empty_field\t(empty)", "#unset_field\t-", f"#path\t{log}"),
        "#open\t2023-11-14-22-13-20",
        "\t".join(["#fields", *table.columns]),
        "\t".join(["#types", *(ZEEK_TYPES.get(name, "string") for name in table.columns)]),
    ]
    rows = table.write_csv(separator="\t", null_value="-", include_header=False, float_precision=6)
    path.write_text("\n".join(header) + "\n" + rows + "#close\t2023-11-15-01-00-00\n")


def name_logs(table):
    """A look-up, a handshake or a request for each connection with that service."""
    name = pl.format("www.site{}.example", pl.col("id.resp_h").hash() % 20_000)
    fields = {
        "dns": {
            "query": name,
            "qtype_name": pl.lit("A"),
            "rcode_name": pl.lit("NOERROR"),
            "answers": pl.col("id.resp_h"),
        },
        "ssl": {"version": pl.lit("TLSv13"), "server_name": name, "established": pl.lit("T")},
        "http": {"method": pl.lit("GET"), "host": name, "uri": "/" + pl.col("uid")},
    }
    shared = table.columns[:6]
    return {log: table.filter(service=log).select(*shared, **own) for log, own in fields.items()}


def _clock(seconds, form):
    return pl.from_epoch((seconds * 1e6).round().cast(pl.Int64), "us").dt.strftime(form)


def _frame_bytes(side):
    return pl.col(f"{side}_ip_bytes") + 14 * pl.col(f"{side}_pkts")


def write_suricata(table, path):
    iso = "%Y-%m-%dT%H:%M:%S%.6f+0000"
    end = _clock(pl.col("ts") + pl.col("duration").fill_null(0), iso)
    flags = {"SF": ("1b", "1b"), "RSTO": ("1e", "1a"), "S0": ("02", "00")}
    sides = (
        pl.col("conn_state").replace({k: v[side] for k, v in flags.items()}) for side in (0, 1)
    )
    table.select(
        timestamp=end,
        flow_id=pl.col("uid").hash() // 4096,
        event_type=pl.lit("flow"),
        src_ip="id.orig_h",
        src_port="id.orig_p",
        dest_ip="id.resp_h",
        dest_port="id.resp_p",
        proto=pl.col("proto").str.to_uppercase(),
        app_proto="service",
        flow=pl.struct(
            pkts_toserver="orig_pkts",
            pkts_toclient="resp_pkts",
            bytes_toserver=_frame_bytes("orig"),
            bytes_toclient=_frame_bytes("resp"),
            start=_clock(pl.col("ts"), iso),
            end=end,
            state=pl.lit("closed"),
            reason=pl.lit("timeout"),
            alerted=False,
        ),
        tcp=pl.struct(**dict(zip(("tcp_flags_ts", "tcp_flags_tc"), sides, strict=True))),
    ).write_ndjson(path)


def write_argus(table, path):
    states = {"SF": "FSPA_FSPA", "RSTO": "SRPA_SPA", "S0": "S_"}
    tcp = pl.col("proto") == "tcp"
    table.select(
        StartTime=_clock(pl.col("ts"), "%Y/%m/%d %H:%M:%S%.6f"),
        Dur=pl.col("duration").fill_null(0),
        Proto="proto",
        SrcAddr="id.orig_h",
        Sport="id.orig_p",
        Dir=pl.lit("   ->"),
        DstAddr="id.resp_h",
        Dport="id.resp_p",
        State=pl.when(tcp).then(pl.col("conn_state").replace(states)).otherwise(pl.lit("CON")),
        TotPkts=pl.col("orig_pkts") + pl.col("resp_pkts"),
        TotBytes=_frame_bytes("orig") + _frame_bytes("resp"),
        SrcBytes=_frame_bytes("orig"),
        SrcPkts="orig_pkts",
    ).write_csv(path, float_precision=6)


def _agreement(what, ours, theirs):
    return f"same {what}" if np.array_equal(ours, theirs) else f"DIFFERENT {what}"


def _timed(path):
    read(path)  # Loads the kernels.
    seconds, records = best_time(lambda: read(path))
    return seconds, records.table


def zeek_rows(table, folder):
    from zat.log_to_dataframe import LogToDataFrame

    write_zeek(table, path := folder / "conn.log")
    seconds, ours = _timed(path)
    peer_seconds, theirs = best_time(lambda: LogToDataFrame().create_dataframe(str(path)))
    columns = ["id.resp_p", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"]
    agreement = _agreement("ports and counts", ours[columns], theirs[columns].astype(float))
    work = f"Reading {len(table):,} Zeek rows"
    yield Row(work, seconds, "zat", peer_seconds, 1.5, 3, agreement)


def polars_rows(table, folder):
    """The peer only parses the text. It checks no row, and converts no field but the time."""

    def zeek(path):
        return pl.read_ndjson(path)["resp_pkts"]

    def suricata(path):
        flows = pl.read_ndjson(path).filter(event_type="flow").unnest("flow")
        times = pl.col("start", "end").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%z")
        return flows.with_columns(times)["pkts_toclient"]

    def argus(path):
        time = pl.col("StartTime").str.to_datetime("%Y/%m/%d %H:%M:%S%.f")
        flows = pl.read_csv(path).with_columns(time)
        return flows["TotPkts"] - flows["SrcPkts"]

    for name, write, plainly in (
        ("Zeek JSON", pl.DataFrame.write_ndjson, zeek),
        ("Suricata", write_suricata, suricata),
        ("Argus", write_argus, argus),
    ):
        write(table, path := folder / "flows")
        seconds, ours = _timed(path)
        peer_seconds, theirs = best_time(lambda: plainly(path))  # noqa: B023
        agreement = _agreement("packet counts", ours["resp_pkts"], theirs)
        work = f"Reading {len(table):,} {name} rows"
        yield Row(work, seconds, "bare Polars", peer_seconds, 0.6, 0.9, agreement)


def names_rows(table, folder):
    """What `hunt` reads. The peer only parses the four files."""
    logs = {"conn": table, **name_logs(table)}
    for log, rows in logs.items():
        write_zeek(rows, folder / f"{log}.log", log)

    def ours():
        options = ReadOptions()
        files = traffic_files([folder / f"{log}.log" for log in logs], options)
        batches = (batch for file in files for batch in read_traffic(file, options))
        return sum(batch.connections.height + batch.events.height for batch in batches)

    def plainly():
        how = {"separator": "\t", "comment_prefix": "#", "has_header": False, "null_values": "-"}
        return sum(pl.read_csv(folder / f"{log}.log", **how).height for log in logs)

    (seconds, count), (peer_seconds, theirs) = best_time(ours), best_time(plainly)
    work = f"Reading {count:,} Zeek conn, dns, ssl and http rows for a hunt"
    yield Row(
        work, seconds, "bare Polars", peer_seconds, 0.6, 0.9, _agreement("rows", count, theirs)
    )


def rows():
    table = connections(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        yield from zeek_rows(table, Path(folder))
        yield from names_rows(table, Path(folder))
        yield from polars_rows(table.head(500_000), Path(folder))
