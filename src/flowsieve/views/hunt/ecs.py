"""A hunt's alerts in the Elastic Common Schema, a line of JSON each."""

import json
from collections.abc import Iterable
from typing import Any

from flowsieve.alerting.alert import Alert
from flowsieve.views.ecs_fields import ECS_VERSION, endpoint, is_ip, without_blanks
from flowsieve.views.hunt.headline import headline
from flowsieve.views.hunt.records import alert_record

SEVERITY_NUMBERS = {"low": 21, "medium": 47, "high": 73, "critical": 99}
"""Those that Elastic Security gives its own rules."""
_OWN_FIELDS = ("kind", "severity", "status", "peers", "domains", "ports", "connections", "reasons")


def ecs_lines(alerts: Iterable[Alert]) -> str:
    return "".join(json.dumps(_document(alert)) + "\n" for alert in alerts)


def _document(alert: Alert) -> dict[str, Any]:
    """The source is the host that acted, and the destination its busiest peer."""
    record = alert_record(alert)
    port = alert.ports[0] if alert.ports else None
    source = endpoint(alert.host) | {"bytes": alert.bytes_sent}
    destination = endpoint(alert.peers[0], port) | {
        "registered_domain": alert.domains[0] if alert.domains else None,
        "bytes": alert.bytes_received,
    }
    if "knocking" in alert.evidence["terms"]:  # There the host is the one knocked at.
        source, destination = endpoint(alert.peers[0]), endpoint(alert.host, port)
    techniques = [name.partition(".")[0] for name in alert.techniques]
    document = {
        "@timestamp": record["start"],
        "ecs": {"version": ECS_VERSION},
        "message": headline(alert),
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "id": alert.id,
            "start": record["start"],
            "end": record["end"],
            "severity": SEVERITY_NUMBERS[record["severity"]],
            "risk_score": alert.score,
            "reason": "; ".join(record["reasons"]),
        },
        "rule": {"name": f"hunt: {alert.kind}"},
        "observer": {"product": "flowsieve", "type": "ids"},
        "source": source,
        "destination": destination,
        "network": {"direction": alert.evidence["direction"]},
        "threat": {
            "framework": "MITRE ATT&CK" if techniques else None,
            "technique": {
                "id": list(dict.fromkeys(techniques)),
                "subtechnique": {"id": [name for name in alert.techniques if "." in name]},
            },
        },
        "related": {
            "ip": list(filter(is_ip, (alert.host, *alert.peers))),
            "hosts": list(alert.domains),
        },
        "flowsieve": {name: record[name] for name in _OWN_FIELDS}
        | {"samples": alert.evidence.get("samples")},
    }
    return without_blanks(document)
