"""The leak audit, and the columns that are left out, as tables."""

from collections.abc import Mapping

from flowsieve.validation.audit import TELLING_ACCURACY, Audit
from flowsieve.views.exhibit import Exhibit


def audit_exhibit(audit: Audit, note: str) -> Exhibit:
    """Every check, including those that found nothing."""
    found = {
        "rows that repeat another": _share(audit.copies, audit.rows),
        "equal rows with different labels": _share(audit.disputed, audit.rows),
        f"features {TELLING_ACCURACY:.0%} accurate alone": (
            ", ".join(name for name, _ in audit.telling) or "none found"
        ),
    }
    if audit.test_rows:
        found["test rows also in training"] = _share(audit.shared, audit.test_rows)
    columns = {"check": list(found), "found": list(found.values())}
    return Exhibit("audit", "Leak audit", columns, note)


def ignored_exhibit(ignored: Mapping[str, str]) -> Exhibit:
    columns = {"column": list(ignored), "why": list(ignored.values())}
    return Exhibit("ignored", "Columns that are not learned from", columns)


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})" if part else "none"
