"""Cartilage area by slice, and volume by Cavalieri's principle."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cartcore.segmentation import Cartilage, Segmentation
from cartcore.tables import Columns, as_columns

AREA_COLUMNS = ("method", "slice", "position_mm", "cartilage", "pixels", "area_mm2")
VOLUME_COLUMNS = ("method", "cartilage", "volume_mm3")


def pixel_counts(segmentation: Segmentation, cartilage: Cartilage) -> NDArray[np.int64]:
    """The cartilage's pixels in every slice, labelled or not."""
    label = cartilage.label
    # Counting a slice at a time is ten times faster than `count_nonzero` along axes.
    return np.array([np.count_nonzero(plane == label) for plane in segmentation.labels], np.int64)


def volume_mm3(segmentation: Segmentation, cartilage: Cartilage) -> float:
    """The sum of the labelled slices' areas times the distance between slice positions."""
    labelled = segmentation.slice_is_labelled_for(cartilage)
    pixels = pixel_counts(segmentation, cartilage)[labelled].sum()
    return float(pixels * segmentation.grid.voxel_volume_mm3)


def area_columns(segmentations: Iterable[Segmentation]) -> Columns:
    """One row for each slice and each cartilage looked for on it. Slices count from 1.

    If any area was interpolated, a last column, `filled`, says which.
    """
    rows = []
    for segmentation in segmentations:
        positions_mm = segmentation.grid.slice_positions_mm.round(4) + 0.0  # no negative zero
        pixel_mm2 = segmentation.grid.pixel_area_mm2
        counts = {part: pixel_counts(segmentation, part) for part in segmentation.cartilages}
        labelled = {part: segmentation.slice_is_labelled_for(part) for part in counts}
        rows += [
            (
                segmentation.name,
                index + 1,
                float(positions_mm[index]),
                cartilage.value,
                int(pixels[index]),
                round(float(pixels[index] * pixel_mm2), 4),
                cartilage.tissue in segmentation.filled_on(index),
            )
            for index in range(segmentation.grid.shape[0])
            for cartilage, pixels in counts.items()
            if labelled[cartilage][index]
        ]
    columns = as_columns((*AREA_COLUMNS, "filled"), rows)
    return columns if any(columns["filled"]) else {name: columns[name] for name in AREA_COLUMNS}


def volume_columns(segmentations: Iterable[Segmentation]) -> Columns:
    """One row for each cartilage looked for."""
    rows = [
        (segmentation.name, cartilage.value, round(volume_mm3(segmentation, cartilage), 3))
        for segmentation in segmentations
        for cartilage in segmentation.cartilages
    ]
    return as_columns(VOLUME_COLUMNS, rows)
