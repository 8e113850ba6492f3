"""Warnings, notes and reasons as data. `views.messages` has their words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Diagnostic:
    code: str
    """AREA.NAME, for the entry NAME of `MESSAGES` in views/messages/AREA.py."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """JSON values only, so that a diagnostic can be stored."""
