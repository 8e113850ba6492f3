"""What a run of a detector found, as a `Result`: its counts, worst alerts, timeline and hosts."""

import math
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from flowsieve.alerting.monitor import Monitor
from flowsieve.alerting.timeline import Timeline
from flowsieve.records.limits import LAST_TIME
from flowsieve.views.alerts import Summary, summary, time_text, whereabouts
from flowsieve.views.amounts import counted
from flowsieve.views.exhibit import Chart, Exhibit
from flowsieve.views.messages import word
from flowsieve.views.result import Result

SHOWN_HOSTS, MAX_POINTS = 15, 150
"""As many bars, and as many steps of the timeline, as can be told apart on a page."""
STRAY_SHARE = 0.002
"""Of the records at each end of the timeline, which may have wild times."""

_SERIES = ("records", "flagged")
_LAST_DRAWN = LAST_TIME // 2  # An axis needs room beyond its last point.


def detection_result(monitor: Monitor) -> Result:
    """Call it after `monitor.finish`. A brief monitor has no exhibits."""
    scorer, tally = monitor.scorer, monitor.tally
    worst, silenced = [summary(alert) for alert in tally.worst], int(tally.silenced.sum())
    finding = (
        f"{counted(scorer.rows, 'record')} read, {scorer.skipped:,} skipped, "
        f"{tally.flagged:,} flagged and grouped into {counted(tally.alert_count, 'alert')}"
        + (f"; {silenced:,} more silenced by the allow list." if monitor.rules else ".")
    )
    values = {
        "rows": scorer.rows,
        "skipped_rows": scorer.skipped,
        "flagged": tally.flagged,
        "silenced": silenced,
        "alert_count": tally.alert_count,
        "alerts": worst,
        "warnings": [word(diagnostic) for diagnostic in scorer.diagnostics()],
    }
    if monitor.is_brief:
        return Result("Detection", finding, values)
    exhibits = (
        _timeline(tally.timeline),
        _alerts(worst, tally.alert_count),
        *(_hosts(role, hosts) for role, hosts in tally.hosts.items()),
        _allowed([rule.text for rule in monitor.rules], tally.silenced),
    )
    return Result("Detection", finding, values, exhibits)


def _alerts(worst: list[Summary], total: int) -> Exhibit:
    columns = {"score": [alert["score"] for alert in worst]}
    if any(alert["start"] is not None for alert in worst):
        columns |= {
            f"{name} (UTC)": [time_text(alert[name]) for alert in worst]
            for name in ("start", "end")
        }
    for name in ("activity", "records", "category"):
        columns[name] = [alert[name] for alert in worst]
    columns["reasons"] = [[*alert["reasons"], whereabouts(alert)] for alert in worst]
    note = f"Of {total:,} in all; --format ecs lists every one." if total > len(worst) else ""
    return Exhibit("alerts", "Alerts, the worst first", columns, note)


def _hosts(role: str, alerts: Counter[str]) -> Exhibit:
    hosts = dict(alerts.most_common(SHOWN_HOSTS))
    columns: dict[str, list[Any]] = {"host": list(hosts), "alerts": list(hosts.values())}
    chart = Chart("bars", "host", ("alerts",))
    return Exhibit(role, f"The {role} named in the most alerts", columns, chart=chart)


def _allowed(rules: list[str], silenced: np.ndarray) -> Exhibit:
    used = np.argsort(-silenced, kind="stable")[: np.count_nonzero(silenced)]
    columns = {"rule": [rules[at] for at in used], "records": silenced[used].tolist()}
    return Exhibit("allowed", "Silenced by the allow list", columns)


def _timeline(timeline: Timeline) -> Exhibit:
    seconds = timeline.seconds
    slots = timeline.slots.filter(pl.col("slot").is_between(0, _LAST_DRAWN // seconds))
    if len(slots) < 2:
        return Exhibit("timeline", "Records over time", {})
    slots = _without_strays(slots.sort("slot"))
    first, last = slots["slot"][0], slots["slot"][-1]
    width = math.ceil((last - first + 1) / MAX_POINTS)
    points, step = ((slots["slot"] - first) // width).to_numpy(), width * seconds
    starts = [time_text(first * seconds + at * step) for at in range(points[-1] + 1)]
    columns: dict[str, list[Any]] = {"time (UTC)": starts}
    columns |= {name: np.bincount(points, slots[name]).astype(int).tolist() for name in _SERIES}
    note = f"From {starts[0]} UTC, in steps of {step:,} s."
    chart = Chart("areas", "time (UTC)", _SERIES)
    return Exhibit("timeline", "Records over time", columns, note, chart, tabulate=False)


def _without_strays(slots: pl.DataFrame) -> pl.DataFrame:
    """A few wild times must not squeeze all the others into one point."""
    reached = np.cumsum(slots["records"].to_numpy())
    shares = [STRAY_SHARE, 1 - STRAY_SHARE]
    first, last = slots["slot"].gather(np.searchsorted(reached / reached[-1], shares))
    margin = last - first + 60
    return slots.filter(pl.col("slot").is_between(first - margin, last + margin))
