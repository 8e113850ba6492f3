"""A host that carries data in the names it asks for."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.links import INBOUND, PAIR
from flowsieve.hunting.ports import DNS_PORT

MIN_SUBDOMAINS = 20
MIN_BYTES = 400
SHORT_LETTERS = 16
MIN_QUESTIONS = 100
LARGE_QUESTION_BYTES = 95
"""The mean of ordinary questions is 35 to 70 bytes, with the options that resolvers add."""


def find(activity: Activity) -> pl.DataFrame:
    return pl.concat([_by_names(activity), _by_sizes(activity)], how="diagonal")


def _by_names(activity: Activity) -> pl.DataFrame:
    visited = activity.links.filter(pl.col("exchanges") > 0).select("host", "target").unique()
    found = (
        activity.lookups.group_by("host", "target")
        .agg(
            links="link",
            questions=pl.sum("connections"),
            # A host that tries several resolvers asks each for the same names.
            subdomains=pl.max("distinct"),
            carried_bytes=pl.max("sent"),
            _nonexistent_share=pl.sum("nonexistent") / pl.sum("connections"),
            bulky_share=pl.sum("bulky") / pl.sum("connections"),
        )
        .filter(pl.col("subdomains") >= MIN_SUBDOMAINS, pl.col("carried_bytes") >= MIN_BYTES)
        .with_columns(mean_length=pl.col("carried_bytes") / pl.col("subdomains"))
        .join(visited.with_columns(_visited=True), on=["host", "target"], how="left")
    )
    # A tunnel never asks the same name twice, or a cache would answer. A zone of real hosts does.
    # One that polls between its messages shows by the length of the others.
    fresh = pl.max_horizontal(
        ramp(pl.col("subdomains") / pl.col("questions"), 0.05, 0.3), ramp("mean_length", 30, 50)
    )
    # Short names are a CDN's, unless they ask for data or are very many; and names that do not
    # exist are mostly a search suffix's.
    is_short = pl.col("mean_length") < SHORT_LETTERS
    is_plenty = log_ramp("subdomains", 300, 2_000) * pl.col("_visited").is_null()
    carries = (
        pl.when((pl.col("_nonexistent_share") > 0.9) & (pl.col("mean_length") < 2 * SHORT_LETTERS))
        .then(0.5)
        .when(is_short)
        .then(0.6 + 0.4 * pl.max_horizontal(ramp("bulky_share", 0.2, 0.6), is_plenty))
        .otherwise(1)
    )
    return found.with_columns(
        terms(
            subdomain_bytes=log_ramp("carried_bytes", MIN_BYTES, 20_000, floor=0.5)
            * fresh
            * carries,
            long_subdomains=ramp("mean_length", 20, 60),
            bulky_records=ramp("bulky_share", 0.2, 0.8) * fresh,
            no_connection_follows=pl.col("_visited").is_null(),
        )
    )


def _by_sizes(activity: Activity) -> pl.DataFrame:
    """Where the questions are not logged, their size still shows, in one conn row or in many."""
    is_dns = (
        (pl.col("port") == DNS_PORT) & (pl.col("proto") == "udp") & (pl.col("direction") != INBOUND)
    )
    columns = ("link", *PAIR, "target", "sent", "packets_sent")
    size = pl.col("sent") / pl.col("packets_sent")
    rows = pl.concat(
        frame.filter(is_dns, pl.col("received") > 0).select(columns)
        for frame in (activity.links, activity.linked_sessions)
    )
    found = (
        rows.filter(pl.col("packets_sent") >= MIN_QUESTIONS, size >= LARGE_QUESTION_BYTES)
        .join(
            activity.lookups.group_by(PAIR).agg(logged=pl.sum("connections")), on=PAIR, how="left"
        )
        .filter(pl.col("logged").fill_null(0) * 2 < pl.col("packets_sent"))
        .filter(~pl.col("host").is_in(activity.site.relayed["lookups"]["host"].implode()))
        .group_by("host", "target")
        .agg(links=pl.col("link").unique(), questions=pl.max("packets_sent"), mean_bytes=size.max())
    )
    amount = log_ramp("questions", MIN_QUESTIONS, 2_000, floor=0.85)
    return found.with_columns(
        terms(large_questions=amount * ramp("mean_bytes", LARGE_QUESTION_BYTES, 130, floor=0.9))
    )


BEHAVIOUR = Behaviour(
    "dns-tunnel", find, ("T1071.004", "T1048"), ("names", "prevalence", "history")
)
