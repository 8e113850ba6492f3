"""An alert as the plain record that JSON lines, CSV and `fs.hunt` give."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from flowsieve.alerting.alert import Alert
from flowsieve.views.ecs_fields import iso_time
from flowsieve.views.messages import word
from flowsieve.views.text import safe_cells

_TEXTS = pl.List(pl.String)
_TIME = pl.Datetime("ms", "UTC")
COLUMNS: dict[str, Any] = {
    "id": pl.String,
    "kind": pl.String,
    "severity": pl.String,
    "score": pl.Float64,
    "host": pl.String,
    "peers": _TEXTS,
    "domains": _TEXTS,
    "ports": pl.List(pl.Int64),
    "start": _TIME,
    "end": _TIME,
    "connections": pl.Int64,
    "bytes_sent": pl.Int64,
    "bytes_received": pl.Int64,
    "reasons": _TEXTS,
    "evidence": pl.String,  # JSON, since each kind has figures of its own.
    "techniques": _TEXTS,
    "status": pl.String,
}


def reasons_of(alert: Alert) -> list[str]:
    return [word(reason) for reason in alert.reasons]


def alert_record(alert: Alert) -> dict[str, Any]:
    """JSON values, under the documented keys."""
    record = {name: getattr(alert, name) for name in COLUMNS}
    return record | {
        "start": iso_time(alert.start),
        "end": iso_time(alert.end),
        "reasons": reasons_of(alert),
        "evidence": dict(alert.evidence),
    }


def json_lines(alerts: Iterable[Alert]) -> str:
    return "".join(json.dumps(alert_record(alert)) + "\n" for alert in alerts)


def alert_frame(alerts: Sequence[Alert]) -> pl.DataFrame:
    times = pl.col("start", "end").str.to_datetime("%FT%T%.3fZ", time_unit="ms", time_zone="UTC")
    return _text_frame(alerts).with_columns(times)


def csv_text(alerts: Sequence[Alert], header: bool = True) -> str:
    joined = pl.selectors.list().as_expr().cast(_TEXTS).list.join("; ")
    return safe_cells(_text_frame(alerts).with_columns(joined)).write_csv(include_header=header)


def _text_frame(alerts: Sequence[Alert]) -> pl.DataFrame:
    records = [alert_record(alert) for alert in alerts]
    columns = {name: [record[name] for record in records] for name in COLUMNS}
    columns["evidence"] = list(map(json.dumps, columns["evidence"]))
    return pl.DataFrame(columns, {**COLUMNS, "start": pl.String, "end": pl.String})
