"""The measurements that statistics are made of, each kept up to date as its window slides.

Each is called with the first new row and, for every new row, its window's first row and the clock.
A window's far edge moves back when the clock does. A new tally catches up from `left`, so none
needs saving. All sums are of integers, so none drifts.
"""

from collections.abc import Callable

import numpy as np

from flowsieve.features.windows.history import ALONE
from flowsieve.features.windows.keys import BLOCK, Key
from flowsieve.runtime.jit import kernel

Tally = Callable[[int, np.ndarray, np.ndarray], np.ndarray]

FEWEST_STARTS, MOST_STARTS = 5, 8
"""Regularity is judged from the latest starts, and is 0 while there are too few."""


def total(key: Key, flags: np.ndarray, left: int) -> Tally:
    """How many of the key's rows in the window have the flag set."""
    sums, edges = np.zeros(len(key.ids) + 1, np.int32), np.array([left, left])
    return _tally(_slide_total, key.ids, flags, sums, edges)


def distinct(key: Key, finer: Key, left: int) -> Tally:
    """How many different `finer` keys there are among the key's rows in the window."""
    kinds, copies = np.zeros((2, len(key.ids) + 1), np.int32)
    return _tally(_slide_distinct, key.ids, finer.ids, kinds, copies, np.array([left, left]))


def latest_total(key: Key, finer: Key, flags: np.ndarray, depth: int) -> Tally:
    """How many of the key's `depth` latest earlier rows have this `finer` key and the flag set."""
    return _tally(_walk_total, key.previous, finer.ids, flags, depth)


def regularity(key: Key, starts: np.ndarray) -> Tally:
    return _tally(_walk_regularity, key.previous, starts)


def _tally(measure: Callable[..., None], *state: object) -> Tally:
    def tally(start: int, first: np.ndarray, now: np.ndarray) -> np.ndarray:
        values = np.empty(len(first), np.float32)
        measure(start, first, now, values, *state)
        return values

    return tally


@kernel
def _slide_total(
    start: int,
    first: np.ndarray,
    now: np.ndarray,
    values: np.ndarray,
    ids: np.ndarray,
    flags: np.ndarray,
    sums: np.ndarray,
    edges: np.ndarray,
) -> None:
    left, stop = edges[0], start + len(first)
    for row in range(edges[1], stop):
        sums[np.uint32(ids[row])] += flags[row]
        if row >= start:
            begin = first[row - start]
            while left < begin:
                sums[np.uint32(ids[left])] -= flags[left]
                left += 1
            while left > begin != ALONE:
                left -= 1
                sums[np.uint32(ids[left])] += flags[left]
            values[row - start] = flags[row] if begin == ALONE else sums[np.uint32(ids[row])]
    edges[0], edges[1] = left, stop


@kernel
def _slide_distinct(
    start: int,
    first: np.ndarray,
    now: np.ndarray,
    values: np.ndarray,
    ids: np.ndarray,
    finer: np.ndarray,
    kinds: np.ndarray,
    copies: np.ndarray,
    edges: np.ndarray,
) -> None:
    left, stop = edges[0], start + len(first)
    for row in range(edges[1], stop):
        kinds[np.uint32(ids[row])] += copies[np.uint32(finer[row])] == 0
        copies[np.uint32(finer[row])] += 1
        if row >= start:
            begin = first[row - start]
            while left < begin:
                copies[np.uint32(finer[left])] -= 1
                kinds[np.uint32(ids[left])] -= copies[np.uint32(finer[left])] == 0
                left += 1
            while left > begin != ALONE:
                left -= 1
                kinds[np.uint32(ids[left])] += copies[np.uint32(finer[left])] == 0
                copies[np.uint32(finer[left])] += 1
            values[row - start] = 1 if begin == ALONE else kinds[np.uint32(ids[row])]
    edges[0], edges[1] = left, stop


@kernel
def _walk_total(
    start: int,
    first: np.ndarray,
    now: np.ndarray,
    values: np.ndarray,
    previous: np.ndarray,
    finer: np.ndarray,
    flags: np.ndarray,
    depth: int,
) -> None:
    for new in range(len(first)):
        row = start + new
        begin = row if first[new] == ALONE else first[new]
        earlier, seen, found = previous[row], 0, 0
        while earlier >= begin and seen < depth:
            found += finer[earlier] == finer[row] and flags[earlier] != 0
            earlier, seen = previous[earlier], seen + 1
        values[new] = found


@kernel
def _walk_regularity(
    start: int,
    first: np.ndarray,
    now: np.ndarray,
    values: np.ndarray,
    previous: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Gathers each row's latest starts, a step back at a time for a whole block of rows."""
    times, rows = np.empty((BLOCK, MOST_STARTS)), np.empty(BLOCK, np.int64)
    for block in range(0, len(first), BLOCK):
        size = min(BLOCK, len(first) - block)
        for at in range(size):
            rows[at] = start + block + at
        for step in range(MOST_STARTS):
            for at in range(size):
                own, begin = start + block + at, first[block + at]
                is_held = rows[at] >= (own if begin == ALONE else begin)
                row = np.uint32(rows[at] if is_held else own)
                time, earlier = starts[row], previous[row]
                times[at, step] = time if is_held else np.nan
                rows[at] = earlier if is_held else -1
        for at in range(size):
            values[block + at] = _regularity(times, at, now[block + at])


@kernel(inline="always")
def _regularity(times: np.ndarray, at: int, now: float) -> float:
    """max(0, 1 − Σ|gap − mean gap| / Σ gap), over the gaps between the sorted `times[at]`."""
    count = 0
    for step in range(MOST_STARTS):
        time, place = times[at, step], count
        if time <= now:  # A start in the future was wild.
            while place and times[at, place - 1] < time:
                times[at, place] = times[at, place - 1]
                place -= 1
            times[at, place], count = time, count + 1
    if count < FEWEST_STARTS:
        return 0.0
    length = times[at, 0] - times[at, count - 1]
    mean, scatter = length / (count - 1), 0.0
    for place in range(1, count):
        scatter += abs(times[at, place - 1] - times[at, place] - mean)
    return 1 - scatter / length if scatter < length else 0.0
