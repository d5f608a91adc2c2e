"""The seven training algorithms that the thesis compares on NNCM's network (section 4.5.3).

Each takes a problem and starting weights, and calls `watch` after every iteration until that
raises `StopIteration` or no step lowers the error.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy import optimize

from cartcore.methods.ngo.nncm.perceptron import Floats, forward, loss_and_gradient, unpack
from cartcore.methods.ngo.nncm.scg import scaled_conjugate_gradient

Watch = Callable[[Floats, float], None]
Direction = Callable[[Floats, Floats, Floats, Floats], Floats]
"""From the gradient, the one before it, the last direction and the last step."""

MOST_ITERATIONS = 500
_POWELL_RESTART = 0.2
_FIRST_DAMPING, _LARGEST_DAMPING = 1e-3, 1e10


@dataclass(frozen=True, eq=False)
class Problem:
    patches: Floats
    targets: Floats

    def loss_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        return loss_and_gradient(weights, self.patches, self.targets)

    def errors(self, weights: Floats) -> Floats:
        return forward(weights, self.patches)[1] - self.targets

    def loss(self, weights: Floats) -> float:
        return float(np.mean(self.errors(weights) ** 2))

    def jacobian(self, weights: Floats) -> Floats:
        """Shape (patches, weights): how each output changes with each weight."""
        hidden, outputs = forward(weights, self.patches)
        slopes = (outputs * (1 - outputs))[:, None]
        inner = slopes * hidden * (1 - hidden) * unpack(weights).output_weights
        by_input = (self.patches[:, :, None] * inner[:, None, :]).reshape(len(inner), -1)
        return np.hstack([by_input, inner, slopes * hidden, slopes])


Trainer = Callable[[Problem, Floats, Watch], None]


def _with_scipy(problem: Problem, start: Floats, watch: Watch, method: str, **options: int) -> None:
    def report(intermediate_result: optimize.OptimizeResult) -> None:  # SciPy looks for this name
        watch(intermediate_result.x, intermediate_result.fun)

    optimize.minimize(
        problem.loss_and_gradient,
        start,
        jac=True,
        method=method,
        tol=0,
        callback=report,
        options=options,
    )


def _with_line_search(
    problem: Problem, weights: Floats, watch: Watch, turn: Direction, curvature: float
) -> None:
    """Search along each direction with SciPy's Wolfe search, and restart downhill if it fails."""
    # The search asks for the loss and the gradient apart, and one pass gives both.
    latest = lru_cache(1)(lambda packed: problem.loss_and_gradient(np.frombuffer(packed)))
    loss, gradient = latest(weights.tobytes())
    direction, restarted = -gradient, True
    while gradient.any():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            length = optimize.line_search(
                lambda trial: latest(trial.tobytes())[0],
                lambda trial: latest(trial.tobytes())[1],
                weights,
                direction,
                gradient,
                loss,
                c2=curvature,
                maxiter=30,
            )[0]
        if length is None and restarted:
            return
        if length is not None:
            step, previous = length * direction, gradient
            weights = weights + step
            loss, gradient = latest(weights.tobytes())
            watch(weights, loss)
            direction = turn(gradient, previous, direction, step)
        restarted = length is None or not direction @ gradient < 0
        if restarted:
            direction = -gradient


def fletcher_reeves(gradient: Floats, previous: Floats, direction: Floats, step: Floats) -> Floats:
    return (gradient @ gradient) / (previous @ previous) * direction - gradient


def powell_beale(gradient: Floats, previous: Floats, direction: Floats, step: Floats) -> Floats:
    """Conjugate directions, begun afresh once successive gradients are far from orthogonal."""
    if abs(previous @ gradient) >= _POWELL_RESTART * (gradient @ gradient):
        return -gradient
    change = gradient - previous
    return (gradient @ change) / (direction @ change) * direction - gradient


def one_step_secant(gradient: Floats, previous: Floats, direction: Floats, step: Floats) -> Floats:
    """BFGS's direction, had the inverse Hessian been the identity one step ago (Battiti 1992)."""
    change = gradient - previous
    curvature = step @ change
    of_change = (step @ gradient) / curvature
    of_step = (change @ gradient) / curvature - (1 + (change @ change) / curvature) * of_change
    return of_step * step + of_change * change - gradient


def _scaled_conjugate_gradient(problem: Problem, start: Floats, watch: Watch) -> None:
    for weights, loss in scaled_conjugate_gradient(problem.loss_and_gradient, start):
        watch(weights, loss)


def damped_step(jacobian: Floats, gram: Floats, errors: Floats, damping: float) -> Floats:
    """(JᵀJ + μI)⁻¹Jᵀe, as the equal Jᵀ(JJᵀ + μI)⁻¹e: a system of patches, not of weights."""
    return jacobian.T @ np.linalg.solve(gram + damping * np.eye(len(gram)), errors)


def _levenberg_marquardt(problem: Problem, weights: Floats, watch: Watch) -> None:
    """SciPy's own refuses a problem with fewer errors than weights."""
    damping, loss = _FIRST_DAMPING, problem.loss(weights)
    while True:
        jacobian, errors = problem.jacobian(weights), problem.errors(weights)
        gram = jacobian @ jacobian.T
        while problem.loss(trial := weights - damped_step(jacobian, gram, errors, damping)) >= loss:
            damping *= 10
            if damping > _LARGEST_DAMPING:
                return
        weights, loss, damping = trial, problem.loss(trial), max(damping / 10, 1e-12)
        watch(weights, loss)


TRAINERS: dict[str, Trainer] = {
    "Polak–Ribière": partial(_with_scipy, method="CG"),
    "Fletcher–Reeves": partial(_with_line_search, turn=fletcher_reeves, curvature=0.1),
    "Powell–Beale": partial(_with_line_search, turn=powell_beale, curvature=0.1),
    "Scaled conjugate gradient": _scaled_conjugate_gradient,
    # Every update is kept as a pair of vectors. SciPy's dense BFGS multiplies matrices of 3,321²
    # at each iteration, which takes seconds.
    "BFGS": partial(_with_scipy, method="L-BFGS-B", maxcor=MOST_ITERATIONS),
    "One-step secant": partial(_with_line_search, turn=one_step_secant, curvature=0.9),
    "Levenberg–Marquardt": _levenberg_marquardt,
}
