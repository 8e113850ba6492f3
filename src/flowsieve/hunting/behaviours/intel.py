"""Contact with an address, network or domain on the user's own list."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.domains import registered_domains
from flowsieve.hunting.findings import Behaviour, terms
from flowsieve.hunting.indicators import Indicators
from flowsieve.hunting.links import INBOUND, PAIR
from flowsieve.hunting.summary import subdomain_hash
from flowsieve.records.factors import NAME

KNOCK_STRENGTH = 0.3
"""For a listed outsider who was refused or barely answered, as every exposed host sees all day."""
SESSION_BYTES = 20_000


def find(activity: Activity) -> pl.DataFrame:
    if (indicators := activity.indicators) is None:
        return pl.DataFrame()
    links, lookups = activity.links, activity.lookups
    by_address = pl.concat(
        links.select("link", indicator=indicators.listed_network(links[end])).drop_nulls()
        for end in ("host", "peer")
    )
    # A link keeps only its busiest name, and the summaries have the rest.
    answered = activity.site.answers.select("peer", "name", "domain")
    names = pl.concat(
        rows.select("link", pl.col("name").cast(pl.String))
        for rows in (
            links,
            lookups,
            links.drop("name").join(activity.summary["names"], on=[*PAIR, "domain"]),
            links.drop("name").filter(~pl.col("declared")).join(answered, on=["peer", "domain"]),
            lookups.drop("name").join(_asked(activity, indicators), on=[*PAIR, "domain"]),
        )
    )
    by_name = names.select("link", indicator=indicators.listed_domain(names["name"]))
    matches = (
        pl.concat([by_address, by_name.drop_nulls()]).group_by("link").agg(pl.min("indicator"))
    )
    rows = activity.numbered(matches["link"]).with_columns(matches["indicator"])
    found = rows.group_by("host", pl.col("target").cast(NAME)).agg(
        pl.sum("connections"),
        links="link",
        indicator=pl.min("indicator"),
        exchanges=pl.sum("exchanges"),
        _is_knock=(pl.col("direction") == INBOUND).all() & (pl.sum("received") < SESSION_BYTES),
    )
    return found.with_columns(
        terms(
            listed=pl.when("_is_knock").then(KNOCK_STRENGTH).otherwise(1),
            listed_answered=(pl.col("exchanges") > 0) & ~pl.col("_is_knock"),
        )
    )


def _asked(activity: Activity, indicators: Indicators) -> pl.DataFrame:
    """Each hour keeps its first question under a domain, and the hashes of others."""
    listed = pl.DataFrame(
        [indicators.domains.alias("name"), registered_domains(indicators.domains)]
    )
    asked = activity.summary["lookups"].filter(
        pl.col("domain").cast(pl.String).is_in(listed["domain"].implode())
    )
    by_hash = (
        asked.select(*PAIR, "domain", hash="subdomains")
        .explode("hash")
        .with_columns(pl.col("hash") // 256, text=pl.col("domain").cast(pl.String))
        .join(
            listed.select("name", text="domain", hash=subdomain_hash(pl.col("name"))),
            on=["text", "hash"],
        )
    )
    return pl.concat(rows.select(*PAIR, "domain", "name") for rows in (asked, by_hash))


BEHAVIOUR = Behaviour("intel", find, ())
