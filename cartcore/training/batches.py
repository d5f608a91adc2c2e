"""Batches drawn from a pool of slabs, each with a new contrast and new scanner faults."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cartcore.locate.channels import ARTICULAR_BIT, CLASSES, PIXEL_MM, neighbour_indices
from cartcore.training.faults import Dice, degrade, draw_contrasts, fat_and_water, resample
from cartcore.training.slabs import SLAB_PIXELS, SLAB_SLICES, UNLABELLED, Slab

_CROP_SHARE = 0.8  # of the part of a slab that it is turned and shifted in


@dataclass(frozen=True)
class Batch:
    """`truth` has a soft map for each class and for articular bone. It counts by `weight`."""

    slices: Tensor
    truth: Tensor
    weight: Tensor
    upright: Tensor


class Pool:
    """A ring of slabs on the training device. `layers` is 1 for real images."""

    def __init__(self, capacity: int, layers: int, device: torch.device, seed: int) -> None:
        size = (SLAB_PIXELS, SLAB_PIXELS)
        count = capacity * SLAB_SLICES
        self.layers = torch.empty((count, layers, *size), dtype=torch.uint8, device=device)
        self.truth = torch.empty((count, *size), dtype=torch.uint8, device=device)
        self.device, self.capacity, self.added = device, capacity, 0
        self.neighbours = np.zeros((count, 5), dtype=np.int64)
        self.is_knee = np.zeros(count, dtype=bool)
        self.odds = np.zeros(count)
        self.rng = np.random.default_rng(seed)
        self.contrasts = (
            draw_contrasts(self.rng, 20000) if layers > 1 else torch.tensor([[[2.0], [0.0]]])
        )
        self.contrasts = self.contrasts.to(device) / 255

    def add(self, slab: Slab) -> None:
        start, slices = self.added % self.capacity * SLAB_SLICES, len(slab.truth)
        self.added += 1
        held = slice(start, start + slices)
        self.layers[held] = torch.as_tensor(slab.layers)
        self.truth[held] = torch.as_tensor(slab.truth)
        self.is_knee[held] = slab.is_sagittal_knee
        self.neighbours[held] = [
            start + neighbour_indices(index, slices, slab.slice_spacing_mm)
            for index in range(slices)
        ]
        # Slices with little of the knee in them are worth fewer visits, unlabelled ones none.
        coarse = np.asarray(slab.truth[:, ::4, ::4])
        odds = np.where((coarse > 0).mean(axis=(1, 2)) > 0.005, 1, 0.25)
        self.odds[start : start + SLAB_SLICES] = 0
        self.odds[held] = odds * (coarse != UNLABELLED).any(axis=(1, 2))

    def draw(self, size: int, crop_px: int) -> Batch:
        chosen = self.rng.choice(len(self.odds), size, p=self.odds / self.odds.sum())
        neighbours = self.neighbours[chosen]
        alone = self.rng.random(size) < 0.05
        neighbours[alone] = chosen[alone, None]
        turned = self.rng.random(size) < 0.05
        upright = torch.as_tensor(self.is_knee[chosen] & ~turned).to(self.device).float()
        grid = functional.affine_grid(
            self._placements(turned), [size, 1, crop_px, crop_px], align_corners=False
        )
        rows = torch.as_tensor(neighbours).to(self.device)
        part_px = round(crop_px / _CROP_SHARE)
        top, left = torch.randint(SLAB_PIXELS - part_px + 1, (2, size, 1), device=self.device)

        def part_of(maps: Tensor, slices: Tensor) -> Tensor:
            return maps.unfold(2, part_px, 1).unfold(3, part_px, 1)[slices, :, top, left]

        contrast = self.contrasts[torch.randint(len(self.contrasts), (size,), device=self.device)]
        kind = torch.float16 if self.device.type == "cuda" else torch.float32
        signals = contrast[:, None].to(kind) @ part_of(self.layers, rows).flatten(3).to(kind)
        water, fat = signals.unflatten(3, (part_px, part_px)).float().unbind(2)

        dice = Dice(size, crop_px, self.device)
        image = fat_and_water(water, fat, grid, dice, 0.9 / (PIXEL_MM * part_px))
        in_view = _field_of_view(grid, dice)

        codes = part_of(self.truth[:, None], rows[:, :1])[:, 0]
        classes = torch.arange(CLASSES, dtype=torch.uint8, device=self.device)[None, :, None, None]
        maps = torch.cat([codes & (ARTICULAR_BIT - 1) == classes, codes >= ARTICULAR_BIT], dim=1)
        truth = resample((maps & (codes != UNLABELLED)).float(), grid)
        weight = (
            truth[:, :CLASSES].sum(dim=1, keepdim=True) * in_view * upright[:, None, None, None]
        )
        return Batch(degrade(image, dice, PIXEL_MM) * in_view, truth, weight, upright)

    def _placements(self, turned: np.ndarray) -> Tensor:
        """Where each crop lies in its slab. Turned ones are mirrored or on their side."""
        size = len(turned)
        way = np.where(turned, self.rng.integers(1, 8, size), 0)
        angle = self.rng.normal(0, 0.12, size) + way % 4 * np.pi / 2
        cos, sin = np.cos(angle), np.sin(angle)
        matrix = np.stack([cos, -sin, sin, cos], axis=1).reshape(size, 2, 2)
        matrix[way >= 4, 0] *= -1
        matrix *= _CROP_SHARE * np.exp(self.rng.normal(0, 0.045, (size, 1, 2)))
        offset = self.rng.uniform(-0.22, 0.22, (size, 2, 1))
        return torch.as_tensor(np.concatenate([matrix, offset], axis=2)).float().to(self.device)


def _field_of_view(grid: Tensor, dice: Dice) -> Tensor:
    """1 inside the slab, and for some images inside a tighter rectangle as well."""
    across = torch.linspace(-1, 1, dice.crop_px, device=dice.device)
    inside = (grid.abs().amax(dim=3) < 1)[:, None]
    for axis in (across, -across, across[:, None], -across[:, None]):
        inside = inside & (axis < 1.01 - dice.chance(0.1) * dice.uniform(0, 0.6))
    return inside.float()
