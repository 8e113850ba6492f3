"""Findings to incidents: what belongs together is merged, and the rest raise each other."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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

Marks = Callable[[str, str, str], str]
"""The status of what has this kind, host and target: open, harmless or malicious."""

SMALLEST_TERM = 0.5
"""In points. A smaller term is left out, so that every point has a reason worth reading."""
NOTABLE = 38
"""From this score a finding can join a crowd, and raise or be raised by another."""
CROWD = 3
SCATTERED_CROWD = 6
"""Nameless peers that make one incident: on one port, or on any."""
SAME_PERIOD = 1.1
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
        is_harmless = status_of(finding.kind, finding.host, finding.target) == "harmless"
        by_host[finding.host, is_harmless].append(finding)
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

    frames = map_threads(scored, BEHAVIOURS)
    filled = [pair for pair in zip(BEHAVIOURS, frames, strict=True) if pair[1].height]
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
    """A bot's many peers are one incident, and so is administration of several hosts."""
    crowds: dict[tuple[Any, ...], list[list[Finding]]] = defaultdict(list)
    alone = []
    for group in groups:
        lead = _lead(group)
        is_nameless = lead.kind in _CHANNEL_KINDS and not lead.has_domain
        if lead.score < NOTABLE or not (is_nameless or lead.kind == "lateral"):
            alone.append(group)
        else:
            crowds[lead.kind, lead.figures.get("port")].append(group)
    together: list[list[Finding]] = []
    scattered: dict[str, list[list[Finding]]] = defaultdict(list)
    for (kind, port), members in crowds.items():
        # Among a bot's scattered peers, a few share a port by chance.
        is_scattered = sum(each == kind for each, _ in crowds) > 2 * SCATTERED_CROWD
        if is_scattered and port not in ports.EVERYDAY:
            scattered[kind] += members
            continue
        for crowd in _by_period(members) if port in ports.WEB else [members]:
            if len(crowd) >= CROWD or _are_twins(crowd):
                together.append([finding for group in crowd for finding in group])
            else:
                (alone if port in ports.EVERYDAY else scattered[kind]).extend(crowd)
    for members in scattered.values():
        if len(members) >= SCATTERED_CROWD:
            together.append([finding for group in members for finding in group])
        else:
            alone += members
    return [*together, *alone]


def _by_period(groups: list[list[Finding]]) -> Iterable[list[list[Finding]]]:
    """Unrelated programs all use the web's ports, so there only one timer ties peers together."""

    def period(group: list[Finding]) -> float:
        return _lead(group).figures.get("period_seconds", 0)

    runs: list[list[list[Finding]]] = []
    for group in sorted(groups, key=period):
        if not runs or not 0 < period(group) <= SAME_PERIOD * period(runs[-1][0]):
            runs.append([])
        runs[-1].append(group)
    return runs


def _are_twins(groups: list[list[Finding]]) -> bool:
    """Two beacons of one exact period and one steady size are one program with two addresses."""
    leads = list(map(_lead, groups))
    if len(leads) != 2 or not all("steady_size" in lead.terms for lead in leads):
        return False
    first, second = (lead.figures for lead in leads)
    return isclose(first["period_seconds"], second["period_seconds"], rel_tol=0.01) and isclose(
        first["usual_bytes"], second["usual_bytes"], rel_tol=0.1
    )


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
    statuses = {status_of(each.kind, each.host, each.target) for each in group}
    statuses.add(status_of(lead.kind, lead.host, target))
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
    notable.sort(key=lambda pair: -pair[1])
    for incident, own in notable:
        # Several of one kind are more often one chatty program than several intruders.
        others = [pair for pair in notable if pair[0].lead.kind != incident.lead.kind]
        if others:
            strength = _between(own, 43, 55) * _between(others[0][1], 45, THRESHOLDS["high"])
            _add_term(incident, "same_host", strength)
            incident.beside = sorted({other.lead.kind for other, score in others if score > 45})


def _between(score: float, low: float, high: float) -> float:
    return min(max((score - low) / (high - low), 0), 1)


def _add_term(incident: Incident, name: str, strength: float) -> None:
    if (points := round(WEIGHTS[name] * strength, 1)) >= SMALLEST_TERM:
        incident.raised[name] = points
