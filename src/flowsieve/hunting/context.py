"""The terms that do not depend on the behaviour: whom the host talked to, and how usual that is."""

from collections.abc import Callable, Iterable

import polars as pl

from flowsieve.hunting import popularity, ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.findings import log_ramp, ramp, terms
from flowsieve.hunting.links import INBOUND, INTERNAL, OUTBOUND
from flowsieve.hunting.summary import Flag
from flowsieve.records.factors import NAME

MIN_HISTORY_MS = 20 * HOUR_MS
"""Before this much history, everything is new."""
NEW_FOR_MS = 7 * 86_400_000
"""Or else an alert that its novelty raised would be gone the next day, unjudged."""
PREVALENT_HOSTS = 30
"""A peer with this many local clients is part of the furniture."""
UNSEEN_PEER = 0.2
"""A private address in a /16 where nothing begins a connection lies beyond the sensor's network."""
UNKNOWN_SERVICE = 0.7
"""The strength of a protocol that the sensor cannot name, on a port that promises none."""

_IS_OUTBOUND = pl.col("_direction") == OUTBOUND
_IS_DIRECT = _IS_OUTBOUND & ~pl.col("_proxied")
_HAS_DOMAIN = pl.col("_domain").is_not_null()
_IS_ICMP = pl.col("_proto").eq_missing("icmp")


def with_context(findings: pl.DataFrame, kinds: Iterable[str], activity: Activity) -> pl.DataFrame:
    """Each kind of context is that of the finding's busiest link."""
    if not kinds or findings.is_empty():
        return findings
    findings = findings.hstack(_leading_links(findings, activity))
    for kind in kinds:
        findings = KINDS[kind](findings, activity)
    return findings


def _leading_links(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    members = findings.select(link="links").with_row_index("finding").explode("link")
    shown = ("direction", "peer", "port", "proto", "domain", "name", "proxied", "declared")
    counts = ("connections", "exchanges", "midstream", "sent", "packets_sent", "flags", "start")
    leading = (
        activity.numbered(members["link"])
        .with_columns(members["finding"])
        .sort("connections", "peer", "port", "proto", descending=[True, False, False, False])
        .group_by("finding")
        .agg(
            pl.first(*shown, *counts),
            pl.col("confirmed").any(),
        )
        .sort("finding")
    )
    return leading.select(pl.exclude("finding").name.prefix("_"))


def _direction(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    def network(addresses: pl.Expr) -> pl.Expr:
        return addresses.cast(pl.String).str.extract(r"^(\w*[.:]\w*)")

    is_seen = network(pl.col("_peer")).is_in(
        network(pl.lit(activity.site.clients)).unique().implode()
    )
    # A private address that never answers is a printer or a server of some other network.
    is_near = is_seen | (pl.col("_exchanges") == 0)
    internal = (pl.col("_direction") == INTERNAL) * pl.when(is_near).then(1).otherwise(UNSEEN_PEER)
    points = terms(inbound=pl.col("_direction") == INBOUND, internal=internal)
    return findings.with_columns(*points, _is_neighbour=internal == 1)


def _names(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    """A name that is missing, or was never resolved, counts if this host's others are known."""
    web = activity.links.filter(
        pl.col("host").is_in(findings["host"].unique().implode()),
        pl.col("direction") == OUTBOUND,
        pl.col("port").is_in(ports.WEB),
        pl.col("exchanges") > pl.col("midstream"),
    )
    # The two added to each count keep a host with a few links from seeming well known.
    coverage = web.group_by("host").agg(
        _named=pl.col("domain").is_not_null().sum() / (pl.len() + 2),
        _resolved=(pl.col("declared") & pl.col("confirmed")).sum() / (pl.sum("declared") + 2),
    )
    findings = findings.join(coverage, on="host", how="left", maintain_order="left")
    is_rented = popularity.is_rented(findings["_name"])
    is_dynamic = popularity.is_dynamic(findings["_domain"])
    findings = findings.with_columns(
        name=pl.col("_name"),
        domain=pl.col("_domain"),
        _rented=is_rented,
        _trust=popularity.trust(findings["_name"], findings["_domain"], is_rented | is_dynamic),
        _dynamic=is_dynamic,
        _provider=popularity.in_provider_network(findings["_peer"]),
    )
    # Where the host's look-ups are not logged, two things together still cast doubt on a name: it
    # resolves elsewhere for others, and it is called more often than popular services are.
    resolves_elsewhere = pl.col("_domain").is_in(activity.site.answers["domain"].unique().implode())
    is_busy = log_ramp("_connections", 120, 600)
    doubt = ~pl.col("_provider") * pl.max_horizontal(
        (resolves_elsewhere + is_busy) / 2, 0.75 * is_busy
    )
    is_unconfirmed = pl.col("_declared") & ~pl.col("_confirmed") & _IS_DIRECT
    surely = ramp("_resolved", 0.6, 0.85).fill_null(0)
    unresolved = (
        is_unconfirmed * pl.max_horizontal(surely, doubt * (pl.col("_trust") > 0))
    ).fill_null(0)
    is_bare = _IS_DIRECT & ~_HAS_DOMAIN
    # A day's conn log has the sessions that ended that day, whose names were logged the day before.
    is_earlier = (pl.col("_start") < activity.site.names_begin) & (pl.col("_connections") <= 2)
    saw_start = (pl.col("_midstream") < pl.col("_connections")) & ~is_earlier
    # With no domain, a name is an address that the host gave in place of one.
    # Inside a site, only TLS makes that odd.
    is_tls = pl.col("_flags") & Flag.TLS.value != 0
    gave_address = pl.col("_name").is_not_null() & ~_HAS_DOMAIN & (pl.col("_direction") != INBOUND)
    no_name = (
        pl.when(gave_address & (_IS_OUTBOUND | is_tls))
        .then(1)
        .when(is_bare & saw_start & ~_IS_ICMP)
        .then(ramp("_named", 0.5, 0.85))
    )
    return findings.with_columns(
        (unresolved > 0.5).alias("_is_doubted"),
        *terms(
            popular=pl.col("_trust") * (1 - unresolved),
            unpopular=_HAS_DOMAIN & (pl.col("_trust") == 0) & ~pl.col("_rented"),
            rented=(pl.col("_trust") == 0) & pl.col("_rented"),
            dynamic_dns=pl.col("_dynamic"),
            unresolved_name=unresolved,
            no_name=no_name * ~pl.col("_provider"),
            before_names=is_bare & is_earlier & pl.col("_port").is_in(ports.WEB),
            provider_network=is_bare & pl.col("_provider"),
        ),
    )


def _prevalence(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    """Two or three hosts may be one outbreak, and among a few hosts most peers have only one."""
    site = activity.site
    whom = pl.when("_is_doubted").then("_peer").otherwise("target")
    prevalence = site.prevalence.rename({"target": "_whom"})
    counted = findings.with_columns(_whom=whom).join(
        prevalence, on="_whom", how="left", maintain_order="left"
    )
    # That all hosts use a resolver says nothing of what one sends through it.
    is_resolver = ~_HAS_DOMAIN & (pl.col("_port") == ports.DNS_PORT)
    hosts = pl.when((pl.col("_direction") != INBOUND) & ~is_resolver).then(
        pl.col("hosts").fill_null(1)
    )
    return counted.with_columns(hosts=hosts, site_hosts=site.hosts).with_columns(
        terms(
            prevalent=log_ramp("hosts", 2.5, PREVALENT_HOSTS),
            only_host=(pl.col("hosts") == 1) * log_ramp("site_hosts", 15, 200),
        )
    )


def _service(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    site, port, flags = activity.site, pl.col("_port"), pl.col("_flags")
    findings = findings.join(
        site.port_use.select(_port="port", _port_hosts="port_hosts"),
        on="_port",
        how="left",
        maintain_order="left",
    )
    is_connection = pl.col("_proto").is_not_null() & ~pl.col("_proxied") & ~_IS_ICMP
    expected = port.replace_strict(
        {port: flag.value for port, flag in ports.EXPECTED_SERVICE.items()}, default=0
    )
    # A sensor can name only a service whose start it saw, and QUIC is new to many.
    was_shown = (pl.col("_exchanges") > pl.col("_midstream")) & (pl.col("_proto") == "tcp")
    wrong_service = (
        pl.when(expected > 0)
        .then((flags & expected) == 0)
        .otherwise(
            UNKNOWN_SERVICE * (((flags & Flag.SERVICE.value) == 0) & ~port.is_in(ports.EVERYDAY))
        )
    ) * (was_shown & is_connection & ~pl.col("_declared") & site.identifies_services)
    is_foreign = (flags & (Flag.HTTP | Flag.SSH).value != 0) | (port != 853) & (
        flags & Flag.TLS.value != 0
    )
    is_not_dns = (
        (port == ports.DNS_PORT) & (pl.col("_proto") == "tcp") & (flags & Flag.DNS.value == 0)
    )
    is_foreign |= is_not_dns & site.identifies_services
    is_housekeeping = (is_connection & port.is_in(ports.HOUSEKEEPING) & ~is_foreign) | _IS_ICMP
    usual_bytes = (
        pl.when(_IS_ICMP).then(ports.PING_BYTES).otherwise(ports.HOUSEKEEPING_PACKET_BYTES)
    )
    is_small = pl.col("_sent") <= usual_bytes * pl.col("_packets_sent")
    # Local services each have a port of their own, and an outsider takes what is open.
    is_odd = (
        is_connection
        & ~port.is_in(ports.EVERYDAY)
        & (pl.col("_direction") != INBOUND)
        & ~pl.col("_is_neighbour")
    )
    return findings.with_columns(
        *terms(
            housekeeping=is_housekeeping & (is_small | (pl.col("_packets_sent") == 0)),
            rare_port=is_odd * (1 - log_ramp(pl.col("_port_hosts").fill_null(1), 2, 10)),
            wrong_service=wrong_service * ~pl.col("_is_neighbour"),
        ),
        port=pl.when(is_connection).then(port),
        port_hosts=pl.when(is_connection).then("_port_hosts"),
    )


def _history(findings: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    """New raises a score. Old never lowers one, so an intruder who came first stays in sight."""
    history = activity.history
    if history is None or history.start - history.since < MIN_HISTORY_MS:
        return findings
    # An outsider's novelty lies in who it is, and a domain's also in its address.
    is_inbound = pl.col("_direction") == INBOUND
    seen = history.first_seen(findings["target"].unique().cast(pl.String)).cast(
        {"host": NAME, "target": NAME}
    )
    here = seen.group_by("target").agg(first_seen_here=pl.min("first"))
    own = seen.group_by("host", "target").agg(first_seen_for_host=pl.min("first"))
    findings = findings.join(here, on="target", how="left", maintain_order="left")
    findings = findings.join(own, on=["host", "target"], how="left", maintain_order="left")
    first_here, first_own = (
        pl.col(f"first_seen_{whose}").fill_null(history.start) for whose in ("here", "for_host")
    )
    new_from = max(history.since + MIN_HISTORY_MS, history.start - NEW_FOR_MS)
    is_new_here = (first_here >= new_from) & ~is_inbound
    unseen_ms = pl.when(is_new_here).then(first_here).otherwise(first_own) - history.since
    return findings.with_columns(
        pl.from_epoch(pl.col("^first_seen_.*$"), "ms").dt.to_string("%FT%TZ"),
        *terms(new_here=is_new_here, new_for_host=(first_own >= new_from) & ~is_new_here),
        history_days=(unseen_ms.clip(0) / 86_400_000).round(1),
    )


KINDS: dict[str, Callable[[pl.DataFrame, Activity], pl.DataFrame]] = {
    "direction": _direction,
    "names": _names,
    "prevalence": _prevalence,
    "service": _service,
    "history": _history,
}
"""In this order: prevalence builds on names, and service on direction."""
EVERY_KIND = tuple(KINDS)
