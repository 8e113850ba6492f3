"""Notifications that wait until their receiver has taken them. No address is ever stored."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Mapping
from time import time
from typing import Any

from flowsieve.store.database import Database

_KEY_ROUNDS = 100_000
"""An address may hold a weak password, so its key is slow to guess from."""


def receiver_key(database: Database, address: str) -> str:
    with database.transaction():
        if (salt := database.setting("salt")) is None:
            database.set("salt", salt := secrets.token_hex(16))
    text = address.encode(errors="replace")
    return hashlib.pbkdf2_hmac("sha256", text, salt.encode(), _KEY_ROUNDS, 12).hex()


def enqueue(database: Database, receivers: Iterable[str], messages: Mapping[str, Any]) -> None:
    """`messages` are JSON values by subject, such as an alert's id. A subject is told once."""
    rows = [
        (receiver, subject, json.dumps(message), time())
        for receiver in receivers
        for subject, message in messages.items()
    ]
    database.executemany(
        "INSERT INTO outbox VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET body = excluded.body WHERE body IS NOT NULL",
        rows,
    )


def waiting(database: Database, receiver: str) -> dict[str, Any]:
    """The receiver's undelivered messages by subject, but for alerts since marked harmless."""
    rows = database.execute(
        "SELECT subject, body FROM outbox WHERE receiver = ? AND body IS NOT NULL AND subject "
        "NOT IN (SELECT id FROM alerts WHERE status = 'harmless') ORDER BY queued, subject",
        (receiver,),
    )
    return {subject: json.loads(body) for subject, body in rows}


def delivered(database: Database, receiver: str, subjects: Iterable[str]) -> None:
    with database.transaction():
        database.executemany(
            "UPDATE outbox SET body = NULL WHERE receiver = ? AND subject = ?",
            ((receiver, subject) for subject in subjects),
        )


def forget(database: Database, before: float) -> None:
    """An alert that was forgotten and comes back is news again."""
    database.execute(
        "DELETE FROM outbox WHERE queued < ? AND subject NOT IN (SELECT id FROM alerts)",
        (before,),
    )
