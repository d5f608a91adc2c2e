"""The border network's loss, its augmentation and its optimiser's loop."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cartcore.anatomy.regions.search import DEPTH_STEP_MM
from cartcore.locate.columns import NORMAL, PRESENCE, THICKNESS
from cartcore.training.border_examples import BorderExample
from cartcore.training.border_network import BorderNetwork
from cartcore.training.muon import Muon

_EXAMPLES_PER_STEP = 3
_TYPICAL_COLUMNS = 1500
_THINNEST_MM = 0.15
_LEARNING_RATE = 1.5e-3


def _laminated(profiles: Tensor, normals: Tensor, inner_mm: Tensor, outer_mm: Tensor) -> Tensor:
    """Real cartilage has brighter and darker layers, which must not pass for its borders.

    They vary with the surface's angle to the main field. The deepest can be as dark as bone.
    """
    depths_mm = torch.arange(profiles.shape[1]) * DEPTH_STEP_MM - inner_mm[:, None]
    thickness_mm = (outer_mm - inner_mm)[:, None]
    inside = torch.sigmoid(6 * depths_mm) * torch.sigmoid(6 * (thickness_mm - depths_mm))
    inside = inside * thickness_mm.clamp(max=1)
    depth = (depths_mm / (thickness_mm + 0.1)).clamp(0, 1)
    angle = torch.atan2(*normals.T)[:, None]

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(())

    def by_angle() -> Tensor:
        return torch.cos(torch.randint(2, 7, ()) * angle + uniform(0, 7))

    waves = torch.cos(torch.pi * uniform(1, 3.5) * depth + uniform(0, 7) + by_angle())
    slope = uniform(-0.2, 0.7) * (1 + 0.6 * by_angle())
    gain = (slope * (depth - 0.5) + uniform(0, 0.22) * waves + uniform(0, 0.2) * by_angle()).exp()
    if torch.rand(()) < 0.4:
        deep = torch.sigmoid((uniform(0.15, 0.55) + 0.15 * by_angle() - depth) / 0.12)
        gain = gain * (1 - uniform(0.3, 0.9) * deep)
    floor = profiles[:, :8].mean().clamp(max=0.3)
    return profiles + (gain - 1) * inside * (profiles - floor).clamp(min=0)


def loss_of(network: BorderNetwork, example: BorderExample) -> Tensor:
    profiles, anchor_mm, facts, neighbours = map(torch.from_numpy, example.columns)
    true_inner_mm, true_outer_mm = torch.from_numpy(example.true_mm)
    if torch.rand(()) < 0.7:
        profiles = _laminated(profiles, facts[:, NORMAL], true_inner_mm, true_outer_mm)
    gamma, gain, shift_mm = torch.randn(3) * torch.tensor([0.08, 0.05, 0.1])
    # A U-Net that is a little off throughout makes the network go by the image.
    facts = facts.clone()
    facts[:, THICKNESS] += shift_mm / 2 * (facts[:, PRESENCE] > 0.9)
    inner_mm, outer_mm, odds = network(
        profiles ** gamma.exp() * gain.exp(), anchor_mm + shift_mm, facts, neighbours
    )

    def miss(error_mm: Tensor) -> Tensor:
        return torch.log1p((error_mm * error_mm + 0.05**2).sqrt())

    thickness_mm = true_outer_mm - true_inner_mm
    present = (thickness_mm > _THINNEST_MM).float()
    presence = functional.binary_cross_entropy_with_logits(
        odds, present, weight=1 + 0.5 * thickness_mm, reduction="none"
    )
    borders = miss(inner_mm - true_inner_mm) * (0.3 + 0.7 * present)
    borders = borders + miss(outer_mm - true_outer_mm) * present
    return (borders + 0.5 * presence).sum() / _TYPICAL_COLUMNS


def fit_borders(
    network: BorderNetwork, examples: Sequence[BorderExample], steps: int
) -> Iterator[float]:
    """Train in place, yielding each step's loss."""
    torch.set_flush_denormal(True)
    matrices = [each for each in network.parameters() if each.ndim == 2 and len(each) > 3]
    others = [each for each in network.parameters() if each.ndim < 2 or len(each) <= 3]
    optimisers: list[torch.optim.Optimizer] = [
        Muon(matrices, _LEARNING_RATE),
        torch.optim.AdamW(others, 2e-3, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / 100, 1, (1 - step / steps) / 0.7)
        )
        for each in optimisers
    ]
    for chosen in torch.randint(len(examples), (steps, _EXAMPLES_PER_STEP)).tolist():
        network.zero_grad()
        loss = torch.stack([loss_of(network, examples[index]) for index in chosen]).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.4)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        yield loss.item()
