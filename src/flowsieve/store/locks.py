"""One process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowsieve.records.errors import InputError


@contextmanager
def held_alone(path: Path, refusal: str) -> Iterator[None]:
    """Refuses a second holder. The system lifts the lock however the process ends."""
    from filelock import FileLock, Timeout  # It imports asyncio, which other runs can skip.

    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        lock.release()
