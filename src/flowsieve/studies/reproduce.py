"""`reproduce`: which papers there are, and running one of them."""

from importlib import import_module
from pathlib import Path
from typing import Any

from flowsieve.records.errors import InputError
from flowsieve.studies.datasets import locate

PAPERS = {
    "ehk-svm": ("kyoto",),
    "perceptron-kernel": ("kdd99", "adfa-ld"),
    "rules-svm": ("kdd99",),
    "som-network": ("nsl-kdd",),
    "delete-one": ("kdd99",),
}
"""The public data sets that each paper used."""


def run_paper(method: str, given: list[Path], seed: int) -> tuple[Any, list[Path]]:
    """What the paper's module found, and on which files: those `given`, or its public data."""
    if method not in PAPERS:
        raise InputError(f'There is no paper for "{method}". Choose from {", ".join(PAPERS)}.')
    paths = given or [path for name in PAPERS[method] for path in locate(name)]
    paper = import_module(f"flowsieve.studies.papers.{method.replace('-', '_')}")
    return paper.run(paths, seed), paths
