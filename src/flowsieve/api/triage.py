"""Serving a store's triage page on this machine."""

import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

from waitress import create_server

from flowsieve.records.errors import InputError
from flowsieve.store.database import open_database
from flowsieve.store.summaries import Summaries
from flowsieve.views.web.app import MAX_REQUEST_BYTES, make_app

LOOPBACK = "127.0.0.1"
TOKEN_BYTES = 24


def serve(store: str | os.PathLike[str], port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` gets the page's address once it answers. Port 0 is any free one."""
    with open_database(store) as database:
        database.check()
        Summaries(database).check()
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Give another --port, or leave it out for any free one."
        ) from error
    token = secrets.token_urlsafe(TOKEN_BYTES)
    # It warns whenever a request waits for a thread, which is no news to a single user.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with listener, suppress(KeyboardInterrupt):
        server = create_server(
            make_app(database.folder.absolute(), token),
            sockets=[listener],
            max_request_body_size=MAX_REQUEST_BYTES,
            ident="flowsieve",
        )
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}")
        server.run()
