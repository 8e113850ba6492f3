"""Moved to `flowsieve.runtime.simd`."""

from flowsieve.runtime.simd import *  # noqa: F403
