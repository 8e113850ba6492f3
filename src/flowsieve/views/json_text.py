"""Results as JSON."""

import json
import math
from typing import Any

from flowsieve.views.result import Result


def result_json(result: Result) -> str:
    """The result's keys, its finding, and the data behind each table and plot."""
    exhibits = {name: exhibit.columns for name, exhibit in result.exhibits.items()}
    return json.dumps(
        _plain({**result, "finding": result.finding, "exhibits": exhibits}), default=str
    )


def _plain(value: Any) -> Any:
    """JSON has no NaN or Infinity, so an undefined figure is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return None
    return value
