"""CIC-IDS2017 and CSE-CIC-IDS2018: CICFlowMeter's columns, under the names of 2018."""

from collections.abc import Iterator

from flowsieve.readers.tables.layout import LABEL, Layout, category, context, ignored, number
from flowsieve.records.labels import CIC_CATEGORIES
from flowsieve.records.schema import Column

_STATISTICS = {"max": "largest", "min": "smallest", "mean": "mean", "std": "standard deviation of"}
_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece")


def _statistics(
    name: str, meaning: str, unit: str = "", also: str = ""
) -> Iterator[tuple[Column, str]]:
    for statistic, word in _STATISTICS.items():
        yield number(f"{name}_{statistic}", f"{word} {meaning}", unit), also.format(statistic)


def _one_way(way: str, long: str, done: str, sender: str) -> Iterator[tuple[Column, str]]:
    yield (
        number(f"tot_{way}_pkts", f"packets {done}"),
        f"total_{way}_packets total_{long}_packets total_{way}_packet",
    )
    yield (
        number(f"totlen_{way}_pkts", f"payload {done}", "bytes"),
        f"total_length_of_{way}_packets total_length_of_{way}_packet {way}_packets_length_total",
    )
    yield from _statistics(
        f"{way}_pkt_len", f"payloads {done}", "bytes", f"{way}_packet_length_{{}}"
    )
    yield number(f"{way}_iat_tot", f"microseconds between all packets {done}"), f"{way}_iat_total"
    yield from _statistics(f"{way}_iat", f"microseconds between packets {done}")
    yield number(f"{way}_psh_flags", f"PSH flags {done}"), ""
    yield number(f"{way}_urg_flags", f"URG flags {done}"), ""
    yield number(f"{way}_header_len", f"headers {done}", "bytes"), f"{way}_header_length"
    yield number(f"{way}_pkts_s", f"packets {done} a second"), f"{way}_packets_s"
    yield (
        number(f"{way}_seg_size_avg", f"mean segment {done}", "bytes"),
        f"avg_{way}_segment_size {way}_segment_size_avg",
    )
    yield (
        number(f"{way}_byts_b_avg", f"mean bulk transfer {done}", "bytes"),
        f"{way}_avg_bytes_bulk {way}_bytes_bulk_avg",
    )
    yield (
        number(f"{way}_pkts_b_avg", f"packets {done} in a bulk transfer"),
        f"{way}_avg_packets_bulk {way}_packet_bulk_avg",
    )
    yield (
        number(f"{way}_blk_rate_avg", f"bytes {done} a second in bulk transfers"),
        f"{way}_avg_bulk_rate {way}_bulk_rate_avg",
    )
    yield (
        number(f"subflow_{way}_pkts", f"packets {done} in a subflow"),
        f"subflow_{way}_packets",
    )
    yield (
        number(f"subflow_{way}_byts", f"payload {done} in a subflow", "bytes"),
        f"subflow_{way}_bytes",
    )
    yield (
        number(f"init_{way}_win_byts", f"{sender}'s first TCP window", "bytes"),
        f"init_win_bytes_{long} {way}_init_win_bytes init_{way}_win_bytes",
    )


# Each column with its other names.
_FIELDS = (
    (context("flow_id", "flow id"), ""),
    (context("src_ip", "source address"), "source_ip"),
    (context("src_port", "source port"), "source_port"),
    (context("dst_ip", "destination address"), "destination_ip"),
    (category("dst_port", "destination port"), "destination_port"),
    (category("protocol", "protocol number"), ""),
    (context("timestamp", "start"), ""),
    (number("flow_duration", "duration in microseconds"), ""),
    *_one_way("fwd", "forward", "sent", "source"),
    *_one_way("bwd", "backward", "received", "destination"),
    (number("flow_byts_s", "bytes a second"), "flow_bytes_s"),
    (number("flow_pkts_s", "packets a second"), "flow_packets_s"),
    *_statistics("flow_iat", "microseconds between packets"),
    *_statistics("pkt_len", "payloads", "bytes", "packet_length_{0} {0}_packet_length"),
    (number("pkt_len_var", "variance of payloads"), "packet_length_variance"),
    *(
        (number(f"{flag}_flag_cnt", f"{flag.upper()} flags"), f"{flag}_flag_count")
        for flag in _FLAGS
    ),
    (number("cwe_flag_count", "CWR flags"), "cwr_flag_count"),
    (number("down_up_ratio", "packets received for each one sent"), ""),
    (number("pkt_size_avg", "mean packet", "bytes"), "average_packet_size avg_packet_size"),
    (
        number("fwd_act_data_pkts", "packets sent with data"),
        "act_data_pkt_fwd fwd_act_data_packets",
    ),
    (number("fwd_seg_size_min", "smallest header sent", "bytes"), "min_seg_size_forward"),
    *_statistics("active", "microseconds of activity"),
    *_statistics("idle", "microseconds of silence"),
    (
        ignored("fwd_header_len_again", "a repeat of fwd_header_len"),
        "fwd_header_length_1 fwd_header_length_2 fwd_header_length_duplicated_0",
    ),
    (LABEL, ""),
)

CIC = Layout(
    "cic",
    tuple(column for column, _ in _FIELDS),
    aliases={column.name: others for column, others in _FIELDS},
    categories=CIC_CATEGORIES,
    day_first=True,
)
