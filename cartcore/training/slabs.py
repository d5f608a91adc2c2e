"""Runs of neighbouring slices with their truth: the unit of training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from cartcore.locate.channels import ARTICULAR_BIT, FIBULA, PIXEL_MM
from cartcore.series import Grid
from cartcore.simulate.joint import generated_joint, varied_joint
from cartcore.simulate.materials import Material
from cartcore.simulate.phantom import Phantom
from cartcore.simulate.scanner import Slicing, draw_rotation, draw_warp
from cartcore.simulate.texture import Texture
from cartcore.training.oai import TRAINING_KNEES, real_joint

SLAB_PIXELS = 320
SLAB_SLICES = 30
SLABS_A_KNEE = 2
UNLABELLED = 255
# `simulate_knee` seeds its generators with [seed, 0 to 2], so no training knee is a scored one.
TRAINING_STREAM, CALIBRATION_STREAM = 7, 9
_GENERATED_SHARE = 0.1
_SHIN_LEAN_DEG = -6.0  # the median of the label maps


@dataclass(frozen=True)
class Slab:
    """`layers` is (slice, layer, row, column): shares of materials, or a real image's one layer.

    `truth` is the class, plus `ARTICULAR_BIT`, or `UNLABELLED`. A slab that is no sagittal knee
    teaches the network only to say so.
    """

    layers: NDArray[np.uint8]
    truth: NDArray[np.uint8]
    slice_spacing_mm: float
    is_sagittal_knee: bool = True


def simulate_slabs(seed: Sequence[int], anatomy: Path) -> list[Slab]:
    """One new knee, most often a real one varied, cut at several poses and slice thicknesses."""
    rng = np.random.default_rng(seed)
    arthritic = bool(rng.random() < 0.45)
    if rng.random() < _GENERATED_SHARE:
        joint = generated_joint(rng, arthritic)
    else:
        joint = varied_joint(real_joint(anatomy, int(rng.choice(TRAINING_KNEES))), rng, arthritic)
    # Far more holes than people have: a network that seldom meets one draws straight across it.
    holes = int(rng.integers(4, 14)) if rng.random() < 0.7 else 0
    phantom = Phantom.build(joint, rng, arthritic, holes)
    return [_cut(phantom, rng) for _ in range(SLABS_A_KNEE)]


def _cut(phantom: Phantom, rng: np.random.Generator) -> Slab:
    if rng.random() < 0.45:
        spacing_mm = rng.uniform(2, 5.5)
        thickness_mm = spacing_mm * rng.uniform(0.75, 1)
    else:
        spacing_mm = rng.uniform(1.2, 1.9)
        thickness_mm = rng.choice([0.7, 1.5, 3.0], p=[0.5, 0.35, 0.15])
    slices = min(SLAB_SLICES, int(104 / spacing_mm))
    slack_mm = max(100 - slices * spacing_mm, 6) / 2
    wander_mm = 35 if rng.random() < 0.12 else 6
    centre_mm = np.array([rng.uniform(-slack_mm, slack_mm), *rng.normal((-15, -10), wander_mm)])
    size = rng.uniform(0.85, 1.25) * rng.normal(1, 0.04, (3, 1))
    matrix = draw_rotation(rng, (9, 7, 4), _SHIN_LEAN_DEG) / size
    warp = draw_warp(rng, rng.uniform(0.3, 2.5)) + draw_warp(rng, rng.uniform(0, 0.5), 8)

    kind = rng.choice(["sagittal", "coronal", "axial", "other"], p=[0.94, 0.02, 0.02, 0.02])
    if kind == "other":
        matrix = Rotation.random(rng=rng).as_matrix()
        warp = draw_warp(rng, rng.uniform(15, 30), 18)
    elif kind != "sagittal":
        matrix = matrix[:, [2, 1, 0] if kind == "coronal" else [1, 2, 0]]
    grid = Grid.sagittal((slices, SLAB_PIXELS, SLAB_PIXELS), (spacing_mm, PIXEL_MM, PIXEL_MM))
    slicing = Slicing(phantom, grid, thickness_mm, matrix, centre_mm, warp)
    texture = Texture.draw(rng)
    layers = np.empty((slices, len(Material), SLAB_PIXELS, SLAB_PIXELS), dtype=np.uint8)
    truth = np.empty(grid.shape, dtype=np.uint8)
    for index in range(slices):
        layers[index] = (slicing.shares(index, texture) * 255 + 0.5).clip(0, 255)
        labels, articular, fibula = slicing.truth(index)
        truth[index] = np.where(fibula, FIBULA, labels) + ARTICULAR_BIT * articular
    return Slab(layers, truth, spacing_mm, kind == "sagittal")
