"""What Suricata and Argus both log in their own way, converted to Zeek's meaning."""

import polars as pl

from flowsieve.records.connections import ICMP4_COUNTERPARTS, ICMP6_COUNTERPARTS, STATES

VLAN_BYTES = 4
ZEEK_SERVICES = {"tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc", "failed": None, "unknown": None}
"""Where Suricata names a service otherwise than Zeek."""
ETHERNET_BYTES = 14
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
STATE = pl.Enum(STATES)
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


_TCP_STATES = pl.Series(
    [state_from_flags(orig, resp) for orig in range(_SEEN + 1) for resp in range(_SEEN + 1)],
    dtype=STATE,
)


def derive_state(
    proto: pl.Expr, orig_flags: pl.Expr, resp_flags: pl.Expr, asked: pl.Expr, answered: pl.Expr
) -> pl.Expr:
    """Zeek's `conn_state`. `asked` and `answered` say whether each side sent anything."""
    tcp = pl.lit(_TCP_STATES).gather((orig_flags & _SEEN) * (_SEEN + 1) + (resp_flags & _SEEN))
    udp = pl.when(~answered).then(state("S0")).when(asked).then(state("SF"))
    by_protocol = pl.when(proto == "tcp").then(tcp).when(proto == "udp")
    return by_protocol.then(udp.otherwise(state("SHR"))).otherwise(state("OTH"))


def state(name: str) -> pl.Expr:
    """Choosing between states as numbers takes a fraction of the time that text does."""
    return pl.lit(name, STATE)


def from_hexadecimal(text: pl.Series) -> pl.Series:
    return text.str.to_integer(base=16, strict=False)


def ip_bytes(frame_bytes: pl.Expr, packets: pl.Expr, proto: pl.Expr, link: pl.Expr) -> pl.Expr:
    """Take `link` bytes off each packet, but never leave less than its IP and port headers."""
    headers = pl.when(proto == "tcp").then(40).otherwise(28)
    return (frame_bytes - packets * link).clip(pl.min_horizontal(frame_bytes, packets * headers))


def with_icmp_ports(
    flows: pl.DataFrame,
    ports: tuple[str, str],
    is_icmp: pl.Expr,
    kind: pl.Expr,
    code: pl.Expr,
    is_version_6: pl.Expr,
) -> pl.DataFrame:
    """Put Zeek's values in the two columns of `ports` for ICMP. Other rows cost next to nothing.

    They are the message's type, and the type of its reply if it has one or else its code.
    """
    if (places := flows.select(is_icmp.arg_true()).to_series()).is_empty():
        return flows
    ipv6, ipv4 = (
        kind.replace_strict(counterparts, default=code, return_dtype=pl.Int64)
        for counterparts in (ICMP6_COUNTERPARTS, ICMP4_COUNTERPARTS)
    )
    found = flows[places].select(kind=kind, reply=pl.when(is_version_6).then(ipv6).otherwise(ipv4))
    return flows.with_columns(
        flows[name].scatter(places, values.cast(flows[name].dtype))
        for name, values in zip(ports, found, strict=True)
    )


def is_ipv6(address: str) -> pl.Expr:
    return pl.col(address).str.contains(":", literal=True)
