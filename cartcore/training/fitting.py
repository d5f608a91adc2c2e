"""The loss and the optimiser's loop, for training from nothing and for fine-tuning."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from cartcore.locate.channels import CLASSES
from cartcore.training.batches import Batch, Pool
from cartcore.training.unet import UNet


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def loss_of(scores: Tensor, upright: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy on every output, plus Dice on the three thin cartilages."""
    log_shares = scores[:, :CLASSES].log_softmax(dim=1)
    entropy = -(log_shares * batch.truth[:, :CLASSES]).sum(dim=1, keepdim=True)
    entropy = entropy + 2 * functional.binary_cross_entropy_with_logits(
        scores[:, CLASSES:], batch.truth[:, CLASSES:].clamp(0, 1), reduction="none"
    )
    found, true = log_shares[:, 2:7:2].exp() * batch.weight, batch.truth[:, 2:7:2] * batch.weight
    misses = ((found - true) ** 2).sum(dim=(0, 2, 3))
    dice_loss = (misses / ((found * found + true * true).sum(dim=(0, 2, 3)) + 100)).mean()
    # A slice with no bone in it cannot show which way up it is.
    tells = (batch.truth[:, 1:CLASSES].sum(dim=1).mean(dim=(1, 2)) > 0.02).float()
    orientation = functional.binary_cross_entropy_with_logits(
        upright,
        batch.upright,
        weight=torch.maximum(tells, 1 - batch.upright) * (3 - 2 * batch.upright),
    )
    return 2 * (entropy * batch.weight).mean() + dice_loss + 0.05 * orientation


def fit(
    network: UNet, pool: Pool, steps: int, batch_size: int, crop_px: int, learning_rate: float
) -> Iterator[Tensor]:
    """Train in place, yielding each step's loss so that the caller can refill the pool."""
    on_gpu = pool.device.type == "cuda"
    torch.backends.cudnn.benchmark = on_gpu
    network.to(pool.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        network.parameters(), learning_rate, betas=(0.9, 0.98), weight_decay=0.03, fused=on_gpu
    )
    warm_up = max(min(200, steps // 10), 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1, (1 - step / steps) / 0.7)
    )
    for _ in range(steps):
        with torch.no_grad():
            batch = pool.draw(batch_size, crop_px)
        with torch.autocast(pool.device.type, torch.bfloat16, enabled=on_gpu):
            scores, upright = network(batch.slices)
        loss = loss_of(scores.float().contiguous(), upright.float(), batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        yield loss.detach()
