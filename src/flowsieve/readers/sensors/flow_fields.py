"""What Suricata and Argus both log in their own way, converted to Zeek's meaning."""

import polars as pl

from flowsieve.records.connections import ICMP4_COUNTERPARTS, ICMP6_COUNTERPARTS

VLAN_BYTES = 4
ZEEK_SERVICES = {"tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc", "failed": None, "unknown": None}
"""Where Suricata names a service otherwise than Zeek."""
ETHERNET_BYTES = 14
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
_SEEN = FIN | SYN | RST


def state_from_flags(orig: int, resp: int) -> str:
    """The likeliest Zeek state for each side's TCP flags. Zeek also goes by their order."""
    opened, accepted = orig & SYN, resp & SYN
    if orig & FIN and resp & FIN:
        return "SF"
    if opened and not accepted and resp & RST:
        return "REJ"
    if opened and not resp:
        return "RSTOS0" if orig & RST else "SH" if orig & FIN else "S0"
    if resp & RST:
        return "RSTR" if orig else "RSTRH"
    if orig & RST:
        return "RSTO" if resp else "OTH"
    if orig & FIN:
        return "S2" if accepted else "SH"
    if resp & FIN:
        return "S3" if opened else "SHR"
    return "S1" if opened and accepted else "OTH"


def derive_state(
    proto: pl.Expr, orig_flags: pl.Expr, resp_flags: pl.Expr, asked: pl.Expr, answered: pl.Expr
) -> pl.Expr:
    """Zeek's `conn_state`. `asked` and `answered` say whether each side sent anything."""
    every = range(_SEEN + 1)
    states = pl.Series([state_from_flags(orig, resp) for orig in every for resp in every])
    tcp = pl.lit(states).gather((orig_flags & _SEEN) * len(every) + (resp_flags & _SEEN))
    udp = pl.when(~answered).then(pl.lit("S0")).when(asked).then(pl.lit("SF"))
    by_protocol = pl.when(proto == "tcp").then(tcp).when(proto == "udp")
    return by_protocol.then(udp.otherwise(pl.lit("SHR"))).otherwise(pl.lit("OTH"))


def from_hexadecimal(text: pl.Series) -> pl.Series:
    return text.str.to_integer(base=16, strict=False)


def ip_bytes(frame_bytes: pl.Expr, packets: pl.Expr, proto: pl.Expr, link: pl.Expr) -> pl.Expr:
    """Take `link` bytes off each packet, but never leave less than its IP and port headers."""
    headers = pl.when(proto == "tcp").then(40).otherwise(28)
    return (frame_bytes - packets * link).clip(pl.min_horizontal(frame_bytes, packets * headers))


def icmp_reply_port(kind: pl.Expr, code: pl.Expr, address: pl.Expr) -> pl.Expr:
    """Zeek's `id.resp_p` for ICMP: the reply's type if there is one, and otherwise the code."""
    ipv6, ipv4 = (
        kind.replace_strict(counterparts, default=code, return_dtype=pl.Int64)
        for counterparts in (ICMP6_COUNTERPARTS, ICMP4_COUNTERPARTS)
    )
    return pl.when(address.str.contains(":", literal=True)).then(ipv6).otherwise(ipv4)
