"""Paired flows to the connection schema: who began, and how it went."""

import numpy as np
import polars as pl

from flowsieve.readers.flows.keys import is_private
from flowsieve.readers.flows.layout import ICMP, ICMP6, TCP, UDP
from flowsieve.readers.ports import IS_SERVER_PORT
from flowsieve.readers.sensors.flow_fields import ACK, FIN, SYN, derive_state, is_ipv6, state

_PRIVILEGED, _EPHEMERAL = 1024, 32768
"""Systems keep the ports below the first for servers, and give clients those from the second."""
_CLIENT_PORTS = (20, 68, 546)
"""Privileged, but used by the side that begins: FTP's data connections and DHCP clients."""
_LEAST_LEAD = 0.0005
"""Seconds by which one direction must start before the other to have begun the connection."""
_BARE_IPV4, _BARE_IPV6, _MOST_OPTIONS = 40, 60, 24
"""Bytes: a TCP packet with no options or data, and the options that a SYN may add."""


def as_table(pairs: pl.DataFrame) -> pl.DataFrame:
    """Zeek's columns, then "file", "row", "sampling" and "resolution"."""
    flip = pl.lit(pl.Series(_is_reversed(pairs)))
    ends = {"h": ("source", "destination"), "p": ("source port", "destination port")}
    columns = {}
    for suffix, (ours, theirs) in ends.items():
        columns[f"id.orig_{suffix}"] = pl.when(flip).then(theirs).otherwise(ours)
        columns[f"id.resp_{suffix}"] = pl.when(flip).then(ours).otherwise(theirs)
    counts = {"pkts": "packets", "ip_bytes": "bytes", "bytes": "payload", "flags": "flags"}
    for suffix, name in counts.items():
        if (sent := f"sent {name}") in pairs:
            columns[f"orig_{suffix}"] = pl.when(flip).then(f"received {name}").otherwise(sent)
            columns[f"resp_{suffix}"] = pl.when(flip).then(sent).otherwise(f"received {name}")
    names = pl.Series(["unknown_transport", "tcp", "udp", "icmp"])
    number = pairs["protocol"].to_numpy()
    kind = (number == TCP) + 2 * (number == UDP) + 3 * ((number == ICMP) | (number == ICMP6))
    table = pairs.with_columns(**columns, proto=names.gather(kind), ts="start")
    # An aggregated record has its interval's times, even if it holds one packet.
    is_lone = pl.col("orig_pkts") + pl.col("resp_pkts") == 1
    duration = pl.when(is_lone & (pl.col("resolution") > 1)).then(0.0)
    table = table.with_columns(
        duration=duration.otherwise((pl.col("end") - pl.col("start")).round(6)),
        conn_state=_state().cast(pl.String),
    )
    # Some logs have no counts, and most no payload.
    for unit in (("pkts", "ip_bytes"), ("bytes",)):
        sizes = [f"{side}_{name}" for side in ("orig", "resp") for name in unit]
        if sizes[0] in table and (unknown := (table[sizes[0]] + table[sizes[-1]]).is_nan()).any():
            table = table.with_columns(pl.when(~unknown).then(pl.col(sizes)))
    return table


def _is_reversed(pairs: pl.DataFrame) -> np.ndarray:
    """Whether the first flow's receiver began the connection. The first rule that tells decides."""

    def column(name: str) -> np.ndarray:
        return pairs[name].to_numpy()

    protocol, ours, theirs = column("protocol"), column("source port"), column("destination port")
    is_tcp, is_udp = protocol == TCP, protocol == UDP
    is_answered = np.isfinite(column("received start"))
    sent_flags, received_flags = column("sent flags"), column("received flags")

    def serves(port: np.ndarray) -> np.ndarray:
        is_privileged = (port < _PRIVILEGED) & is_answered
        return IS_SERVER_PORT[is_udp.astype(np.int8), port] | is_privileged

    def prefer(sender: np.ndarray, receiver: np.ndarray) -> np.ndarray:
        return sender.astype(np.int8) - receiver.astype(np.int8)

    is_exact = ~(column("resolution") > 1) & np.isnan(column("sampling"))
    saw_start = np.where(is_tcp, sent_flags & received_flags & SYN > 0, is_answered)
    is_mid_stream = ~np.isnan(column("sampling")) | ((sent_flags > 0) & (sent_flags & SYN == 0))
    has_low_port = np.minimum(ours, theirs) < _EPHEMERAL
    rules = (
        np.sign(np.sign(column("sent role")) - np.sign(column("received role"))),
        _private_first(pairs, is_answered & (ours == theirs)),
        ~(is_tcp | is_udp),
        prefer(np.isin(ours, _CLIENT_PORTS), np.isin(theirs, _CLIENT_PORTS)) * is_answered,
        prefer(serves(theirs) | (theirs < _PRIVILEGED), serves(ours)),
        is_exact & saw_start & (column("received start") - column("sent start") >= _LEAST_LEAD),
        prefer(received_flags == SYN | ACK, sent_flags == SYN | ACK),
        prefer(theirs < ours, ours < theirs) * (has_low_port & (is_answered | is_mid_stream)),
    )
    # Each rule says 1, 0 or -1, and outweighs all that follow it together.
    verdict = np.zeros(len(pairs), np.int16)
    for rule in rules:
        verdict = 2 * verdict + rule
    return verdict < 0


def _private_first(pairs: pl.DataFrame, is_tied: np.ndarray) -> np.ndarray:
    """With one port at both ends, as NTP has, a private host more likely asked a public one."""
    verdict = np.zeros(len(pairs), np.int8)
    tied = pairs.select("source", "destination").filter(is_tied)
    verdict[is_tied] = is_private(tied["source"]).astype(np.int8) - is_private(tied["destination"])
    return verdict


def _state() -> pl.Expr:
    """Zeek's state: from the flags where they were logged, and otherwise from the counts."""
    sent, received = pl.col("orig_pkts"), pl.col("resp_pkts")
    orig_flags, resp_flags = pl.col("orig_flags"), pl.col("resp_flags")
    # A client that sent ACK after SYN was answered, even if only its own direction was logged.
    is_implied = (received == 0) & (orig_flags & (SYN | ACK) == SYN | ACK)
    answer = pl.when(is_implied).then(orig_flags & (SYN | FIN)).otherwise(resp_flags)
    by_flags = derive_state(pl.col("proto"), orig_flags, answer, sent > 0, received > 0)
    # A SYN-ACK carries options, so a server that sent only bare packets sent only resets.
    bare = pl.when(is_ipv6("id.orig_h")).then(_BARE_IPV6).otherwise(_BARE_IPV4)
    options = pl.col("orig_ip_bytes") / sent - bare
    is_refused = (pl.col("resp_ip_bytes") == bare * received) & (received <= sent)
    is_refused &= options.is_between(0, _MOST_OPTIONS) & (options % 4 == 0)
    by_counts = (
        pl.when(received == 0)
        .then(state("S0"))
        .when(sent == 0)
        .then(state("OTH"))
        .when(is_refused)
        .then(state("REJ"))
        .otherwise(state("S1"))
    )
    is_tcp, has_ports = pl.col("protocol") == TCP, pl.col("protocol").is_in((TCP, UDP))
    # Sampling misses most replies and flags, and Azure's first record of a connection has none.
    is_untold = pl.col("sampling").is_not_null() | sent.is_nan() | (sent + received == 0)
    return (
        pl.when(has_ports & pl.col("dropped") & (received == 0))
        .then(state("S0"))
        .when(is_untold)
        .then(state("OTH"))
        .when(is_tcp & ((orig_flags | resp_flags) == 0))
        .then(by_counts)
        .otherwise(by_flags)
    )
