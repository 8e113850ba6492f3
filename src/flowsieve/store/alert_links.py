"""Which of a day's links belong to an alert that is open or malicious.

Each day is hunted again, which gives every link of an alert and not just the peers that it lists.
Stored alerts add what that hunt cannot see: lists, models, slow beacons, and parts of a day.
"""

from collections import Counter
from collections.abc import Iterator
from ipaddress import ip_network
from itertools import chain

import polars as pl

from flowsieve.alerting.alert import Alert
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.links import PAIR
from flowsieve.hunting.ports import DNS_PORT
from flowsieve.hunting.ranking import ANY_PEER, incidents
from flowsieve.hunting.site import survey
from flowsieve.hunting.spool import Spool
from flowsieve.hunting.summary import Summary
from flowsieve.hunting.weights import THRESHOLDS
from flowsieve.records.factors import NAME
from flowsieve.store.alerts import from_json, subjects_of
from flowsieve.store.database import Database
from flowsieve.store.hours import records_by_hour
from flowsieve.store.marks import ANY_KIND, Marks, all_marks, marked_alert
from flowsieve.store.summaries import Summaries, hours_filter
from flowsieve.store.summary_files import DAY_HOURS

OPEN = "~open"
"""Sorts after every kind, so that the least of a connection's labels is an attack if any is."""
_NAME_TABLES = ("names", "lookups", "answers")
_PAIR_TYPES = {"host": NAME, "peer": NAME, "port": pl.Int32()}
NO_WHOLE = pl.Schema(
    {"day": pl.Int32(), **_PAIR_TYPES, "proto": NAME, "label": pl.String()}
).to_frame()
NO_SHARED = pl.Schema(
    {
        "hour": pl.Int32(),
        **_PAIR_TYPES,
        "domain": NAME,
        "label": pl.String(),
        "beats": pl.List(pl.Int64),
        "is_whole": pl.Boolean(),
    }
).to_frame()


def day_activities(
    database: Database, summaries: Summaries, logs: Spool
) -> Iterator[tuple[int, Activity]]:
    """Each day of the logs as the store has it; or, if it lacks some, as the logs do."""
    stored, has_names = summaries.hours(), False
    read: Counter[int] = Counter()
    for summary in logs:
        read.update(records_by_hour(summary))
        has_names |= not summary.keys().isdisjoint(_NAME_TABLES)
    local = list(map(ip_network, database.setting("last_hunt", {}).get("local", ())))
    for day in sorted({hour // DAY_HOURS for hour in read}):
        first, last = day * DAY_HOURS, (day + 1) * DAY_HOURS - 1
        if all(stored.get(hour, 0) >= read[hour] for hour in range(first, last + 1)):
            parts: Iterator[Summary] = summaries.between(first, last)
        else:
            own = (
                {name: rows.filter(hours_filter(name, first, last)) for name, rows in part.items()}
                for part in logs
            )
            parts = chain(own, summaries.between(first, last, () if has_names else _NAME_TABLES))
        with Spool() as spool:
            for part in parts:
                spool.add(part)
            site = survey(spool, local)
            yield from ((day, Activity.of(part, site)) for part in spool.by_host(site.local))


class AlertLinks:
    def __init__(self, database: Database) -> None:
        self._marks = marks = Marks(all_marks(database))
        self._alerts: list[tuple[Alert, float]] = [
            (from_json(body, status), first_start)
            for body, status, first_start in database.execute(
                "SELECT body, status, first_start FROM alerts WHERE status != 'harmless'"
            )
        ]
        malicious = [mark for mark in marks.in_force if mark.status == "malicious"]
        self._subjects = []
        for mark in malicious:
            alert = marked_alert(database, mark.number)
            self._alerts.append((alert, alert.start or 0))
            self._subjects.append((mark, alert))

    def rules(self, activity: Activity, day: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The channels that have one label all day, and the hours of names on shared ones."""
        labelled = pl.DataFrame(
            [*self._found_again(activity), *self._remembered(activity, day)],
            schema={"link": pl.UInt32, "label": pl.String},
            orient="row",
        )
        links = activity.numbered(labelled["link"]).with_columns(labelled["label"])
        is_lookup = pl.col("source") == "lookups"
        is_shared = is_lookup | (pl.col("share") < 1) | (pl.col("proxied") & pl.col("declared"))
        asked = links.filter(is_lookup)
        shared = [
            activity.summary[table]
            .join(rows.select(*PAIR, "domain", "label"), on=[*PAIR, "domain"], nulls_equal=True)
            .with_columns(is_whole=pl.col("requests") <= pl.col("beats").list.len())
            .select(NO_SHARED.columns)
            for table, rows in (("lookups", asked), ("names", links.filter(is_shared, ~is_lookup)))
        ]
        whole = links.filter(~is_shared).join(asked, on=[*PAIR, "label"], how="anti")
        whole = whole.with_columns(day=pl.lit(day, pl.Int32)).select(NO_WHOLE.columns)
        return whole.unique(), pl.concat(shared)

    def _found_again(self, activity: Activity) -> Iterator[tuple[int, str]]:
        for incident in incidents(activity, THRESHOLDS["medium"], self._marks):
            if incident.status != "harmless":
                label = incident.lead.kind if incident.status == "malicious" else OPEN
                yield from ((link, label) for each in incident.findings for link in each.links)

    def _remembered(self, activity: Activity, day: int) -> Iterator[tuple[int, str]]:
        links = pl.concat([activity.links, activity.lookups], how="diagonal").with_columns(
            is_lookup=pl.col("source") == "lookups"
        )
        begins, ends = day * DAY_HOURS * 3_600, (day + 1) * DAY_HOURS * 3_600
        lasting = [
            (alert, start)
            for alert, start in self._alerts
            if start < ends and (alert.end or 0) >= begins
        ]
        by_host = links.filter(
            pl.col("host").is_in([alert.host for alert, _ in lasting])
        ).partition_by("host", as_dict=True)
        for alert, start in lasting:
            if (own := by_host.get((alert.host,))) is not None:
                label = alert.kind if alert.status == "malicious" else OPEN
                overlaps = (pl.col("start") <= (alert.end or 0) * 1000 + 1) & (
                    pl.col("end") >= start * 1000 - 1
                )
                yield from ((link, label) for link in own.filter(overlaps, _listed(alert))["link"])
        # A mark on a peer or a domain holds on every day, also with too few connections to alert.
        for mark, alert in self._subjects:
            targets = [target for _, target in mark.subjects if target and target[0] != ANY_PEER]
            is_widened = any(kind == ANY_KIND for kind, _ in mark.subjects)
            covered = links.filter(
                pl.col("target").is_in(targets),
                True if mark.host is None else pl.col("host") == mark.host,
                True if is_widened else _has_its_port(alert),
            )
            for link, host, target in covered.select("link", "host", "target").iter_rows():
                if self._marks.status_of(host, [(alert.kind, target)]) != "harmless":
                    yield link, alert.kind


def _listed(alert: Alert) -> pl.Expr:
    """A named link goes by its domain, as its peer may be a resolver or a proxy."""
    domain, is_lookup = pl.col("domain"), pl.col("is_lookup")
    targets = [target for _, target in subjects_of(alert)]
    is_questions = (pl.col("port") == DNS_PORT) & bool(alert.evidence["lookups"])
    by_address = pl.col("peer").is_in(alert.peers) & ~is_lookup & ~is_questions
    by_name = domain.is_in(alert.domains) & (~is_lookup | bool(alert.evidence["lookups"]))
    is_its = pl.when(domain.is_not_null() & bool(alert.domains)).then(by_name).otherwise(by_address)
    return (is_its | pl.col("target").is_in(targets) & ~is_lookup) & _has_its_port(alert)


def _has_its_port(alert: Alert) -> pl.Expr:
    is_ping = pl.col("proto").eq_missing("icmp") & (not alert.ports)
    return pl.col("port").is_in(alert.ports) | is_ping
