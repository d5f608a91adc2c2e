"""The loss and one step of the optimiser, for pretraining and for fine-tuning."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from cartcore.locate.channels import CLASSES
from cartcore.tissues import SOFT_TISSUES
from cartcore.training.batches import Batch
from cartcore.training.unet import UNet

_THIN_CLASSES = tuple(map(int, SOFT_TISSUES))
_WARM_UP_SHARE, _COOLING_SHARE = 0.02, 0.7


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def loss_of(network: UNet, batch: Batch) -> Tensor:
    """Cross-entropy on every output, plus Dice on the cartilages and the menisci."""
    scores, upright = network(batch.slices)
    scores, upright = scores.float(), upright.float()
    log_shares = scores[:, :CLASSES].log_softmax(dim=1)
    entropy = -(log_shares * batch.truth[:, :CLASSES]).sum(dim=1, keepdim=True)
    entropy = entropy + 2 * functional.binary_cross_entropy_with_logits(
        scores[:, CLASSES:], batch.truth[:, CLASSES:].clamp(0, 1), reduction="none"
    )
    found = log_shares.exp() * batch.weight
    true = batch.truth[:, :CLASSES] * batch.weight
    misses = ((found - true) ** 2).sum(dim=(0, 2, 3))
    misses = misses / ((found * found + true * true).sum(dim=(0, 2, 3)) + 100)
    dice_loss = torch.stack([misses[label] for label in _THIN_CLASSES]).mean()
    # A slice with no bone in it cannot show which way up it is.
    tells = (batch.truth[:, 1:CLASSES].sum(dim=1).mean(dim=(1, 2)) > 0.02).float()
    orientation = functional.binary_cross_entropy_with_logits(
        upright,
        batch.upright,
        weight=torch.maximum(tells, 1 - batch.upright) * (3 - 2 * batch.upright),
    )
    return 2 * (entropy * batch.weight).mean() + 1.5 * dice_loss + 0.05 * orientation


class Fitter:
    """Trains a network in place. The rate warms up, holds and then falls to nothing.

    Products are taken in bfloat16 on a GPU, and with `bfloat16` on the CPU too.
    """

    def __init__(
        self, network: UNet, optimisers: Sequence[torch.optim.Optimizer], bfloat16: bool = False
    ) -> None:
        self.network, self.optimisers = network.train(), optimisers
        device = next(network.parameters()).device.type
        self._precision = partial(
            torch.autocast, device, torch.bfloat16, enabled=bfloat16 or device == "cuda"
        )
        self._loss_of: Callable[[UNet, Batch], Tensor] = loss_of

    def compile(self) -> None:
        self._loss_of = torch.compile(loss_of, dynamic=False, mode="reduce-overhead")

    def step(self, batch: Batch, share_done: float) -> Tensor:
        """Learn from one batch, and give its loss."""
        self.network.zero_grad()
        with self._precision():
            loss = self._loss_of(self.network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        rate = max(min(share_done / _WARM_UP_SHARE, 1, (1 - share_done) / _COOLING_SHARE), 0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate * optimiser.defaults["lr"]
            with self._precision():
                optimiser.step()
        return loss.detach().clone()
