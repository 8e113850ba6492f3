"""The words for each diagnostic: a module per area, with a `MESSAGES` table.

An entry is a format string, or a function that takes the diagnostic's values as keywords.
"""

from importlib import import_module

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
    area, _, name = diagnostic.code.partition(".")
    if area not in AREAS:  # Codes come from stored files too, and must not choose an import.
        raise KeyError(diagnostic.code)
    message = import_module(f"{__name__}.{area}").MESSAGES[name]
    values = diagnostic.values
    return message.format(**values) if isinstance(message, str) else message(**values)
