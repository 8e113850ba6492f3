"""UNSW-NB15: the training and testing sets, and the four full files, which have no header."""

from flowsieve.readers.tables.layout import LABEL, Layout, category, context, ignored, number
from flowsieve.records.schema import ATTACK_NAMES

_RECENT = "in the last 100 connections"

_COLUMNS = (
    ignored("id", "a row number: the published files are sorted by label"),
    number("dur", "duration", "seconds"),
    category("proto", "protocol"),
    category("service", "service"),
    category("state", "connection state"),
    number("spkts", "packets sent"),
    number("dpkts", "packets received"),
    number("sbytes", "data sent", "bytes"),
    number("dbytes", "data received", "bytes"),
    number("rate", "packets a second"),
    number("sttl", "source's time to live"),
    number("dttl", "destination's time to live"),
    number("sload", "bits sent a second"),
    number("dload", "bits received a second"),
    number("sloss", "source's packets lost or sent again"),
    number("dloss", "destination's packets lost or sent again"),
    number("sinpkt", "milliseconds between packets sent"),
    number("dinpkt", "milliseconds between packets received"),
    number("sjit", "source's jitter in milliseconds"),
    number("djit", "destination's jitter in milliseconds"),
    number("swin", "source's TCP window"),
    number("stcpb", "source's first TCP sequence number"),
    number("dtcpb", "destination's first TCP sequence number"),
    number("dwin", "destination's TCP window"),
    number("tcprtt", "TCP handshake time", "seconds"),
    number("synack", "time from SYN to SYN-ACK", "seconds"),
    number("ackdat", "time from SYN-ACK to ACK", "seconds"),
    number("smean", "mean packet sent", "bytes"),
    number("dmean", "mean packet received", "bytes"),
    number("trans_depth", "HTTP requests in the pipeline"),
    number("response_body_len", "HTTP response body", "bytes"),
    number("ct_srv_src", f"this source and service {_RECENT}"),
    number("ct_state_ttl", "code for the state and times to live"),
    number("ct_dst_ltm", f"this destination {_RECENT}"),
    number("ct_src_dport_ltm", f"this source and destination port {_RECENT}"),
    number("ct_dst_sport_ltm", f"this destination and source port {_RECENT}"),
    number("ct_dst_src_ltm", f"this pair of hosts {_RECENT}"),
    number("is_ftp_login", "FTP login with a password"),
    number("ct_ftp_cmd", "flows with an FTP command"),
    number("ct_flw_http_mthd", "flows with an HTTP method"),
    number("ct_src_ltm", f"this source {_RECENT}"),
    number("ct_srv_dst", f"this destination and service {_RECENT}"),
    number("is_sm_ips_ports", "same address and port at both ends"),
    ignored("attack_cat", ATTACK_NAMES),
    LABEL,
)
_ONLY_IN_FULL_FILES = (
    context("srcip", "source address"),
    context("sport", "source port"),
    context("dstip", "destination address"),
    context("dsport", "destination port"),
    context("stime", "start"),
    context("ltime", "end"),
)
_FULL_ORDER = (
    "srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload "
    "dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit djit "
    "stime ltime sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd "
    "is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm "
    "ct_dst_sport_ltm ct_dst_src_ltm attack_cat label"
)
_SET_ORDER = [column.name for column in _COLUMNS]

UNSW = Layout(
    "unsw-nb15",
    _COLUMNS + _ONLY_IN_FULL_FILES,
    aliases={
        "smean": "smeansz",
        "dmean": "dmeansz",
        "response_body_len": "res_bdy_len",
        "sinpkt": "sintpkt",
        "dinpkt": "dintpkt",
    },
    orders=(_SET_ORDER, _SET_ORDER[1:], _FULL_ORDER.split()),
    telltales={"state": "fin int con req rst acc clo eco ecr urh urn par mas tst txd no"},
)
