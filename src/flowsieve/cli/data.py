from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared


def data(
    name: Annotated[str | None, Parameter(help="kdd99, nsl-kdd, adfa-ld or kyoto.")] = None,
    /,
    *,
    threads: shared.Threads = None,
) -> None:
    """List the public data sets, or download one and print its paths.

    Example: flowsieve data nsl-kdd
    """
    from flowsieve.studies import datasets
    from flowsieve.views import terminal, terminal_tables
    from flowsieve.views.datasets import catalogue

    if name is None:
        terminal_tables.show(catalogue())
        return
    chosen = datasets.data_set(name)
    terminal.say(f"{chosen.about}. Credit: {chosen.credit}. Terms: {chosen.terms}")
    with shared.working(threads):
        paths = datasets.download(name)
    print(*paths, sep="\n")
