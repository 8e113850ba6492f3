"""Normal traffic as a few hundred centres: k-means, with a scale per centre and feature.

Numbers are expected on a scale of about 0 to 1, and categories as codes.
"""

import numpy as np

from flowsieve.learn.novelty.centres import Centres

CENTRES = 256
"""Scoring takes time in proportion, at worst."""
MAX_ROWS = 40_000
"""The most that centres are fitted on: about 150 each."""
SEEDING_ROWS = 10_000
"""Of those, the most that k-means++ draws from. It passes over them once per centre."""
REFINEMENTS = 2
"""Rounds of k-means. More would only pull centres away from the rare kinds of row."""
PRIOR_ROWS = 10
"""A centre with few rows borrows this many rows' worth of the average centre's variance."""
CATEGORY_SCALE = 0.15
"""A category that differs adds 1 / 0.15**2, about 44, to a distance."""
DEVIATION_SHARE, LEAST_SCALE = 0.45, 0.015
"""A number's scale is at least this share of its standard deviation, plus this much."""


def base_scale(rows: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """The least scale that a centre has in each feature. A constant one is the most sensitive."""
    deviation = rows.std(axis=0, dtype=float)
    return np.where(categorical, CATEGORY_SCALE, DEVIATION_SHARE * deviation + LEAST_SCALE)


def evenly_scaled(points: np.ndarray, scale: np.ndarray, categorical: np.ndarray) -> Centres:
    weights = np.broadcast_to(1 / scale, points.shape)
    return Centres(points, weights, categorical, np.ones(len(scale)))


def fit_profile(
    matrix: np.ndarray,
    categorical: np.ndarray,
    emphasis: np.ndarray | float = 1.0,
    count: int = CENTRES,
    seed: int = 0,
) -> Centres:
    """Up to `count` centres, the most populous first. `emphasis` multiplies a feature's weight."""
    random = np.random.default_rng(seed)
    rows = matrix[random.permutation(len(matrix))[:MAX_ROWS]]
    base = base_scale(rows, categorical)
    points = _seeds(evenly_scaled(rows[:SEEDING_ROWS], base / emphasis, categorical), count, random)
    for _ in range(REFINEMENTS):
        owner = evenly_scaled(points, base / emphasis, categorical).nearest(rows)
        sizes, sums = _totals(rows, owner, len(points))
        points = np.where(categorical | (sizes == 0), points, sums / np.maximum(sizes, 1))
    gaps = np.where(categorical, rows != points[owner], (rows - points[owner]) ** 2)
    sizes, sums = _totals(gaps, owner, len(points))
    variance = (sums + PRIOR_ROWS * gaps.mean(axis=0)) / (sizes + PRIOR_ROWS)
    weights = emphasis / np.sqrt(variance + base**2)
    order = np.argsort(-sizes[:, 0], kind="stable")
    points, weights = (each[order].astype(np.float32) for each in (points, weights))
    return Centres(points, weights, categorical, np.ones(len(base)))


def _totals(values: np.ndarray, owner: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each centre, how many rows it owns and the sums of their values."""
    sums = [np.bincount(owner, column, count) for column in values.T]
    return np.bincount(owner, minlength=count)[:, None], np.column_stack(sums)


def _seeds(rows: Centres, count: int, random: np.random.Generator) -> np.ndarray:
    """k-means++: each new centre is a row, drawn in proportion to its distance from the others."""
    chosen, least = [0], np.full(len(rows.points), np.inf)
    while len(chosen) < count:
        latest = rows.measure(rows.points[chosen[-1:]], lambda distances, _: distances)
        running = np.minimum(least, latest[0], out=least).cumsum()
        if running[-1] == 0:
            break
        chosen.append(int(running.searchsorted(random.random() * running[-1], side="right")))
    return rows.points[chosen]
