"""Tests that tell a table's bookkeeping (times, counters, ids, ports) from its measurements.

Each looks only at numbers, all finite, and costs at most a sort. `ordered` is a column in
ascending order, and `distinct` its different values, ascending too. Measurements thin out toward
their largest values and repeat by chance; bookkeeping does neither.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

ENOUGH_ROWS = 20
"""With fewer, a measurement can look like a counter or a label by chance."""
MANY_VALUES = 100
"""Different values needed to judge a column by the shape of its distribution."""
STEADY = 0.9
"""The share of its moves that a clock or counter makes one way. A measurement's is a half."""
SAME_STEP = 0.6
"""The share of rows on which a counter adds its step, if it restarts after as few as three."""
LAGS = (4, 16, 128)
"""Rows apart at which a clock still rises, although flows are logged as they end."""
EPOCH_SECONDS = (6.3e8, 2.2e9)
"""The years 1990 to 2039."""
FIRST_DAY = 1990_01_01
"""The least number that can be a date, in any spelling."""
LONGEST_CAPTURE = 3.2e8
"""Ten years, in seconds. TCP sequence numbers and byte counts of that size spread far wider."""
LAST_PORT = 65_535
PRIVATE_ADDRESSES = ((0x0A000000, 0x0AFFFFFF), (0xAC100000, 0xAC1FFFFF), (0xC0A80000, 0xC0A8FFFF))


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def quantiles(ordered: np.ndarray, *shares: float) -> np.ndarray:
    return ordered[np.rint(np.array(shares) * (len(ordered) - 1)).astype(int)]


def has_tail(ordered: np.ndarray) -> bool:
    """Whether values lie ever further apart toward the top, as in a bell curve or a power law."""
    edges = (np.array([0.5, 0.8, 0.95, 0.99]) * (len(ordered) - 1)).astype(int)
    if edges[-1] == edges[-2]:
        return False
    parts = np.split(np.diff(ordered[edges[0] : edges[-1] + 1]), edges[1:-1] - edges[0])
    # The median passes over a capture's pauses, but says nothing where values are tied.
    average: Callable[[np.ndarray], Any] = (
        _middle if np.count_nonzero(parts[0]) > 0.9 * len(parts[0]) else np.mean
    )
    middle, upper, top = (float(average(part)) for part in parts)
    return bool(top > 1.5 * upper and upper >= 1.3 * middle)  # A bell curve has 3.1 and 1.9.


def is_bell(ordered: np.ndarray) -> bool:
    return has_tail(ordered) and has_tail(-ordered[::-1])


def rests_at_a_bound(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether the least or the greatest value is far commoner than a clock would make it."""
    lowest, below_top = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1])
    return bool(max(lowest, len(ordered) - below_top) / len(ordered) > max(0.1, 3 / len(distinct)))


def is_date(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Seconds to nanoseconds since 1970, or 20240419. Zero and below stand for no time."""
    if len(distinct) < 2 or distinct[-1] < FIRST_DAY:
        return False
    times = ordered[np.searchsorted(ordered, 0, "right") :]
    if len(distinct) < (2 if len(times) == len(ordered) else ENOUGH_ROWS) or len(times) < 2:
        return False
    low, high = quantiles(times, 0.01, 0.99)
    for clock in (1, 1e6):  # Without HHMMSS, and with it.
        if low >= FIRST_DAY * clock and high < 2040_00_00 * clock:
            days = times // clock
            return is_whole(times) and bool(((days % 100 <= 31) & (days % 10_000 <= 12_31)).all())
    for unit in (1, 1e3, 1e6, 1e9):
        if EPOCH_SECONDS[0] <= low / unit and high / unit <= EPOCH_SECONDS[1]:
            # Sizes of memory and speeds of links are round numbers.
            is_round = any((times % (size * unit) == 0).all() for size in (1024, 1e6))
            return (high - low) / unit <= LONGEST_CAPTURE and not is_round and not is_bell(times)
    return False


def is_distant_clock(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """A narrow band far from zero: a spreadsheet's days, Julian dates, Windows ticks."""
    low, high = quantiles(ordered, 0.01, 0.99)
    if len(distinct) < MANY_VALUES or low < 1e4 or high - low > 0.05 * low:
        return False
    if is_whole(distinct) and (low < 1e7 or _middle(np.diff(distinct)) == 1):
        return False
    return not is_bell(ordered)


def counts_up(values: np.ndarray, ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether values in this order run one way, but for restarts and a little disorder.

    A measurement that the file is sorted by does too, and is told by its tail. A count over a
    sliding window does while the window fills, and is told by resting at a bound.
    """
    with np.errstate(over="ignore"):
        steps = values[1:] - values[:-1]
    moves, along = _moves(steps)
    if moves < 4:
        return False
    if along >= SAME_STEP * moves:
        same = usual_step_count(steps)
        if same >= SAME_STEP * len(steps):
            return True
        if rests_at_a_bound(ordered, distinct):
            return False
        is_steady = along >= STEADY * moves and moves >= ENOUGH_ROWS - 1
        if is_steady or same >= 0.8 * moves:
            return moves - along > ENOUGH_ROWS or not _has_long_tail(ordered, distinct)
    for lag in LAGS:
        if len(values) >= ENOUGH_ROWS * lag and len(distinct) >= len(values) / 10:
            moves, along = _moves(values[lag:] - values[:-lag])
            if along >= STEADY * moves > len(values) / 2:
                return not _has_long_tail(ordered, distinct)
    return False


def usual_step_count(steps: np.ndarray) -> int:
    """How many steps equal the median of those that are not zero."""
    moves = steps[steps != 0]
    usual = _middle(moves)
    return int(np.count_nonzero(np.abs(moves - usual) <= 1e-6 * abs(usual)))


def is_shuffled_counter(values: np.ndarray) -> bool:
    """In any order, a counter that restarts has no value more often than the one before it.

    `values` must be a whole column of whole numbers: sampling noise would hide the pattern.
    """
    counts = np.bincount((values - values.min()).astype(np.int64))
    if len(counts) < ENOUGH_ROWS or (np.diff(counts) > 0).any():
        return False
    # A falling distribution can do so too, but not with equal counts side by side.
    return int(np.count_nonzero(np.diff(counts) == 0)) >= ENOUGH_ROWS / 2


def is_id(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Values packed too closely never to repeat by chance, or huge and evenly spread."""
    repeats = len(ordered) - len(distinct)
    if repeats > 0.02 * len(ordered):
        return False
    gaps = np.diff(distinct)
    if not is_whole(distinct):
        return usual_step_count(gaps) >= SAME_STEP * len(gaps)
    if len(distinct) >= MANY_VALUES and np.median(np.abs(distinct)) >= 5e8:
        return not (_has_long_tail(ordered, distinct) or is_bell(ordered))
    # Random values with a median gap of g units repeat on about 0.35 / g of the rows.
    unit = np.gcd.reduce(np.minimum(gaps, 2**62).astype(np.int64))
    return bool(0.35 * len(ordered) * unit / np.median(gaps) >= 6 + 8 * repeats)


def is_source_port(ordered: np.ndarray, distinct: np.ndarray, follows_address: bool) -> bool:
    """Many 16-bit values that fill an ephemeral range and, unlike a register, shun the lowest."""
    if len(distinct) < max(MANY_VALUES, len(ordered) / 10) or distinct[0] < 0:
        return False
    if distinct[-1] > LAST_PORT or not is_whole(distinct):
        return False
    high = distinct[distinct >= 1024]
    if len(high) < MANY_VALUES or is_bell(high):
        return False
    low, counts = np.unique(ordered[ordered < 1024], return_counts=True)
    strays = np.count_nonzero(counts <= 2 * len(ordered) / len(distinct))  # Services recur.
    is_clear_below = strays <= 0.004 * len(distinct) and len(low) < MANY_VALUES
    reaches_top = high[-1] >= 60_000 and np.median(high) > 16_000
    if follows_address and reaches_top:
        return True
    return bool(is_clear_below) and (
        reaches_top or high[0] >= 32_768 or not (high[0] > 1100 or has_tail(high))
    )


def is_address(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """IPv4 addresses written as integers, most of them in one private range."""
    if len(distinct) < 2 or distinct[-1] >= 2**32 or distinct[-1] < PRIVATE_ADDRESSES[0][0]:
        return False
    inside = np.diff(np.searchsorted(ordered, PRIVATE_ADDRESSES)).max()
    return inside > len(ordered) / 2 and is_whole(distinct) and not is_bell(ordered)


def _has_long_tail(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """A tail that thins out to its very end, as a capture that ends quietly does not."""
    if len(distinct) < len(ordered) / 5:  # Tied values thin out in number, not in spacing.
        top = max(2, len(distinct) // 10)
        return bool(np.mean(ordered >= distinct[-top]) < 0.2 * top / len(distinct))
    shares = (0.8, 0.95, 0.99, 1)
    gaps = np.diff(quantiles(ordered, *shares)) / np.diff(shares)
    return has_tail(ordered) and bool((gaps[1:] > 2 * gaps[:-1]).all())


def _middle(values: np.ndarray) -> float:
    """The median, at a fraction of `np.median`'s cost for short arrays."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _moves(steps: np.ndarray) -> tuple[int, int]:
    """How many steps are not zero, and how many of those go the commoner way."""
    up, down = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    return up + down, max(up, down)
