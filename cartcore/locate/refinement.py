"""The second network's pass: borders of bone and cartilage, finer than the U-Net draws them."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.regions.search import INSIDE_BONE_MM, Indices, SearchRegion
from cartcore.anatomy.regions.surface import Vectors
from cartcore.locate.columns import (
    LABEL_DEPTHS_MM,
    LABEL_STEP_MM,
    at_every_column,
    describe_columns,
    layer_in,
    whole_band,
)
from cartcore.locate.model import load_border_model
from cartcore.locate.predict import air_level
from cartcore.segmentation import Labels
from cartcore.series import Series

_TRUST = 0.8
"""The share of its move that a border makes. The simulator's fine detail is not quite a scan's,
and the U-Net leans on it less."""
_WIDEST_CAVITY_MM = 2.5
_BEYOND_MM = 0.6
"""How far past a column's old and new borders its pixels are labelled afresh."""


def refine_borders(series: Series, anatomy: Anatomy, labels: Labels) -> None:
    """Move the borders in `labels`, in place. Cartilage with no bone in its slice is left alone."""
    band = whole_band(anatomy)
    if not len(band):
        return
    profiles = band.sample(series.voxels) - air_level(series.voxels)
    met = band.look_up(labels, LABEL_DEPTHS_MM)
    _close_cavities(band, met)
    before_mm = layer_in(band, met)
    columns = describe_columns(band, profiles, met)
    inner, outer, odds = load_border_model()(columns._asdict())
    inner_mm = at_every_column(band, _TRUST * inner + (1 - _TRUST) * INSIDE_BONE_MM)
    outer_mm = at_every_column(band, _TRUST * outer + (1 - _TRUST) * columns.outer_mm)
    outer_mm = np.where(at_every_column(band, odds) > 0, np.maximum(outer_mm, inner_mm), inner_mm)
    first_mm = np.minimum(before_mm[0], inner_mm) - _BEYOND_MM
    last_mm = np.maximum(before_mm[1], outer_mm) + _BEYOND_MM
    rays = np.hstack([band.starts_mm, band.directions])
    # A strip's last column sweeps on for one step, which closes the seam of a closed outline.
    is_last = band.along(1) == np.arange(len(band))
    next_rays = np.where(is_last[:, None], 2 * rays - rays[band.along(-1)], rays[band.along(1)])
    depths_mm = np.column_stack([first_mm, inner_mm, outer_mm, last_mm])
    sweeps = np.hstack([rays, depths_mm]), np.hstack([next_rays, depths_mm[band.along(1)]])
    pixel_mm = np.array(series.spacing_mm[1:])
    # All withdraw before any advances, so that a plate can take the room that another gives up.
    for advancing in (False, True):
        _sweep(labels, pixel_mm, band.slice_indices, band.labels, *sweeps, advancing)


def _close_cavities(band: SearchRegion, met: Labels) -> None:
    """Cartilage has no holes inside it, so a small gap with cartilage on both sides is a slip."""
    own = band.labels.astype(np.uint8)[:, None]
    is_cartilage = met == own
    broken = np.flatnonzero((is_cartilage[:, 1:] > is_cartilage[:, :-1]).sum(axis=1) > 1)
    for column in broken:
        first, last = np.flatnonzero(is_cartilage[column])[[0, -1]]
        layer = met[column, first:last]
        # Bone further on means that the outer piece is another surface's.
        is_alone = own[column] - 1 not in met[column, last:]
        if is_alone and np.count_nonzero(layer == 0) * LABEL_STEP_MM <= _WIDEST_CAVITY_MM:
            layer[layer == 0] = own[column]


@njit(cache=True, nogil=True)
def _sweep(
    labels: Labels,
    pixel_mm: Vectors,
    slice_indices: Indices,
    cartilages: Indices,
    columns: NDArray[np.float64],
    next_columns: NDArray[np.float64],
    advancing: bool,
) -> None:
    """Label the pixels between each column and the next by their depth.

    A column is its start, its direction, and the first, inner, outer and last depth.
    """
    step_mm = 0.65 * min(pixel_mm[0], pixel_mm[1])
    line = np.empty(8)
    for index in range(len(columns)):
        z, cartilage = slice_indices[index], cartilages[index]
        here, there = columns[index], next_columns[index]
        fan_mm = math.hypot(
            there[0] - here[0] + here[7] * (there[2] - here[2]),
            there[1] - here[1] + here[7] * (there[3] - here[3]),
        )
        lines = int(max(fan_mm, 0.5) / step_mm) + 1
        for number in range(lines):
            for field in range(8):
                line[field] = here[field] + (there[field] - here[field]) * number / lines
            row_mm, column_mm, down, across = line[0], line[1], line[2], line[3]
            first_mm, inner_mm, outer_mm, last_mm = line[4], line[5], line[6], line[7]
            for step in range(int((last_mm - first_mm) / step_mm) + 1):
                along_mm = first_mm + step * step_mm
                y = round((row_mm + along_mm * down) / pixel_mm[0])
                x = round((column_mm + along_mm * across) / pixel_mm[1])
                if not (0 <= y < labels.shape[1] and 0 <= x < labels.shape[2]):
                    continue
                old = labels[z, y, x]
                if (old == 0) if advancing else (old == cartilage or old == cartilage - 1):
                    depth_mm = (y * pixel_mm[0] - row_mm) * down
                    depth_mm += (x * pixel_mm[1] - column_mm) * across
                    bone = cartilage - 1
                    labels[z, y, x] = (
                        bone if depth_mm < inner_mm else cartilage * (depth_mm < outer_mm)
                    )
