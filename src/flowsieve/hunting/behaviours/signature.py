"""Suricata's own alerts, one finding for each host and target."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import Behaviour, ramp, terms
from flowsieve.hunting.links import INBOUND, PAIR

STRENGTH_OF_PRIORITY = {1: 1.0, 2: 0.68}
LOWEST_STRENGTH = 0.3
"""Priority 3 and beyond is information, and protocol oddities."""
OUTSIDER_FACTOR = 0.6
"""Attempts from outside set off signatures all day, whether or not they succeed."""


def find(activity: Activity) -> pl.DataFrame:
    if activity.summary["signatures"].is_empty():
        return pl.DataFrame()
    links = activity.links.sort("connections", "target", descending=True).unique(PAIR, keep="first")
    rows = activity.summary["signatures"].join(
        links.select(*PAIR, "link", "target", "direction"), on=PAIR
    )
    is_inbound, priority = pl.col("direction") == INBOUND, pl.col("priority").fill_null(3)
    found = (
        # Outsiders are gathered under the host that they tried.
        rows.with_columns(priority, host=pl.when(is_inbound).then("peer").otherwise("host"))
        .sort("priority", "name")
        .group_by("host", "target")
        .agg(
            pl.min("priority"),
            links=pl.col("link").unique(),
            matches=pl.sum("requests"),
            signatures=pl.col("name").cast(pl.String).unique(maintain_order=True).head(10),
            from_outside=is_inbound.any(),
            _serious=pl.col("name").filter(pl.col("priority") <= 2).n_unique(),
        )
    )
    strength = pl.col("priority").replace_strict(STRENGTH_OF_PRIORITY, default=LOWEST_STRENGTH)
    return found.with_columns(
        terms(
            signature=strength * pl.when("from_outside").then(OUTSIDER_FACTOR).otherwise(1),
            several_signatures=ramp("_serious", 1, 3) * ~pl.col("from_outside"),
        )
    )


BEHAVIOUR = Behaviour("signature", find, ())
