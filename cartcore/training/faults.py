"""What a random protocol and scanner make of tissue: contrast, shading, blur and noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cartcore.simulate.contrast import SEQUENCES, draw_contrast
from cartcore.simulate.tissues import Tissue

_SEQUENCE_SHARES = (0.2, 0.24, 0.2, 0.05, 0.15, 0.11, 0.05)


@dataclass(frozen=True)
class Dice:
    """Random numbers, one for each image of a batch."""

    size: int
    crop_px: int
    device: torch.device

    def uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.size, 1, 1, 1, device=self.device).uniform_(low, high)

    def chance(self, probability: float) -> Tensor:
        return (self.uniform(0, 1) < probability).float()

    def field(self, knots: int, spread: float) -> Tensor:
        values = spread * torch.randn(self.size, 1, knots, knots, device=self.device)
        return functional.interpolate(values, self.crop_px, mode="bicubic", align_corners=True)


def resample(maps: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)


def draw_contrasts(rng: np.random.Generator, count: int) -> Tensor:
    """(count, 2, tissue): the water and the fat signal, which a scanner shifts apart."""
    names = rng.choice(SEQUENCES, count, p=_SEQUENCE_SHARES)
    signals = np.stack([draw_contrast(rng, name) for name in names])
    spread = rng.choice([0.05, 0.15, 0.4], (len(names), 1), p=[0.55, 0.35, 0.1])
    signals *= np.exp(rng.normal(0, spread, signals.shape))
    is_fat = np.isin(list(Tissue), [Tissue.FAT, Tissue.MARROW])
    return torch.tensor(np.stack([signals * ~is_fat, signals * is_fat], axis=1))


def fat_and_water(
    water: Tensor, fat: Tensor, grid: Tensor, dice: Dice, largest_shift: float
) -> Tensor:
    """Both signals at `grid`, the fat unevenly suppressed and shifted by a share of the width."""
    along_rows = dice.chance(0.5)
    shift = torch.cat([along_rows, 1 - along_rows], dim=3) * dice.uniform(-1, 1) * dice.chance(0.6)
    image = resample(water, grid) * dice.field(12, 0.08).exp()
    shifted = resample(fat, grid + 2 * largest_shift * shift)
    return image + shifted * (dice.field(4, 0.35) * dice.uniform(0, 1)).exp()


def degrade(image: Tensor, dice: Dice, pixel_mm: float) -> Tensor:
    """Shading, ghosts, noise, a limited and filtered k-space, clipping and gamma."""
    shading = (dice.field(2, 0.6) + dice.field(4, 0.25)) * dice.uniform(0, 1)
    gains = 1 + 0.04 * torch.randn(*image.shape[:2], 1, 1, device=dice.device) * dice.chance(0.3)
    image = image * shading.exp() * gains
    ghost = image.roll(int(torch.randint(12, 90, ())), dims=int(torch.randint(2, 4, ())))
    image = image + ghost * dice.uniform(-0.12, 0.12) * dice.chance(0.2)

    cycles_per_mm = torch.fft.fftfreq(dice.crop_px, pixel_mm, device=dice.device)
    resolution_mm = 0.75 * pixel_mm + 0.6 * dice.uniform(0, 1) ** 2
    blur_mm = 0.6 * dice.uniform(0, 1) ** 2.5
    window, softness = torch.ones((), device=dice.device), torch.ones((), device=dice.device)
    for axis in (cycles_per_mm, cycles_per_mm[:, None]):
        edge = 0.5 / (resolution_mm * dice.uniform(0.85, 1.25))
        window = window * torch.sigmoid((edge - axis.abs()) / (0.12 * edge))
        softness = softness * torch.exp(
            -2 * (torch.pi * axis * blur_mm * dice.uniform(0.6, 1.3)) ** 2
        )
    radius = torch.hypot(cycles_per_mm, cycles_per_mm[:, None])
    window = window * (1 + radius.clamp(max=0.6) * dice.uniform(0, 1.5) * dice.chance(0.4))
    noise = torch.randn(image.shape, dtype=torch.complex64, device=dice.device)
    level = 0.015 + 0.22 * dice.uniform(0, 1) ** 2
    level = level * dice.crop_px / (window * window).mean(dim=(2, 3), keepdim=True).sqrt()
    image = torch.fft.ifft2((torch.fft.fft2(image) * softness + noise * level) * window).abs()

    typical = (image * image).mean(dim=(1, 2, 3), keepdim=True).sqrt()
    ceiling = dice.uniform(1.5, 3) + 100 * dice.chance(0.75)
    floor = dice.uniform(-0.1, 0.15) * dice.chance(0.3)
    return (torch.minimum(image / typical, ceiling) - floor).clamp(min=0) ** dice.uniform(
        -0.25, 0.25
    ).exp()
