"""A trained classifier: how it learns, and its file."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from cartcore.methods.ngo.nncm.examples import Examples
from cartcore.methods.ngo.nncm.perceptron import (
    Floats,
    initial_weights,
    loss_and_gradient,
    pack,
    unpack,
)
from cartcore.methods.ngo.nncm.scg import scaled_conjugate_gradient
from cartcore.progress import Progress, silent

SHIPPED = Path(__file__).with_name("classifier.npz")
_STORED_EXAMPLES = 800
_BLOCK_PATCHES = 2048
"""As many as stay in the processor's cache."""
_LEAST_VARIANCE = 0.03


@dataclass(frozen=True, eq=False)
class Classifier:
    """The weights, the mean squared error after each iteration, and some of the examples."""

    weights: Floats
    losses: tuple[float, ...]
    examples: Examples

    def save(self, path: Path) -> None:
        shown = {name: each[:_STORED_EXAMPLES] for name, each in vars(self.examples).items()}
        np.savez_compressed(path, weights=self.weights, losses=self.losses, **shown)


@cache
def load_classifier(path: Path = SHIPPED) -> Classifier:
    with np.load(path) as stored:
        examples = Examples(stored["patches"], stored["targets"], stored["kinds"])
        return Classifier(stored["weights"], tuple(stored["losses"].tolist()), examples)


def train_on(
    start: Floats, examples: Examples, iterations: int, progress: Progress = silent
) -> Classifier:
    """Scaled conjugate gradient on the mean squared error, from these weights."""
    count = len(examples.targets)
    blocks = [slice(first, first + _BLOCK_PATCHES) for first in range(0, count, _BLOCK_PATCHES)]

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, gradient = 0.0, np.zeros_like(weights)
        for block in blocks:
            targets = examples.targets[block]
            own_loss, own_gradient = loss_and_gradient(weights, examples.patches[block], targets)
            loss += own_loss * len(targets) / count
            gradient += own_gradient * len(targets) / count
        return loss, gradient

    weights, losses = start, []
    # Threads would add in another order, and training magnifies the last digit.
    with threadpool_limits(1):
        for step in islice(scaled_conjugate_gradient(objective, start), iterations):
            weights = step[0]
            losses.append(step[1])
            progress(len(losses) / iterations, "Training the classifier")
    return Classifier(weights, tuple(losses), examples)


def train_anew(examples: Examples, iterations: int, seed: int) -> Classifier:
    """From random weights. Neighbouring pixels are so alike that it learns from whitened inputs.

    The whitening is then folded into the first layer, which leaves a plain perceptron.
    """
    mean = examples.patches.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(np.cov(examples.patches.T))
    whitening = axes / np.sqrt(variances + _LEAST_VARIANCE)
    white = replace(examples, patches=((examples.patches - mean) @ whitening).astype(np.float32))
    trained = train_on(initial_weights(len(mean), seed), white, iterations)
    layers = unpack(trained.weights)
    first = whitening @ layers.hidden_weights
    plain = layers._replace(hidden_weights=first, hidden_biases=layers.hidden_biases - mean @ first)
    return Classifier(pack(plain), trained.losses, examples)
