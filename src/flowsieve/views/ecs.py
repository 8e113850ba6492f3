"""Alerts in the Elastic Common Schema, a line of JSON each."""

import json
import time
from typing import Any

import polars as pl

from flowsieve.alerting.endpoints import ICMP, WITHOUT_PORTS
from flowsieve.alerting.monitor import AlertUpdate
from flowsieve.records.community_id import community_ids
from flowsieve.views.alerts import Summary, status, summary
from flowsieve.views.ecs_fields import ECS_VERSION, endpoint, is_ip, iso_time, without_blanks
from flowsieve.views.writer import Writer

_OWN_FIELDS = (
    *("category", "records", "reasons"),
    *("sources", "source_count", "targets", "target_count", "ports", "port_count"),
)
_FLOW = {
    "protocol": "proto",
    "source": "id.orig_h",
    "source_port": "id.orig_p",
    "target": "id.resp_h",
    "port": "id.resp_p",
}


class Ecs(Writer):
    name, needs_updates = "ecs", True

    def __init__(self, method: str) -> None:
        self._method = method

    def updates(self, updates: list[AlertUpdate]) -> bytes:
        alerts = [summary(update.alert) for update in updates]
        documents = map(self._document, updates, alerts, _community_ids(alerts))
        return "".join(f"{json.dumps(document)}\n" for document in documents).encode()

    def _document(
        self, update: AlertUpdate, alert: Summary, community_id: str | None
    ) -> dict[str, Any]:
        """The addresses, ports and Community ID are those of the alert's worst record."""
        worst = alert["worst"]
        has_ports = worst["protocol"] not in WITHOUT_PORTS
        hosts = dict.fromkeys([*alert["sources"], *alert["targets"]])
        # It rises with each line of an alert, and a replay after a kill gives the same numbers.
        sequence = 2 * alert["records"] + update.is_closed
        document = {
            "@timestamp": iso_time(alert["start"]) or iso_time(time.time()),
            "ecs": {"version": ECS_VERSION},
            "message": f"{alert['activity']}: {alert['records']:,} flagged",
            "event": {
                "kind": "alert",
                "category": ["intrusion_detection"],
                "type": ["info"],
                "id": alert["id"],
                "sequence": sequence,
                "start": iso_time(alert["start"]),
                "end": iso_time(alert["end"]),
                "risk_score": alert["score"],
                "reason": "; ".join(alert["reasons"]),
            },
            "rule": {"name": f"{self._method}: {alert['category']}"},
            "observer": {"product": "flowsieve", "type": "ids"},
            "source": endpoint(worst["source"], worst["source_port"] if has_ports else None),
            "destination": endpoint(worst["target"], worst["port"] if has_ports else None),
            "network": {"transport": _transport(worst), "community_id": community_id},
            "related": {"ip": list(filter(is_ip, hosts))},
            "log": {"file": {"path": worst["file"]}},
            "flowsieve": {
                "line_id": f"{alert['id']}-{sequence}",
                "status": status(update),
                **{name: alert[name] for name in _OWN_FIELDS},
                "row": worst["row"],
                "uid": worst["uid"],
            },
        }
        return without_blanks(document)


def _community_ids(alerts: list[Summary]) -> list[str | None]:
    flows = [[alert["worst"][part] for part in _FLOW] for alert in alerts]
    whole = [flow for flow in flows if None not in flow]
    ids = iter(
        community_ids(pl.DataFrame(whole, list(_FLOW.values()), orient="row")) if whole else ()
    )
    return [None if None in flow else next(ids) for flow in flows]


def _transport(worst: dict[str, Any]) -> str | None:
    """ECS takes IANA's names, where Zeek has one ICMP, and one name for every rare protocol."""
    if worst["protocol"] in ICMP:
        return "ipv6-icmp" if ":" in worst["source"] else "icmp"
    return None if worst["protocol"] == "unknown_transport" else worst["protocol"]
