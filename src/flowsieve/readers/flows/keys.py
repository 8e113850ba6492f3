"""The key that both directions of a connection share, also across a router that translates."""

import numpy as np
import polars as pl

from flowsieve.readers.flows.layout import ICMP, ICMP6, TCP, UDP

PRIVATE = (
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


def differs(values: np.ndarray) -> np.ndarray:
    """Where a run of equal values begins."""
    return np.append(True, values[1:] != values[:-1])


def sorted_flows(flows: pl.DataFrame) -> pl.DataFrame:
    """By key and then by start, with inbound flows addressed to the host behind any NAT."""
    flows = _sorted(flows)
    places, hosts = _behind_nat(flows)
    if not len(places):
        return flows
    inbound = with_keys(flows[places].with_columns(destination=hosts, translated=True))
    changed = ("destination", "key", "side", "translated")
    flows = flows.with_columns(flows[name].scatter(places, inbound[name]) for name in changed)
    return _sorted(flows)


def _sorted(flows: pl.DataFrame) -> pl.DataFrame:
    """Ties stay in the order in which they stand."""
    by_time = np.argsort(flows["start"].to_numpy(), kind="stable")
    keys = flows["key"].to_numpy()[by_time]
    # Sorting plain numbers is several times faster than sorting places by them, so each place
    # rides in the low bits of its key. The rare keys that differ only there need the slow way.
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64))
    order = (packed & low).astype(np.int64)
    if ((ordered := keys[order])[1:] < ordered[:-1]).any():
        order = order[np.argsort(ordered, kind="stable")]
    places = pl.Series(by_time[order], dtype=pl.UInt32)
    filled = [values.name for values in flows if values.null_count() < len(values)]
    return flows.with_columns(flows.select(filled).rechunk()[places])


def _behind_nat(flows: pl.DataFrame) -> tuple[np.ndarray, pl.Series]:
    """The rows of inbound flows that were for a private host, and that host for each.

    A router that logs packets as they arrive shows a private address on the way out, and its own
    public one on the way in. Two unanswered flows are matched if they agree in time, in the remote
    address and in both ports, which most routers keep.
    """
    key = np.cumsum(differs(flows["key"].to_numpy())) - 1
    is_native, side = ~flows["translated"].to_numpy(), flows["side"].to_numpy()
    seen = np.zeros((key[-1] + 1, 2), bool)
    seen.ravel()[(2 * key + side)[is_native]] = True
    places = np.flatnonzero(is_native & (seen[:, 0] != seen[:, 1])[key])
    ends = ("source", "destination", "source port", "destination port", "protocol")
    lone = (
        flows.select(*ends, "start", "end", "timeout")[places]
        .with_columns(pl.col("start", "end").floor(), place=places)
        .filter(pl.col("protocol").is_in((TCP, UDP)), ~pl.col("destination").str.contains(PRIVATE))
    )
    is_outbound = lone["source"].str.contains(PRIVATE)
    if is_outbound.all() or not is_outbound.any():
        return places[:0], pl.Series(dtype=pl.String)
    mirrored = lone.filter(is_outbound).select(
        "protocol",
        "start",
        pl.col("source port").alias("destination port"),
        pl.col("destination port").alias("source port"),
        source="destination",
        host="source",
        left="start",
        right="end",
    )
    matched = (
        lone.filter(~is_outbound)
        .sort("start")
        .join_asof(
            mirrored.sort("start", "host"),
            on="start",
            by=("source", *ends[2:]),
            strategy="nearest",
            check_sortedness=False,
        )
        .filter(
            pl.col("start") <= pl.col("right") + pl.col("timeout"),
            pl.col("left") <= pl.col("end") + pl.col("timeout"),
        )
    )
    return matched["place"].to_numpy(), matched["host"]
