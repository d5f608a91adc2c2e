"""The thesis's experiment: each trainer, from the same random starts, on 400 patches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from cartcore.errors import InputError
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.nncm.classifier import classifier_of
from cartcore.methods.ngo.nncm.parameters import NncmParameters
from cartcore.methods.ngo.nncm.perceptron import Floats, initial_weights
from cartcore.methods.ngo.trainers import TRAINERS, Problem
from cartcore.progress import Progress, silent

THESIS_PATCHES = 400


@dataclass(frozen=True, eq=False)
class Trial:
    """One run. `seconds` and `losses` hold the start and then each iteration."""

    trainer: str
    seconds: tuple[float, ...]
    losses: tuple[float, ...]
    unseen_loss: float
    reached_goal: bool


def problems_of(scene: Scene) -> tuple[Problem, Problem]:
    """About 400 of this knee's patches to learn from, and as many to test on."""
    training = classifier_of(scene, NncmParameters(training_patches=2 * THESIS_PATCHES)).training
    if not training.targets.any():
        raise InputError("BSSM found no cartilage here to cut patches from. Open another knee.")
    patches, targets = training.patches.astype(float), training.targets.astype(float)
    return Problem(patches[::2], targets[::2]), Problem(patches[1::2], targets[1::2])


def run_trials(
    problem: Problem,
    unseen: Problem,
    trials: int,
    iterations: int,
    goal: float,
    progress: Progress = silent,
) -> Iterator[Trial]:
    """Yield each run as it ends, a round of all trainers at a time, so that a stop loses little.

    A run ends at a mean squared error of `goal`, after `iterations`, or when it is stuck.
    """
    for done, (seed, trainer) in enumerate(product(range(trials), TRAINERS)):
        step = f"Trial {seed + 1} of {trials}: {trainer}"
        report = partial(progress, done / (trials * len(TRAINERS)), step)
        yield _trial(trainer, problem, unseen, initial_weights(seed), iterations, goal, report)


def _trial(
    trainer: str,
    problem: Problem,
    unseen: Problem,
    start: Floats,
    iterations: int,
    goal: float,
    report: Callable[[], None],
) -> Trial:
    report()
    seconds, losses, last = [0.0], [problem.loss(start)], start
    resumed = time.perf_counter()

    def watch(weights: Floats, loss: float) -> None:
        nonlocal last, resumed
        seconds.append(seconds[-1] + time.perf_counter() - resumed)
        losses.append(loss)
        last = weights.copy()
        if loss <= goal or len(losses) > iterations:
            raise StopIteration
        report()
        resumed = time.perf_counter()

    with suppress(StopIteration):
        TRAINERS[trainer](problem, start, watch)
    return Trial(trainer, tuple(seconds), tuple(losses), unseen.loss(last), losses[-1] <= goal)


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """One row for each trainer, as in the thesis's Table 4.2."""
    rows = []
    for trainer in dict.fromkeys(trial.trainer for trial in trials):
        own = [trial for trial in trials if trial.trainer == trainer]
        seconds, losses = [t.seconds[-1] for t in own], [t.losses[-1] for t in own]
        rows.append(
            {
                "Trainer": trainer,
                "Reached the goal": f"{sum(t.reached_goal for t in own)} of {len(own)}",
                "Iterations": np.mean([len(t.losses) - 1 for t in own]),
                "Least time (s)": min(seconds),
                "Mean time (s)": np.mean(seconds),
                "Most time (s)": max(seconds),
                "Least MSE": min(losses),
                "Mean MSE": np.mean(losses),
                "Most MSE": max(losses),
                "MSE on unseen patches": np.mean([t.unseen_loss for t in own]),
            }
        )
    return pd.DataFrame(rows)
