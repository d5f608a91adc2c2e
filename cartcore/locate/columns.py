"""What the border network sees: the image and the U-Net's first answer along the bones' normals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.regions import SearchRegion, joint_surfaces
from cartcore.anatomy.regions.band_and_box import band_along
from cartcore.anatomy.regions.search import DEPTH_STEP_MM, INSIDE_BONE_MM, Depths
from cartcore.anatomy.regions.smoothing import smooth_along
from cartcore.locate.window import Floats
from cartcore.segmentation import Cartilage, Labels, Mask

LABEL_STEP_MM = 0.1
FIRST_DEPTH_MM = 1.5
LABEL_DEPTHS_MM = np.arange(FIRST_DEPTH_MM + LABEL_STEP_MM / 2, 12, LABEL_STEP_MM)
_SPECK_MM = 5.0
REACHES_MM = (1, 2, 4, 2, 1)
"""How far along its strip a column looks, in each of the network's blocks."""
THICKNESS, PRESENCE, NORMAL = 0, 1, slice(7, 9)
"""Where in `Columns.facts` these are, for training to vary them."""


class Columns(NamedTuple):
    """The network's inputs, one row for every other column, so 1 mm apart.

    `outer_mm` is the U-Net's outer border. `neighbours` has the column's match in the slice before
    and after, then the columns behind and ahead of it at each of `REACHES_MM`.
    """

    profiles: Floats
    outer_mm: Floats
    facts: Floats
    neighbours: NDArray[np.intp]


def whole_band(anatomy: Anatomy) -> SearchRegion:
    """The band with its ends untrimmed, so that it reaches past the rim of every plate."""
    surfaces = joint_surfaces(anatomy, trim_mm=0)
    # A speck of bone gets no columns of its own, so that those of the real bone decide on it.
    large = [each for each in surfaces if np.ptp(each.points_mm, axis=0).max() > _SPECK_MM]
    return band_along(large, anatomy.grid)


def layer_in(region: SearchRegion, met: Labels) -> tuple[Depths, Depths]:
    """Where each column's own bone ends, and its cartilage, from labels at `LABEL_DEPTHS_MM`."""
    own = region.labels.astype(np.uint8)[:, None]
    is_bone = met == own - 1
    solid = is_bone | (met == own)
    solid[:, -1] = False
    outer = solid.argmin(axis=1)
    inner = np.minimum(is_bone.argmin(axis=1), outer)
    return FIRST_DEPTH_MM + inner * LABEL_STEP_MM, FIRST_DEPTH_MM + outer * LABEL_STEP_MM


def describe_columns(region: SearchRegion, profiles: Floats, met: Labels) -> Columns:
    """`profiles` are the image above air, and `met` the U-Net's labels at `LABEL_DEPTHS_MM`."""
    inner_mm, outer_mm = layer_in(region, met)
    thickness_mm = outer_mm - inner_mm
    anchor_mm = smooth_along(region, outer_mm, 0.6)
    own = np.arange(len(region))

    profiles = np.maximum(profiles, 0)
    profiles /= max(profiles.max(), np.float32(1e-30))
    near = profiles[:, round(INSIDE_BONE_MM / DEPTH_STEP_MM) :][:, :16]
    level = np.sqrt(smooth_along(region, np.einsum("ij,ij->i", near, near) / 16, 2.5))
    typical = max(float(np.median(level)), 1e-30)
    level = level + 0.1 * typical

    other = (met != 0) & (
        (met + np.uint8(1)) >> 1 != (region.labels >> 1).astype(np.uint8)[:, None]
    )
    other[:, -1] = True
    gap_mm = LABEL_DEPTHS_MM[other.argmax(axis=1)] - anchor_mm

    slice_mm, *pixel_mm = region.grid.spacing_mm
    unmatched = region.across == own
    at_stack_end = np.isin(region.slice_indices, (0, region.grid.shape[0] - 1))
    facts = [
        thickness_mm / 2 - 1,
        np.minimum(thickness_mm, 0.5) * 2,
        np.clip(inner_mm - INSIDE_BONE_MM, -1, 1),
        np.clip(outer_mm - anchor_mm, -1, 1),
        np.exp(-np.maximum(gap_mm, 0)),
        np.exp(-np.maximum(gap_mm, 0) / 4),
        np.log(level / typical),
        *region.directions.T,
        *(region.labels == cartilage.label for cartilage in Cartilage),
        unmatched.sum(axis=0) - at_stack_end,
        at_stack_end,
        (region.along(-2) == region.along(-1)) | (region.along(2) == region.along(1)),
        np.full(len(region), np.log(slice_mm / 1.5)),
        np.full(len(region), 3 * np.log(np.clip(np.mean(pixel_mm), 0.28, 0.7) / 0.4)),
    ]
    # How each border lies against its place in the neighbouring slices tells of partial volume.
    for depths_mm in (np.full(len(region), INSIDE_BONE_MM), anchor_mm):
        points_mm = region.points_mm(own, depths_mm)
        shifts_mm = np.einsum("sij,ij->si", points_mm[region.across] - points_mm, region.directions)
        facts += [np.tanh(pick(shifts_mm, axis=0) / 2) * 2 for pick in (np.min, np.max)]
    kept, rows = np.flatnonzero(seen_columns(region)), np.cumsum(seen_columns(region)) - 1
    along = [region.along(2 * way * reach) for reach in REACHES_MM for way in (-1, 1)]
    return Columns(
        (smooth_along(region, profiles, 0.35)[kept] / level[kept, None]).astype(np.float32),
        anchor_mm[kept].astype(np.float32),
        np.stack([fact[kept] for fact in facts], axis=1, dtype=np.float32),
        rows[np.stack([each[kept] for each in (*region.across, *along)])],
    )


def seen_columns(region: SearchRegion) -> Mask:
    """Every other column of each strip."""
    return region.place_in_strip % 2 == 0


def at_every_column(region: SearchRegion, answers: Floats) -> Depths:
    """Interpolate the network's answers for the columns that it did not see."""
    rows = np.cumsum(seen_columns(region)) - 1
    return (answers[rows] + answers[rows[region.along(1)]].astype(float)) / 2
