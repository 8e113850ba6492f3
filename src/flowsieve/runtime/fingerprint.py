"""A hash of all that a kernel is compiled from: its code, and the helpers and constants it names.

Comments, docstrings, line numbers and the rest of its file do not count, so an upgrade compiles
again only the kernels that it changes. The body of a `numba.extending.overload` is not seen: write
a kernel, a subroutine or an intrinsic.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
"""Their version stands for their content."""
_PLAIN = {str, int, float, bool, type(None)}


def fingerprint(*values: Any) -> str:
    """The same in every process, for the same code and values."""
    (description := _Description()).add(values)
    return hashlib.sha256("\0".join(description.words).encode()).hexdigest()


@cache
def package_fingerprint() -> str:
    """A short hash of every source file of flowsieve."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([file.read_bytes() for file in files])[:12]


class _Description:
    """Text that changes whenever the machine code could."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._seen: dict[int, Any] = {}

    def add(self, value: Any) -> None:
        words = self.words
        words.append(type(value).__name__)
        if type(value) in _PLAIN:
            words.append(repr(value))
        elif isinstance(value, tuple | list):
            words.append(f"{len(value)} {getattr(value, '_fields', '')}")
            for item in value:
                self.add(item)
        elif isinstance(value, dict):
            self.add(list(value.items()))
        elif isinstance(value, set | frozenset):
            words += sorted(map(fingerprint, value))
        elif isinstance(value, np.ndarray):
            words.append(f"{value.dtype!r} {value.shape} {value.tobytes().hex()}")
        elif isinstance(value, types.Type):
            # The name of a named tuple's type leaves out its fields.
            is_tuple = isinstance(value, types.BaseTuple)
            words.append(f"{value} {getattr(value, 'fields', '') if is_tuple else ''}")
            self.add([type(value), *(value.types if is_tuple else ())])
        elif isinstance(value, ModuleType):
            words.append(value.__name__)
        elif callable(value):
            self._add_callable(value)
        elif type(value).__repr__ is not object.__repr__:  # That one shows an address.
            words.append(repr(value))

    def _add_callable(self, value: Any) -> None:
        module = getattr(value, "__module__", None) or "builtins"
        name = getattr(value, "__qualname__", getattr(value, "__name__", ""))
        self.words.append(f"{module}.{name}")
        if _is_library(module) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if is_jitted(value):
            self.add(value.targetoptions)
            self._add_function(value.py_func)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif hasattr(value, "__wrapped__"):  # An intrinsic.
            self._add_function(value.__wrapped__)
        elif isinstance(value, type) and issubclass(value, Enum):
            self.words.append(repr(list(value)))
        elif hasattr(value, "_fields"):
            self.add([value._fields, value._field_defaults])
        else:
            # The operators of a Numba type are registered beside it, and no kernel names them.
            self.words.append(_source_of(module))

    def _add_function(self, function: Any) -> None:
        names: dict[str, None] = {}
        for code in _nested(function.__code__):
            constants = (each for each in code.co_consts if not isinstance(each, CodeType))
            used = [None if each is function.__doc__ else each for each in constants]
            self.words.append(code.co_code.hex())
            self.add([code.co_names, code.co_varnames, used])
            names |= dict.fromkeys(code.co_names)
        scopes = [function.__globals__]
        for scope in scopes:  # It grows: a helper may be named as `module.helper`.
            for value in (scope[name] for name in names if name in scope):
                self.add(value)
                is_ours = isinstance(value, ModuleType) and not _is_library(value.__name__)
                if is_ours and not any(vars(value) is other for other in scopes):
                    scopes.append(vars(value))
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        self.add([closure, function.__defaults__, function.__kwdefaults__])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_library(module: str) -> bool:
    return module != "__main__" and module.partition(".")[0] in _LIBRARIES


@cache
def _source_of(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else ""
