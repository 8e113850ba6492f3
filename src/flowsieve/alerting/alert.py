"""`Alert`: one host doing one thing, whether a hunt or a trained detector found it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from flowsieve.records.diagnostics import Diagnostic

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
MAX_LISTED = 100
"""Of an alert's peers, domains and ports: enough to act on, and a line that a SIEM accepts."""


@dataclass(frozen=True)
class Alert:
    id: str
    kind: str
    """A behaviour's name; "unusual" for records that a model flagged."""
    score: float
    host: str | None
    """The address that acted; None for records that have no addresses."""
    severity: Severity | None = None
    """None where the score is on a model's own scale."""
    peers: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    """Like `peers` and `domains`, the busiest first."""
    start: float | None = None
    end: float | None = None
    """In seconds since 1970 UTC."""
    connections: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    reasons: tuple[Diagnostic, ...] = ()
    """The weightiest first."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """The figures behind the reasons, and sample rows, as JSON values."""
    techniques: tuple[str, ...] = ()
    status: str = "open"
