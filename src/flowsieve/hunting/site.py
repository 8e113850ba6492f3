"""What is known of the whole site, against which each host's doings are weighed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from flowsieve.hunting import ports
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.groups import Groups
from flowsieve.hunting.locality import locate
from flowsieve.hunting.summary import TABLES, Flag, Summary
from flowsieve.records.addresses import Network
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.factors import distinct_values
from flowsieve.runtime.threads import map_threads

PROXY_DOMAINS = 10
"""A local server that is asked for this many domains by one client is a proxy, not a web site."""
WORKSTATION_PEERS = 10
"""Outside web servers that a host must visit to count as someone's workstation."""
MIN_HOSTS_TO_TELL = 5
PARTS_BETWEEN_REDUCTIONS = 8

_HOST, _PEER, _PORT = pl.col("host"), pl.col("peer"), pl.col("port")
_PAIR = ("host", "peer", "port")
_FACTS: dict[str, tuple[tuple[str, ...], dict[str, tuple[str, ...]]]] = {
    "channels": (_PAIR, {"unions": ("flags",), "maxima": ("exchanges", "packets_received")}),
    "sessions": (_PAIR, {"unions": ("flags",)}),
    "signatures": (_PAIR, {}),
    "names": ((*_PAIR, "name", "domain", "via"), {}),
    "lookups": (("host", "peer", "domain"), {}),
    "answers": (("peer", "name", "domain"), {"sums": ("requests",)}),
}
"""The keys and figures of each table that matter site-wide. They do not grow with the hours."""


@dataclass(frozen=True)
class Site:
    local: pl.Series
    chatter: pl.Series
    hosts: int
    """Local addresses that began a connection."""
    prevalence: pl.DataFrame
    """For each address or domain (`target`), how many local `hosts` talk to it."""
    port_use: pl.DataFrame
    """For each `port`, how many local hosts use it (`port_hosts`)."""
    servers: pl.DataFrame
    """For each local `peer` and `port`, how many local `clients` exchange data with it."""
    proxies: pl.DataFrame
    """Each proxy's `peer` and `port`."""
    relayed: dict[str, pl.DataFrame]
    """For names and lookups: each proxy or resolver (`host`), with a `domain` asked of it."""
    answers: pl.DataFrame
    """Each `peer`, with a `name` and `domain` that resolved to it, and how often (`requests`)."""
    workstations: pl.Series
    clients: pl.Series
    """Local addresses that the sensor sees begin connections."""
    has_names: bool
    names_begin: int
    """The start of the first hour that has names, in milliseconds; 0 if none has."""
    identifies_services: bool
    sees_replies: bool
    notes: tuple[Diagnostic, ...]


def survey(parts: Iterable[Summary], networks: Sequence[Network] = ()) -> Site:
    """One pass over the summaries, holding only their distinct pairs."""
    facts, first_hour = _distinct_facts(parts)
    channels, names, lookups = facts["channels"], facts["names"], facts["lookups"]
    pairs = pl.concat(
        [facts[name].select("host", "peer", "^flags$") for name in _FACTS if name != "answers"],
        how="diagonal",
    )
    locality = locate(pairs, networks)
    local = locality.local.implode()
    from_local = _HOST.is_in(local)
    own, asked = channels.filter(from_local), names.filter(from_local, _PEER.is_in(local))
    proxies = (
        asked.group_by("host", "peer", "port")
        .agg(pl.col("domain").n_unique(), (pl.col("via") == "connect").any())
        .filter((pl.col("domain") >= PROXY_DOMAINS) | pl.col("via"))
        .select("peer", "port")
        .unique()
    )
    # What a proxy is asked for may be an address, which is then the target.
    through = asked.join(proxies, on=["peer", "port"], how="semi")
    through = through.with_columns(domain=pl.coalesce("domain", "name"))
    relayed = {
        "names": through,
        "lookups": lookups.filter(from_local, _PEER.is_in(local), _HOST != _PEER),
    }
    contacts = pl.concat(
        frame.filter(from_local).select("host", target=column)
        for frame, column in (
            (own, "peer"),
            (names, "domain"),
            (through, "domain"),
            (lookups, "domain"),
        )
    )
    served = own.filter(pl.col("exchanges") > 0, _PEER.is_in(local))
    browsing = own.filter(_PORT.is_in(ports.WEB), pl.col("exchanges") > 0, ~_PEER.is_in(local))
    clients = distinct_values(pairs["host"])[0]
    # A one-way sensor sees every connection fail. One host may just be failing.
    replies = channels.select(pl.col("exchanges", "packets_received").sum()).row(0)
    sees_replies = any(replies) or channels["host"].n_unique() < MIN_HOSTS_TO_TELL
    lacks = {
        "no_replies": not sees_replies,
        "no_names": names.is_empty() and lookups.is_empty(),
        "no_connections": channels.is_empty() and facts["sessions"].is_empty(),
    }
    notes = [Diagnostic(f"hunting.{code}") for code, is_so in lacks.items() if is_so]
    return Site(
        local=locality.local,
        chatter=locality.chatter,
        hosts=int(clients.is_in(local).sum()),
        prevalence=_hosts_by(contacts, "target", "hosts"),
        port_use=_hosts_by(own, "port", "port_hosts"),
        servers=served.group_by("peer", "port").len("clients"),
        proxies=proxies,
        relayed={
            name: rows.select(host="peer", domain="domain").unique()
            for name, rows in relayed.items()
        },
        answers=facts["answers"],
        workstations=browsing.group_by("host")
        .len()
        .filter(pl.col("len") >= WORKSTATION_PEERS)["host"],
        clients=clients.filter(clients.is_in(local)),
        has_names=not lacks["no_names"],
        names_begin=first_hour * HOUR_MS,
        identifies_services=bool(((channels["flags"] & Flag.SERVICE.value) != 0).any()),
        sees_replies=sees_replies,
        notes=(*locality.notes, *notes),
    )


def _hosts_by(rows: pl.DataFrame, key: str, name: str) -> pl.DataFrame:
    return Groups(rows, ("host", key)).totals().group_by(key).len(name)


def _distinct_facts(parts: Iterable[Summary]) -> tuple[dict[str, pl.DataFrame], int]:
    """And the first hour that has names."""

    def reduced(name: str, frames: list[pl.DataFrame]) -> pl.DataFrame:
        keys, figures = _FACTS[name]
        return narrowed(name, Groups(pl.concat(frames), keys).totals(**figures))

    def narrowed(name: str, frame: pl.DataFrame) -> pl.DataFrame:
        keys, figures = _FACTS[name]
        return frame.select(*keys, *chain(*figures.values()))

    held = {name: [narrowed(name, TABLES[name].schema.to_frame())] for name in _FACTS}
    hours: list[int] = []
    for part in parts:
        for name in part.keys() & {"names", "lookups"}:
            hours += part[name].select(pl.min("hour")).drop_nulls()["hour"].to_list()
        for name in held.keys() & part.keys():
            held[name].append(narrowed(name, part[name]))
            if len(held[name]) > PARTS_BETWEEN_REDUCTIONS:
                held[name] = [reduced(name, held[name])]
    frames = map_threads(lambda name: reduced(name, held[name]), held)
    return dict(zip(held, frames, strict=True)), min(hours, default=0)
