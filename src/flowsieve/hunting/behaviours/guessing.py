"""Many short sessions of one size to a login service, and perhaps a different one after them."""

import polars as pl

from flowsieve.hunting import beats, ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.beats import HOUR_MS, SIZE_STEPS
from flowsieve.hunting.findings import WHOLE_HOST, Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.joins import joined
from flowsieve.hunting.links import CHANNEL, INBOUND

MIN_ATTEMPTS = 20
BUSY_PORT_FACTOR = 5
"""How many times as many it takes on a port where ordinary clients log in often."""
ATTEMPT_BYTES = 12_000
"""The most that a failed login exchanges, a certificate included."""
SUCCESS_BYTES = 15_000
"""A reply past this, and past twice the usual, holds more than a refusal."""
MIN_ALIKE_SHARE = 0.6
REFUSAL_RATIO = 1.6
"""Refusals are alike. An application's replies vary by more, even where its requests do not."""
BURST_ATTEMPTS = 100
"""In an hour: too many to be a habit, even of a host that has the password."""
MONITOR_MS = 20_000
"""A monitor waits at least this long."""

_ATTEMPTS = pl.col("attempts")


def find(activity: Activity) -> pl.DataFrame:
    links = activity.links.filter(
        pl.col("port").is_in((*ports.LOGIN, *ports.BUSY_LOGIN)),
        pl.col("proto") == "tcp",
        pl.col("exchanges") > 0,
    )
    least = (
        pl.when(pl.col("port").is_in(ports.LOGIN)).then(1).otherwise(BUSY_PORT_FACTOR)
        * MIN_ATTEMPTS
    )
    links = links.filter(pl.sum("exchanges").over("host", "port") >= least)
    guesses = _guesses(links, activity).with_columns(least=least)
    is_outsider = pl.col("direction") == INBOUND
    # An outsider's failed guesses are the internet's knocking.
    outsiders = guesses.filter(is_outsider, "got_in", pl.col("least") <= _ATTEMPTS)
    # One password tried on many hosts is as much guessing as many on one.
    insiders = (
        guesses.filter(~is_outsider)
        .filter((_ATTEMPTS >= 3) | (pl.len().over("host", "port") >= MIN_ATTEMPTS))
        .filter(_ATTEMPTS.sum().over("host", "port") >= pl.col("least"))
    )
    found = (
        pl.concat([outsiders.with_columns(target="peer"), insiders.with_columns(target=WHOLE_HOST)])
        .sort("attempts", "port", descending=True)
        .group_by("host", "target")
        .agg(
            _ATTEMPTS.sum(),
            pl.first("port", "least"),
            pl.max("busiest_hour", "hours"),
            links="link",
            peer_count=pl.col("peer").n_unique(),
            entered=pl.col("peer").filter("got_in").cast(pl.String).unique().sort().head(3),
            _steady=(_ATTEMPTS * pl.col("steady")).sum() / _ATTEMPTS.sum(),
        )
    )
    return found.with_columns(
        terms(
            login_attempts=log_ramp(_ATTEMPTS / pl.col("least"), 1, 10, floor=0.7),
            got_in=pl.col("entered").list.len() > 0,
            monitoring=ramp("_steady", 0.6, 0.85),
        )
    ).drop("least")


def _guesses(links: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    """The links whose sessions are small and alike, and whether a larger or longer one followed."""
    hourly = joined(
        activity.summary["channels"].drop("uid"), links.select(*CHANNEL, "link"), CHANNEL
    )
    step = beats.step_of(pl.col("beats"))
    gap = beats.time_ms(pl.col("beats")).sort().diff()
    sizes = (
        hourly.select("link", "hour", "beats")
        .explode("beats")
        .filter(step > 0)
        .group_by("link")
        .agg(
            # A monitor logs in by the clock, and not often.
            steady=((gap / gap.median() - 1).abs() <= 0.05).mean().fill_null(0)
            * ((gap.median() >= MONITOR_MS) & (pl.len() >= MIN_ATTEMPTS / 2)).fill_null(False),
            alike=((step - step.median()).abs() <= SIZE_STEPS / 2).mean(),
            usual=beats.size_of(step.median()),
        )
        .filter(pl.col("alike") >= MIN_ALIKE_SHARE, pl.col("usual") <= ATTEMPT_BYTES)
    )
    reply, exchanges = beats.size_of(pl.col("largest") // HOUR_MS), pl.col("exchanges")
    hour = pl.col("hour").cast(pl.Int64) * HOUR_MS
    largest = hourly.select("link", reply=reply, time=hour + pl.col("largest") % HOUR_MS)
    # An hour's mean reply without its largest, which may be the one that got in.
    usual_reply = ((pl.col("received") - reply).clip(0) / (exchanges - 1)).filter(exchanges > 1)
    counts = hourly.group_by("link").agg(
        attempts=exchanges.sum(),
        busiest_hour=exchanges.max(),
        hours=pl.len(),
        usual_reply=usual_reply.median().fill_null(reply.min()),
        largest_reply=reply.median(),
    )
    guesses = (
        links.select("link", "host", "peer", "port", "direction")
        .join(sizes, on="link")
        .join(counts, on="link")
        .filter(pl.col("usual_reply") <= ATTEMPT_BYTES)
        .filter(
            (pl.col("hours") < 3)
            | (pl.col("largest_reply") <= REFUSAL_RATIO * pl.col("usual_reply"))
            | pl.col("port").is_in((22, 23))
        )
    )
    long = activity.linked_sessions.filter(
        pl.col("received") > 0,
        (pl.col("end") - pl.col("start") >= HOUR_MS / 4) | (pl.col("sent") >= SUCCESS_BYTES),
    )
    different = pl.concat(
        [
            largest.join(guesses, on="link")
            .filter(pl.col("reply") >= SUCCESS_BYTES, pl.col("reply") >= 2 * pl.col("usual_reply"))
            .select("link", "time"),
            long.select("link", time="start"),
        ]
    )
    # It counts as getting in only if the first such session came after a run of attempts.
    before = (
        hourly.select("link", "hour", "beats")
        .explode("beats")
        .join(different.group_by("link").agg(pl.min("time")), on="link")
        .group_by("link")
        .agg(got_in=(beats.time_ms(pl.col("beats")) < pl.col("time")).sum() >= MIN_ATTEMPTS / 2)
    )
    guesses = guesses.join(before, on="link", how="left")
    # Where real sessions came first, the host has the password and the short ones are its habit.
    return guesses.filter(
        pl.col("got_in").fill_null(True) | (pl.col("busiest_hour") >= BURST_ATTEMPTS)
    ).with_columns(pl.col("got_in").fill_null(False))


BEHAVIOUR = Behaviour("guessing", find, ("T1110",), ("names",))
