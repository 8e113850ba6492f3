"""`Activity`: all that the behaviours are given about some of the site's hosts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import call

import polars as pl

from flowsieve.alerting.allow import NO_RULE, Rule, first_matches
from flowsieve.hunting import beats
from flowsieve.hunting.groups import Groups, alphabetical
from flowsieve.hunting.history import History
from flowsieve.hunting.indicators import Indicators
from flowsieve.hunting.joins import is_among, joined
from flowsieve.hunting.links import (
    CHANNEL,
    KEYS,
    PAIR,
    as_logged,
    connection_links,
    distinct_sessions,
    lookup_links,
    with_proxied_addresses,
)
from flowsieve.hunting.sightings import count_once
from flowsieve.hunting.site import Site
from flowsieve.hunting.summary import Summary
from flowsieve.runtime.threads import map_threads


@dataclass(frozen=True)
class Activity:
    site: Site
    summary: Summary
    links: pl.DataFrame
    """Of connections. Each has a number (`link`), a `direction`, and a `target`: its domain, or
    else its peer. `declared` says that the host gave the name in TLS or HTTP."""
    lookups: pl.DataFrame
    """Links of DNS questions, numbered after the others."""
    sessions: pl.DataFrame
    indicators: Indicators | None = None
    history: History | None = None
    allowed: int = 0
    """How many connections and look-ups the allow list took out."""

    @classmethod
    def of(
        cls,
        summary: Summary,
        site: Site,
        rules: Sequence[Rule] = (),
        indicators: Indicators | None = None,
        history: History | None = None,
    ) -> "Activity":
        summary = {**summary, "names": with_proxied_addresses(summary["names"], site)}
        steps = (
            partial(lookup_links, summary, site),
            partial(count_once, summary["channels"]),
            partial(distinct_sessions, summary),
        )
        lookups, summary["channels"], sessions = map_threads(call, steps)
        both = [connection_links(summary, sessions, site), lookups]
        allowed = 0
        for place, rows in enumerate(both if rules else ()):
            is_allowed = _is_allowed(rows, rules, summary, site)
            allowed += int(rows["connections"].filter(is_allowed).sum())
            both[place] = rows.filter(~is_allowed)
        links = both[0].with_row_index("link")
        lookups = both[1].with_row_index("link", offset=links.height)
        return cls(site, summary, links, lookups, sessions, indicators, history, allowed)

    def numbered(self, numbers: pl.Series) -> pl.DataFrame:
        """The links of either kind that have these numbers, in their order."""
        is_lookup = numbers >= self.links.height
        both = [
            self.links[numbers.filter(~is_lookup)],
            self.lookups[numbers.filter(is_lookup) - self.links.height],
        ]
        rows = pl.concat(both, how="diagonal")
        return rows if is_lookup.is_sorted() else rows[is_lookup.rank("ordinal") - 1]

    @cached_property
    def linked_sessions(self) -> pl.DataFrame:
        """Each session, with its link: that of the domain which it named, or else the busiest."""
        described = ("link", "target", "direction", "share", "failed")
        links = self.links.select(*CHANNEL, *described, "domain", "proxy", link_peer="peer")
        sessions, links = self.sessions.with_row_index("session"), as_logged(links)
        links = links.filter(is_among(links, sessions, CHANNEL)).with_columns(link_domain="domain")

        def busiest(rows: pl.DataFrame, keys: Sequence[str], *first: pl.Series) -> pl.DataFrame:
            ranks = rows["share"].rank("dense"), alphabetical(rows["target"])
            return rows[Groups(rows, keys).least(*first, *(-each.cast(pl.Int64) for each in ranks))]

        # A proxy's channel has thousands of links, too many to offer to each of its sessions.
        others = pl.concat([busiest(links, CHANNEL), links.filter(pl.col("domain").is_null())])
        own = joined(links, sessions, (*CHANNEL, "domain"))
        offered = pl.concat([own, joined(others.drop("domain"), sessions, CHANNEL)], how="diagonal")
        is_foreign = offered["domain"].ne_missing(offered["link_domain"])
        return busiest(offered, ["session"], is_foreign).with_columns(
            peer="link_peer", domain=pl.when(pl.col("proxy").is_null()).then("domain")
        )

    def hourly(self, links: pl.DataFrame, *carried: str) -> pl.DataFrame:
        """The summary's rows behind these links, with the `carried` columns of their link."""
        links, parts = as_logged(links), []
        for source, keys in KEYS.items():
            chosen = links.select("source", *keys, *carried).filter(pl.col("source") == source)
            if source == "channels":
                count, first = pl.col("connections"), beats.time_ms(pl.col("first"))
            elif source == "sessions":
                count, first = pl.lit(0, pl.Int64), pl.col("start")
            else:
                count, first = pl.col("requests"), beats.time_ms(pl.col("first"))
            kept = (*keys, "hour", "^(beats|uid|file|row|sent|name)$")
            rows = self.summary[source].with_columns(count=count, time=first)
            rows = joined(rows.select(*kept, "count", "time"), chosen.drop("source").unique(), keys)
            rows = rows.with_columns(pl.col("^name$").cast(pl.String))
            parts.append(rows.drop(set(keys) - set(PAIR)))
        return pl.concat(parts, how="diagonal")


def _is_allowed(
    links: pl.DataFrame, rules: Sequence[Rule], summary: Summary, site: Site
) -> pl.Series:
    """Whether the rules cover a link under every name that it is known to have had.

    A question's resolver is not where it is going, so no rule matches a look-up by that address.
    """
    links = links.with_row_index("place")
    if "proto" in links:
        keys = links.select("place", *PAIR, "domain", "declared")
        others = [
            keys.join(summary["names"].select(*PAIR, "domain", "name"), on=(*PAIR, "domain")),
            keys.filter(~pl.col("declared")).join(site.answers, on=("peer", "domain")),
        ]
        ends = links.select("port", source="host", target="peer", protocol="proto")
    else:
        keys = links.select("place", *PAIR, "domain")
        others = [joined(summary["lookups"], keys, (*PAIR, "domain"))]
        nowhere, udp = pl.lit(None, pl.String), pl.lit("udp")
        ends = links.select("port", source="host", target=nowhere, protocol=udp)
    names = pl.concat(
        rows.select("place", pl.col("name").cast(pl.String)) for rows in (links, *others)
    ).unique()
    ends = ends[names["place"]].with_columns(names["name"])
    ends = ends.with_columns(pl.col(pl.Categorical).cast(pl.String))
    uncovered = names["place"].filter(first_matches(rules, ends) == NO_RULE)
    return ~links["place"].is_in(uncovered.implode())
