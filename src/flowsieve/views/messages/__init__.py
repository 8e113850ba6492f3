"""The words for each diagnostic: a module per area, with a `MESSAGES` table.

An entry is a format string, or a function that takes the diagnostic's values as keywords.
"""

from functools import cache
from importlib import import_module
from typing import Any

from flowsieve.records.diagnostics import Diagnostic

AREAS = (
    "reading",
    "windows",
    "audit",
    "methods",
    "training",
    "detection",
    "studies",
    "hunting",
    "store",
)


def word(diagnostic: Diagnostic) -> str:
    message, values = _message(diagnostic.code), diagnostic.values
    return message.format(**values) if isinstance(message, str) else message(**values)


@cache
def _message(code: str) -> Any:
    area, _, name = code.partition(".")
    if area not in AREAS:  # Codes come from stored files too, and must not choose an import.
        raise KeyError(code)
    return import_module(f"{__name__}.{area}").MESSAGES[name]
