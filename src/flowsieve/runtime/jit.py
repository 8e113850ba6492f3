"""The one way to compile a hot loop.

Numba's private parts are used here and in `kernel_cache`, for speed alone. Where a release lacks
them, kernels run on its public interface: with the same answers, and a slower start.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

from numba import njit
from numba.core import event
from numba.extending import register_jitable

from flowsieve.runtime.fingerprint import package_fingerprint
from flowsieve.runtime.progress import announce

try:
    from numba.core.cpu import CPUTargetOptions

    from flowsieve.runtime import kernel_cache
except ImportError:
    CPUTargetOptions = kernel_cache = None  # type: ignore[assignment]

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, allocates: bool = True, **options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = True, **options: Any) -> Any:
    """Compile on first use, without the GIL, cached on disk where a folder is writable.

    With ``allocates=False`` the kernel may make no array, and so need not count references to
    them, which can halve its time. Never pass ``parallel=True``: it dies after a fork or under two
    Python threads. Split the work with `flowsieve.runtime.threads` instead.
    """
    options = {"nogil": True, "error_model": "numpy", **options}
    if not allocates:
        options |= _if_known(_nrt=False)

    def compile_lazily(python_function: Any) -> Any:
        dispatcher = njit(**options)(python_function)
        if kernel_cache and hasattr(dispatcher, "_cache"):
            dispatcher._cache = kernel_cache.KernelCache(python_function, options)
            return dispatcher
        # Numba's own cache goes by the name, and by no file but the kernel's.
        python_function.__qualname__ += f"_{package_fingerprint()}"
        with suppress(RuntimeError):  # No folder is writable.
            return njit(cache=True, **options)(python_function)
        return dispatcher

    return compile_lazily(function) if function else compile_lazily


def subroutine(function: Function) -> Function:
    """A function that allocates nothing and is inlined into kernels, which alone call it.

    It compiles sooner than a kernel of its own.
    """
    lean = _if_known(_nrt=False, no_cfunc_wrapper=True)
    return register_jitable(error_model="numpy", forceinline=True, **lean)(function)


def _if_known(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


class _Announcer(event.Listener):
    """Says when a kernel is compiled, since a first run would otherwise seem to hang."""

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if module.startswith("flowsieve."):
            part = module.removesuffix(".kernels").rpartition(".")[2].replace("_", " ")
            announce(f"Compiling the {part} kernels for this machine (first run only)")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
