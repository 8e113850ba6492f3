"""Findings to incidents: what belongs together is merged, and the rest raise each other."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isclose
from typing import Any

import polars as pl

from flowsieve.hunting import ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.behaviours.registry import BEHAVIOURS
from flowsieve.hunting.context import with_context
from flowsieve.hunting.findings import TERM, Behaviour
from flowsieve.hunting.weights import THRESHOLDS, WEIGHTS
from flowsieve.runtime.threads import map_threads

Marks = Callable[[str, str, str, float], str]
"""The status of what has this kind, host, target and score: open, harmless or malicious."""

SMALLEST_TERM = 0.5
"""In points. A smaller term is left out, so that every point has a reason worth reading."""
NOTABLE = 38
"""From this score a finding can join a crowd, and raise or be raised by another."""
CROWD = 3
SCATTERED_CROWD = 6
"""Findings that make one incident: that are alike, or are with nameless peers on any odd ports."""
SAME_GAPS = 0.06
SAME_SIZE = 0.15
NEIGHBOURING_TIMERS = 4
"""How many timers of the next shorter periods a beacon is compared with."""
ANY_PEER = "*"

_CHANNEL_KINDS = ("beacon", "long-connection")
_ASPECT_KINDS = (*_CHANNEL_KINDS, "upload")


@dataclass(frozen=True)
class Finding:
    behaviour: Behaviour
    host: str
    target: str
    links: frozenset[int]
    terms: dict[str, float]
    figures: dict[str, Any]
    has_domain: bool
    score: float

    @property
    def kind(self) -> str:
        return self.behaviour.kind


@dataclass
class Incident:
    """One host doing one thing: an alert, but for its totals and samples."""

    findings: list[Finding]
    """The one that names it first."""
    target: str
    status: str
    is_crowd: bool
    raised: dict[str, float] = field(default_factory=dict)
    """The terms that other findings add."""
    beside: list[str] = field(default_factory=list)
    """The kinds of the host's other notable incidents."""

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def evident(self) -> list[Finding]:
        """A scan or a flood also looks like beacons and uploads, which is no further evidence."""
        is_wide = not self.lead.target
        return [each for each in self.findings if not (is_wide and each.kind in _ASPECT_KINDS)]

    @property
    def strongest(self) -> Finding:
        return max(self.findings, key=lambda finding: finding.score)

    @property
    def score(self) -> float:
        return self.strongest.score + sum(self.raised.values())


def alert_id(kind: str, host: str, target: str) -> str:
    return hashlib.sha256(f"{kind} {host} {target}".encode()).hexdigest()[:12]


def incidents(activity: Activity, least: float, marks: Marks | None = None) -> Iterator[Incident]:
    """Those that score `least` or more, or are marked malicious. Marks apply before merging, so
    that one hides only what was judged."""
    by_host: dict[tuple[str, bool], list[Finding]] = defaultdict(list)
    status_of: Marks = marks or (lambda *_: "open")
    for finding in _findings(activity, least - WEIGHTS["also"] - WEIGHTS["same_host"]):
        status = status_of(finding.kind, finding.host, finding.target, finding.score)
        by_host[finding.host, status == "harmless"].append(finding)
    for findings in by_host.values():
        merged = [_incident(group, status_of) for group in _crowds(_overlapping(findings))]
        _raise_each_other([each for each in merged if each.status != "harmless"])
        yield from (each for each in merged if each.score >= least or each.status == "malicious")


def _findings(activity: Activity, least: float) -> Iterator[Finding]:
    """All those of each host that has one of `least` points, the strongest first."""

    def scored(behaviour: Behaviour) -> pl.DataFrame:
        found = behaviour.find(activity)
        if found.is_empty():
            return found
        points = pl.col(f"^{TERM}.*$").round(1)
        found = with_context(found, behaviour.context, activity)
        found = found.with_columns(pl.when(points.abs() >= SMALLEST_TERM).then(points))
        return found.with_columns(score=pl.sum_horizontal(points).round(1)).filter(
            pl.col("score") > 0
        )

    # Beacons take as long as the rest together, and are listed near the end.
    behaviours = BEHAVIOURS[::-1]
    frames = map_threads(scored, behaviours)
    filled = [pair for pair in zip(behaviours, frames, strict=True) if pair[1].height]
    hosts = {host for _, rows in filled for host in rows.filter(pl.col("score") >= least)["host"]}
    findings = [
        _finding(behaviour, row)
        for behaviour, rows in filled
        for row in rows.filter(pl.col("host").is_in(hosts)).iter_rows(named=True)
    ]
    yield from sorted(
        findings, key=lambda f: (-f.score, f.kind, f.target, f.figures.get("port", 0))
    )


def _finding(behaviour: Behaviour, row: dict[str, Any]) -> Finding:
    host, target, links, score = (row.pop(name) for name in ("host", "target", "links", "score"))
    has_domain = row.get("_domain") is not None
    given = {name: value for name, value in row.items() if value is not None and name[0] != "_"}
    terms = {name[len(TERM) :]: value for name, value in given.items() if name.startswith(TERM)}
    figures = {
        name: round(value, 3) if isinstance(value, float) else value
        for name, value in given.items()
        if not name.startswith(TERM)
    }
    return Finding(behaviour, host, target, frozenset(links), terms, figures, has_domain, score)


def _overlapping(findings: list[Finding]) -> list[list[Finding]]:
    """Two findings are one incident if half of the links of either are the other's too, or if
    they are about one domain. A finding joins only the largest such other, so no chain forms."""
    groups: list[list[Finding]] = []
    by_link: dict[int, int] = {}
    by_subject: dict[tuple[str, str], int] = {}
    for finding in sorted(findings, key=lambda each: (bool(each.target), -len(each.links))):
        subject = ("" if finding.has_domain else finding.kind, finding.target)
        shared: dict[int, int] = defaultdict(int)
        for link in finding.links & by_link.keys():
            shared[by_link[link]] += 1
        most = max(sorted(shared), key=shared.__getitem__, default=None)
        if subject in by_subject:
            place = by_subject[subject]
        elif most is not None and 2 * shared[most] >= len(finding.links):
            place = most
        else:
            place = len(groups)
            groups.append([])
        groups[place].append(finding)
        by_subject[subject] = place
        by_link |= dict.fromkeys(finding.links - by_link.keys(), place)
    return groups


def _crowds(groups: list[list[Finding]]) -> list[list[Finding]]:
    """A bot's many peers are one incident, and so are one timer's addresses and domains."""
    alone = [group for group in groups if _lead(group).score < NOTABLE]
    rest = [group for group in groups if _lead(group).score >= NOTABLE]
    crowds: list[list[list[Finding]]] = []
    for likeness, least in ((_scattered, SCATTERED_CROWD), (_alike, CROWD)):
        alike: dict[Any, list[list[Finding]]] = defaultdict(list)
        for group in rest:
            alike[likeness(_lead(group))].append(group)
        rest = alike.pop(None, [])
        for members in alike.values():
            if len(members) >= least:
                crowds.append(members)
            else:
                rest += members
    timers: list[list[list[Finding]]] = []
    for group in sorted(
        rest, key=lambda each: (_lead(each).figures.get("period_seconds", 0), _lead(each).target)
    ):
        recent = timers[-NEIGHBOURING_TIMERS:]
        twin = next((run for run in recent if _are_one_timer(_lead(run[0]), _lead(group))), None)
        if twin:
            twin.append(group)
        else:
            timers.append([group])
    return [*([each for group in crowd for each in group] for crowd in (*crowds, *timers)), *alone]


def _scattered(lead: Finding) -> str | None:
    is_odd = not lead.has_domain and lead.figures.get("port") not in (None, *ports.EVERYDAY)
    return lead.kind if lead.kind in _CHANNEL_KINDS and is_odd else None


def _alike(lead: Finding) -> tuple[str, Any] | None:
    """What makes several findings of one kind the same thing, if anything does."""
    match lead.kind:
        case "lateral":
            return lead.kind, None
        case "intel":
            return lead.kind, lead.figures["indicator"]
        case "signature":
            return lead.kind, lead.figures["signatures"][0]
        case "long-connection" if _scattered(lead):
            return lead.kind, lead.figures["port"]
    return None


def _are_one_timer(first: Finding, second: Finding) -> bool:
    """Two beacons whose gaps span the same range, and that send the same, or both get no answer."""

    def agree(figure: str, tolerance: float) -> bool:
        one, other = first.figures.get(figure), second.figures.get(figure)
        return one is not None and other is not None and isclose(one, other, rel_tol=tolerance)

    is_same_size = agree("usual_bytes", SAME_SIZE) or (
        "retries" in first.terms and "retries" in second.terms
    )
    is_clockwork = "steady_size" in first.terms and agree("period_seconds", SAME_GAPS / 6)
    is_same_range = agree("shortest_seconds", SAME_GAPS) and agree("longest_seconds", SAME_GAPS)
    return is_same_size and (is_clockwork or is_same_range)


def _lead(group: list[Finding]) -> Finding:
    """By the order of the behaviours, not by score, so that tomorrow's alert has the same id."""
    bar = min(THRESHOLDS["medium"], max(finding.score for finding in group))
    clear = [finding for finding in group if finding.score >= bar]
    return min(clear, key=lambda each: (BEHAVIOURS.index(each.behaviour), -each.score, each.target))


def _incident(group: list[Finding], status_of: Marks) -> Incident:
    lead = _lead(group)
    others = sorted((each for each in group if each is not lead), key=lambda each: -each.score)
    crowd = [each for each in group if each.kind == lead.kind]
    target = _crowd_target(crowd)
    is_crowd = any(each.target != lead.target for each in crowd)
    statuses = {status_of(each.kind, each.host, each.target, each.score) for each in group}
    statuses.add(status_of(lead.kind, lead.host, target, lead.score))
    status = next((name for name in ("malicious", "harmless") if name in statuses), "open")
    incident = Incident([lead, *others], target, status, is_crowd)
    strongest = incident.strongest
    further = (
        each
        for each in incident.evident
        if each.kind != strongest.kind and not (is_crowd and each.target != strongest.target)
    )
    support = max((each.score for each in further), default=0)
    _add_term(incident, "also", _between(support, 20, THRESHOLDS["high"]))
    return incident


def _crowd_target(crowd: list[Finding]) -> str:
    """What its id and marks go by. A large crowd's peers come and go, so there it is the port."""
    used = {finding.figures.get("port") for finding in crowd}
    if len(crowd) < SCATTERED_CROWD or None in used or not used.isdisjoint(ports.WEB):
        return min(finding.target for finding in crowd)
    return f"{ANY_PEER}:{used.pop()}" if len(used) == 1 else ANY_PEER


def _raise_each_other(merged: list[Incident]) -> None:
    """An intruder on a host does not make its updates suspect, so the weak gain little."""
    notable = [(each, each.score) for each in merged if each.score >= NOTABLE]
    highest = {each.lead.kind: score for each, score in sorted(notable, key=lambda pair: pair[1])}
    for incident, own in notable:
        # Several of one kind are more often one chatty program than several intruders.
        others = {kind: score for kind, score in highest.items() if kind != incident.lead.kind}
        if others:
            beside = _between(max(others.values()), 45, THRESHOLDS["high"])
            _add_term(incident, "same_host", _between(own, 43, 55) * beside)
            incident.beside = sorted(kind for kind, score in others.items() if score > 45)


def _between(score: float, low: float, high: float) -> float:
    return min(max((score - low) / (high - low), 0), 1)


def _add_term(incident: Incident, name: str, strength: float) -> None:
    if (points := round(WEIGHTS[name] * strength, 1)) >= SMALLEST_TERM:
        incident.raised[name] = points
