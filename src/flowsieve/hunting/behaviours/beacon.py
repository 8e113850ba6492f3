"""A host that checks in with one domain or address by a timer."""

import polars as pl

from flowsieve.hunting import beats, ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.context import EVERY_KIND, PREVALENT_HOSTS
from flowsieve.hunting.domains import is_registrable
from flowsieve.hunting.findings import Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.groups import Groups
from flowsieve.hunting.joins import is_among
from flowsieve.hunting.links import INBOUND, INTERNAL, OUTBOUND
from flowsieve.hunting.popularity import popular_domains
from flowsieve.hunting.rhythm import MIN_EVIDENCE, MIN_GAPS, beat_times, gaps_of, rhythms
from flowsieve.records.factors import NAME, as_places

SLOW_CONNECTIONS = 24
"""With no more than this in the hours reported on, a series also draws on the site's history."""
UPDATER_SECONDS = 200
CLOCKWORK_SPREAD = 1.02
"""The ratio between the longer and shorter of the middle gaps of a timer without jitter."""
COARSE_SECONDS = 30
MIN_UNTIMED = 200
ALIKE_SHARE = 0.7
SIZE_TOLERANCE = 2
"""In size steps, about 9%: padding and a changing cookie, but no other request."""

_CONNECTIONS = pl.col("connections")


def find(activity: Activity) -> pl.DataFrame:
    members = _members(activity)
    series = members.group_by("series").agg(
        pl.first("host", "target"),
        pl.sum("connections", "failed"),
        links="link",
        _without_start=pl.sum("midstream"),
        _packets=pl.sum("packets_sent"),
        _is_web=(pl.col("port").is_in(ports.WEB) & (pl.col("direction") == OUTBOUND)).all(),
        _is_push=pl.col("port").is_in(ports.PUSH_AND_VPN).all(),
        _is_tcp=pl.col("proto").eq_missing("tcp").all(),
        _resolution=pl.max("resolution"),
        by_lookups=(pl.col("source") == "lookups").all(),
    )
    hourly = activity.hourly(members, "series")
    times = beat_times(hourly)
    gaps, timed = _timed(times, _earlier(series, activity))
    found = _described(
        pl.concat([timed, _untimed(series, timed)], how="diagonal_relaxed").join(
            series, on="series"
        ),
        gaps,
        times,
        hourly,
    )

    unanswered = pl.col("failed") / _CONNECTIONS
    is_alike = pl.col("same_size_share").fill_null(0) >= ALIKE_SHARE
    # A log that notes traffic once an interval makes any busy channel look like its timer.
    at_interval = (pl.col("period_seconds") <= 1.5 * pl.col("_resolution")).fill_null(True)
    is_one_each = 1.2 * (pl.col("counted_gaps") + 1) >= _CONNECTIONS
    is_more_than_busy = (unanswered >= 0.5) | is_alike & (
        is_one_each | (_CONNECTIONS >= MIN_UNTIMED)
    )
    # A sensor logs an idle connection anew at each keep-alive, which has no room for a handshake.
    has_no_handshake = (pl.col("_without_start") * 2 >= _CONNECTIONS) | (
        pl.col("_is_tcp") & pl.col("_packets").is_between(1, 6 * _CONNECTIONS) & (unanswered < 0.5)
    )
    # A desktop's updaters poll by the clock, and without names their popularity cannot clear them.
    may_be_updater = (
        pl.col("_is_web")
        & pl.col("host").is_in(activity.site.workstations.implode())
        & (pl.col("shortest_seconds") >= UPDATER_SECONDS)
        & (pl.col("_middle_spread") <= CLOCKWORK_SPREAD)
        & (not activity.site.has_names)
    )
    return (
        found.filter(~at_interval | is_more_than_busy)
        .with_columns(log_interval=pl.when(at_interval).then("_resolution"))
        .with_columns(
            terms(
                even_gaps=ramp("evidence_nats", MIN_EVIDENCE, 15, floor=0.5).fill_null(1),
                kept_up=log_ramp("kept_up_seconds", 300, 8 * 3600),
                steady_size=ramp("same_size_share", 0.5, 0.9),
                many_connections=log_ramp(_CONNECTIONS, 60, 300),
                retries=ramp(unanswered, 0.5, 0.9) * activity.site.sees_replies,
                keep_alive=(pl.col("_source_ports") * 4 <= pl.col("_beats")) & has_no_handshake,
                by_lookups=pl.col("by_lookups"),
                push_channel=pl.col("_is_push") & (unanswered < 0.5),
                updater=may_be_updater,
            )
        )
        .drop("series")
    )


def _timed(times: pl.DataFrame, earlier: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The gaps, and their rhythms. Earlier days count only where they add to the evidence."""
    gaps = gaps_of(times)
    timed = rhythms(gaps)
    if earlier.is_empty():
        return gaps, timed
    longer = gaps_of(
        pl.concat([times.join(earlier, on="series", how="semi"), earlier], how="diagonal")
    )
    better = (
        rhythms(longer)
        .join(timed.select("series", _alone="evidence"), on="series", how="left")
        .filter(pl.col("evidence") > pl.col("_alone").fill_null(0))
        .drop("_alone")
        .join(earlier.group_by("series").len("earlier_contacts"), on="series")
    )
    gaps = gaps.join(better, on="series", how="anti")
    return pl.concat([gaps, longer.join(better, on="series", how="semi")]), pl.concat(
        [timed.join(better, on="series", how="anti"), better], how="diagonal_relaxed"
    )


def _untimed(series: pl.DataFrame, timed: pl.DataFrame) -> pl.DataFrame:
    """Where the log's interval hides the gaps, a great many connections alike must do."""
    is_hidden = (pl.col("_resolution") >= COARSE_SECONDS) & (_CONNECTIONS >= MIN_UNTIMED)
    return series.filter(is_hidden).join(timed, on="series", how="anti").select("series")


def _members(activity: Activity) -> pl.DataFrame:
    """The links of each `series` that could have a rhythm. A domain's is one across its ports."""
    # An outsider who gets no answer, or only a login prompt, is just knocking.
    is_knocking = (pl.col("direction") == INBOUND) & (
        (pl.col("exchanges") * 2 < _CONNECTIONS)
        | pl.col("port").is_in((*ports.LOGIN, *ports.BUSY_LOGIN))
    )
    has_no_domain = pl.col("domain").is_null()
    # Most of a site's connections are these, and context would take all their points.
    common = activity.site.prevalence.filter(pl.col("hosts") >= PREVALENT_HOSTS)["target"]
    trusted = common.filter(common.cast(pl.String).is_in(popular_domains().implode()))
    is_plumbing = pl.col("port").is_in(ports.HOUSEKEEPING) & (pl.col("proto") == "udp")
    is_infrastructure = pl.col("target").is_in(trusted.implode()) & (
        pl.col("confirmed") | ~pl.col("declared")
    ) | is_plumbing & ((pl.col("direction") == INTERNAL) | pl.col("target").is_in(common.implode()))
    links = activity.links.filter(~is_knocking, ~is_infrastructure).with_columns(
        _port=pl.when(has_no_domain).then("port"), _proto=pl.when(has_no_domain).then("proto")
    )
    rows = pl.concat([links, _bare_lookups(activity)], how="diagonal")
    requests = pl.when(pl.col("source") == "names").then("requests")
    rows = rows.with_columns(times=pl.max_horizontal(_CONNECTIONS, requests))
    groups = Groups(rows, ("host", "target", "_port", "_proto"))
    times = groups.totals(["times"])["times"][groups.of_row]
    least = 1 if activity.history else MIN_GAPS + 1
    return rows.with_columns(series=as_places(groups.of_row)).filter(times >= least)


def _bare_lookups(activity: Activity) -> pl.DataFrame:
    """Questions that never lead to a connection: polling over DNS, or for a domain that is gone."""
    is_fruitless = (pl.col("nonexistent") + pl.col("bulky")) * 2 > _CONNECTIONS
    lookups = activity.lookups.filter(
        is_fruitless,
        _CONNECTIONS > MIN_GAPS,
        ~pl.col("domain").cast(pl.String).is_in(popular_domains().implode()),
    )
    lookups = lookups.filter(~is_among(lookups, activity.links, ("host", "domain")))
    real = [domain for domain in lookups["domain"].unique() if is_registrable(domain)]
    return lookups.filter(pl.col("domain").is_in(real))


def _earlier(series: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    """Times from earlier days, for series too slow to show in one."""
    if activity.history is None:
        return series.select("series", time=pl.lit(0, pl.Int64), is_cut=False).clear()
    slow = (
        series.join(activity.site.prevalence, on="target", how="left")
        .filter(_CONNECTIONS <= SLOW_CONNECTIONS, pl.col("hosts") <= 3)
        .filter(~pl.col("target").cast(pl.String).is_in(popular_domains().implode()))
        .select("series", "host", "target")
    )
    contacts = activity.history.recent_contacts(
        slow.select("host", "target").unique().cast(pl.String)
    )
    rows = contacts.cast({"host": NAME, "target": NAME}).join(slow, on=["host", "target"])
    # The history has one time an hour, which would make any steady traffic look hourly.
    is_sparse = pl.col("time").sort().diff().median().over("series") > 1.5 * beats.HOUR_MS
    return rows.filter(is_sparse).select("series", "time", is_cut=False)


def _described(
    found: pl.DataFrame, gaps: pl.DataFrame, times: pl.DataFrame, hourly: pl.DataFrame
) -> pl.DataFrame:
    """Each rhythm's period, how long it was kept up, and how alike its connections are."""
    gap, step = pl.col("gap") / 1000, beats.step_of(pl.col("beats"))
    inside = gap.filter(pl.col("gap").is_between("low", "high", closed="left"))
    spacing = (
        gaps.join(found.select("series", "low", "high"), on="series")
        .group_by("series")
        .agg(
            period_seconds=inside.median(),
            shortest_seconds=inside.quantile(0.05),
            longest_seconds=inside.quantile(0.95),
            _middle_spread=inside.quantile(0.7) / inside.quantile(0.3),
            _even_seconds=pl.col("gap").filter(pl.col("gap") < pl.col("high")).sum() / 1000,
        )
    )
    sized, port = step.filter(step > 0), beats.source_port(pl.col("beats"))
    sizes = (
        times.join(found, on="series", how="semi")
        .group_by("series")
        .agg(
            same_size_share=((sized - sized.median()).abs() <= SIZE_TOLERANCE).mean(),
            usual_bytes=beats.size_of(sized.median()).round(),
            # Requests have no source port.
            _source_ports=pl.when((port > 0).all()).then(port.n_unique()),
            _sized=(step > 0).mean(),
            _beats=pl.len(),
        )
        .with_columns(
            pl.when(pl.col("_sized") >= 0.5).then(pl.col("same_size_share", "usual_bytes"))
        )
    )
    hours = (
        hourly.join(found, on="series", how="semi")
        .group_by("series")
        .agg(hours=pl.col("hour").n_unique(), _events=pl.sum("count"))
    )
    # Only the first beats of a busy hour are kept, so their time stands for that of the rest.
    kept_up = pl.col("_even_seconds") * (pl.col("_events") / pl.col("_beats")).clip(1)
    most = pl.max_horizontal(pl.col("hours") * 3600, "_even_seconds")
    return (
        found.join(spacing, on="series", how="left")
        .join(sizes, on="series")
        .join(hours, on="series")
        .with_columns(kept_up_seconds=pl.min_horizontal(kept_up, most).round())
        .drop("low", "high")
        .rename({"even": "even_gaps", "gaps": "counted_gaps", "evidence": "evidence_nats"})
    )


BEHAVIOUR = Behaviour("beacon", find, ("T1071",), EVERY_KIND)
