"""The thesis's experiment: each trainer, from the same random starts, on 400 patches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from cartcore.methods.ngo.nncm.classifier import load_classifier
from cartcore.methods.ngo.nncm.perceptron import Floats, initial_weights
from cartcore.methods.ngo.published.nncm import PUBLISHED
from cartcore.methods.ngo.trainers import TRAINERS, Problem
from cartcore.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Trial:
    """One run. `seconds` and `losses` hold the start and then each iteration."""

    trainer: str
    seconds: tuple[float, ...]
    losses: tuple[float, ...]
    unseen_loss: float
    reached_goal: bool


def thesis_problems() -> tuple[Problem, Problem]:
    """400 square patches of simulated knees to learn from, and as many to test on."""
    examples = load_classifier(PUBLISHED).examples
    patches, targets = examples.patches.astype(float), examples.targets.astype(float)
    patches = (patches - patches.mean()) / patches.std()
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
        start = initial_weights(problem.patches.shape[1], seed)
        yield _trial(trainer, problem, unseen, start, iterations, goal, report)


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
