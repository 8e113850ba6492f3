"""Connections rewritten as the flow logs that a router or a cloud would have made of them.

The result is simulated: packets are spread evenly over each connection's time.
"""

import numpy as np
import polars as pl

FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10
_OPEN, _DATA = SYN | ACK | PSH, ACK | PSH
_FLAGS = {
    "S0": (SYN, 0),
    "S1": (_OPEN, _OPEN),
    "SF": (_OPEN | FIN, _OPEN | FIN),
    "REJ": (SYN, RST | ACK),
    "S2": (_OPEN | FIN, _OPEN),
    "S3": (_OPEN, _OPEN | FIN),
    "RSTO": (_OPEN | RST, _OPEN),
    "RSTR": (_OPEN, _OPEN | RST),
    "RSTOS0": (SYN | RST, 0),
    "RSTRH": (0, SYN | ACK | RST),
    "SH": (SYN | FIN, 0),
    "SHR": (0, SYN | ACK | FIN),
    "OTH": (_DATA, _DATA),
}
_NUMBERS = {"tcp": 6, "udp": 17, "icmp": 1}
_ROUND_TRIP = 0.02
NFDUMP_HEADER = (
    "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt,in,out,sas,das,smk,dmk,dtos,dir,nh,"
    "nhb,svln,dvln,ismc,odmc,idmc,osmc,mpls1,mpls2,mpls3,mpls4,mpls5,mpls6,mpls7,mpls8,mpls9,"
    "mpls10,cl,sl,al,ra,eng,exid,tr"
)
AWS_HEADER = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "
    "start end action log-status"
)


def one_way(connections, active_timeout=300):
    """A flow for each direction that sent anything, cut into pieces of at most `active_timeout`.

    They are in the order of their ends, and in random order within a second.
    """
    # Zeek counts no packet that has a bad checksum, but a router does.
    is_empty = pl.col("orig_pkts") + pl.col("resp_pkts") == 0
    connections = connections.with_columns(
        pl.col("orig_pkts") + is_empty, pl.col("orig_ip_bytes") + 40 * is_empty
    )
    sides = []
    for place, (own, peer) in enumerate((("orig", "resp"), ("resp", "orig"))):
        flags = {state: both[place] for state, both in _FLAGS.items()}
        delay = pl.min_horizontal(pl.col("duration"), _ROUND_TRIP) * place
        sides.append(
            connections.filter(pl.col(f"{own}_pkts") > 0).select(
                start=pl.col("ts") + delay,
                length=pl.col("duration") - delay,
                source=f"id.{own}_h",
                target=f"id.{peer}_h",
                sport=f"id.{own}_p",
                dport=f"id.{peer}_p",
                protocol=pl.col("proto").replace_strict(_NUMBERS, default=47),
                packets=pl.col(f"{own}_pkts").cast(pl.Int64),
                bytes=pl.col(f"{own}_ip_bytes").cast(pl.Int64),
                flags=pl.col("conn_state").replace_strict(flags) * (pl.col("proto") == "tcp"),
                interface=pl.lit(1 + place),
            )
        )
    piece, count = pl.col("piece"), pl.col("count")

    def share(name):
        return pl.col(name) * (piece + 1) // count - pl.col(name) * piece // count

    wanted = (pl.col("length") // active_timeout + 1).cast(pl.Int64)
    lost = (piece > 0) * SYN + (piece < count - 1) * (FIN | RST)
    flows = (
        pl.concat(sides)
        .with_columns(count=pl.min_horizontal(wanted, "packets"))
        .with_columns(piece=pl.int_ranges("count"), step=pl.col("length") / count)
        .explode("piece")
        .with_columns(
            start=pl.col("start") + piece * pl.col("step"),
            packets=share("packets"),
            bytes=share("bytes"),
            flags=pl.col("flags") & (0xFF - lost),
        )
        .with_columns(
            end=pl.col("start") + pl.col("step") * (1 - 1 / pl.col("packets") * (count > 1))
        )
    )
    return flows.sample(fraction=1, shuffle=True, seed=0).sort(
        pl.col("end") // 1, maintain_order=True
    )


def _clock(seconds, form):
    return pl.from_epoch((seconds * 1000).round().cast(pl.Int64), "ms").dt.strftime(form)


def _letters():
    spelled = [
        "".join(letter if flags >> 7 - at & 1 else "." for at, letter in enumerate("CEUAPRSF"))
        for flags in range(256)
    ]
    return pl.lit(pl.Series(spelled)).gather("flags")


def _netflow_ports():
    """ICMP's type goes in the destination port's high byte, and its code in the low one."""
    is_icmp = pl.col("protocol") == 1
    code = pl.when(pl.col("sport").is_in((3, 5, 11, 12))).then("dport").otherwise(0)
    packed = pl.col("sport") * 256 + code
    return pl.col("sport") * ~is_icmp, pl.when(is_icmp).then(packed).otherwise("dport")


def nfdump_csv(flows):
    """As `nfdump -o csv` up to version 1.7.4, with its summary."""
    sport, dport = _netflow_ports()
    names = {6: "TCP", 17: "UDP", 1: "ICMP", 47: "GRE"}
    columns = dict.fromkeys(NFDUMP_HEADER.split(","), pl.lit(0))
    columns |= dict.fromkeys(("nh", "nhb", "ra"), pl.lit("0.0.0.0"))
    columns |= dict.fromkeys(("ismc", "odmc", "idmc", "osmc"), pl.lit("00:00:00:00:00:00"))
    columns |= {f"mpls{number}": pl.lit("0-0-0") for number in range(1, 11)}
    columns |= dict.fromkeys(("cl", "sl", "al"), pl.lit("    0.000"))
    columns |= {
        "ts": _clock(pl.col("start"), "%Y-%m-%d %H:%M:%S"),
        "te": _clock(pl.col("end"), "%Y-%m-%d %H:%M:%S"),
        "td": pl.col("end").round(3) - pl.col("start").round(3),
        "sa": "source",
        "da": "target",
        "sp": sport,
        "dp": dport,
        "pr": pl.col("protocol").replace_strict(names),
        "flg": _letters(),
        "ipkt": "packets",
        "ibyt": "bytes",
        "in": "interface",
        "out": 3 - pl.col("interface"),
        "eng": pl.lit("0/0"),
        "exid": pl.lit(1),
        "tr": pl.lit("1970-01-01 00:00:00.000"),
    }
    totals = f"{len(flows)},{flows['bytes'].sum()},{flows['packets'].sum()},0,0,0"
    summary = f"Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n{totals}\n"
    return flows.select(**columns).write_csv(float_precision=3) + summary


def nfdump_json(flows):
    """As `nfdump -o json`: an array of indented objects."""
    sport, dport = _netflow_ports()
    lines = flows.select(
        type=pl.lit("FLOW"),
        sampled=0,
        export_sysid=1,
        first=_clock(pl.col("start"), "%Y-%m-%dT%H:%M:%S%.3f"),
        last=_clock(pl.col("end"), "%Y-%m-%dT%H:%M:%S%.3f"),
        received=pl.lit("1970-01-01T00:00:00.000"),
        in_packets="packets",
        in_bytes="bytes",
        proto="protocol",
        tcp_flags=_letters(),
        src_port=sport,
        dst_port=dport,
        src_tos=0,
        src4_addr="source",
        dst4_addr="target",
        input_snmp="interface",
        output_snmp=3 - pl.col("interface"),
        src_mask=0,
        dst_mask=0,
        fwd_status=0,
        direction=0,
        label=pl.lit("<none>"),
    ).write_ndjson()
    indented = lines.replace('{"', '{\n\t"').replace(',"', ',\n\t"').replace('":', '" : ')
    return "[\n" + indented.replace("}\n", "\n},\n")[:-2] + "]\n"


def goflow2_json(flows):
    sport, dport = _netflow_ports()
    return flows.select(
        type=pl.lit("IPFIX"),
        time_received_ns=(pl.col("end") * 1000).round().cast(pl.Int64) * 10**6,
        sequence_num=pl.int_range(pl.len()),
        sampling_rate=0,
        sampler_address=pl.lit("192.0.2.254"),
        time_flow_start_ns=(pl.col("start") * 1000).round().cast(pl.Int64) * 10**6,
        time_flow_end_ns=(pl.col("end") * 1000).round().cast(pl.Int64) * 10**6,
        bytes="bytes",
        packets="packets",
        src_addr="source",
        dst_addr="target",
        etype=pl.lit("IPv4"),
        proto=pl.col("protocol").replace_strict({6: "TCP", 17: "UDP", 1: "ICMP", 47: "GRE"}),
        src_port=sport,
        dst_port=dport,
        in_if="interface",
        out_if=3 - pl.col("interface"),
        tcp_flags="flags",
        icmp_type=0,
        icmp_code=0,
    ).write_ndjson()


def aws_text(connections, local="10."):
    """The default format, with no flags, in intervals of a minute whose times the records take.

    Each address that starts with `local` has an interface, with intervals of its own. A flow
    between two of them is logged by both.
    """
    flows = one_way(connections, active_timeout=60)
    ends = [
        flows.filter(pl.col(end).str.starts_with(local)).with_columns(host=end)
        for end in ("source", "target")
    ]
    is_local = pl.any_horizontal(pl.col("source", "target").str.starts_with(local))
    seen = pl.concat([*ends, flows.filter(~is_local).with_columns(host=pl.lit(""))])
    hosts = seen["host"].unique().sort()
    number = pl.col("host").replace_strict(hosts, np.arange(len(hosts)))
    phase = number * 17 % 60
    has_ports = pl.col("protocol").is_in((6, 17))
    records = (
        seen.group_by(
            interface="eni-" + number.cast(pl.String).str.zfill(17),
            srcaddr="source",
            dstaddr="target",
            srcport=pl.col("sport") * has_ports,
            dstport=pl.col("dport") * has_ports,
            number="protocol",
            opened=((pl.col("start") - phase) // 60 * 60 + phase).cast(pl.Int64),
            maintain_order=True,
        )
        .agg(pl.col("packets", "bytes").sum())
        .sample(fraction=1, shuffle=True, seed=0)
        .sort("opened", maintain_order=True)
    )
    columns = [pl.lit(2), pl.lit(123456789012), *map(pl.col, records.columns[:6])]
    columns += [pl.col("packets"), pl.col("bytes"), pl.col("opened"), pl.col("opened") + 58]
    columns += [pl.lit("ACCEPT"), pl.lit("OK")]
    named = dict(zip(AWS_HEADER.split(), columns, strict=True))
    return records.select(**named).write_csv(separator=" ")


def right_way_round(original, found, slack=0):
    """`original`, with "is_right" where it lies in a connection of `found` that has its ends.

    ICMP's ports are not compared, as some logs have none.
    """
    ports = pl.col("id.orig_p", "id.resp_p") * pl.col("proto").is_in(("tcp", "udp"))
    ends = ["id.orig_h", "id.resp_h", "id.orig_p", "id.resp_p", "proto"]
    spans = found.select(*ends, began=pl.col("ts") - 1, ended=pl.col("ts") + pl.col("duration"))
    matched = (
        original.with_columns(ports)
        .sort("ts")
        .join_asof(
            spans.with_columns(ports).sort("began"),
            left_on="ts",
            right_on="began",
            by=ends,
            check_sortedness=False,
        )
    )
    return matched.with_columns(
        is_right=(pl.col("ts") <= pl.col("ended") + 1 + slack).fill_null(False)
    )
