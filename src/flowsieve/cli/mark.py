from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def mark(
    store: Annotated[Path, Parameter(help="The folder that `hunt --store` made.")],
    id: Annotated[str, Parameter(help="The alert's id, or the start of it.")],
    status: Annotated[
        Literal["harmless", "malicious", "open"], Parameter(help="open withdraws an earlier mark.")
    ],
    /,
    *,
    note: Annotated[str, Parameter(help="Why, for whoever looks next.", show_default=False)] = "",
    duration: Annotated[
        str | None, Parameter("--for", help="End the mark after this long, such as 30d.")
    ] = None,
    domain: Annotated[
        bool, Parameter(help="Cover anything with the alert's domain, not just this behaviour.")
    ] = False,
    all_hosts: Annotated[bool, Parameter(help="Cover every host, not just this one.")] = False,
) -> None:
    """Record a decision about an alert, which counts in every later hunt.

    Example: flowsieve mark site 3f9a1c20b7de harmless --note "the backup agent" --for 90d
    """
    from flowsieve.api.site_hunting import mark_alert
    from flowsieve.views.hunt.headline import headline
    from flowsieve.views.text import printable

    alert = mark_alert(store, id, status, note, duration, domain, all_hosts)
    scope = " for all hosts" * all_hosts + ", with anything else on that domain" * domain
    print(printable(f"Marked {status}{scope}: {headline(alert)}"))
