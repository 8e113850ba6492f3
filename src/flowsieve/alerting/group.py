"""`Group`: the flagged records of one alert, while more may still join."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import Annotated, Any

import msgspec

from flowsieve.alerting.alert import MAX_LISTED, Alert
from flowsieve.alerting.endpoints import WITHOUT_PORTS
from flowsieve.alerting.hashed_members import HashedMembers
from flowsieve.records.diagnostics import Diagnostic

KIND = "unusual"
FIRST_LISTED = 5
"""How many of its first sources, targets and ports an alert names: as many as fit on a line."""

Members = dict[str, int]
"""Each source, target or port with its number of records, in the order they were met."""
_Count = Annotated[int, msgspec.Meta(ge=0)]


@dataclass(frozen=True, slots=True)
class WorstRecord:
    """The record with an alert's highest score. Without addresses, the last six are None."""

    file: str
    row: int
    time: float | None
    category: str
    reasons: tuple[Diagnostic, ...]
    source: str | None = None
    source_port: int | None = None
    target: str | None = None
    port: int | None = None
    """For ICMP, the code; `source_port` is then the type."""
    protocol: str | None = None
    uid: str | None = None

    def where(self) -> dict[str, Any]:
        """All but the reasons, as JSON values."""
        return {
            "file": self.file,
            "row": self.row,
            "time": self.time,
            "category": self.category,
            "source": self.source,
            "source_port": self.source_port,
            "target": self.target,
            "port": self.port,
            "protocol": self.protocol,
            "uid": self.uid,
        }


@dataclass(eq=False, slots=True)
class Group:
    """It has one source or one target, or both. Times are NaN for records that have none."""

    id: str
    sources: Members
    targets: Members
    ports: Members
    start: float
    end: float
    score: float
    bytes_sent: float
    bytes_received: float
    opened: float
    touched: float
    """Like `opened` and `announced`, by the stream's clock."""
    announced: float
    announced_size: int = 3
    """Its sources, targets and ports at that time."""
    records: int = 1
    announced_records: int = 0
    inherited: int = 0
    """The records that it had when this run began."""
    is_capped: bool = False
    """It met hosts or ports that there was no room to remember."""
    is_closed: bool = False
    worst: WorstRecord | None = None
    worst_at: int = -1
    """The position in the present batch of a worst record that is yet to be explained."""

    @property
    def size(self) -> int:
        return len(self.sources) + len(self.targets) + len(self.ports)

    def snapshot(self) -> "Group":
        sources, targets, ports = self.sources.copy(), self.targets.copy(), self.ports.copy()
        return replace(self, sources=sources, targets=targets, ports=ports)

    def alert(self) -> Alert:
        """Records without addresses have no host; `evidence["kind_of_record"]` describes them."""
        worst = self.worst
        assert worst is not None
        evidence: dict[str, Any] = {"worst": worst.where(), "is_capped": self.is_capped}
        has_addresses = worst.source is not None
        for role, members in self._roles().items():
            evidence[f"{role}s"] = list(islice(members, FIRST_LISTED)) if has_addresses else []
            evidence[f"{role}_count"] = len(members) if has_addresses else None
        evidence["without_ports"] = [name for name in WITHOUT_PORTS if name in self.ports]
        evidence["kind_of_record"] = None if has_addresses else next(iter(self.sources))
        numbers = (name.partition("/")[0] for name in _busiest(self.ports))
        return Alert(
            self.id,
            KIND,
            self.score,
            max(self.sources.items(), key=itemgetter(1))[0] if has_addresses else None,
            peers=tuple(_busiest(self.targets)) if has_addresses else (),
            ports=tuple(dict.fromkeys(int(number) for number in numbers if number.isdecimal())),
            start=_known(self.start),
            end=_known(self.end),
            connections=self.records,
            bytes_sent=int(self.bytes_sent),
            bytes_received=int(self.bytes_received),
            reasons=worst.reasons,
            evidence=evidence,
        )

    def to_state(self) -> dict[str, Any]:
        assert self.worst is not None
        reasons = [{"code": each.code, "values": each.values} for each in self.worst.reasons]
        return {
            "id": self.id,
            "members": [dict(members.items()) for members in self._roles().values()],
            "hashed": [HashedMembers.state_of(members) for members in self._roles().values()],
            "span": [_known(self.start), _known(self.end)],
            "score": self.score,
            "records": self.records,
            "bytes": [self.bytes_sent, self.bytes_received],
            "clock": [_known(self.opened), _known(self.touched), _known(self.announced)],
            "announced": [self.announced_size, self.announced_records],
            "is_capped": self.is_capped,
            "worst": self.worst.where() | {"reasons": reasons},
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Group":
        """Raises ValueError if a field is missing or of the wrong type."""
        stored = msgspec.convert(state, _StoredGroup)
        sources, targets, ports = (
            HashedMembers(named, *hashed) if hashed else named
            for named, hashed in zip(stored.members, stored.hashed, strict=True)
        )
        if min(len(sources), len(targets)) > 1:
            raise ValueError("an alert with several sources and several targets")
        start, end = (math.nan if time is None else time for time in stored.span)
        opened, touched, announced = (-math.inf if time is None else time for time in stored.clock)
        return cls(
            stored.id,
            sources,
            targets,
            ports,
            start,
            end,
            stored.score,
            *stored.bytes,
            opened,
            touched,
            announced,
            announced_size=stored.announced[0],
            records=stored.records,
            announced_records=stored.announced[1],
            inherited=stored.records,
            is_capped=stored.is_capped,
            worst=stored.worst,
        )

    def _roles(self) -> dict[str, Members]:
        return {"source": self.sources, "target": self.targets, "port": self.ports}


_Named = Annotated[dict[str, _Count], msgspec.Meta(min_length=1)]
_Hashed = tuple[_Count, _Count, list[tuple[_Count, _Count]]] | None
_Total = Annotated[float, msgspec.Meta(ge=0, le=1e300)]


class _StoredGroup(msgspec.Struct):
    id: str
    members: tuple[_Named, _Named, _Named]
    hashed: tuple[_Hashed, _Hashed, _Hashed]
    span: tuple[float | None, float | None]
    score: float
    records: _Count
    bytes: tuple[_Total, _Total]
    clock: tuple[float | None, float | None, float | None]
    announced: tuple[_Count, _Count]
    is_capped: bool
    worst: WorstRecord


def _busiest(members: Members) -> list[str]:
    return sorted(members, key=members.__getitem__, reverse=True)[:MAX_LISTED]


def _known(time: float) -> float | None:
    return time if math.isfinite(time) else None
