"""Polars' threads do not survive a fork, and a child process that waits for them hangs for ever."""

import os
import sys
import threading

PROBE_SECONDS = 5.0
"""How long a worker may take over a one-line table before its threads count as lost."""

_imported_in = os.getpid()
_owner: int | None = None
"""The process in which Polars was last found to work."""


def require_polars() -> None:
    """Call before using Polars. Raises a RuntimeError in a forked worker where it would hang."""
    global _owner
    if _owner is None and (not _is_worker() or _polars_answers()):
        _owner = os.getpid()
    if _owner != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had used Polars, which cannot work after a "
            'fork. Start workers with multiprocessing.get_context("spawn"), or use threads.'
        )


def _is_worker() -> bool:
    processes = sys.modules.get("multiprocessing")
    return _imported_in != os.getpid() or bool(processes and processes.parent_process())


def _polars_answers() -> bool:
    """The parent may have used Polars by itself, and only trying can tell."""
    import polars as pl

    probe = threading.Thread(target=pl.read_csv, args=(b"a\n1\n",), daemon=True)
    probe.start()
    probe.join(PROBE_SECONDS)
    return not probe.is_alive()
