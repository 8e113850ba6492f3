"""Orders flows by their endpoints and then by time, so that a connection is a run of them."""

import numpy as np


def by_key_and_time(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows in order of their 64-bit keys, then of time, and then as they stand."""
    if _is_sorted(times):
        return stable_order(keys)
    by_time = stable_order(times)
    return by_time[stable_order(keys[by_time])]


def stable_order(values: np.ndarray) -> np.ndarray:
    """A stable `argsort` of 64-bit numbers, several times faster if none is negative.

    NumPy sorts plain integers with vector instructions, so each row's place is put in the low
    bits of its value. Values that differ only in those bits are then put right by a second sort.
    """
    if _is_sorted(values):
        return np.arange(len(values))
    packed = values.view(np.uint64) - values.view(np.uint64).min()
    packed <<= np.uint64(64 - int(packed.max()).bit_length())
    low = np.uint64((1 << len(values).bit_length()) - 1)
    packed &= ~low
    packed |= np.arange(len(values), dtype=np.uint64)
    packed.sort()
    order = np.bitwise_and(packed, low, out=packed).view(np.int64)
    ordered = values[order]
    return order if _is_sorted(ordered) else order[np.argsort(ordered, kind="stable")]


def differs(values: np.ndarray) -> np.ndarray:
    """Where a run of equal values begins."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _is_sorted(values: np.ndarray) -> bool:
    return not (values[1:] < values[:-1]).any()
