"""Batches drawn from a pool of slabs, each with a new contrast and new scanner faults."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cartcore.locate.channels import ARTICULAR_BIT, CLASSES, PIXEL_MM, neighbour_indices
from cartcore.training import faults
from cartcore.training.faults import Dice
from cartcore.training.holes import punch
from cartcore.training.slabs import SLAB_PIXELS, SLAB_SLICES, UNLABELLED, Slab

_LONE_SHARE = 0.14
_HOLED_SHARE = 0.35
_TURNED_SHARE = 0.04
_PATTERN_SHARE = 0.025
_CHEMICAL_SHIFT_MM = 2.4
_WANDER = 0.22  # of half a slab


class Batch(NamedTuple):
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
        self.neighbours = torch.zeros((count, 5), dtype=torch.int64, device=device)
        self.is_knee = torch.zeros(count, dtype=torch.bool, device=device)
        self.odds = torch.zeros(count, device=device)
        self.spacing_mm = torch.zeros(count, device=device)
        contrasts = torch.tensor([[[2.0], [0.0]]])
        if layers > 1:
            contrasts = faults.draw_contrasts(np.random.default_rng(seed), 30000)
        self.contrasts = contrasts.to(device) / 255
        self._stages: list[Callable[..., Any]] = [_signals, _cropped, faults.store]

    def compile(self) -> None:
        """Fuse the arithmetic, which takes a minute and then saves half of a GPU's time."""
        self._stages = [torch.compile(stage, dynamic=False) for stage in self._stages]

    def add(self, slab: Slab) -> None:
        start, slices = self.added % self.capacity * SLAB_SLICES, len(slab.truth)
        self.added += 1
        held = slice(start, start + slices)
        self.layers[held] = torch.as_tensor(slab.layers)
        self.truth[held] = torch.as_tensor(slab.truth)
        self.is_knee[held] = slab.is_sagittal_knee
        self.spacing_mm[held] = slab.slice_spacing_mm
        around = [
            neighbour_indices(index, slices, slab.slice_spacing_mm) for index in range(slices)
        ]
        self.neighbours[held] = torch.as_tensor(start + np.array(around))
        # Slices with little of the knee in them are worth fewer visits, unlabelled ones none.
        coarse = np.asarray(slab.truth[:, ::4, ::4])
        odds = np.where((coarse > 0).mean(axis=(1, 2)) > 0.005, 1, 0.25)
        self.odds[start : start + SLAB_SLICES] = 0
        self.odds[held] = torch.as_tensor(odds * (coarse != UNLABELLED).any(axis=(1, 2)))

    def draw(self, size: int, crop_px: int) -> Batch:
        signals, cropped, store = self._stages
        dice = Dice(size, crop_px, self.device)
        chosen = torch.multinomial(self.odds, size, replacement=True)
        is_lone = dice.chance(_LONE_SHARE).view(size, 1) > 0
        rows = torch.where(is_lone, chosen[:, None], self.neighbours[chosen])
        contrast = self.contrasts[torch.randint(len(self.contrasts), (size,), device=self.device)]
        water, fat = signals(self.layers, rows, contrast)
        codes = self.truth[chosen]
        if self.layers.shape[1] > 1:  # real images stay as they were traced
            holed = rows[: math.ceil(_HOLED_SHARE * size)]
            offsets_mm = (holed - holed[:, :1]) * self.spacing_mm[holed]
            own = slice(len(holed))
            few = Dice(len(holed), crop_px, self.device)
            water[own], codes[own] = punch(water[own], self.truth[holed], offsets_mm, few)
        image, truth, in_view, amiss = cropped(water, fat, codes, dice)
        image = store(faults.acquire(image, dice, PIXEL_MM), dice) * in_view
        # A lone slice is its own neighbour, noise and all.
        image = torch.where(is_lone[..., None, None], image[:, :1], image)
        upright = self.is_knee[chosen] * (1 - amiss.view(size))
        weight = truth[:, :CLASSES].sum(dim=1, keepdim=True) * in_view * upright.view(size, 1, 1, 1)
        return Batch(image, truth, weight, upright)


def _signals(layers: Tensor, rows: Tensor, contrast: Tensor) -> tuple[Tensor, Tensor]:
    """The water and the fat signal of (image, slice) rows of the pool."""
    if layers.is_cuda:  # compiled, this reads the pool once
        weights = contrast[:, None, :, :, None, None].unbind(3)
        shares = layers[rows][:, :, None].unbind(3)
        signals = reduce(torch.add, map(torch.mul, shares, weights))
    else:  # slice by slice, to stay in the processor's cache
        mixed = [
            own @ layers[row].flatten(1).float()
            for own, around in zip(contrast, rows.tolist(), strict=True)
            for row in around
        ]
        signals = torch.stack(mixed).view(*rows.shape, 2, *layers.shape[2:])
    return signals[:, :, 0], signals[:, :, 1]


def _cropped(water: Tensor, fat: Tensor, codes: Tensor, dice: Dice) -> tuple[Tensor, ...]:
    """A part of each slab: its shaded signal, its truth, its field of view, and if it is amiss."""
    turned = dice.chance(_TURNED_SHARE)
    grid = _placement(turned, dice)
    shift = _CHEMICAL_SHIFT_MM / (PIXEL_MM * SLAB_PIXELS)
    is_pattern = dice.chance(_PATTERN_SHARE)
    image = faults.fat_and_water(water, fat, grid, dice, shift)
    image = faults.shade(torch.lerp(image, _pattern(dice), is_pattern), dice)
    codes = codes[:, None]
    classes = torch.arange(CLASSES, dtype=torch.uint8, device=codes.device).view(-1, 1, 1)
    maps = torch.cat([codes & (ARTICULAR_BIT - 1) == classes, codes >= ARTICULAR_BIT], dim=1)
    truth = faults.resample((maps & (codes != UNLABELLED)).float(), grid)
    return image, truth, _field_of_view(grid, dice), torch.maximum(turned, is_pattern)


def _pattern(dice: Dice) -> Tensor:
    """Nested outlines of random greys. Their bright rims around dark shapes are no cartilage."""
    height = dice.field(3, 2.0) + dice.field(7, 1.0) * dice.uniform(0, 1)
    pattern = dice.uniform(0, 1) ** 3 * torch.ones_like(height)
    for _ in range(4):
        above = height - dice.normal(1.2)
        pattern = torch.where(above > 0, dice.uniform(0, 1) ** 2, pattern)
        pattern = torch.where(
            above.abs() < dice.uniform(-0.05, 0.15), dice.uniform(0.6, 1.5), pattern
        )
    return pattern


def _placement(turned: Tensor, dice: Dice) -> Tensor:
    """Where each crop's pixels lie in its slab. Turned ones are mirrored or on their side."""
    way = turned * dice.uniform(1, 7.999).floor()
    angle = dice.normal(0.12) + way * torch.pi / 2
    share = dice.crop_px / SLAB_PIXELS
    ticks = (torch.arange(dice.crop_px, device=dice.device) + 0.5) * (2 / dice.crop_px) - 1
    x = share * ticks[:, None] * dice.normal(0.045).exp() * torch.where(way >= 4, -1, 1)
    y = share * ticks[:, None, None] * dice.normal(0.045).exp()
    reach = max(_WANDER, 0.75 - share)
    across = x * angle.cos() - y * angle.sin() + dice.uniform(-reach, reach)
    down = x * angle.sin() + y * angle.cos() + dice.uniform(-reach, reach)
    return torch.cat([across, down], dim=3)


def _field_of_view(grid: Tensor, dice: Dice) -> Tensor:
    """1 inside the slab, and for some images inside a tighter rectangle as well."""
    across = torch.linspace(-1, 1, dice.crop_px, device=dice.device)
    inside = (grid.abs().amax(dim=3) < 1)[:, None]
    for axis in (across, -across, across[:, None], -across[:, None]):
        inside = inside & (axis < 1.01 - dice.chance(0.1) * dice.uniform(0, 0.6))
    return inside.float()
