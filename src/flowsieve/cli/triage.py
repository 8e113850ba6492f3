import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators


def triage(
    store: Annotated[Path, Parameter(help="The folder that `hunt --store` made.")],
    /,
    *,
    port: Annotated[
        int,
        Parameter(
            help="Listen on this port of 127.0.0.1. By default, any free one.",
            validator=validators.Number(gte=0, lte=65_535),
            show_default=False,
        ),
    ] = 0,
) -> None:
    """Serve a page on this machine for judging a store's alerts.

    Example: flowsieve triage site --port 8765
    """
    from flowsieve.api.triage import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        print("Open that address in a browser. Ctrl-C stops the page.", file=sys.stderr)

    serve(store, port, announce)
