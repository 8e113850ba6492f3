"""The named methods. Each module has a `METHOD`, and is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from flowsieve.records.errors import InputError

if TYPE_CHECKING:  # --help lists the names, and must not wait for NumPy.
    from flowsieve.methods.contract import Method

METHODS = {
    "auto": "flowsieve.methods.auto",
    "ehk-svm": "flowsieve.methods.ehk_svm",
    "perceptron-kernel": "flowsieve.methods.perceptron_kernel",
    "rules-svm": "flowsieve.methods.rules_svm",
    "som-network": "flowsieve.methods.som_network",
    "delete-one": "flowsieve.methods.delete_one",
}


def find_method(name: str) -> "Method":
    if name not in METHODS:
        raise InputError(f'There is no method "{name}". Choose from {", ".join(METHODS)}.')
    method: Method = import_module(METHODS[name]).METHOD
    return method
