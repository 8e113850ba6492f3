"""Sequential minimal optimisation on a working set whose kernel values are all at hand.

Fan, Chen and Lin, "Working set selection using second order information for training support vector
machines", 2005.
"""

from typing import Any

import numpy as np

from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    REGISTER_BYTES,
    fma,
    lane_count,
    lane_numbers,
    largest,
    load,
    maximum,
    repeat,
    store,
    where,
)

SPAN = 2 * REGISTER_BYTES
FLAT = 1e-12
"""The least curvature, which keeps a step finite where two rows look the same to the kernel."""
SCRATCH_LINES = 4


@kernel(allocates=False)
def _first_best(best: Any, starts: Any) -> int:
    """The lowest place at which any lane saw the largest value."""
    places = 0 - (starts + lane_numbers(starts))
    return int(-largest(where(largest(best) > best, -np.inf, places)))


@kernel(allocates=False)
def optimise_pairs(
    gram: np.ndarray,
    scratch: np.ndarray,
    residual: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    target: float,
    max_steps: int,
) -> tuple[int, float]:
    """Move pairs of `beta` until the gap is within `target`. Returns the steps and their gain.

    Row i has the largest residual of those that can rise; of those that can fall, j gains most:
    (rᵢ − rⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ). A bar of −∞ rules a row out without a branch.
    """
    size, lanes = scratch.shape[1], lane_count(gram, SPAN)
    r, diagonal, rise_bar, fall_bar = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(size):
        real = k < len(beta)
        r[k] = residual[k] if real else 0
        diagonal[k] = gram[k * size + k] if real else 0
        rise_bar[k] = 0 if real and beta[k] < high[k] else -np.inf
        fall_bar[k] = 0 if real and beta[k] > low[k] else -np.inf
    zero = repeat(0, gram, SPAN)
    i, j, step, gain = 0, 0, 0.0, 0.0
    for steps in range(max_steps):
        best, starts, start = zero - np.inf, zero, zero
        for k in range(0, size, lanes):
            change = load(gram, j * size + k, SPAN) - load(gram, i * size + k, SPAN)
            moved = fma(change, step, load(r, k, SPAN))
            store(r, k, moved)
            score = moved + load(rise_bar, k, SPAN)
            starts, best = where(score > best, start, starts), maximum(score, best)
            start = start + lanes
        i, top = _first_best(best, starts), largest(best)

        best, gap, starts, start = zero, zero, zero, zero
        for k in range(0, size, lanes):
            drop = maximum(top - load(r, k, SPAN) + load(fall_bar, k, SPAN), zero)
            curve = fma(load(gram, i * size + k, SPAN), -2, load(diagonal, k, SPAN) + diagonal[i])
            score = drop * drop / maximum(curve, FLAT)
            starts, best = where(score > best, start, starts), maximum(score, best)
            gap, start = maximum(drop, gap), start + lanes
        if not (largest(gap) > target and largest(best) > 0):
            return steps, gain
        j = _first_best(best, starts)

        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * gram[i * size + j]
        rise, fall = high[i] - beta[i], beta[j] - low[j]
        step = min((r[i] - r[j]) / max(curvature, FLAT), rise, fall)
        gain += step * (r[i] - r[j] - step * curvature / 2)
        beta[i] = high[i] if step == rise else beta[i] + step
        beta[j] = low[j] if step == fall else beta[j] - step
        for k in (i, j):
            rise_bar[k] = 0 if beta[k] < high[k] else -np.inf
            fall_bar[k] = 0 if beta[k] > low[k] else -np.inf
    return max_steps, gain
