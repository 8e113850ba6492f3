"""A thread pool for kernels that release the GIL. It survives forks and nested use."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class _Current(threading.local):
    failures: list[BaseException] | None = None
    """What has gone wrong in the map that this thread is working for; None outside any."""


_current = _Current()


def limit_threads(count: int) -> None:
    """Limit this process. Polars and BLAS obey only if they have not been imported yet."""
    for name in (
        "FLOWSIEVE_THREADS",
        "POLARS_MAX_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
    ):
        os.environ[name] = str(count)


def thread_count() -> int:
    """How many threads the caller may use: one when it is already on the pool."""
    if _current.failures is not None:
        return 1
    # joblib and Dask set OMP_NUM_THREADS in their workers, to keep them from crowding each other.
    for name in ("FLOWSIEVE_THREADS", "OMP_NUM_THREADS"):
        if (limit := os.environ.get(name, "")).isdigit():
            return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "flowsieve")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def stop_if_cancelled() -> None:
    """Raise if another item of the map that this thread works for has failed."""
    if _current.failures:
        raise CancelledError


def map_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """``[work(item) for item in items]``, spread over the caller's thread and the pool's.

    After an error or Ctrl-C no further item starts, and those under way end at their next call
    of this function or of `stop_if_cancelled`.
    """
    stop_if_cancelled()
    items = list(items)
    if len(items) < 2 or (threads := thread_count()) == 1:
        return [work(item) for item in items]
    answers: list[Any] = [None] * len(items)
    places = iter(range(len(items)))
    failures: list[BaseException] = []

    def take_turns() -> None:
        _current.failures = failures
        try:
            while not failures and (place := next(places, None)) is not None:
                answers[place] = work(items[place])
        except BaseException as error:
            failures.append(error)
        finally:
            _current.failures = None

    try:
        helpers = [_pool(threads - 1).submit(take_turns) for _ in items[1:threads]]
        take_turns()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException as error:
        failures.append(error)
        raise
    if failures:
        raise failures[0]
    return answers


def map_blocks(work: Callable[[int, int], Answer], rows: int, block: int) -> list[Answer]:
    """Call ``work(start, stop)`` on each block of rows.

    The cuts do not depend on the thread count, so neither do sums over the answers.
    """
    return map_threads(lambda span: work(*span), pairwise([*range(0, rows, block), rows]))
