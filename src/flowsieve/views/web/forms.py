"""A request's parameters as checked values, and back to addresses."""

from dataclasses import asdict, replace
from datetime import UTC, date, datetime
from time import time
from typing import Any, get_args
from urllib.parse import parse_qsl, urlsplit

from flask import current_app, request, url_for
from werkzeug.exceptions import BadRequest, HTTPException

from flowsieve.alerting.alert import SEVERITIES
from flowsieve.store.marks import Status
from flowsieve.store.queries import ORDERS, Filters

LONGEST_SEARCH, MOST_WORDS = 300, 8
"""A name has up to 253 characters, and each word is another test of every alert."""
_CHOICES = {
    "status": ("", *get_args(Status)),
    "severity": ("", *SEVERITIES),
    "period": ("new", "day", "all"),
    "order": tuple(ORDERS),
}
_DEFAULTS = asdict(Filters())
_KEPT = (*_DEFAULTS, "page", "name", "days")
"""What says which page this is, unlike the notice of a change."""


def filters() -> Filters:
    given = {name: request.args.get(name, usual).strip() for name, usual in _DEFAULTS.items()}
    for name, choices in _CHOICES.items():
        if given[name] not in choices:
            raise BadRequest(f"The {name} is one of: {', '.join(filter(None, choices))}.")
    if len(given["search"]) > LONGEST_SEARCH or len(given["search"].split()) > MOST_WORDS:
        raise BadRequest(f"A search has up to {MOST_WORDS} words and {LONGEST_SEARCH} characters.")
    return Filters(**given)


def filtered_url(endpoint: str, chosen: Filters, **values: Any) -> str:
    """A page's address, with the filters that are not the defaults. `values` may change some."""
    changed = replace(chosen, **{name: values.pop(name) for name in _DEFAULTS.keys() & values})
    unusual = {name: value for name, value in asdict(changed).items() if value != _DEFAULTS[name]}
    return url_for(endpoint, **unusual, **values)


def here(**values: Any) -> str:
    kept = {name: request.args[name] for name in _KEPT if name in request.args}
    return url_for(request.endpoint or "queue", **{**(request.view_args or {}), **kept, **values})


def own_url(address: str, **values: Any) -> str:
    """The address rebuilt, so that a form leads only to one of these pages; or else the queue."""
    try:
        parts = urlsplit(address)
        endpoint, arguments = current_app.url_map.bind("").match(parts.path, "GET")
    except (HTTPException, ValueError):
        return url_for("queue", **values)
    kept = {name: value for name, value in parse_qsl(parts.query, True) if name in _KEPT}
    return url_for(endpoint, **{**kept, **arguments, **values})


def mark_numbers(text: str) -> tuple[int, int]:
    """The range that "12-14" stands for; for any other text, a range with no mark in it."""
    ends = text.split("-")
    is_valid = len(ends) == 2 and all(end.isdecimal() and len(end) < 18 for end in ends)
    return (int(ends[0]), int(ends[1])) if is_valid else (0, 0)


def seconds_until(day: str) -> float | None:
    """The seconds from now to the end of that day in UTC; None for no day."""
    if not day:
        return None
    try:
        end = datetime.combine(date.fromisoformat(day), datetime.max.time(), UTC)
    except ValueError:
        raise BadRequest("The end date is written as year-month-day, such as 2030-01-31.") from None
    if (seconds := end.replace(microsecond=0).timestamp() - time()) <= 0:
        raise BadRequest("The end date has passed. Pick a later one, or none.")
    return seconds
