"""Links: what one host did with one peer, port and domain, over all the hours."""

from functools import partial
from operator import call

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.groups import Groups, alphabetical, sums_over
from flowsieve.hunting.joins import extended, is_among, joined
from flowsieve.hunting.ports import ECHO_TYPES
from flowsieve.hunting.site import Site
from flowsieve.hunting.summary import SKETCH_SIZE, Summary
from flowsieve.records.addresses import address_numbers
from flowsieve.records.factors import NAME, as_names
from flowsieve.runtime.threads import map_threads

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
NAMED_WITHIN_MS = 2_000
"""How long after a connection begins its handshake or first request may come."""
SHARED_ADDRESS_DOMAINS = 8
"""An address with more is searched from its hosts' look-ups. It changes only the time taken."""

_COUNTS = ("connections", "failed", "exchanges", "midstream", "packets_sent", "packets_received")
_BYTES = ("sent", "received")
_START = beats.time_ms(pl.col("first"))


def connection_links(summary: Summary, sessions: pl.DataFrame, site: Site) -> pl.DataFrame:
    """A pair that serves several domains, as a proxy or a CDN does, is divided among them."""
    steps = (
        partial(_logged_pairs, summary["channels"], sessions),
        partial(_domains, summary["names"]),
    )
    pairs, domains = map_threads(call, steps)
    pairs = _with_unlogged(pairs, domains, summary["signatures"])
    is_error = (pl.col("proto") == "icmp") & ~pl.col("port").is_in(ECHO_TYPES)
    # The figures stay behind until the links are known, so that they are copied once.
    links = directed(pairs.select(CHANNEL).with_row_index("pair"), site, without=is_error)
    links = _with_resolved_names(_with_own_names(links, domains), summary, site)
    links = _with_figures(_without_relayed(links, site.relayed["names"]), pairs)
    addresses = links.select(pl.col("domain").filter("proxied").unique()).to_series()
    is_bare = pl.col("proxied") & pl.col("domain").is_in(_addresses_among(addresses))
    return links.with_columns(
        proxy=pl.when(is_bare).then("peer"),
        peer=pl.when(is_bare).then("domain").otherwise("peer"),
        domain=pl.when(is_bare).then(None).otherwise("domain"),
    )


def with_proxied_addresses(names: pl.DataFrame, site: Site) -> pl.DataFrame:
    """An address that is asked of a proxy stands in for its domain, and so gets a link to itself.

    That link has the address as its `peer`, no domain, and a `proxy`. `as_logged` undoes this.
    """
    if site.proxies.is_empty():
        return names
    name, domain = pl.col("name"), pl.col("domain")
    is_proxied = is_among(names, site.proxies, ("peer", "port"))
    bare = names.filter(is_proxied & names["domain"].is_null())["name"].unique()
    is_bare = (
        name.is_in(_addresses_among(bare))
        & (name != pl.col("peer"))
        & pl.col("host").is_in(site.local.implode())
        & is_proxied
    )
    return names.with_columns(domain=pl.when(is_bare).then(name).otherwise(domain))


def as_logged(links: pl.DataFrame) -> pl.DataFrame:
    """With the `peer` and `domain` under which the summary has their rows."""
    return links.with_columns(
        peer=pl.coalesce("proxy", "peer"),
        domain=pl.when(pl.col("proxy").is_null()).then("domain").otherwise("peer"),
    )


def _addresses_among(names: pl.Series) -> pl.Series:
    return names.filter(address_numbers(names).is_not_null()).implode()


def lookup_links(summary: Summary, site: Site) -> pl.DataFrame:
    """With the `distinct` subdomains, estimated where there are many, and the bytes they carry."""
    hourly = summary["lookups"].with_columns(start=_START, connections="requests")
    groups = Groups(hourly, (*PAIR, "domain"))
    totals = groups.totals(("resolved", "nonexistent", "bulky", "connections"), ["start"], ["end"])
    sketch = pl.lit(groups.smallest("subdomains", SKETCH_SIZE, distinct=True)).list.drop_nulls()
    kept = pl.col("sketch").list
    # The k-th smallest of n uniform hashes lies near k/n of their range.
    estimate = (SKETCH_SIZE - 1) * 2.0**32 / (kept.max() + 1)
    distinct = pl.when(kept.len() < SKETCH_SIZE).then(kept.len()).otherwise(estimate)
    links = (
        totals.lazy()
        .with_columns(as_names(hourly["name"][groups.least(hourly["start"])]), sketch=sketch)
        .with_columns(
            length=(pl.col("sketch") % 256).list.mean(),
            distinct=pl.min_horizontal(distinct, "connections").cast(pl.Int64),
        )
        .drop("sketch")
        .with_columns(
            sent=(pl.col("distinct") * pl.col("length").fill_null(0)).cast(pl.Int64),
            received=pl.lit(0, pl.Int64),
            source=pl.lit("lookups", SOURCES),
        )
        .collect(engine="in-memory")
    )
    links = directed(links, site, without=pl.col("direction") == INBOUND)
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
    hours = pl.concat(
        sessions.select(*PAIR, hour=((pl.col("start") + wait) // beats.HOUR_MS).cast(pl.Int32))
        for wait in (0, NAMED_WITHIN_MS)
    )
    requests = (
        joined(summary["names"], hours.unique(), hours.columns)
        .select(*PAIR, "hour", "beats", "domain")
        .explode("beats")
        .select(*PAIR, "domain", start=beats.time_ms(pl.col("beats")))
    )
    # By time and then by name, as one number: sorting by two keys takes four times as long.
    by_name = alphabetical(requests["domain"]).fill_null(0)
    requests = requests.sort(
        (pl.col("start") - pl.min("start")) * (by_name.n_unique() + 1) + by_name
    )
    return sessions.sort("start").join_asof(
        requests,
        on="start",
        by=PAIR,
        strategy="forward",
        tolerance=NAMED_WITHIN_MS,
        check_sortedness=False,
    )


def directed(rows: pl.DataFrame, site: Site, without: pl.Expr) -> pl.DataFrame:
    """Without chatter, too. Where neither end is local, the one that began is taken to be."""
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
        rows.with_columns(
            proxied=host.is_in(local) & is_among(rows, site.proxies, ("peer", "port"))
        )
        .with_columns(direction=direction)
        .filter(~host.is_in(chatter), ~peer.is_in(chatter), host != peer, ~without)
    )


def _logged_pairs(channels: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    """The totals of each channel in the conn log."""
    start_hour = (pl.col("start") // beats.HOUR_MS).cast(pl.Int32)
    sessions, keys = sessions.with_columns(hour=start_hour), ("hour", *CHANNEL)
    uncounted = sessions.filter(
        (pl.col("closed") == 0) | ~is_among(sessions, channels, keys)
    ).select(
        *CHANNEL,
        *(*_BYTES, "packets_sent", "packets_received", "midstream", "flags", "start", "end"),
        connections=pl.lit(1, pl.Int64),
        exchanges=((pl.col("sent") > 0) & (pl.col("received") > 0)).cast(pl.Int64),
        source=pl.lit("sessions", SOURCES),
    )
    hourly = channels.with_columns(start=_START, source=pl.lit("channels", SOURCES))
    pairs = Groups(pl.concat([hourly, uncounted], how="diagonal"), CHANNEL).totals(
        (*_COUNTS, *_BYTES), ("start", "source"), ("end", "sampling", "resolution"), ["flags"]
    )
    return pairs.with_columns(pl.Series("source", list(KEYS), SOURCES)[pairs["source"]])


def _with_unlogged(
    pairs: pl.DataFrame, domains: pl.DataFrame, signatures: pl.DataFrame
) -> pl.DataFrame:
    """With the pairs that only names or signatures show."""
    for source, rows in (("names", domains), ("signatures", signatures.with_columns(start=_START))):
        requests = pl.sum("requests")
        if rows.is_empty():
            continue
        others = (
            rows.filter(~is_among(rows, pairs, PAIR))
            .group_by(PAIR)
            .agg(pl.min("start"), pl.max("end"), connections=requests, exchanges=requests)
            .with_columns(proto=pl.lit("tcp", NAME), source=pl.lit(source, SOURCES))
        )
        pairs = pl.concat([pairs, others], how="diagonal")
    return pairs.with_columns(
        pl.col(*_COUNTS, *_BYTES, "flags", "sampling", "resolution").fill_null(0)
    )


def _domains(names: pl.DataFrame) -> pl.DataFrame:
    """Each domain of each pair, with its busiest `name` and its `share` of the requests."""
    hourly = names.with_columns(start=_START, end=beats.time_ms(pl.col("beats").list.max()))
    figures = ["requests"], ["start"], ["end"]
    named = Groups(hourly, (*PAIR, "name", "domain")).totals(*figures)
    groups = Groups(named, (*PAIR, "domain"))
    busiest = named["name"][groups.least(-named["requests"], alphabetical(named["name"]))]
    domains = groups.totals(*figures).with_columns(busiest)
    (everything,) = sums_over(domains, PAIR, pl.col("requests"))
    return domains.with_columns(share=pl.col("requests") / everything)


def _with_own_names(pairs: pl.DataFrame, domains: pl.DataFrame) -> pl.DataFrame:
    """The names that the host itself gave in TLS or HTTP."""
    domains = domains.rename({"start": "named_start", "end": "named_end"})
    domains = domains.with_columns(is_outbound=True)
    # Inside the site an address says more than a domain, so only a name that is none is kept.
    bare = domains.filter(pl.col("domain").is_null()).select(*PAIR, "name", is_outbound=False)
    links = extended(
        pairs.with_columns(is_outbound=pl.col("direction") == OUTBOUND),
        pl.concat([domains, bare], how="diagonal"),
        (*PAIR, "is_outbound"),
    )
    return links.drop("is_outbound").with_columns(declared=pl.col("domain").is_not_null())


def _with_figures(links: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each link's share of those of its pair."""
    share, requests = pl.col("share"), pl.col("requests")
    is_divided = share < 1
    by_requests = is_divided | (requests >= KEPT_ALIVE * pl.col("connections")).fill_null(False)
    has_domain = pl.col("declared") & (pl.col("proto") == "tcp")
    return (
        links.hstack(pairs.drop(CHANNEL)[links["pair"]])
        .with_columns(share.fill_null(1.0))
        .with_columns(
            (pl.col(*_COUNTS, *_BYTES) * share).ceil().cast(pl.Int64, wrap_numerical=True),
            pl.when(is_divided).then("named_start").otherwise("start").alias("start"),
            pl.when(is_divided).then("named_end").otherwise("end").alias("end"),
            source=pl.when(by_requests & has_domain)
            .then(pl.lit("names", SOURCES))
            .otherwise("source"),
        )
        .drop("named_start", "named_end", "pair")
    )


def _with_resolved_names(links: pl.DataFrame, summary: Summary, site: Site) -> pl.DataFrame:
    """Name the rest by DNS answers, and say which links' names an answer has `confirmed`."""
    is_nameless = (pl.col("direction") == OUTBOUND) & ~pl.col("declared") & ~pl.col("proxied")
    nameless = links.lazy().filter(is_nameless).select("host", "peer").collect(engine="in-memory")
    best = _likeliest_names(Groups(nameless, nameless.columns).totals(), summary["lookups"], site)
    links = extended(links, best, ("host", "peer")).with_columns(
        name=pl.when(is_nameless).then(pl.coalesce("resolved_name", "name")).otherwise("name"),
        domain=pl.when(is_nameless).then("resolved_domain").otherwise("domain"),
    )
    return links.drop("resolved_name", "resolved_domain").with_columns(
        confirmed=is_among(links, site.answers, ("peer", "domain")),
        target=pl.coalesce("domain", "peer"),
    )


def _likeliest_names(pairs: pl.DataFrame, lookups: pl.DataFrame, site: Site) -> pl.DataFrame:
    """For each host and peer: the commonest answer, under a domain that it asked for if any."""

    def commonest(rows: pl.DataFrame, keys: tuple[str, ...], *first: pl.Series) -> pl.DataFrame:
        return rows[Groups(rows, keys).least(*first, -rows["requests"], alphabetical(rows["name"]))]

    answers = commonest(site.answers, ("peer", "domain"))
    is_shared = pl.len().over("peer") > SHARED_ADDRESS_DOMAINS
    # Trying each of a shared address's domains for each of its hosts would take quadratic time.
    shared = answers.filter(is_shared)
    asked = lookups.select("host", "domain").filter(is_among(lookups, shared, ["domain"])).unique()
    own = joined(asked, shared, ["domain"])
    others = pl.concat([answers.filter(~is_shared), commonest(shared, ("peer",))])
    offered = pl.concat(
        [joined(pairs, others, ["peer"]), own.filter(is_among(own, pairs, ("host", "peer")))],
        how="diagonal",
    )
    was_asked = is_among(offered, lookups, ("host", "domain"))
    best = commonest(offered, ("host", "peer"), ~was_asked)
    return best.select("host", "peer", resolved_name="name", resolved_domain="domain")


def _without_relayed(links: pl.DataFrame, relayed: pl.DataFrame) -> pl.DataFrame:
    """A proxy or resolver is not blamed for what its clients are seen to ask of it."""
    is_relayed = is_among(links, relayed.rename({"domain": "target"}), ("host", "target"))
    return links.filter(~is_relayed) if is_relayed.any() else links
