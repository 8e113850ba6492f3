"""Public data sets that come with a header: what in each is not a measurement.

Their columns keep the file's own names. Those not listed here follow the general rules.
"""

from flowsieve.readers.tables.layout import Layout
from flowsieve.readers.tables.roles import ADDRESS, TIME
from flowsieve.records.labels import YES_OR_NO
from flowsieve.records.records import NORMAL
from flowsieve.records.schema import ATTACK_NAMES, OTHER_LABEL, SOURCE_ADDRESS, START, Column, Role

_KINDS = {
    "label": (Role.LABEL, "label"),
    "names": (Role.IGNORED, ATTACK_NAMES),
    "other_labels": (Role.IGNORED, OTHER_LABEL),
    "counters": (Role.IGNORED, "a row counter: in a sorted file it gives the label away"),
    "start": (Role.CONTEXT, START),
    "times": (Role.CONTEXT, TIME),
    "source": (Role.CONTEXT, SOURCE_ADDRESS),
    "addresses": (Role.CONTEXT, ADDRESS),
    "source_port": (Role.CONTEXT, "source port"),
    "ids": (Role.CONTEXT, "id"),
    "categories": (Role.CATEGORY, ""),
    "numbers": (Role.NUMBER, ""),
}


def _published(signature: str, normal: str = "", **kinds: str) -> Layout:
    """`signature` has the names that mark the set, and `normal` its own labels for normal rows."""
    columns = tuple(
        Column(name, _KINDS[kind][0], _KINDS[kind][1], declared=True)
        for kind, names in kinds.items()
        for name in names.split()
    )
    codes = YES_OR_NO | dict.fromkeys(normal.split(), NORMAL) if normal else None
    return Layout("table", columns, signature=tuple(signature.split()), codes=codes)


PUBLISHED = {
    "bot-iot": _published(
        "saddr daddr seq stddev srate drate",
        label="attack",
        names="category",
        other_labels="subcategory",
        counters="pkseqid seq",
        start="stime",
        times="ltime",
        source="saddr",
        addresses="daddr srcid smac dmac",
        source_port="sport",
        categories="dport proto state flgs",
    ),
    "cidds": _published(
        "date_first_seen src_ip_addr src_pt dst_pt attacktype",
        label="class",
        names="attacktype",
        other_labels="attackid attackdescription",
        start="date_first_seen",
        source="src_ip_addr",
        addresses="dst_ip_addr",
        source_port="src_pt",
        categories="dst_pt proto flags",
        numbers="duration packets bytes",
    ),
    "edge-iiotset": _published(
        "arp.opcode icmp.seq_le mqtt.conflags mbtcp.trans_id",
        label="attack_label",
        names="attack_type",
        counters="udp.stream",
        start="frame.time",
        times="icmp.transmit_timestamp",
        source="ip.src_host",
        addresses="ip.dst_host arp.dst.proto_ipv4 arp.src.proto_ipv4",
        source_port="tcp.srcport",
        categories="tcp.dstport udp.port",
    ),
    "hikari": _published(
        "originh originp responh responp",
        label="label",
        names="traffic_category",
        source="originh",
        addresses="responh",
        source_port="originp",
        ids="uid",
        categories="responp",
    ),
    "nf-uq": _published(
        "l4_src_port l4_dst_port in_bytes in_pkts",
        label="label",
        names="attack",
        other_labels="dataset",
        start="flow_start_milliseconds",
        times="flow_end_milliseconds",
        source="ipv4_src_addr",
        addresses="ipv4_dst_addr",
        source_port="l4_src_port",
        categories="l4_dst_port",
        numbers="flow_duration_milliseconds",
    ),
    "rt-iot2022": _published(
        "id.orig_p id.resp_p fwd_pkts_tot attack_type",
        normal="mqtt_publish thing_speak wipro_bulb",
        label="attack_type",
        source_port="id.orig_p",
        categories="id.resp_p proto service",
    ),
    "ton-iot-modbus": _published(
        "fc1_read_input_register fc4_read_coil",
        label="label",
        names="type",
        start="ts",
        numbers="fc1_read_input_register fc2_read_discrete_value fc3_read_holding_register "
        "fc4_read_coil",
    ),
    # Of its two labels, IT marks all traffic during an event, and NST the event's own.
    "westermo": _published(
        "saddress raddress startoffset nst_b_label",
        label="nst_b_label",
        names="nst_m_label",
        other_labels="it_b_label it_m_label",
        start="start",
        times="startdate enddate end startoffset endoffset",
        source="saddress",
        addresses="raddress smacs rmacs sips rips",
    ),
    "wustl-ehms": _published(
        "srcload packet_num spo2 pulse_rate",
        label="label",
        names="attack_category",
        counters="packet_num",
        source="srcaddr",
        addresses="dstaddr srcmac dstmac",
        source_port="sport",
        categories="dport flgs dir",
        numbers="temp spo2 pulse_rate sys dia heart_rate resp_rate st",
    ),
}
