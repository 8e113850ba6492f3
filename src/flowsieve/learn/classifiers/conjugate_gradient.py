"""Møller's scaled conjugate gradient: conjugate directions with no line search.

M. F. Møller, "A scaled conjugate gradient algorithm for fast supervised learning", Neural
Networks 6(4), 1993.
"""

from collections.abc import Callable, Iterator

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a point to the error there and its gradient."""

SMALLEST_GRADIENT = 1e-6
DAMPING_RANGE = (1e-15, 1e15)


def minimise(
    objective: Objective, point: np.ndarray, probe: float = 1e-4
) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """Yield (point, error, gradient) at the start and after each step that lowers the error.

    The curvature along a direction p comes from the gradient at a distance `probe` along it, and
    a damping λ keeps it positive:

        δ = pᵀ(E'(w + σp) − E'(w)) / σ + λ‖p‖²,    σ = probe / ‖p‖,    step = −pᵀE'(w) / δ

    λ falls when the error drops as that parabola predicted, and rises when it does not. The descent
    ends when the gradient vanishes or no step is short enough to help.
    """
    error, gradient = objective(point)
    yield point, error, gradient
    direction, damping, steps = -gradient, 1e-6, 0
    while np.linalg.norm(gradient) > SMALLEST_GRADIENT:
        length2, slope = direction @ direction, -(direction @ gradient)
        sigma = probe / np.sqrt(length2)
        curvature = direction @ (objective(point + sigma * direction)[1] - gradient) / sigma
        if curvature + damping * length2 <= 0:
            damping = -2 * curvature / length2

        agreement = 0.0
        while not agreement > 0:
            if not damping < DAMPING_RANGE[1]:
                return
            delta = curvature + damping * length2
            moved = point + slope / delta * direction
            new_error, new_gradient = objective(moved)
            agreement = 2 * delta * (error - new_error) / slope**2
            if agreement >= 0.75:
                damping = max(damping / 4, DAMPING_RANGE[0])
            elif not agreement >= 0.25:
                damping += delta * (1 - agreement) / length2

        steps += 1
        direction = new_gradient @ (new_gradient - gradient) / slope * direction - new_gradient
        if steps % len(point) == 0 or direction @ new_gradient >= 0:
            direction = -new_gradient
        point, error, gradient = moved, new_error, new_gradient
        yield point, error, gradient
