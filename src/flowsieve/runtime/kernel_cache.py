"""Machine code on disk, in place of Numba's own cache.

That one misses a change to a helper or a constant in another file, fails on a damaged file, and
imports the whole compiler to load anything. Here a file holds one kernel for one list of argument
types, after a checksum of both the code and all that it was compiled from. A file that does not
match is compiled again.
"""

import hashlib
import pickle
import re
import sys
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from flowsieve.runtime.files import write_whole
from flowsieve.runtime.fingerprint import fingerprint

QUICK_START_UNTIL = (0, 68)
"""The last Numba in which cached code is known to need no symbols but those of `_prepare`."""
CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache:
    """What a Numba dispatcher asks of its cache. Any failure costs only a compilation."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @cached_property
    def cache_path(self) -> str | None:
        """The folder that Numba would use, or None if none is writable."""
        with suppress(RuntimeError):
            return numba.njit(cache=True)(self._function).stats.cache_path
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            content = self._file(signature, context).read_bytes()
            checksum, code = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
            if checksum == self._checksum(code):
                _prepare(context)
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if compiled.lifted or compiled.library.has_dynamic_globals:
                return  # It holds addresses of this process.
            code = dumps(compiled._reduce())
            with write_whole(self._file(signature, compiled.target_context)) as file:
                file.write(self._checksum(code) + code)

    def flush(self) -> None:
        """Nothing is kept that could be stale."""

    def _file(self, signature: Any, context: Any) -> Path:
        if self.cache_path is None:
            raise PermissionError("no folder can hold the cache")
        function, processor = self._function, context.codegen().magic_tuple()
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        arguments = tuple(getattr(signature, "args", signature))
        variant = fingerprint(arguments, closure, self._options, processor, sys.version_info[:2])
        name = re.sub("[<>]", "", f"{Path(function.__code__.co_filename).stem}.{function.__name__}")
        return Path(self.cache_path, f"{name}-{variant[:16]}.kernel")

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._sources.encode() + code).digest()

    @cached_property
    def _sources(self) -> str:
        """Taken at first use, when the kernel's module has defined all that it names."""
        return fingerprint(self._function, [each.__version__ for each in (numba, llvmlite, np)])


def _prepare(context: Any) -> None:
    """Register the symbols that cached code calls. A refresh imports the compiler, and SciPy."""
    if numba.version_info.short > QUICK_START_UNTIL:
        context.refresh()
    else:
        import_module("numba.cpython.hashing")
        rtsys.initialize(context)
