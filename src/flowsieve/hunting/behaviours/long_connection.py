"""A host that stays connected to one peer for hours, in one connection or several."""

import polars as pl

from flowsieve.hunting import ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.context import EVERY_KIND
from flowsieve.hunting.findings import Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.links import INBOUND
from flowsieve.hunting.summarising import SESSION_SECONDS

MIN_HOURS = 1
ODD_PORT_HOURS = 1 / 3
"""Less will do on a port that no everyday service uses, to back up other findings there."""
CALL_PACKET_RATE = 10
"""UDP packets a second, each way, for the whole session: voice sends 50."""


def find(activity: Activity) -> pl.DataFrame:
    length = pl.col("end") - pl.col("start")
    was_answered = (pl.col("packets_received") > 0) | (pl.col("received") > 0)
    sessions = activity.linked_sessions.filter(
        length >= SESSION_SECONDS * 1000, was_answered | (not activity.site.sees_replies)
    )
    # Connections side by side, or one seen by two sensors, count their common time once.
    covered = pl.col("end").cum_max().shift().fill_null(0)
    fresh = (pl.col("end") - pl.max_horizontal("start", covered)).clip(0)
    rate = pl.min_horizontal("packets_sent", "packets_received") / (length / 1000)
    is_media = (pl.col("proto") == "udp") & (rate >= CALL_PACKET_RATE)
    found = (
        sessions.sort("start", "end")
        .group_by("host", "target")
        .agg(
            links=pl.col("link").unique(),
            hours_connected=fresh.sum() / HOUR_MS,
            longest_hours=length.max() / HOUR_MS,
            session_count=pl.len(),
            still_open=(pl.col("closed") == 0).any(),
            failed=pl.col("failed").max(),
            _is_push=pl.col("port").is_in(ports.PUSH_AND_VPN).all(),
            _least=pl.when(pl.col("port").is_in(ports.EVERYDAY).all())
            .then(MIN_HOURS)
            .otherwise(ODD_PORT_HOURS),
            _is_call=is_media.any(),
            _is_login=((pl.col("direction") == INBOUND) & pl.col("port").is_in(ports.LOGIN)).any(),
            _unseen_start=(pl.col("midstream") > 0).all(),
        )
        .filter(pl.col("hours_connected") >= pl.col("_least"))
    )
    # Many short sessions in a row say less than one that is never let go.
    hours = (pl.col("hours_connected") * pl.col("longest_hours")).sqrt()
    return found.with_columns(
        terms(
            hours_connected=log_ramp(hours, MIN_HOURS, 16, floor=0.5)
            * ramp("hours_connected", ODD_PORT_HOURS, MIN_HOURS, floor=0.7),
            reconnects=ramp("failed", 2, 10) * activity.site.sees_replies,
            outside_login=pl.col("_is_login"),
            push_channel=pl.col("_is_push"),
            call=pl.col("_is_call"),
            unseen_start=pl.col("_unseen_start"),
        )
    )


BEHAVIOUR = Behaviour("long-connection", find, ("T1071", "T1572"), EVERY_KIND)
