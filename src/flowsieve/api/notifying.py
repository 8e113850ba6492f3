"""Sending a store's outbox through Apprise."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from filelock import FileLock, Timeout

from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError
from flowsieve.store import outbox
from flowsieve.store.alerts import from_json
from flowsieve.store.database import SENDER_LOCK, Database
from flowsieve.views.hunt.notification import notification


def parse_receivers(addresses: Sequence[str]) -> dict[str, Any]:
    """Apprise's service for each address. An address holds secrets, so no message quotes one."""
    if not addresses:
        return {}
    from apprise import Apprise

    logging.getLogger("apprise").disabled = True
    services = {address: Apprise.instantiate(address) for address in addresses}
    for number, service in enumerate(services.values(), 1):
        if service is None:
            raise InputError(
                f"Address {number} of --notify is not one that Apprise knows. "
                "A plain webhook is json://HOST/PATH, or jsons:// for HTTPS."
            )
    return services


class Notifier:
    def __init__(self, database: Database, services: dict[str, Any]) -> None:
        self._database = database
        self._services = {
            outbox.receiver_key(database, address): service for address, service in services.items()
        }
        self.receivers = list(self._services)

    def tell(self, subject: str, text: str) -> None:
        with self._database.transaction():
            outbox.enqueue(self._database, self.receivers, {subject: {"text": text}})

    def send(self) -> list[Diagnostic]:
        """All that waits for a receiver goes as one message. What fails waits for the next call."""
        if not self._services:
            return []
        lock = FileLock(self._database.folder / SENDER_LOCK, mode=0o600)
        with suppress(Timeout), lock.acquire(blocking=False):  # Or two hunts would both send it.
            return self._send_each()
        return []

    def _send_each(self) -> list[Diagnostic]:
        failures = []
        for number, (receiver, service) in enumerate(self._services.items(), 1):
            if not (waiting := outbox.waiting(self._database, receiver)):
                continue
            from apprise import Apprise

            alerts = [from_json(each) for each in waiting.values() if isinstance(each, str)]
            texts = [each["text"] for each in waiting.values() if isinstance(each, dict)]
            title, body = notification(alerts, texts, service.body_maxlen)
            if Apprise(service).notify(body, title, notify_type="warning", body_format="text"):
                outbox.delivered(self._database, receiver, waiting)
            else:
                values = {
                    "number": number,
                    "service": str(service.service_name),
                    "count": len(waiting),
                }
                failures.append(Diagnostic("store.not_delivered", values))
        return failures
