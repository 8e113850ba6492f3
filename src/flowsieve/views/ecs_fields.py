"""What every line in the Elastic Common Schema shares. It is quick to import."""

from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from flowsieve.records.limits import LAST_TIME

ECS_VERSION = "8.11.0"


def endpoint(address: str | None, port: int | None = None) -> dict[str, Any]:
    """A `source` or `destination`. Elasticsearch refuses a whole document whose `ip` is not one."""
    return {"ip" if is_ip(address) else "address": address, "port": port}


@lru_cache(1 << 14)
def is_ip(text: str | None) -> bool:
    try:
        ip_address(text or "")
    except ValueError:
        return False
    return "%" not in (text or "")  # A zone, as in fe80::1%eth0, is no part of an ECS address.


def iso_time(seconds: float | None) -> str | None:
    if seconds is None or not 0 <= seconds <= LAST_TIME:
        return None
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    pruned = {
        name: without_blanks(value) if isinstance(value, dict) else value
        for name, value in fields.items()
    }
    return {name: value for name, value in pruned.items() if value not in (None, {}, [])}
