"""The geometry of an alert's pictures, which templates/alert.html draws as SVG.

They are a few bars each, so a page of many alerts needs neither Matplotlib nor a script.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from flowsieve.alerting.alert import Alert
from flowsieve.views.amounts import counted, size, span

WIDTH, HEIGHT = 360, 84
_HOUR, _DAY = 3_600, 86_400
_GAP_TICKS = (0.01, 0.1, 1, 10, 60, 300, 900, _HOUR, 4 * _HOUR, _DAY)


@dataclass(frozen=True)
class Bar:
    x: float
    y: float
    width: float
    height: float
    title: str
    label: str = ""
    """Written to the left of a lying bar."""


@dataclass(frozen=True)
class Picture:
    title: str
    scale: str
    """What the tallest or longest bar stands for."""
    bars: list[Bar]
    ticks: list[tuple[float, str]]


def pictures(alert: Alert) -> list[Picture]:
    evidence, drawn = alert.evidence, []
    kinds = {finding["kind"] for finding in evidence["findings"]}
    if "gaps" in evidence and alert.kind in ("beacon", "long-connection"):
        drawn.append(_gaps(evidence["gaps"]))
    if "by_hour" in evidence:
        is_lookups = evidence["lookups"] * 2 > alert.connections
        noun = "look-up" if is_lookups else "connection"
        drawn.append(_hours(evidence["by_hour"], "count", noun))
        if alert.kind in ("upload", "flood") and any(row["bytes"] for row in evidence["by_hour"]):
            drawn.append(_hours(evidence["by_hour"], "bytes", "bytes sent"))
    if "long-connection" in kinds and "sessions" in evidence:
        drawn.append(_sessions(evidence["sessions"]))
    busiest = [noun for noun in ("domain", "peer", "port") if f"by_{noun}" in evidence]
    drawn += [_busiest(evidence[f"by_{noun}"], noun) for noun in busiest[: 3 - len(drawn)]]
    return drawn


def _gaps(gaps: Sequence[Mapping[str, Any]]) -> Picture:
    """On a scale of ratios, where a timer is one narrow peak and a person is a wide smear."""
    low, high = math.log2(gaps[0]["seconds"]) - 2, math.log2(gaps[-1]["seconds"]) + 2
    scale, most = WIDTH / (high - low), max(gap["count"] for gap in gaps)
    width = max(scale / 8, 2)
    bars = [
        _upright(
            (math.log2(gap["seconds"]) - low) * scale - width / 2,
            width,
            gap["count"] / most,
            f"{counted(gap['count'], 'gap')} of about {span(gap['seconds'])}",
        )
        for gap in gaps
    ]
    ticks = [((math.log2(tick) - low) * scale, span(tick)) for tick in _GAP_TICKS]
    return Picture("Gaps between connections", f"{most:,}", bars, _inside(ticks))


def hourly(
    counts: Mapping[float, int], noun: str, between: tuple[float, float] | None = None
) -> Picture:
    """A bar for each hour, given by its start. The axis has whole days, or runs `between`."""
    is_bytes = noun.startswith("bytes")
    amount = size if is_bytes else partial(counted, noun=noun)
    low, high = between or _whole_days(min(counts), max(counts) + _HOUR)
    scale, most = WIDTH / (high - low), max(counts.values())
    bars = [
        _upright(
            (hour - low) * scale,
            max(_HOUR * scale * 0.86, 1),
            count / most,
            f"{amount(count)} from {datetime.fromtimestamp(hour, UTC):%Y-%m-%d %H:%M}",
        )
        for hour, count in counts.items()
        if count
    ]
    title, top = (noun, size(most)) if is_bytes else (f"{noun}s", f"{most:,}")
    return Picture(f"{title.capitalize()} by hour (UTC)", top, bars, _time_ticks(low, high))


def _hours(rows: Sequence[Mapping[str, Any]], key: str, noun: str) -> Picture:
    return hourly({_seconds(row["hour"]): row[key] or 0 for row in rows}, noun)


def _sessions(sessions: Sequence[Mapping[str, Any]]) -> Picture:
    spans = sorted(
        (_seconds(each["start"]), _seconds(each["end"]), each["open"]) for each in sessions
    )
    low, high = _whole_days(spans[0][0], max(end for _, end, _ in spans))
    scale, lane = WIDTH / (high - low), min(HEIGHT / len(spans), 18)
    bars = [
        Bar(
            round((start - low) * scale, 1),
            round(HEIGHT - (len(spans) - place) * lane, 1),
            round(max((end - start) * scale, 1), 1),
            round(lane * 0.7, 1),
            span(end - start) + (", still open" if is_open else ""),
        )
        for place, (start, end, is_open) in enumerate(spans)
    ]
    longest = span(max(end - start for start, end, _ in spans))
    return Picture("Longest sessions (UTC)", longest, bars, _time_ticks(low, high))


def _busiest(counts: Mapping[str, int], noun: str) -> Picture:
    most, lane, left = max(*counts.values(), 1), HEIGHT / 6, WIDTH / 2
    bars = [
        Bar(
            left,
            place * lane + 2,
            round(max(count / most * left, 1), 1),
            lane - 5,
            f"{name}: {count:,}",
            name,
        )
        for place, (name, count) in enumerate(counts.items())
    ]
    return Picture(f"Busiest {noun}s", f"{most:,}", bars, [])


def _upright(x: float, width: float, share: float, title: str) -> Bar:
    height = max(share * HEIGHT, 1.5)
    return Bar(round(x, 1), round(HEIGHT - height, 1), round(width, 1), round(height, 1), title)


def _seconds(iso: str) -> float:
    # A wild year has a sign and five digits, which Python does not read.
    return datetime.fromisoformat(iso if iso[0].isdigit() else "9999-01-01T00Z").timestamp()


def _whole_days(start: float, end: float) -> tuple[float, float]:
    low = start // _DAY * _DAY
    return low, max(math.ceil(end / _DAY) * _DAY, low + _DAY)


def _time_ticks(low: float, high: float) -> list[tuple[float, str]]:
    days = round((high - low) / _DAY)
    step = 6 * _HOUR * days if days <= 2 else _DAY * math.ceil(days / 5)
    unit = min(step, _DAY)
    return _inside(
        (
            (tick - low) * WIDTH / (high - low),
            datetime.fromtimestamp(tick, UTC).strftime("%H:%M" if tick % _DAY else "%d %b"),
        )
        for tick in range(math.ceil(low / unit) * unit, int(high), step)
    )


def _inside(ticks: Iterable[tuple[float, str]]) -> list[tuple[float, str]]:
    """Those that leave room for their label."""
    kept: list[tuple[float, str]] = []
    for x, label in ticks:
        if 0 <= x <= WIDTH - 36 and (not kept or x - kept[-1][0] >= 40):
            kept.append((round(x, 1), label))
    return kept
