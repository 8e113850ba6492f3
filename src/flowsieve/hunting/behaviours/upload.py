"""A host that sends far more to an outside peer than it gets back."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.context import EVERY_KIND
from flowsieve.hunting.findings import Behaviour, log_ramp, terms
from flowsieve.hunting.links import OUTBOUND
from flowsieve.hunting.ports import EVERYDAY

MIN_BYTES = 5_000_000
ODD_PORT_BYTES = 1_000_000
"""Less will do on a port that no everyday service uses, as a remote access tool's is."""
MIN_RATIO = 3
CALL_PACKET_BYTES = 1_000
"""Voice and video leave in UDP packets that are not full. A transfer fills them."""


def find(activity: Activity) -> pl.DataFrame:
    links = activity.links.filter(pl.col("direction") == OUTBOUND)
    # A pair that serves several domains has its bytes shared out by requests, which would hide a
    # large upload among them. Its large connections are known one by one.
    large = activity.linked_sessions.filter(pl.col("share") < 1)
    own = large.group_by("link").agg(pl.sum("sent", "received"))
    rows = pl.concat(
        [links.filter(pl.col("share") == 1), links.drop("sent", "received").join(own, on="link")],
        how="diagonal",
    )
    ratio = pl.col("sent") / (pl.col("received") + 1)
    in_small_datagrams = (pl.col("proto") == "udp") & (
        pl.col("sent") < CALL_PACKET_BYTES * pl.col("packets_sent")
    )
    found = (
        # Each link by itself, so that a download from the same domain does not cover an upload.
        rows.filter(ratio >= MIN_RATIO)
        .group_by("host", "target")
        .agg(
            pl.sum("sent", "received", "connections"),
            links="link",
            _least=pl.when(pl.col("port").is_in(EVERYDAY).any())
            .then(MIN_BYTES)
            .otherwise(ODD_PORT_BYTES),
            _call_share=pl.col("sent").filter(in_small_datagrams).sum() / pl.sum("sent"),
        )
        .filter(pl.col("sent") >= pl.col("_least"))
    )
    return found.with_columns(
        terms(
            bytes_out=log_ramp("sent", MIN_BYTES, 200e6, floor=0.45),
            one_way=log_ramp(ratio, MIN_RATIO, 30),
            call=pl.col("_call_share") > 0.5,
        )
    )


BEHAVIOUR = Behaviour("upload", find, ("T1041", "T1567"), EVERY_KIND)
