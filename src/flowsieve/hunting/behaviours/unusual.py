"""Connections that a trained model flagged, one finding for each host and target."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.links import CHANNEL
from flowsieve.records.records import UNKNOWN


def find(activity: Activity) -> pl.DataFrame:
    if (flagged := activity.summary["flagged"]).is_empty():
        return pl.DataFrame()
    is_known = pl.col("category") != UNKNOWN
    channels = flagged.group_by(CHANNEL).agg(
        flagged=pl.sum("connections"),
        known=pl.col("connections").filter(is_known).sum(),
        category=pl.col("category").filter(is_known).cast(pl.String).min(),
    )
    rows = activity.links.join(channels, on=CHANNEL, how="left")
    found = (
        rows.with_columns(pl.col("flagged", "known") * pl.col("share"))
        .group_by("host", "target")
        .agg(
            pl.sum("flagged", "known").round().cast(pl.Int64),
            pl.sum("connections"),
            pl.min("category"),
            links=pl.col("link").filter(pl.col("flagged") > 0),
        )
        .filter(pl.col("flagged") > 0)
    )
    # A model flags some share of harmless records too, scattered over everything.
    consistent = ramp(pl.col("flagged") / pl.col("connections"), 0.05, 0.6, floor=0.2)
    return found.with_columns(
        terms(
            flagged=log_ramp("flagged", 1, 30, floor=0.4) * consistent,
            known_attack=ramp(pl.col("known") / pl.col("connections"), 0.2, 0.7),
        )
    )


BEHAVIOUR = Behaviour("unusual", find, (), ("direction", "names", "prevalence"))
