"""Settings of the memory allocators, for a process that is ours alone."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
"""From glibc's malloc.h."""


def reuse_freed_memory() -> None:
    """Keep one batch's memory for the next, where a fresh page costs more than the work on it.

    Threads share their free memory, so the peak does not rise. Call it before Polars is imported.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:5000,oversize_threshold:0")
    if platform.libc_ver()[0] == "glibc":
        settings = {_ARENA_MAX: 1, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 256 << 20}
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)
