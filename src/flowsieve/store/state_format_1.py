"""A state's manifest of format 1, as one of format 2. The windows migrate their own arrays."""

import math
from collections import defaultdict
from typing import Any

from flowsieve.alerting.hashed_members import member_hash
from flowsieve.features.windows.clock import Clock


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Raises KeyError, TypeError or ValueError if it is damaged."""
    alerts, output = manifest["alerts"], manifest["output"]
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for key, serial, records in alerts["open"]["members"]:
        counts[serial][key | 3] = records
    now = float(alerts["clock"][0])
    return {
        "inputs": manifest["inputs"],
        "output": output and [output["path"], output["length"], output["tail"]],
        "alerts": {
            "open": [_group(alert, counts) for alert in alerts["open"]["alerts"]],
            "clock": (Clock.at(now) if math.isfinite(now) else Clock()).to_state(),
            "now": now,
        },
    }


def _group(alert: dict[str, Any], counts: dict[int, dict[int, int]]) -> dict[str, Any]:
    """Format 1 did not count an alert's bytes."""
    figures, example = alert["figures"], alert["example"]
    salts = [3 * figures["serial"] + role for role in range(3)]
    unnamed = counts[figures["serial"]]
    members = [
        {name: unnamed.pop(member_hash(salt, name), 1) for name in listed}
        for salt, listed in zip(salts, alert["listed"], strict=True)
    ]
    reasons = [{"code": "training.text", "values": {"text": text}} for text in example["reasons"]]
    announced = max(figures["announced_at"], figures["opened"])
    return {
        "id": alert["id"],
        "members": members,
        "hashed": [
            [salt, size - len(named), list(unnamed.items())] if size > len(named) else None
            for salt, size, named in zip(salts, figures["sizes"], members, strict=True)
        ],
        "span": [figures["start"], figures["end"]],
        "score": figures["score"],
        "records": figures["records"],
        "bytes": [0, 0],
        "clock": [figures["opened"], figures["touched"], announced],
        "announced": [figures["announced_size"], alert["reported"]],
        "is_capped": bool(figures["forgotten"]),
        "worst": example | {"reasons": reasons},
    }
