from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths


def reproduce(
    method: Annotated[
        str, Parameter(help="ehk-svm, perceptron-kernel, rules-svm, som-network or delete-one.")
    ],
    /,
    *,
    data: Annotated[
        tuple[Path, ...],
        Parameter(
            help="Your own training file, and perhaps a test file, instead of the public data.",
            consume_multiple=True,
            show_default=False,
        ),
    ] = (),
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Put one paper's tables beside ours.

    Example: flowsieve reproduce som-network --report som.html
    """
    check_paths(data, report=showing.report)
    with shared.working(threads):
        from flowsieve.api import studies

        result = studies.reproduce(method, data, seed)
    showing.show(result, result["data"])
