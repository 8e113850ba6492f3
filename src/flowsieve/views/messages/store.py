"""What a store, its outbox and a followed folder have to say."""

from typing import Any

from flowsieve.views.hunt.quantities import counted, span

MESSAGES: dict[str, Any] = {
    "not_delivered": lambda number, service, count: (
        f"Receiver {number} of --notify ({service}) did not take {counted(count, 'message')}, "
        "which will be sent again."
    ),
    "silent": lambda place, seconds: (
        f"Nothing new in {place} for {span(seconds)}: is the sensor running?"
    ),
    "resumed": "{place} has new records again.",
}
