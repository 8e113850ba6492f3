"""The key that both directions of a connection share, also across a router that translates."""

import numpy as np
import polars as pl

from flowsieve.readers.flows.layout import ICMP, ICMP6, TCP, UDP
from flowsieve.readers.sensors.flow_order import by_key_and_time, differs
from flowsieve.records.factors import map_distinct

_PRIVATE = (
    r"^(?:10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.)"
)


def with_keys(flows: pl.DataFrame) -> pl.DataFrame:
    """Add a "key", a hash that both directions share, and a "side" in which they differ."""
    sent, received = (pl.col(name).cast(pl.UInt64) for name in ("source port", "destination port"))
    # An echo and its reply have the same two types. Logs with no types give every message 0.
    is_icmp = pl.col("protocol").is_in((ICMP, ICMP6))
    types = pl.min_horizontal(sent, received) + 256 * pl.max_horizontal(sent, received)
    ends = flows.select(
        (pl.col(address).hash() + pl.when(is_icmp).then(types).otherwise(port).hash(1)).hash()
        for address, port in (("source", sent), ("destination", received))
    )
    sender, receiver = (column.to_numpy() for column in ends)
    key = sender + receiver + flows["protocol"].to_numpy().astype(np.uint64)
    return flows.with_columns(key=key, side=sender > receiver)


def is_private(addresses: pl.Series) -> np.ndarray:
    return map_distinct(addresses, lambda distinct: distinct.str.contains(_PRIVATE)).to_numpy()


def ordered(flows: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The flows, with inbound ones addressed to the host behind any NAT, and their order.

    The order is by key and then by start. The third item says where in it each key begins.
    """
    keys, starts = flows["key"].to_numpy(), flows["start"].to_numpy()
    order = by_key_and_time(keys, starts)
    is_new = differs(keys[order])
    places, hosts = _behind_nat(flows, _unanswered(flows, order, is_new))
    if not len(places):
        return flows, order, is_new
    inbound = with_keys(flows[places].with_columns(destination=hosts, translated=True))
    changed = ("destination", "key", "side", "translated")
    flows = flows.with_columns(flows[name].scatter(places, inbound[name]) for name in changed)
    keys = flows["key"].to_numpy()
    order = order[by_key_and_time(keys[order], starts[order])]
    return flows, order, differs(keys[order])


def _unanswered(flows: pl.DataFrame, order: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """The rows whose key was logged in one direction only, apart from translated flows."""
    if (is_translated := flows["translated"]).any():
        is_native = ~is_translated.to_numpy()[order]
        order, is_new = order[is_native], differs(np.cumsum(is_new)[is_native])
    key = np.cumsum(is_new, dtype=np.int32)
    is_answered = np.zeros(len(key) + 1, bool)
    is_answered[key[differs(flows["side"].to_numpy()[order]) & ~is_new]] = True
    return np.sort(order[~is_answered[key]])


def _behind_nat(flows: pl.DataFrame, places: np.ndarray) -> tuple[np.ndarray, pl.Series]:
    """Those of the unanswered flows that were for a private host, and that host for each.

    A router that logs packets as they arrive shows a private address on the way out, and its own
    public one on the way in. Two unanswered flows are matched if they agree in time, in the remote
    address and in both ports, which most routers keep.
    """
    ends = ("source", "destination", "source port", "destination port", "protocol")
    lone = flows.select(*ends, "start", "end", "timeout")[places]
    lone = lone.with_columns(pl.col("start", "end").floor(), place=places).filter(
        pl.col("protocol").is_in((TCP, UDP)), ~is_private(lone["destination"])
    )
    is_outbound = is_private(lone["source"])

    def exchange(remote: str, local: str) -> pl.Expr:
        ports = pl.col(f"{remote} port").cast(pl.UInt64) * 65536 + pl.col(f"{local} port")
        return pl.col(remote).hash() ^ (ports * 256 + pl.col("protocol")).hash(1)

    inbound = lone.filter(~is_outbound).with_columns(exchange=exchange("source", "destination"))
    outbound = lone.filter(is_outbound).select(
        "start",
        exchange=exchange("destination", "source"),
        host="source",
        left="start",
        right="end",
    )
    outbound = outbound.filter(pl.col("exchange").is_in(inbound["exchange"].implode()))
    if outbound.is_empty():
        return places[:0], outbound["host"]
    matched = (
        inbound.sort("start")
        .join_asof(
            outbound.sort("start", "host", "right"),
            on="start",
            by="exchange",
            strategy="nearest",
            check_sortedness=False,
        )
        .filter(
            pl.col("start") <= pl.col("right") + pl.col("timeout"),
            pl.col("left") <= pl.col("end") + pl.col("timeout"),
        )
    )
    return matched["place"].to_numpy(), matched["host"]
