"""Connections or packets at one target, faster than any use of it, and with little coming back."""

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import WHOLE_HOST, Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.groups import Groups, sums_over
from flowsieve.hunting.joins import joined
from flowsieve.hunting.links import CHANNEL, INBOUND, INTERNAL
from flowsieve.hunting.ports import DNS_PORT

MIN_PACKETS = 2_000
MIN_PACKET_RATE = 300
MAX_REPLY_SHARE = 0.05
MIN_CONNECTIONS = 2_000
MIN_CONNECTION_RATE = 40
"""Rates are a second. A browser's busiest page opens some tens of connections, once."""
MIN_PER_PORT = 8
"""With fewer packets or connections for each port, it is a scan."""


def find(activity: Activity) -> pl.DataFrame:
    volume = pl.max_horizontal("connections", "packets_sent")
    is_inbound = pl.col("direction") == INBOUND
    # Outsiders that flood one host together count as one.
    actor = pl.when(is_inbound).then("peer").otherwise("host")
    is_one_sided = (
        (pl.col("exchanges") == 0)
        | (pl.col("connections") >= MIN_CONNECTIONS)
        | (pl.col("proto") != "tcp")
        & (pl.col("packets_received") <= MAX_REPLY_SHARE * pl.col("packets_sent"))
    )
    resolvers = activity.site.relayed["lookups"]["host"].unique().implode()
    links = (
        activity.links.lazy()
        .filter(is_one_sided, ~(pl.col("host").is_in(resolvers) & (pl.col("port") == DNS_PORT)))
        .select(*CHANNEL, "link", "direction", actor=actor, volume=volume)
        .collect(engine="in-memory")
    )
    (in_all,) = sums_over(links, ("actor", "peer"), pl.col("volume"))
    if (links := links.filter(in_all >= MIN_CONNECTIONS / 2)).is_empty():
        return pl.DataFrame()
    # Few peers get that much within one hour, and the others' rows need not be joined.
    channels = activity.summary["channels"].drop("beats", "uid")
    (in_hour,) = sums_over(channels, ("peer", "hour"), volume)
    chosen = links[Groups(links, CHANNEL).least(links["link"])]
    hourly = joined(channels.filter(in_hour >= MIN_CONNECTIONS / 2), chosen, CHANNEL)
    span = (pl.max("end") - beats.time_ms(pl.col("first")).min()) / 1000
    busy = pl.col("minutes").bitwise_or().bitwise_count_ones() * 60
    # One long connection begins in a single minute, and lasts for many.
    seconds = (
        pl.when(pl.sum("connections") >= 20).then(pl.min_horizontal(span, busy)).otherwise(span)
    )
    bursts = hourly.group_by("actor", "peer", "hour").agg(
        pl.sum("connections", "exchanges", "packets_sent", "packets_received", "sent"),
        pl.max("sampling"),
        link=pl.col("link").filter(volume * 1000 >= volume.max()),
        sources=pl.col("host").n_unique(),
        source=pl.col("host").first(),
        ports=pl.col("port").n_unique(),
        seconds=seconds.clip(1),
        is_inbound=is_inbound.any(),
        is_served=(pl.col("direction") == INTERNAL).all()
        & (pl.sum("exchanges") * 2 > pl.sum("connections")),
    )
    bursts = bursts.with_columns(
        connection_rate=pl.col("connections") / pl.col("seconds"),
        packet_rate=pl.col("packets_sent") / pl.col("seconds"),
    )
    by_packets = (
        (pl.col("packets_sent") >= MIN_PACKETS)
        & (pl.col("packet_rate") >= MIN_PACKET_RATE)
        & (pl.col("packets_received") <= MAX_REPLY_SHARE * pl.col("packets_sent"))
        & (activity.site.sees_replies | (pl.col("sent") == 0))
    )
    # Half as many will do where none is served.
    weight = 1 + (pl.col("exchanges") == 0)
    by_connections = (weight * pl.col("connections") >= MIN_CONNECTIONS) & (
        weight * pl.col("connection_rate") >= MIN_CONNECTION_RATE
    )
    is_scan = (volume < MIN_PER_PORT * pl.col("ports")) & (pl.col("sent") < 100 * volume)
    by_crowd = pl.col("is_inbound") & (pl.col("sources") > 1)
    found = (
        bursts.with_columns(by_connections=by_connections)
        .filter(by_packets | by_connections, ~is_scan)
        .with_columns(
            host=pl.when(by_crowd).then("peer").otherwise("source"),
            target=pl.when("is_inbound").then("peer").otherwise(WHOLE_HOST),
        )
        .group_by("host", "target")
        .agg(
            pl.max("connection_rate", "packet_rate", "sources"),
            pl.sum("connections", "packets_sent", "packets_received", "seconds"),
            links=pl.col("link").list.explode(keep_nulls=False, empty_as_null=False).unique(),
            _is_served=pl.col("is_served").all(),
            by_connections=pl.col("by_connections").all(),
            victims=pl.col("peer").n_unique(),
        )
    )
    excess = pl.max_horizontal(
        pl.col("packet_rate") / MIN_PACKET_RATE, pl.col("connection_rate") / MIN_CONNECTION_RATE
    )
    # A camera or a log shipper also sends one way, but at a modest rate and for a long time.
    is_stream = (pl.col("seconds") >= 900 * pl.col("connections")) & (pl.col("packet_rate") < 3_000)
    return found.with_columns(
        terms(
            flood_rate=log_ramp(excess, 1, 10, floor=0.75),
            several_victims=ramp("victims", 1, 4),
            one_stream=is_stream,
            served=pl.col("_is_served"),
        )
    )


BEHAVIOUR = Behaviour("flood", find, ("T1498",))
