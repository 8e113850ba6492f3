"""`Activity`: all that the behaviours are given about some of the site's hosts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import call

import polars as pl

from flowsieve.alerting.allow import NO_RULE, Rule, first_matches
from flowsieve.hunting import beats
from flowsieve.hunting.history import History
from flowsieve.hunting.indicators import Indicators
from flowsieve.hunting.joins import joined
from flowsieve.hunting.links import (
    CHANNEL,
    KEYS,
    PAIR,
    connection_links,
    distinct_sessions,
    lookup_links,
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
        summary = {**summary, "channels": count_once(summary["channels"])}
        sessions = distinct_sessions(summary)
        makers = (
            partial(connection_links, summary, sessions, site),
            partial(lookup_links, summary, site),
        )
        both = map_threads(call, makers)
        allowed = 0
        for place, rows in enumerate(both if rules else ()):
            is_allowed = _is_allowed(rows, rules)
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
        return pl.concat(both, how="diagonal")[is_lookup.rank("ordinal") - 1]

    @cached_property
    def linked_sessions(self) -> pl.DataFrame:
        """Each session, with its link: that of the domain which it named, or else the busiest."""
        described = ("link", "target", "direction", "share", "failed")
        links = self.links.select(*CHANNEL, *described, link_domain="domain")
        is_its_own = pl.col("domain").eq_missing(pl.col("link_domain"))
        return (
            joined(links, self.sessions.with_row_index("session"), CHANNEL)
            .sort(is_its_own, "share", "target", descending=True)
            .unique("session", keep="first")
        )

    def hourly(self, links: pl.DataFrame, *carried: str) -> pl.DataFrame:
        """The summary's rows behind these links, with the `carried` columns of their link."""
        parts = []
        for source, keys in KEYS.items():
            chosen = links.select("source", *keys, *carried).filter(pl.col("source") == source)
            rows = joined(self.summary[source], chosen.drop("source").unique(), keys).lazy()
            if source == "channels":
                count, first = pl.col("connections"), beats.time_ms(pl.col("first"))
            elif source == "sessions":
                count, first = pl.lit(0, pl.Int64), pl.col("start")
            else:
                count, first = pl.col("requests"), beats.time_ms(pl.col("first"))
            kept = (*carried, *PAIR, "hour", "^(beats|uid|file|row|sent)$")
            name = pl.col("^name$").cast(pl.String)
            parts.append(rows.select(*kept, name, count=count, time=first))
        return pl.concat(parts, how="diagonal").collect()


def _is_allowed(links: pl.DataFrame, rules: Sequence[Rule]) -> pl.Series:
    protocol = pl.col("proto") if "proto" in links else pl.lit("udp")
    ends = links.select(
        "port", source="host", target="peer", protocol=protocol, name="name"
    ).with_columns(pl.col(pl.Categorical).cast(pl.String))
    return pl.Series(first_matches(rules, ends) != NO_RULE)
