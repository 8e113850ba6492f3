"""A hash of all that a kernel is compiled from: its code, and the helpers and constants it names.

Comments, docstrings, line numbers and the rest of its file do not count, so an upgrade compiles
again only the kernels that it changes.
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


def fingerprint(*values: Any) -> str:
    """The same in every process, for the same code and values."""
    return hashlib.sha256("\0".join(_describe(values, {})).encode()).hexdigest()


@cache
def package_fingerprint() -> str:
    """A short hash of every source file of flowsieve."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([file.read_bytes() for file in files])[:12]


def _describe(value: Any, seen: dict[int, str]) -> Iterator[str]:
    yield type(value).__name__
    if isinstance(value, tuple | list):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, dict):
        yield from _describe(list(value.items()), seen)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype!r} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, types.Type):
        # The name of a named tuple's type leaves out its fields.
        yield f"{value} {getattr(value, 'fields', '') if _is_tuple(value) else ''}"
        yield from _describe([type(value), *(value.types if _is_tuple(value) else ())], seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif callable(value):
        yield from _describe_callable(value, seen)
    elif type(value).__repr__ is not object.__repr__:  # That one shows an address.
        yield repr(value)


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple)


def _describe_callable(value: Any, seen: dict[int, str]) -> Iterator[str]:
    module = getattr(value, "__module__", None) or "builtins"
    name = f"{module}.{getattr(value, '__qualname__', getattr(value, '__name__', ''))}"
    yield name
    if _is_library(module) or id(value) in seen:
        return
    seen[id(value)] = name
    if is_jitted(value):
        yield from _describe(value.targetoptions, seen)
        yield from _describe_function(value.py_func, seen)
    elif isinstance(value, FunctionType):
        yield from _describe_function(value, seen)
    elif hasattr(value, "__wrapped__"):  # An intrinsic.
        yield from _describe_function(value.__wrapped__, seen)
    elif isinstance(value, type) and issubclass(value, Enum):
        yield repr(list(value))
    elif hasattr(value, "_fields"):
        yield from _describe([value._fields, value._field_defaults], seen)
    else:
        # The operators of a Numba type are registered beside it, and no kernel names them.
        yield _source_of(module)


def _describe_function(function: Any, seen: dict[int, str]) -> Iterator[str]:
    names: dict[str, None] = {}
    for code in _nested(function.__code__):
        constants = (each for each in code.co_consts if not isinstance(each, CodeType))
        used = [None if each is function.__doc__ else each for each in constants]
        yield code.co_code.hex()
        yield from _describe([code.co_names, code.co_varnames, used], seen)
        names |= dict.fromkeys(code.co_names)
    scopes = [function.__globals__]
    for scope in scopes:  # It grows: a helper may be named as `module.helper`.
        for value in (scope[name] for name in names if name in scope):
            yield from _describe(value, seen)
            is_ours = isinstance(value, ModuleType) and not _is_library(value.__name__)
            if is_ours and not any(vars(value) is other for other in scopes):
                scopes.append(vars(value))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe([closure, function.__defaults__, function.__kwdefaults__], seen)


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
