"""Reading the small text lists that users write: an entry a line, with # for comments."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from flowsieve.records.errors import InputError

_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}")


def list_lines(path: str | os.PathLike[str], what: str, limit: int) -> Iterator[tuple[int, str]]:
    """Each line that says something, in lower case, with its number. `limit` is in bytes."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot open the {what} {path}: {error.strerror}.") from error
    if len(content) > limit:
        raise InputError(
            f"{path} is past the limit of {limit >> 20} MiB for an {what}. Use networks."
        )
    if b"\0" in content:
        raise InputError(f"{path}: the {what} is not plain text. Save it as UTF-8.")
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if (text := line.partition("#")[0].strip().lower()).strip(",;"):
            yield number, text


def parse_domain(text: str) -> str:
    """As logs spell it. `*.example.com` and `example.com.` are `example.com`."""
    domain = text.removeprefix("*").strip(".").encode("idna").decode()
    if not _DOMAIN.fullmatch(domain):
        raise ValueError(f'"{text[:50]}" is not a domain')
    return domain
