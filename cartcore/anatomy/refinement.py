"""The second network's pass: borders of bone and cartilage, finer than the U-Net draws them."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.columns import (
    LABEL_DEPTHS_MM,
    at_every_column,
    describe_columns,
    layer_in,
    whole_band,
)
from cartcore.anatomy.regions.search import Indices
from cartcore.anatomy.regions.surface import Vectors
from cartcore.network.model import load_border_model
from cartcore.network.predict import air_level
from cartcore.segmentation import Labels
from cartcore.series import Series

_BEYOND_MM = 0.6
"""How far past a column's old and new borders its pixels are labelled afresh."""


def refine_borders(series: Series, anatomy: Anatomy, labels: Labels) -> None:
    """Move the borders in `labels`, in place. Cartilage with no bone in its slice is left alone."""
    band = whole_band(anatomy)
    if not len(band):
        return
    profiles = band.sample(series.voxels) - air_level(series.voxels)
    before_mm = layer_in(band, met := band.look_up(labels, LABEL_DEPTHS_MM))
    answers = load_border_model()(describe_columns(band, profiles, met)._asdict())
    inner_mm, outer_mm, odds = (at_every_column(band, each) for each in answers)
    outer_mm = np.where(odds > 0, np.maximum(outer_mm, inner_mm), inner_mm)
    first_mm = np.minimum(before_mm[0], inner_mm) - _BEYOND_MM
    last_mm = np.maximum(before_mm[1], outer_mm) + _BEYOND_MM
    columns = np.column_stack(
        [band.starts_mm, band.directions, first_mm, inner_mm, outer_mm, last_mm]
    )
    places = np.column_stack([band.slice_indices, band.labels, band.along(1)])
    # All withdraw before any advances, so that a plate can take the room that another gives up.
    for advancing in (False, True):
        _move_borders(labels, np.array(series.spacing_mm[1:]), columns, places, advancing)


@njit(cache=True, nogil=True)
def _move_borders(
    labels: Labels,
    pixel_mm: Vectors,
    columns: NDArray[np.float64],
    places: Indices,
    advancing: bool,
) -> None:
    """Label the pixels between each column and the next by their depth."""
    step_mm = 0.65 * min(pixel_mm[0], pixel_mm[1])
    line = np.empty(8)
    for index in range(len(columns)):
        z, cartilage, following = places[index, 0], places[index, 1], places[index, 2]
        here, there = columns[index], columns[following]
        fan_mm = np.hypot(
            there[0] - here[0] + here[7] * (there[2] - here[2]),
            there[1] - here[1] + here[7] * (there[3] - here[3]),
        )
        lines = int(max(fan_mm, 0.5) / step_mm) + 1
        for number in range(lines):
            for field in range(8):
                line[field] = here[field] + (there[field] - here[field]) * number / lines
            row_mm, column_mm, down, across = line[0], line[1], line[2], line[3]
            for step in range(int((line[7] - line[4]) / step_mm) + 1):
                along_mm = line[4] + step * step_mm
                y = round((row_mm + along_mm * down) / pixel_mm[0])
                x = round((column_mm + along_mm * across) / pixel_mm[1])
                if not (0 <= y < labels.shape[1] and 0 <= x < labels.shape[2]):
                    continue
                depth_mm = (y * pixel_mm[0] - row_mm) * down + (
                    x * pixel_mm[1] - column_mm
                ) * across
                old = labels[z, y, x]
                new = cartilage - 1 if depth_mm < line[5] else cartilage * (depth_mm < line[6])
                if (old == 0) if advancing else (old == cartilage or old == cartilage - 1):
                    labels[z, y, x] = new
