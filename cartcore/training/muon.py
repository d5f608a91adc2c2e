"""Muon (Jordan et al. 2024) for convolutions. Torch's own takes only matrices, one at a time."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.1


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal, and scaled to be as large as AdamW's.

    The kernels go through as one batch, so give it those with one number of outputs.
    """

    def __init__(self, kernels: Iterable[Tensor], learning_rate: float) -> None:
        super().__init__(kernels, {"lr": learning_rate})
        kernels = self.param_groups[0]["params"]
        columns = max(kernel[0].numel() for kernel in kernels)
        # Columns of zeros do not change a matrix's singular vectors.
        self._gradients = kernels[0].new_zeros(len(kernels), len(kernels[0]), columns)
        self._mean = torch.zeros_like(self._gradients)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel, padded in zip(group["params"], self._gradients, strict=True):
            _part_for(kernel, padded).copy_(kernel.grad)
        self._mean.lerp_(self._gradients, 1 - _MOMENTUM)
        directions = _orthogonal(self._gradients.lerp(self._mean, _MOMENTUM))
        for kernel, padded in zip(group["params"], directions, strict=True):
            size = 0.2 * max(len(kernel), kernel.numel() // len(kernel)) ** 0.5
            kernel.mul_(1 - group["lr"] * _WEIGHT_DECAY)
            kernel.sub_(_part_for(kernel, padded), alpha=group["lr"] * size)


def _part_for(kernel: Tensor, padded: Tensor) -> Tensor:
    return padded[:, : kernel.numel() // len(kernel)].unflatten(1, kernel.shape[1:])


def _orthogonal(matrices: Tensor) -> Tensor:
    """Newton–Schulz steps that draw every singular value towards 1."""
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (2.0315 * gram @ gram - 4.775 * gram) @ matrices
    return matrices
