"""Scaled conjugate gradient (Møller 1993): conjugate directions with no line search."""

from collections.abc import Callable, Iterator

import numpy as np

from cartcore.methods.ngo.nncm.perceptron import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
"""Takes weights; returns the loss and its gradient."""

_PROBE_LENGTH = 1e-2
"""Longer than Møller's, so that the curvature survives gradients in single precision."""
_FLAT_GRADIENT = 1e-8
_LARGEST_DAMPING = 1e20


def scaled_conjugate_gradient(
    objective: Objective, start: Floats
) -> Iterator[tuple[Floats, float]]:
    """Yield the weights and their loss after each iteration, until no step lowers the loss."""
    weights = np.array(start, dtype=np.float64)
    loss, gradient = objective(weights)
    direction = -gradient
    damping, curvature, moved, steps = 1e-6, 0.0, True, 0
    while np.linalg.norm(gradient) > _FLAT_GRADIENT and damping < _LARGEST_DAMPING:
        length_squared = float(direction @ direction)
        if moved:
            probe = _PROBE_LENGTH / np.sqrt(length_squared)
            probed_gradient = objective(weights + probe * direction)[1]
            curvature = float(direction @ (probed_gradient - gradient)) / probe
        if curvature + damping * length_squared <= 0:
            damping = -2 * curvature / length_squared
        damped = curvature + damping * length_squared
        descent = -float(direction @ gradient)
        trial = weights + descent / damped * direction
        trial_loss, trial_gradient = objective(trial)

        # The fall in loss, as a share of the fall that the quadratic model promised.
        fulfilled = 2 * damped * (loss - trial_loss) / max(descent**2, 1e-300)
        moved = trial_loss < loss
        if moved:
            steps += 1
            conjugacy = float(trial_gradient @ (trial_gradient - gradient)) / descent
            direction = (conjugacy if steps % len(weights) else 0.0) * direction - trial_gradient
            weights, loss, gradient = trial, trial_loss, trial_gradient
        if fulfilled >= 0.75:
            damping = max(damping / 4, 1e-15)
        elif fulfilled < 0.25:
            damping += damped * (1 - fulfilled) / length_squared
        yield weights, loss
