"""Learn which features of network connections matter, and flag intrusions."""

from importlib import import_module
from threading import RLock
from typing import Any

import lazy_loader

# The stub lists the public names. Each loads on first use, so that `flowsieve --help` never waits
# for the numerical libraries.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# Numba and scikit-learn import in circles, which fails when two threads enter at different places.
_importing = RLock()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("flowsieve")
    with _importing:
        return _load(name)
