"""Incidents to alerts: their totals, their reasons, and the rows and figures that back them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from flowsieve.alerting.alert import MAX_LISTED, Alert
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.groups import Groups
from flowsieve.hunting.ranking import Incident, alert_id
from flowsieve.hunting.rhythm import BINS_PER_OCTAVE, beat_times, gaps_of
from flowsieve.hunting.weights import THRESHOLDS
from flowsieve.records.diagnostics import Diagnostic

SAMPLES = 5
WORTH_SAYING = 20
"""The score from which a finding that was merged into another gets a reason of its own."""
SESSIONS_SHOWN = 12
BUSIEST_SHOWN = 6
HOURS_SHOWN = 24 * 14
"""The latest. Logs of more than two weeks are better hunted through a store."""
ODD_PORT_TECHNIQUE = "T1571"

_ISO = "%FT%T%.3fZ"


def alerts_of(incidents: Sequence[Incident], activity: Activity) -> list[Alert]:
    """All at once, so that the cost does not grow with a query for each."""
    if not incidents:
        return []
    members = (
        pl.DataFrame(
            {
                "actor": [incident.lead.host for incident in incidents],
                "link": [_links(incident) for incident in incidents],
            },
            schema={"actor": pl.Categorical, "link": pl.List(pl.UInt32)},
        )
        .with_row_index("series")
        .explode("link")
    )
    links = activity.numbered(members["link"]).with_columns(members["series"], members["actor"])
    hourly = activity.hourly(links, "series")
    is_beacon = [any(each.kind == "beacon" for each in incident.evident) for incident in incidents]
    parts = [
        *_totals(links),
        _hours(hourly),
        _samples(hourly),
        _sessions(links, activity),
        _gaps(hourly.filter(pl.Series(is_beacon)[hourly["series"]])),
    ]
    rows = pl.DataFrame({"series": pl.arange(len(incidents), dtype=pl.UInt32, eager=True)})
    for part in parts:
        rows = rows.join(part, on="series", how="left", maintain_order="left")
    return list(map(_alert, incidents, rows.iter_rows(named=True)))


def _links(incident: Incident) -> list[int]:
    return sorted(set().union(*(finding.links for finding in incident.findings)))


def _totals(links: pl.DataFrame) -> list[pl.DataFrame]:
    """As the host of the alert saw it, which for the internet's knocking is the one knocked at."""
    began = pl.col("host") == pl.col("actor")
    is_lookup = pl.col("source") == "lookups"
    links = links.with_columns(
        peer=pl.when(began).then("peer").otherwise("host"),
        port=pl.when(pl.col("proto").ne_missing("icmp")).then("port"),
    )
    totals = links.group_by("series").agg(
        pl.sum("connections"),
        pl.min("start"),
        pl.max("end", "sampling"),
        pl.col("direction").min().cast(pl.String),
        bytes_sent=pl.when(began).then("sent").otherwise("received").sum(),
        bytes_received=pl.when(began).then("received").otherwise("sent").sum(),
        lookups=pl.col("connections").filter(is_lookup).sum(),
    )
    return [totals, *(_busiest(links, name) for name in ("peer", "domain", "port"))]


def _busiest(links: pl.DataFrame, name: str) -> pl.DataFrame:
    rows = links.select("series", name, "connections", "sent").drop_nulls(name)
    # Text sorts several times faster than categories do, and in the same order.
    ordered = pl.col(name) if name == "port" else pl.col(name).cast(pl.String)
    return (
        Groups(rows, ("series", name))
        .totals(("connections", "sent"))
        .sort("connections", "sent", ordered, descending=[True, True, False])
        .group_by("series")
        .agg(
            pl.col(name).head(MAX_LISTED).alias(f"{name}s"),
            pl.col("connections").head(BUSIEST_SHOWN).alias(f"by_{name}"),
            pl.len().alias(f"{name}_count"),
        )
    )


def _hours(hourly: pl.DataFrame) -> pl.DataFrame:
    return (
        hourly.group_by("series", "hour")
        .agg(pl.sum("count", "sent"))
        .filter(pl.col("hour") > pl.max("hour").over("series") - HOURS_SHOWN, pl.col("count") > 0)
        .sort("hour")
        .group_by("series")
        .agg(
            by_hour=pl.struct(
                hour=_iso(pl.col("hour").cast(pl.Int64) * HOUR_MS), count="count", bytes="sent"
            )
        )
    )


def _samples(hourly: pl.DataFrame) -> pl.DataFrame:
    """Spread from the first to the last. A store knows the place of only some hours' rows."""
    has_place = pl.col("file").is_not_null()
    hourly = hourly.filter(has_place | ~has_place.any().over("series"))
    place, count = pl.int_range(pl.len()), pl.len()
    step = place * (SAMPLES - 1) // (count - 1).clip(1)
    shown = pl.struct(
        "file", "row", "uid", "host", "peer", "port", "name", time=_iso(pl.col("time"))
    )
    return (
        hourly.select(
            "series", "file", "row", "uid", "host", "peer", "port", "name", "time", "hour"
        )
        .sort("time", "peer", "port", "host", "hour", "uid")
        .filter(step.is_first_distinct().over("series"))
        .group_by("series")
        .agg(samples=shown)
    )


def _sessions(links: pl.DataFrame, activity: Activity) -> pl.DataFrame:
    shown = pl.struct(
        _iso(pl.col("start")),
        _iso(pl.col("end")),
        *("peer", "port", "sent", "received", "uid"),
        open=pl.col("closed") == 0,
    )
    return (
        activity.linked_sessions.join(links.select("link", "series"), on="link")
        .sort(pl.col("end") - pl.col("start"), "start", "source_port", descending=True)
        .group_by("series")
        .agg(sessions=shown.head(SESSIONS_SHOWN))
    )


def _gaps(hourly: pl.DataFrame) -> pl.DataFrame:
    """How many gaps lie in each bin, named by its middle. Eight bins make a doubling."""
    per_octave = 2 * BINS_PER_OCTAVE
    middle = 2 ** (((pl.col("gap").clip(10) / 1000).log(2) * per_octave).round() / per_octave)
    return (
        gaps_of(beat_times(hourly))
        .group_by("series", seconds=middle.round_sig_figs(3))
        .len("count")
        .sort("seconds")
        .group_by("series")
        .agg(gaps=pl.struct("seconds", "count"))
    )


def _iso(milliseconds: pl.Expr) -> pl.Expr:
    return pl.from_epoch(milliseconds, "ms").dt.to_string(_ISO)


def _alert(incident: Incident, row: dict[str, Any]) -> Alert:
    lead, strongest = incident.lead, incident.strongest
    score = round(incident.score, 1)
    terms = {**strongest.terms, **incident.raised}
    techniques = [name for finding in incident.evident for name in finding.behaviour.techniques]
    if "rare_port" in terms or "wrong_service" in terms:
        techniques.append(ODD_PORT_TECHNIQUE)
    counts = ("peer_count", "domain_count", "port_count", "lookups", "direction")
    evidence = {
        **strongest.figures,
        **lead.figures,
        **{name: row[name] or 0 for name in counts},
        **({"sampled_one_in": row["sampling"]} if (row["sampling"] or 0) > 1 else {}),
        "target": incident.target,
        "terms": dict(sorted(terms.items(), key=lambda term: -term[1])),
        "findings": [
            {"kind": finding.kind, "target": finding.target, "score": finding.score}
            for finding in incident.findings[:MAX_LISTED]
        ],
        **{name: row[name] for name in ("samples", "by_hour", "gaps", "sessions") if row[name]},
        **{
            f"by_{name}": dict(zip(map(str, row[f"{name}s"]), row[f"by_{name}"], strict=False))
            for name in ("peer", "domain", "port")
            if (row[f"{name}_count"] or 0) > 2
        },
    }
    return Alert(
        id=alert_id(lead.kind, lead.host, incident.target),
        kind=lead.kind,
        score=score,
        host=lead.host,
        severity=max(
            (name for name in THRESHOLDS if score >= THRESHOLDS[name]), key=THRESHOLDS.__getitem__
        ),
        peers=tuple(row["peers"]),
        domains=tuple(row["domains"] or ()),
        ports=tuple(row["ports"] or ()),
        start=row["start"] / 1000,
        end=row["end"] / 1000,
        connections=row["connections"],
        bytes_sent=row["bytes_sent"],
        bytes_received=row["bytes_received"],
        reasons=tuple(_reasons(incident, evidence)),
        evidence=evidence,
        techniques=tuple(dict.fromkeys(techniques)),
        status=incident.status,
    )


def _reasons(incident: Incident, evidence: dict[str, Any]) -> list[Diagnostic]:
    """What it did, by each kind of finding; then what raised the score; then what lowered it."""
    strongest, reasons, said = incident.strongest, [], set()
    for finding in (*incident.evident, strongest):
        main = next(iter(finding.terms), None)
        if (
            main
            and main not in said
            and (finding.score >= WORTH_SAYING or finding in (incident.lead, strongest))
        ):
            said.add(main)
            reasons.append(
                Diagnostic(f"hunting.{main}", {**finding.figures, "target": finding.target})
            )
    values = {**strongest.figures, "target": strongest.target, "beside": incident.beside}
    ranked = [name for name in evidence["terms"] if name not in said and name != "also"]
    reasons += [Diagnostic(f"hunting.{name}", values) for name in ranked]
    if incident.is_crowd:
        reasons.insert(1, Diagnostic("hunting.crowd", {"peer_count": evidence["peer_count"]}))
    if "sampled_one_in" in evidence:
        reasons.append(Diagnostic("hunting.sampled", {"one_in": evidence["sampled_one_in"]}))
    return reasons
