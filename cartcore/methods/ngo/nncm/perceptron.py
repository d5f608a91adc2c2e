"""The thesis's classifier: 40 hidden neurons and one output neuron, all log-sigmoid.

Weights are one flat vector, so that any minimiser can train them. Arithmetic follows the
precision of the patches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

HIDDEN = 40


class Layers(NamedTuple):
    """Views of a flat weight vector, in its order."""

    hidden_weights: Floats  # (inputs, HIDDEN)
    hidden_biases: Floats  # (HIDDEN,)
    output_weights: Floats  # (HIDDEN,)
    output_bias: Floats  # (1,)


def unpack(weights: Floats) -> Layers:
    split = len(weights) - 2 * HIDDEN - 1
    return Layers(
        weights[:split].reshape(-1, HIDDEN),
        weights[split : split + HIDDEN],
        weights[split + HIDDEN : -1],
        weights[-1:],
    )


def pack(layers: Layers) -> Floats:
    return np.concatenate([layer.ravel() for layer in layers])


def initial_weights(inputs: int, seed: int) -> Floats:
    return np.random.default_rng(seed).uniform(-0.1, 0.1, (inputs + 2) * HIDDEN + 1)


def _log_sigmoid(values: Floats) -> Floats:
    """1 / (1 + exp(-x)) in place, by way of tanh, which cannot overflow."""
    values *= 0.5
    np.tanh(values, out=values)
    values *= 0.5
    values += 0.5
    return values


def forward(weights: Floats, patches: Floats) -> tuple[Floats, Floats]:
    """The hidden layer (n, HIDDEN) and the output (n,) for patches of shape (n, inputs)."""
    layers = unpack(weights.astype(patches.dtype, copy=False))
    hidden = patches @ layers.hidden_weights
    hidden += layers.hidden_biases
    _log_sigmoid(hidden)
    return hidden, _log_sigmoid(hidden @ layers.output_weights + layers.output_bias)


def loss_and_gradient(weights: Floats, patches: Floats, targets: Floats) -> tuple[float, Floats]:
    """The mean squared error, and its gradient by back-propagation."""
    hidden, outputs = forward(weights, patches)
    errors = outputs - targets
    output_deltas = (errors * outputs * (1 - outputs) * (2 / len(errors))).astype(patches.dtype)
    hidden_slopes = hidden * (1 - hidden)
    output_weights = unpack(weights).output_weights
    gradient = np.concatenate(
        [
            ((patches.T @ (hidden_slopes * output_deltas[:, None])) * output_weights).ravel(),
            (output_deltas @ hidden_slopes) * output_weights,
            output_deltas @ hidden,
            [output_deltas.sum()],
        ]
    )
    return float(np.mean(errors**2, dtype=np.float64)), gradient
