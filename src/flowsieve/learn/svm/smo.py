"""Sequential minimal optimisation on a working set whose kernel values fit in memory.

Fan, Chen and Lin, "Working set selection using second order information for training support vector
machines", 2005.
"""

from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.svm.kernels import Panel, fill_row
from flowsieve.learn.svm.sources import TILE
from flowsieve.learn.svm.space import Rows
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
SCRATCH_LINES = 3


class Gram(NamedTuple):
    """The kernel values among the `chosen` of some `rows`, each line computed when first used."""

    lines: np.ndarray
    slots: np.ndarray
    """Which line belongs to each chosen row, or −1."""
    diagonal: np.ndarray
    chosen: np.ndarray
    rows: Rows
    terms: Any
    panel: Panel
    """Holds the chosen rows, unless every line is there already."""


@kernel(allocates=False, forceinline=True)
def _line(gram: Gram, row: int, used: int) -> tuple[int, int]:
    """Where a row's line starts, and how many lines are `used` once it is there."""
    if gram.slots[row] < 0:
        fill_row(gram.rows, gram.chosen[row], gram.terms, gram.panel, gram.lines[used])
        gram.slots[row], used = used, used + 1
    return gram.slots[row] * gram.lines.shape[1], used


@kernel(allocates=False)
def _first_best(best: Any, starts: Any) -> int:
    """The lowest place at which any lane saw the largest value."""
    places = 0 - (starts + lane_numbers(starts))
    return int(-largest(where(largest(best) > best, -np.inf, places)))


@kernel(allocates=False)
def optimise_pairs(
    gram: Gram,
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
    lines, diagonal = gram.lines, gram.diagonal
    size, lanes = scratch.shape[1], lane_count(lines, SPAN)
    r, rise_mask, fall_mask = scratch[0], scratch[1], scratch[2]
    for k in range(size):
        real = k < len(beta)
        r[k] = residual[k] if real else 0
        rise_mask[k] = 0 if real and beta[k] < high[k] else -np.inf
        fall_mask[k] = 0 if real and beta[k] > low[k] else -np.inf
    zero = repeat(0, lines, SPAN)
    line_i, used = _line(gram, 0, 0)
    line_j, step, gain = line_i, 0.0, 0.0
    for steps in range(max_steps):
        best, starts, start = zero - np.inf, zero, zero
        for k in range(0, size, lanes):
            change = load(lines, line_j + k, SPAN) - load(lines, line_i + k, SPAN)
            moved = fma(change, step, load(r, k, SPAN))
            store(r, k, moved)
            score = moved + load(rise_mask, k, SPAN)
            starts, best = where(score > best, start, starts), maximum(score, best)
            start = start + lanes
        i, top = _first_best(best, starts), largest(best)
        line_i, used = _line(gram, i, used)

        best, gap, starts, start = zero, zero, zero, zero
        for k in range(0, size, lanes):
            drop = maximum(top - load(r, k, SPAN) + load(fall_mask, k, SPAN), zero)
            curve = fma(load(lines, line_i + k, SPAN), -2, load(diagonal, k, SPAN) + diagonal[i])
            score = drop * drop / maximum(curve, MIN_CURVATURE)
            starts, best = where(score > best, start, starts), maximum(score, best)
            gap, start = maximum(drop, gap), start + lanes
        if not (largest(gap) > target and largest(best) > 0):
            return steps, gain
        j = _first_best(best, starts)
        line_j, used = _line(gram, j, used)

        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * lines[gram.slots[i], j]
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
    """totals −= Σⱼ weights[j]·gram[rows[j]], summed a `TILE` at a time as `fill_sums` does."""
    for first in range(0, len(rows), TILE):
        some, factors = rows[first : first + TILE], weights[first : first + TILE]
        for at in range(0, len(totals), lane_count(gram, SPAN)):
            total = repeat(0, gram, SPAN)
            for j in range(len(some)):
                total = fma(load(gram, some[j] * len(totals) + at, SPAN), -factors[j], total)
            accumulate(totals, at, total)
