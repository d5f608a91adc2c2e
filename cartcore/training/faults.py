"""What a random protocol and scanner make of tissue: contrast, shading, blur and noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cartcore.simulate.contrast import SEQUENCES, draw_contrast
from cartcore.simulate.materials import Material

_SEQUENCE_SHARES = dict(zip(SEQUENCES, (0.12, 0.26, 0.28, 0.07, 0.12, 0.11, 0.04), strict=True))


@dataclass(frozen=True)
class Dice:
    """Random numbers, one for each image of a batch."""

    size: int
    crop_px: int
    device: torch.device

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self.size, 1, 1, 1, device=self.device)

    def normal(self, spread: float, channels: int = 1) -> Tensor:
        return spread * torch.randn(self.size, channels, 1, 1, device=self.device)

    def chance(self, probability: float) -> Tensor:
        return (self.uniform(0, 1) < probability).float()

    def field(self, knots: int, spread: float) -> Tensor:
        """A smooth random image with about `knots` bumps across."""
        values = spread * torch.randn(self.size, 1, knots, knots, device=self.device)
        at = torch.linspace(0, knots - 1, self.crop_px, device=self.device)
        gaps = at[:, None] - torch.arange(knots, device=self.device)
        weights = (-gaps * gaps / 0.6).softmax(dim=1)
        return weights @ values @ weights.T


def resample(maps: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)


def draw_contrasts(
    rng: np.random.Generator, count: int, shares: dict[str, float] = _SEQUENCE_SHARES
) -> Tensor:
    """(count, 2, material): the water and the fat signal, which a scanner shifts apart."""
    names = rng.choice(list(shares), count, p=list(shares.values()))
    signals = np.stack([draw_contrast(rng, name) for name in names])
    spread = rng.choice([0.03, 0.12, 0.35], (len(names), 1), p=[0.6, 0.33, 0.07])
    is_fixed = np.isin(list(Material), [Material.CARTILAGE, Material.DEBRIS])
    signals *= np.exp(rng.normal(0, spread, signals.shape) * ~is_fixed)
    is_fat = np.isin(list(Material), [Material.FAT, Material.MARROW])
    return torch.tensor(np.stack([signals * ~is_fat, signals * is_fat], axis=1))


def fat_and_water(
    water: Tensor, fat: Tensor, grid: Tensor, dice: Dice, largest_shift: float
) -> Tensor:
    """Both signals at `grid`, the fat unevenly suppressed and shifted by a share of the width."""
    along_rows = dice.chance(0.5)
    shift = (
        torch.cat([along_rows, 1 - along_rows], dim=3) * dice.uniform(-1, 1) * dice.uniform(0, 1)
    )
    image = resample(water, grid) * dice.field(12, 0.1).exp()
    shifted = resample(fat, grid + 2 * largest_shift * shift)
    return image + shifted * (dice.field(4, 0.45) * dice.uniform(0, 1)).exp()


def shade(image: Tensor, dice: Dice) -> Tensor:
    """The coil's uneven gain, across the slices and from one to the next."""
    shading = (dice.field(2, 0.8) + dice.field(4, 0.35)) * dice.uniform(0, 1)
    return image * shading.exp() * (1 + dice.normal(0.04, image.shape[1]) * dice.chance(0.3))


def acquire(image: Tensor, dice: Dice, pixel_mm: float) -> Tensor:
    """Ghosts, noise, and a limited and filtered k-space, which blurs and rings."""
    ghost = image.roll(int(torch.randint(12, 90, ())), dims=int(torch.randint(2, 4, ())))
    image = torch.addcmul(image, ghost, dice.uniform(-0.12, 0.12) * dice.chance(0.2))

    cycles_per_mm = torch.fft.fftfreq(dice.crop_px, pixel_mm, device=dice.device)
    resolution_mm = 0.75 * pixel_mm + 0.6 * dice.uniform(0, 1) ** 2
    blur_mm = 0.55 * dice.uniform(0, 1) ** 2.5
    taper = dice.uniform(0.02, 0.16)
    window, softness = torch.ones((), device=dice.device), torch.ones((), device=dice.device)
    for axis in (cycles_per_mm, cycles_per_mm[:, None]):
        edge = 0.5 / (resolution_mm * dice.uniform(0.85, 1.25))
        window = window * torch.sigmoid((edge - axis.abs()) / (taper * edge))
        softness = softness * torch.exp(
            -2 * (torch.pi * axis * blur_mm * dice.uniform(0.6, 1.3)) ** 2
        )
    radius = torch.hypot(cycles_per_mm, cycles_per_mm[:, None])
    window = window * (1 + radius.clamp(max=0.6) * dice.uniform(0, 1.5) * dice.chance(0.4))
    noise = torch.randn(image.shape, dtype=torch.complex64, device=dice.device)
    level = 0.015 + 0.19 * dice.uniform(0, 1) ** 2.5
    gain = level * dice.crop_px / (window * window).mean(dim=(2, 3), keepdim=True).sqrt()
    spectrum = torch.addcmul(torch.fft.fft2(image) * (softness * window), noise, gain * window)
    # Summing several coils' magnitudes lifts the floor of the noise.
    floor = level * dice.uniform(0, 3) * dice.chance(0.4)
    return torch.hypot(torch.fft.ifft2(spectrum).abs(), floor)


def store(image: Tensor, dice: Dice) -> Tensor:
    """Clipping, an offset and gamma, as a viewer's export leaves them."""
    typical = (image * image).mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1e-6
    ceiling = dice.uniform(1.8, 3.5) + 100 * dice.chance(0.8)
    floor = dice.uniform(-0.1, 0.15) * dice.chance(0.3)
    gamma = dice.uniform(-0.22, 0.22).exp()
    return (torch.minimum(image / typical, ceiling) - floor).clamp(min=0) ** gamma
