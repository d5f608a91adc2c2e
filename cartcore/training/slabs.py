"""Runs of neighbouring slices with their truth: the unit of training data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from cartcore.locate.channels import ARTICULAR_BIT, FIBULA, PIXEL_MM
from cartcore.series import Grid
from cartcore.simulate.atlas import mix
from cartcore.simulate.fields import Field
from cartcore.simulate.scanner import Stack, draw_rotation, draw_warp
from cartcore.simulate.skeleton import BoneShape, Skeleton, generate_skeleton
from cartcore.simulate.tissues import Phantom, Texture, Tissue

SLAB_PIXELS = 320
SLAB_SLICES = 30
UNLABELLED = 255
# `simulate_knee` seeds its generators with [seed, 0 to 2], so no training knee is a scored one.
UNET_STREAM, BORDER_STREAM, CALIBRATION_STREAM = 7, 8, 9


@dataclass(frozen=True)
class Slab:
    """`layers` is (slice, layer, row, column): tissue shares, or the one layer of a real image.

    `truth` is the class, plus `ARTICULAR_BIT`, or `UNLABELLED`. A slab that is no sagittal knee
    teaches the network only to say so.
    """

    layers: NDArray[np.uint8]
    truth: NDArray[np.uint8]
    slice_spacing_mm: float
    is_sagittal_knee: bool = True


def draw_phantom(
    rng: np.random.Generator,
    atlases: Sequence[Skeleton],
    arthritic_share: float,
    inset_mm: ArrayLike = (0, 0, 0),
) -> Phantom:
    """A generated knee, most often blended with real ones. `inset_mm` draws in each plate's rim."""
    skeleton = generate_skeleton(rng)
    if atlases and rng.random() < 0.6:
        real = mix(atlases[0], atlases[-1], float(np.clip(rng.uniform(-1, 2), 0, 1)))
        skeleton = mix(skeleton, real, min(rng.uniform(0.4, 1.3), 1))
    femur, tibia, patella = (
        BoneShape(bone.level, bone.cover_mm - inset)
        for bone, inset in zip(skeleton, np.asarray(inset_mm, dtype=np.float32), strict=True)
    )
    return Phantom.build((femur, tibia, patella), rng, arthritic=rng.random() < arthritic_share)


def draw_build(rng: np.random.Generator) -> tuple[Field, Field]:
    """A `Stack`'s matrix and warp: how this person's knee differs, and how it lies."""
    matrix = draw_rotation(rng, (10, 7, 4)) / (rng.uniform(0.8, 1.17) * rng.normal(1, 0.05, (3, 1)))
    return matrix, draw_warp(rng, rng.uniform(0.8, 3.3)) + draw_warp(rng, rng.uniform(0, 0.7), 8)


def simulate_slabs(seed: Sequence[int], atlases: Sequence[Skeleton]) -> list[Slab]:
    """One new knee, cut twice at different poses and slice thicknesses."""
    rng = np.random.default_rng(seed)
    phantom = draw_phantom(rng, atlases, arthritic_share=0.4)
    return [_cut(phantom, rng) for _ in range(2)]


def _cut(phantom: Phantom, rng: np.random.Generator) -> Slab:
    if rng.random() < 0.3:
        spacing_mm = rng.uniform(2, 5.5)
        thickness_mm = spacing_mm * rng.uniform(0.75, 1)
    else:
        spacing_mm = rng.uniform(1.2, 1.9)
        thickness_mm = rng.choice([0.7, 1.5, spacing_mm, 3.0], p=[0.35, 0.35, 0.1, 0.2])
    slices = min(SLAB_SLICES, int(100 / spacing_mm))
    slack_mm = max(100 - slices * spacing_mm, 6) / 2
    wander_mm = 35 if rng.random() < 0.15 else 7
    centre_mm = np.array([rng.uniform(-slack_mm, slack_mm), *rng.normal((-15, -8), wander_mm)])
    matrix, warp = draw_build(rng)

    kind = rng.choice(["sagittal", "coronal", "axial", "other"], p=[0.92, 0.025, 0.025, 0.03])
    if kind == "other":
        matrix = Rotation.random(rng=rng).as_matrix()
        warp = draw_warp(rng, rng.uniform(15, 30), 18)
    elif kind != "sagittal":
        matrix = matrix[:, [2, 1, 0] if kind == "coronal" else [1, 2, 0]]
    grid = Grid.sagittal((slices, SLAB_PIXELS, SLAB_PIXELS), (spacing_mm, PIXEL_MM, PIXEL_MM))
    stack = Stack(phantom, grid, thickness_mm, matrix, centre_mm, warp)
    texture = Texture.draw(rng)
    layers = np.empty((slices, len(Tissue), SLAB_PIXELS, SLAB_PIXELS), dtype=np.uint8)
    truth = np.empty(grid.shape, dtype=np.uint8)
    for index in range(slices):
        layers[index] = (stack.shares(index, texture) * 255 + 0.5).clip(0, 255)
        labels, articular, fibula = stack.truth(index)
        truth[index] = np.where(fibula & (labels == 0), FIBULA, labels) + ARTICULAR_BIT * articular
    return Slab(layers, truth, spacing_mm, kind == "sagittal")
