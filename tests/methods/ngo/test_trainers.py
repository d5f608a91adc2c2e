from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

from cartcore.errors import Cancelled
from cartcore.methods.ngo.nncm.perceptron import initial_weights
from cartcore.methods.ngo.trainers import (
    TRAINERS,
    Problem,
    damped_step,
    one_step_secant,
    powell_beale,
)
from cartcore.methods.ngo.trials import run_trials, trial_table

RNG = np.random.default_rng(0)


def brighter_than_average(count):
    patches = RNG.normal(0, 0.3, (count, 81)) + RNG.choice([-0.5, 0.5], (count, 1))
    return Problem(patches, (patches.mean(axis=1) > 0).astype(float))


PROBLEM, UNSEEN = brighter_than_average(40), brighter_than_average(40)


@dataclass
class LeastSquares:
    """A linear problem, whose minimum is known, in the shape of a `Problem`."""

    matrix: np.ndarray
    targets: np.ndarray

    def errors(self, weights):
        return self.matrix @ weights - self.targets

    def jacobian(self, weights):
        return self.matrix

    def loss(self, weights):
        return np.mean(self.errors(weights) ** 2)

    def loss_and_gradient(self, weights):
        return self.loss(weights), 2 * self.matrix.T @ self.errors(weights) / len(self.targets)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_trainer_solves_least_squares_faster_than_steepest_descent(trainer):
    rng, seen = np.random.default_rng(1), []
    matrix = rng.normal(size=(40, 6)) * np.geomspace(1, 10, 6)
    problem = LeastSquares(matrix, rng.normal(size=40))

    def watch(weights, loss):
        seen.append(weights.copy())
        if len(seen) == 100:
            raise StopIteration

    with suppress(StopIteration):
        TRAINERS[trainer](problem, np.ones(6), watch)
    assert seen[-1] == pytest.approx(np.linalg.lstsq(matrix, problem.targets)[0], abs=1e-3)


def test_the_jacobian_matches_finite_differences():
    weights, step = initial_weights(81, 0), 1e-6 * RNG.normal(size=3321)
    change = (PROBLEM.errors(weights + step) - PROBLEM.errors(weights - step)) / 2
    assert PROBLEM.jacobian(weights) @ step == pytest.approx(change, rel=1e-4)


def test_the_damped_step_is_the_thesis_formula():
    jacobian, errors = RNG.normal(size=(5, 12)), RNG.normal(size=5)
    expected = np.linalg.solve(jacobian.T @ jacobian + 0.3 * np.eye(12), jacobian.T @ errors)
    assert damped_step(jacobian, jacobian @ jacobian.T, errors, 0.3) == pytest.approx(expected)


def test_the_one_step_secant_is_one_bfgs_update_of_the_identity():
    gradient, previous, step = RNG.normal(size=(3, 6))
    change = gradient - previous
    left = np.eye(6) - np.outer(step, change) / (step @ change)
    inverse_hessian = left @ left.T + np.outer(step, step) / (step @ change)
    assert one_step_secant(gradient, previous, step, step) == pytest.approx(
        -inverse_hessian @ gradient
    )


def test_powell_restarts_when_gradients_are_far_from_orthogonal():
    gradient, direction = np.array([1.0, 0]), np.array([0.0, -1])
    assert powell_beale(gradient, np.array([0.21, 1]), direction, direction).tolist() == [-1, 0]
    assert powell_beale(gradient, np.array([0.19, 1]), direction, direction)[1] < -0.5


def test_trials_share_their_starts_and_learn():
    trials = list(run_trials(PROBLEM, UNSEEN, trials=2, iterations=50, goal=0.002))
    assert len({trial.losses[0] for trial in trials[:7]}) == 1
    assert trials[0].losses[0] != trials[7].losses[0]
    table = trial_table(trials)
    assert table["Trainer"].tolist() == list(TRAINERS)
    assert set(table["Reached the goal"]) == {"2 of 2"}
    assert table["MSE on unseen patches"].max() < 0.02


def test_a_run_stops_at_the_most_iterations():
    trials = list(run_trials(PROBLEM, UNSEEN, trials=1, iterations=2, goal=-1))
    assert [(len(trial.losses), trial.reached_goal) for trial in trials] == [(3, False)] * 7


@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_trainer_can_be_cancelled_midway(trainer):
    calls = []

    def cancel(fraction, step):
        calls.append(step)
        if calls.count(f"Trial 1 of 1: {trainer}") == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        list(run_trials(PROBLEM, UNSEEN, 1, 3, -1, cancel))
