"""Learn which features of network connections matter, and flag intrusions."""

import ast
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any

# The stub lists the public names. Each loads on first use, so that `flowsieve --help` never waits
# for the numerical libraries.
_MODULES = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = list(_MODULES)
# Numba and scikit-learn import in circles, which fails when two threads enter at different places.
_importing = RLock()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("flowsieve")
    if name not in _MODULES:
        raise AttributeError(f"module 'flowsieve' has no attribute {name!r}")
    with _importing:
        globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
