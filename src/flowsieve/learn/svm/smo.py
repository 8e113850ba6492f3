"""Sequential minimal optimisation on a working set whose kernel values are all at hand.

Fan, Chen and Lin, "Working set selection using second order information for training support vector
machines", 2005.
"""

from typing import Any

import numpy as np

from flowsieve.learn.svm.kernels import RUN
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import (
    REGISTER_BYTES,
    accumulate,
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
MIN_CURVATURE = 1e-12
"""Keeps a step finite where two rows look the same to the kernel."""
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
    relaxation: float,
) -> tuple[int, float]:
    """Move pairs of `beta` until the gap is within `target`. Returns the steps and their gain.

    Row i has the largest residual of those that can rise; of those that can fall, j gains most:
    (rᵢ − rⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ). Each step is `relaxation` times the
    best one, from 1 to under 2. A mask of −∞ rules a row out without a branch.
    """
    size, lanes = scratch.shape[1], lane_count(gram, SPAN)
    r, diagonal, rise_mask, fall_mask = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(size):
        real = k < len(beta)
        r[k] = residual[k] if real else 0
        diagonal[k] = gram[k * size + k] if real else 0
        rise_mask[k] = 0 if real and beta[k] < high[k] else -np.inf
        fall_mask[k] = 0 if real and beta[k] > low[k] else -np.inf
    zero = repeat(0, gram, SPAN)
    i, j, step, gain = 0, 0, 0.0, 0.0
    for steps in range(max_steps):
        best, starts, start = zero - np.inf, zero, zero
        for k in range(0, size, lanes):
            change = load(gram, j * size + k, SPAN) - load(gram, i * size + k, SPAN)
            moved = fma(change, step, load(r, k, SPAN))
            store(r, k, moved)
            score = moved + load(rise_mask, k, SPAN)
            starts, best = where(score > best, start, starts), maximum(score, best)
            start = start + lanes
        i, top = _first_best(best, starts), largest(best)

        best, gap, starts, start = zero, zero, zero, zero
        for k in range(0, size, lanes):
            drop = maximum(top - load(r, k, SPAN) + load(fall_mask, k, SPAN), zero)
            curve = fma(load(gram, i * size + k, SPAN), -2, load(diagonal, k, SPAN) + diagonal[i])
            score = drop * drop / maximum(curve, MIN_CURVATURE)
            starts, best = where(score > best, start, starts), maximum(score, best)
            gap, start = maximum(drop, gap), start + lanes
        if not (largest(gap) > target and largest(best) > 0):
            return steps, gain
        j = _first_best(best, starts)

        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * gram[i * size + j]
        rise, fall = high[i] - beta[i], beta[j] - low[j]
        step = min(relaxation * (r[i] - r[j]) / max(curvature, MIN_CURVATURE), rise, fall)
        gain += step * (r[i] - r[j] - step * curvature / 2)
        beta[i] = high[i] if step == rise else beta[i] + step
        beta[j] = low[j] if step == fall else beta[j] - step
        for k in (i, j):
            rise_mask[k] = 0 if beta[k] < high[k] else -np.inf
            fall_mask[k] = 0 if beta[k] > low[k] else -np.inf
    return max_steps, gain


@kernel(allocates=False)
def subtract_rows(
    gram: np.ndarray, rows: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    """totals −= Σⱼ weights[j]·gram[rows[j]], summed a `RUN` at a time as `fill_sums` does."""
    for first in range(0, len(rows), RUN):
        some, factors = rows[first : first + RUN], weights[first : first + RUN]
        for at in range(0, len(totals), lane_count(gram, SPAN)):
            total = repeat(0, gram, SPAN)
            for j in range(len(some)):
                total = fma(load(gram, some[j] * len(totals) + at, SPAN), -factors[j], total)
            accumulate(totals, at, total)
