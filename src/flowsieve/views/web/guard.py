"""Who may use the page, and what a browser may do with it.

The token travels in every address and never in a cookie, which a browser would also send to each
other port of this machine.
"""

from hmac import compare_digest
from typing import Any

from flask import Flask, Response, request

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
"""On any port, so that an SSH tunnel works. A name that an attacker points here is not one."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With no-referrer, browsers would send the page's own forms with "Origin: null".
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def guard(app: Flask, token: str) -> None:
    @app.before_request
    def admit() -> Response | None:
        host = request.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in LOOPBACK_NAMES:
            return _refusal("This page answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refusal("This page takes no requests from other pages.")
        if not compare_digest(request.args.get("token", "").encode(), token.encode()):
            return _refusal(
                "The token is missing or wrong. Open the address that flowsieve triage printed; "
                "it is new at each start."
            )
        return None

    @app.url_defaults
    def add_token(_: str, values: dict[str, Any]) -> None:
        values["token"] = token

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _refusal(reason: str) -> Response:
    """A 403 in plain text, since any page of ours has the token in its links."""
    return Response(f"{reason}\n", 403, mimetype="text/plain")
