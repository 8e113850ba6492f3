"""Links: what one host did with one peer, port and domain, over all the hours."""

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.ports import ECHO_TYPES
from flowsieve.hunting.site import Site
from flowsieve.hunting.summary import NAME, SKETCH_SIZE, Summary

OUTBOUND, INBOUND, INTERNAL = "outbound", "inbound", "internal"
DIRECTIONS = pl.Enum([OUTBOUND, INBOUND, INTERNAL])
PAIR = ("host", "peer", "port")
CHANNEL = (*PAIR, "proto")
KEYS = {
    "channels": CHANNEL,
    "sessions": CHANNEL,
    "names": (*PAIR, "domain"),
    "lookups": (*PAIR, "domain"),
    "signatures": PAIR,
}
"""How a link finds its hourly rows in the table that is its `source`."""
SOURCES = pl.Enum(list(KEYS))
KEPT_ALIVE = 3
"""With this many requests a connection, the requests' times say more than the connections'."""

_COUNTS = ("connections", "failed", "exchanges", "midstream", "packets_sent", "packets_received")
_BYTES = ("sent", "received")
_START = beats.time_ms(pl.col("first"))


def connection_links(summary: Summary, sessions: pl.DataFrame, site: Site) -> pl.DataFrame:
    """A pair that serves several domains, as a proxy or a CDN does, is divided among them."""
    named = (
        summary["names"]
        .lazy()
        .group_by(*PAIR, "name", "domain")
        .agg(pl.sum("requests"), start=_START.min(), end=_last_beat().max())
        .collect()
    )
    pairs = directed(_pairs(summary, sessions, named), site)
    is_error = (pl.col("proto") == "icmp") & ~pl.col("port").is_in(ECHO_TYPES)
    links = _with_resolved_names(_with_own_names(pairs.filter(~is_error), named), summary, site)
    return _without_relayed(links, site.relayed["names"])


def lookup_links(summary: Summary, site: Site) -> pl.DataFrame:
    """With the `distinct` subdomains, estimated where there are many, and the bytes they carry."""
    keys, hourly = (*PAIR, "domain"), summary["lookups"].lazy()
    sketch = pl.col("subdomains")
    # The k-th smallest of n uniform hashes lies near k/n of their range.
    estimate = (SKETCH_SIZE - 1) * 2.0**32 / (sketch.max() + 1)
    subdomains = (
        hourly.select(*keys, sketch)
        .explode("subdomains")
        .drop_nulls("subdomains")
        .unique()
        .filter(sketch.rank("ordinal").over(keys) <= SKETCH_SIZE)
        .group_by(keys)
        .agg(
            distinct=pl.when(pl.len() < SKETCH_SIZE).then(pl.len()).otherwise(estimate),
            length=(sketch % 256).mean(),
        )
    )
    links = (
        hourly.with_columns(start=_START)
        .group_by(keys)
        .agg(
            pl.sum("resolved", "nonexistent", "bulky"),
            pl.max("end"),
            pl.min("start"),
            pl.col("name").min_by("start"),
            connections=pl.sum("requests"),
        )
        .join(subdomains, on=keys, how="left")
        .with_columns(
            pl.col("name").cast(NAME),
            distinct=pl.min_horizontal(pl.col("distinct").fill_null(0), "connections").cast(
                pl.Int64
            ),
        )
        .with_columns(
            sent=(pl.col("distinct") * pl.col("length").fill_null(0)).cast(pl.Int64),
            received=pl.lit(0, pl.Int64),
            source=pl.lit("lookups", SOURCES),
        )
        .collect()
    )
    links = directed(links, site).filter(pl.col("direction") != INBOUND)
    links = links.with_columns(direction=pl.lit(OUTBOUND, DIRECTIONS), target="domain")
    return _without_relayed(links, site.relayed["lookups"])


def distinct_sessions(summary: Summary) -> pl.DataFrame:
    """Each connection once, however often it was reported open, with the `domain` that it named."""
    figures = ("end", *_BYTES, "packets_sent", "packets_received", "midstream", "closed", "flags")
    sessions = (
        summary["sessions"]
        .group_by(*CHANNEL, "source_port", "start")
        .agg(pl.max(*figures), pl.min("uid"))
    )
    requests = (
        summary["names"]
        .join(sessions.select(PAIR).unique(), on=PAIR, how="semi")
        .select(*PAIR, "hour", "beats", pl.col("domain").cast(pl.String))
        .explode("beats")
        .select(*PAIR, "domain", start=beats.time_ms(pl.col("beats")))
        .sort("start", "domain")
    )
    named = sessions.sort("start").join_asof(
        requests, on="start", by=PAIR, strategy="forward", tolerance=2_000, check_sortedness=False
    )
    return named.with_columns(pl.col("domain").cast(NAME))


def directed(rows: pl.DataFrame, site: Site) -> pl.DataFrame:
    """Without chatter. Where neither end is local, the one that began is taken to be."""
    host, peer = pl.col("host"), pl.col("peer")
    local, chatter = site.local.implode(), site.chatter.implode()
    direction = (
        pl.when(~peer.is_in(local) | pl.col("proxied"))
        .then(pl.lit(OUTBOUND, DIRECTIONS))
        .when(host.is_in(local))
        .then(pl.lit(INTERNAL, DIRECTIONS))
        .otherwise(pl.lit(INBOUND, DIRECTIONS))
    )
    return (
        rows.lazy()
        .filter(~host.is_in(chatter), ~peer.is_in(chatter), host != peer)
        .join(site.proxies.lazy().with_columns(proxied=True), on=["peer", "port"], how="left")
        .with_columns(pl.col("proxied").is_not_null() & host.is_in(local))
        .with_columns(direction=direction)
        .collect()
    )


def _last_beat() -> pl.Expr:
    return beats.time_ms(pl.col("beats").list.max())


def _pairs(summary: Summary, sessions: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """From the conn log, and from the other tables for pairs that it does not have."""
    channels = summary["channels"]
    start_hour = (pl.col("start") // beats.HOUR_MS).cast(pl.Int32)
    counted = channels.select("hour", *CHANNEL).join(
        sessions.select(CHANNEL), on=CHANNEL, how="semi"
    )
    uncounted = (
        sessions.with_columns(hour=start_hour)
        .join(counted.with_columns(counted=True), on=["hour", *CHANNEL], how="left")
        .filter((pl.col("closed") == 0) | pl.col("counted").is_null())
        .select(
            *CHANNEL,
            *(*_BYTES, "packets_sent", "packets_received", "midstream", "flags", "start", "end"),
            connections=pl.lit(1, pl.Int64),
            exchanges=((pl.col("sent") > 0) & (pl.col("received") > 0)).cast(pl.Int64),
            source=pl.lit("sessions", SOURCES),
        )
    )
    hourly = channels.lazy().with_columns(start=_START, source=pl.lit("channels", SOURCES))
    pairs = (
        pl.concat([hourly, uncounted.lazy()], how="diagonal")
        .group_by(CHANNEL)
        .agg(
            pl.sum(*_COUNTS, *_BYTES),
            pl.min("start", "source"),
            pl.max("end", "sampling", "resolution"),
            pl.col("flags").bitwise_or(),
        )
        .collect()
    )
    signatures = summary["signatures"].with_columns(start=_START)
    for source, rows in (("names", named), ("signatures", signatures)):
        requests = pl.sum("requests")
        if rows.is_empty():
            continue
        others = (
            rows.join(pairs, on=PAIR, how="anti")
            .group_by(PAIR)
            .agg(pl.min("start"), pl.max("end"), connections=requests, exchanges=requests)
            .with_columns(proto=pl.lit("tcp", NAME), source=pl.lit(source, SOURCES))
        )
        pairs = pl.concat([pairs, others], how="diagonal")
    return pairs.with_columns(
        pl.col(*_COUNTS, *_BYTES, "flags", "sampling", "resolution").fill_null(0)
    )


def _with_own_names(pairs: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """The names that the host itself gave in TLS or HTTP."""
    requests = pl.col("requests")
    domains = (
        named.lazy()
        .sort(requests, "name", descending=[True, False])
        .group_by(*PAIR, "domain")
        .agg(pl.first("name"), requests.sum(), named_start=pl.min("start"), named_end=pl.max("end"))
        .with_columns(share=requests / requests.sum().over(PAIR))
        .collect()
        .lazy()
    )
    is_outbound, share = pl.col("direction") == OUTBOUND, pl.col("share").fill_null(1.0)
    is_divided = share < 1
    by_requests = is_divided | (requests >= KEPT_ALIVE * pl.col("connections")).fill_null(False)
    has_domain = pl.col("domain").is_not_null() & (pl.col("proto") == "tcp")
    outbound = (
        pairs.lazy()
        .filter(is_outbound)
        .join(domains, on=PAIR, how="left")
        .with_columns(
            (pl.col(*_COUNTS, *_BYTES) * share).ceil().cast(pl.Int64),
            pl.when(is_divided).then("named_start").otherwise("start").alias("start"),
            pl.when(is_divided).then("named_end").otherwise("end").alias("end"),
            share=share,
            source=pl.when(by_requests & has_domain)
            .then(pl.lit("names", SOURCES))
            .otherwise("source"),
            declared=pl.col("domain").is_not_null(),
        )
        .drop("requests", "named_start", "named_end")
    )
    # Inside the site an address says more than a domain, so only a name that is none is kept.
    bare = domains.filter(pl.col("domain").is_null()).select(*PAIR, "name")
    others = pairs.lazy().filter(~is_outbound).join(bare, on=PAIR, how="left")
    others = others.with_columns(share=1.0, declared=False)
    return pl.concat([outbound, others], how="diagonal").collect()


def _with_resolved_names(links: pl.DataFrame, summary: Summary, site: Site) -> pl.DataFrame:
    """Name the rest by DNS answers, and say which links' names an answer has `confirmed`."""
    is_nameless = (pl.col("direction") == OUTBOUND) & ~pl.col("declared") & ~pl.col("proxied")
    asked = summary["lookups"].lazy().select("host", "domain", asked=True).unique()
    best = (
        links.lazy()
        .filter(is_nameless)
        .select("host", "peer")
        .unique()
        .join(site.answers.lazy(), on="peer")
        .join(asked, on=["host", "domain"], how="left")
        .sort("asked", "requests", "name", descending=[True, True, False], nulls_last=True)
        .group_by("host", "peer")
        .agg(resolved_name=pl.first("name"), resolved_domain=pl.first("domain"))
    )
    confirmed = site.answers.lazy().select("peer", "domain", confirmed=True).unique()
    return (
        links.lazy()
        .join(best, on=["host", "peer"], how="left")
        .with_columns(
            name=pl.when(is_nameless).then(pl.coalesce("resolved_name", "name")).otherwise("name"),
            domain=pl.when(is_nameless).then("resolved_domain").otherwise("domain"),
        )
        .drop("resolved_name", "resolved_domain")
        .join(confirmed, on=["peer", "domain"], how="left")
        .with_columns(pl.col("confirmed").is_not_null(), target=pl.coalesce("domain", "peer"))
        .collect()
    )


def _without_relayed(links: pl.DataFrame, relayed: pl.DataFrame) -> pl.DataFrame:
    """A proxy or resolver is not blamed for what its clients are seen to ask of it."""
    return links.join(relayed, on=["host", "domain"], how="anti") if relayed.height else links
