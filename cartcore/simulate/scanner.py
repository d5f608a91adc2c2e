"""Slices through a phantom: where they lie, what they hold and how a scanner degrades them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cartcore.series import Grid
from cartcore.simulate import fields
from cartcore.simulate.fields import Field
from cartcore.simulate.materials import material_shares
from cartcore.simulate.phantom import Phantom
from cartcore.simulate.texture import Texture

_WARP_CELL_MM = 5.0


def draw_warp(rng: np.random.Generator, amplitude_mm: float, smoothness_mm: float = 25) -> Field:
    """A periodic table of smooth displacements, which makes one shape into another person's."""
    noise = rng.standard_normal((32, 32, 32, 3))
    noise = ndimage.gaussian_filter(noise, [smoothness_mm / _WARP_CELL_MM] * 3 + [0], mode="wrap")
    noise = (noise - noise[0, 0, 0]) * amplitude_mm / noise.std(axis=(0, 1, 2))
    return np.pad(noise, [(0, 1)] * 3 + [(0, 0)], mode="wrap").astype(np.float32)


def draw_rotation(
    rng: np.random.Generator, spread_deg: tuple[float, float, float], lean_deg: float = 0
) -> Field:
    """A turn within the slice, about the leg and in the coronal plane."""
    angles_deg = rng.normal((lean_deg, 0, 0), spread_deg)
    return Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix()


@dataclass(frozen=True)
class Slicing:
    """A grid laid through a phantom. `matrix` turns and scales its millimetres into the model's."""

    phantom: Phantom
    grid: Grid
    slice_thickness_mm: float
    matrix: Field
    centre_mm: Field
    warp: Field

    def points_mm(self, slice_position: float) -> Field:
        """Where the pixels of a (fractional) slice lie in the model: (3, rows, columns)."""
        indices = np.indices((1, *self.grid.shape[1:]), dtype=np.float32)[:, 0]
        indices[0] = slice_position
        return self.in_model_mm(indices)

    def in_model_mm(self, indices: Field) -> Field:
        """Where (3, ...) fractional voxel indices lie in the model."""
        to_model = self.matrix * self.grid.spacing_mm
        offset_mm = self.centre_mm - to_model @ ((np.array(self.grid.shape) - 1) / 2)
        points = fields.transform(to_model, offset_mm, indices)
        return points + fields.look_up(self.warp, points / _WARP_CELL_MM, periodic=True)

    def truth(self, index: int) -> tuple[Field, Field, Field]:
        """Labels, articular bone and fibula on the slice's middle plane."""
        return self.phantom.truth_at(self.points_mm(index))

    def shares(self, index: int, texture: Texture) -> Field:
        """Each material's share of each voxel, averaged through the slice's thickness."""
        planes = int(np.clip(np.ceil(self.slice_thickness_mm / 0.76), 1, 5))
        step_mm = self.slice_thickness_mm / planes
        edge_mm = max(self.grid.spacing_mm[1], 0.6 * step_mm)
        offsets = (np.arange(planes) - (planes - 1) / 2) * step_mm / self.grid.spacing_mm[0]
        total = material_shares(self.phantom, texture, self.points_mm(index + offsets[0]), edge_mm)
        for offset in offsets[1:]:
            total += material_shares(self.phantom, texture, self.points_mm(index + offset), edge_mm)
        return total / planes


def acquire(signal: Field, grid: Grid, noise: float, rng: np.random.Generator) -> Field:
    """Add coil shading, the scanner's blur and Rician noise to an ideal volume."""
    corners = np.exp(rng.normal(0, 0.13, (3, 3, 3, 1)))
    indices = np.indices((1, *signal.shape[1:]), dtype=np.float32)[:, 0]
    indices *= fields.along_first_axis(2 / np.array(signal.shape), indices)
    blur_px = rng.uniform(0.12, 0.24) / np.array(grid.spacing_mm[1:])
    image = np.empty_like(signal)
    for index, ideal in enumerate(signal):
        indices[0] = 2 * index / len(signal)
        shaded = ndimage.gaussian_filter(ideal, blur_px) * fields.look_up(corners, indices)[0]
        real, imaginary = noise * rng.standard_normal((2, *ideal.shape), dtype=np.float32)
        image[index] = np.hypot(shaded + real, imaginary)
    return image
