"""The triage page's routes. Each request opens the store, so a hunt may write meanwhile."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, cast, get_args

from flask import Flask, redirect, request, send_from_directory, url_for
from flask.typing import ResponseReturnValue as Reply
from werkzeug.exceptions import BadRequest, Conflict, HTTPException, NotFound

from flowsieve.alerting.alert import SEVERITIES, Alert
from flowsieve.records.errors import InputError
from flowsieve.store import queries
from flowsieve.store.alerts import find_alert
from flowsieve.store.database import Database, open_database
from flowsieve.store.log_lines import LineSearch
from flowsieve.store.marks import (
    MAX_NOTE_LETTERS,
    Status,
    add_marks,
    marked_alert,
    refresh_statuses,
    remove_marks,
)
from flowsieve.store.profiles import Role, profile
from flowsieve.views.ecs_fields import is_ip
from flowsieve.views.hunt.pages import environment
from flowsieve.views.web import charts, forms, wording
from flowsieve.views.web.guard import guard

PAGE_ROWS = 50
RELATED_ROWS = 8
DAYS = (1, 7, 30)
QUICK_SEARCH_BYTES, DEEP_SEARCH_BYTES = 24 << 20, 4 << 30
"""Of logs searched for an alert's lines: unnoticed as its page opens, and more on request."""
MAX_REQUEST_BYTES = 1 << 20
_TEMPLATES = Path(__file__).parent.with_name("templates")


def make_app(folder: Path, token: str) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, SEND_FILE_MAX_AGE_DEFAULT=86_400)
    guard(app, token)
    app.add_url_rule(
        "/alert.css", "shared_styles", partial(send_from_directory, _TEMPLATES, "alert.css")
    )
    site = _Site(folder, token)
    pages: dict[str, tuple[str, Callable[..., Reply]]] = {
        "queue": ("/", site.queue),
        "alert": ("/alert/<id>", site.alert),
        "marks": ("/marks", site.marks),
        **{role: (f"/{role}", partial(site.subject, role=role)) for role in get_args(Role)},
    }
    for endpoint, (rule, view) in pages.items():
        app.add_url_rule(rule, endpoint, partial(site.read, view))
    for endpoint, change in {"mark": site.mark, "undo": site.undo}.items():
        app.add_url_rule(f"/{endpoint}", endpoint, partial(site.write, change), methods=["POST"])
    for failure in (HTTPException, InputError, OSError):
        app.register_error_handler(failure, site.problem)
    return app


class _Site:
    def __init__(self, folder: Path, token: str) -> None:
        self._folder = folder
        self._ended = (0, 0)
        self._templates = templates = environment()
        formats = ("ago", "minute", "thousands", "scope", "named_cells", "name_url")
        templates.filters.update({name: getattr(wording, name) for name in formats}, is_ip=is_ip)
        templates.globals.update(
            token=token,
            url_for=url_for,
            filtered_url=forms.filtered_url,
            here=forms.here,
            store_name=folder.resolve().name,
            severities=SEVERITIES[::-1],
            longest_note=MAX_NOTE_LETTERS,
            longest_search=forms.LONGEST_SEARCH,
        )

    def read(self, view: Callable[..., Reply], **arguments: Any) -> Reply:
        with open_database(self._folder) as database:
            # An alert whose mark has run out is open again, without waiting for the next hunt.
            if (ended := queries.ended_marks(database)) != self._ended:
                refresh_statuses(database)
                self._ended = ended
            if request.endpoint in get_args(Role):
                # No snapshot here: it would go on listing summaries that a hunt has replaced.
                return view(database, **arguments)
            with database.transaction(write=False):
                return view(database, **arguments)

    def write(self, change: Callable[[Database], Reply]) -> Reply:
        with open_database(self._folder) as database, database.transaction():
            return change(database)

    def queue(self, database: Database) -> Reply:
        filters = forms.filters()
        found = queries.queue(database, filters)
        ids, pager = _paged(found.ids)
        words = filters.search.split()
        return self._page(
            database,
            "queue",
            filters=filters,
            found=found,
            entries=queries.entries(database, ids),
            pager=pager,
            target=queries.target_named(words[0]) if len(words) == 1 else None,
        )

    def alert(self, database: Database, id: str) -> Reply:
        filters, alert = forms.filters(), _find(database, id)
        ids = queries.queue(database, filters).ids
        place = ids.index(alert.id) if alert.id in ids else None
        is_deep = "deep" in request.args
        search = LineSearch(database, DEEP_SEARCH_BYTES if is_deep else QUICK_SEARCH_BYTES)
        lines = search.find(alert.evidence.get("samples", ()))
        related = [
            each for each in queries.involving(database, alert.host or "") if each != alert.id
        ]
        return self._page(
            database,
            "alert",
            alert=alert,
            entry=next(iter(queries.entries(database, [alert.id])), None),
            filters=filters,
            place=place,
            ids=ids,
            queue_page=(place or 0) // PAGE_ROWS + 1,
            history=queries.mark_history(database, alert),
            lines=lines,
            gave_up=search.gave_up,
            is_deep=is_deep,
            related=queries.entries(database, related[:RELATED_ROWS]),
            related_count=len(related),
        )

    def subject(self, database: Database, role: Role) -> Reply:
        name, days = request.args.get("name", ""), request.args.get("days", DAYS[0], int)
        if not name or days not in DAYS:
            raise BadRequest("This page takes a name, and 1, 7 or 30 days.")
        ids, pager = _paged(queries.involving(database, name))
        seen = profile(database, role, name, 24 * days)
        return self._page(
            database,
            "subject",
            role=role,
            name=name,
            days=days,
            day_choices=DAYS,
            profile=seen,
            pictures=charts.activity(seen) if seen else [],
            entries=queries.entries(database, ids),
            pager=pager,
        )

    def marks(self, database: Database) -> Reply:
        marks, pager = _paged(queries.marks_in_force(database))
        rows = [(mark, marked_alert(database, mark.number)) for mark in marks]
        return self._page(database, "marks", rows=rows, pager=pager)

    def mark(self, database: Database) -> Reply:
        form = request.form
        if (status := form.get("status")) not in get_args(Status):
            raise BadRequest("A mark is harmless, malicious or open.")
        ids = list(dict.fromkeys(form.getlist("id")))
        if "matching" in form:
            ids = queries.queue(database, forms.filters()).ids
            if form["matching"] != _fingerprint(ids):
                raise Conflict(
                    "The queue has changed since it was shown. Reload it, and look again."
                )
        if not ids:
            raise BadRequest("No alert was selected. Tick one or more first.")
        stored = {entry.alert.id: entry.alert for entry in queries.entries(database, ids)}
        alerts = [stored.get(id) or _find(database, id) for id in ids]
        is_decision = status != "open"
        try:
            numbers = add_marks(
                database,
                alerts,
                cast(Status, status),
                form.get("note", "").replace("\r\n", "\n").strip(),
                forms.seconds_until(form.get("until", "")) if is_decision else None,
                whole_domain=is_decision and "domain" in form,
                all_hosts=is_decision and "all_hosts" in form,
            )
        except InputError as error:
            raise BadRequest(f"{error} Nothing was marked.") from error
        back, marked = form.get("back", ""), f"{numbers[0]}-{numbers[-1]}"
        onward = form.get("next", back) if is_decision else back
        return redirect(
            forms.own_url(onward, marked=marked, back=back if onward != back else None), 303
        )

    def undo(self, database: Database) -> Reply:
        marks = queries.marks_between(database, *forms.mark_numbers(request.form.get("marked", "")))
        remove_marks(database, marks)
        return redirect(forms.own_url(request.form.get("back", ""), undone=len(marks)), 303)

    def problem(self, error: Exception) -> Reply:
        headers = []
        if isinstance(error, HTTPException):
            status, message = error.code or 500, error.description
            headers = [header for header in error.get_headers() if header[0] == "Allow"]
        elif isinstance(error, OSError):
            status, message = 503, f"{error.filename or self._folder}: {error.strerror}."
        else:
            status, message = 503, str(error)
        page = self._templates.get_template("triage/problem.html")
        return page.render(message=message, section="", hunt=None, stale=None), status, headers

    def _page(self, database: Database, template: str, **values: Any) -> str:
        hunt, arguments = queries.freshness(database), request.args
        marked = queries.marks_between(database, *forms.mark_numbers(arguments.get("marked", "")))
        return self._templates.get_template(f"triage/{template}.html").render(
            section=template,
            hunt=hunt,
            stale=wording.staleness(hunt),
            marked=marked,
            marked_alert=marked_alert(database, marked[0]) if marked else None,
            undo_back=forms.own_url(arguments["back"]) if "back" in arguments else forms.here(),
            undone=arguments.get("undone", type=int),
            today=datetime.now(UTC).date(),
            fingerprint=_fingerprint,
            **values,
        )


def _find(database: Database, id: str) -> Alert:
    try:
        return find_alert(database, id)
    except InputError as error:
        raise NotFound("The store has no such alert. A later hunt may have dropped it.") from error


def _paged(rows: Sequence[Any]) -> tuple[Sequence[Any], dict[str, int]]:
    """The rows of the page asked for; past the end the last, as marking can empty a page."""
    pages = max(math.ceil(len(rows) / PAGE_ROWS), 1)
    page = min(max(request.args.get("page", 1, int), 1), pages)
    start = (page - 1) * PAGE_ROWS
    shown = rows[start : start + PAGE_ROWS]
    pager = {"page": page, "pages": pages, "first": start + 1, "last": start + len(shown)}
    return shown, {**pager, "count": len(rows)}


def _fingerprint(ids: Sequence[str]) -> str:
    """A hash of the queue, so that marking all cannot take in an alert that came later."""
    return sha256(" ".join(ids).encode()).hexdigest()[:16]
