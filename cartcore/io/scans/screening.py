"""What can be told from the pixels alone, before any anatomy is known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.series import Grid

_ONE_KNEE_MAX_WIDTH_MM = 200.0
_LEG_MIN_WIDTH_MM = 50.0


def looks_fat_suppressed(middle_slice: NDArray[Any]) -> bool:
    """With fat bright, marrow and fat pad make most of the middle of a knee nearly white."""
    rows, columns = middle_slice.shape
    centre = middle_slice[rows // 5 : rows - rows // 5, columns // 4 : columns - columns // 4]
    median, brightest = np.percentile(np.nan_to_num(centre), (50, 99))
    return bool(median < 0.42 * brightest)


def looks_like_labels(middle_slice: NDArray[Any]) -> bool:
    return len(np.unique(middle_slice)) < 32


def require_one_knee(voxels: NDArray[np.float32], grid: Grid) -> None:
    """Refuse a volume in which, from left to right, a leg is followed by a waist and a leg."""
    slice_mm = grid.spacing_mm[0]
    if len(voxels) * slice_mm < _ONE_KNEE_MAX_WIDTH_MM:
        return
    sample = voxels[:, ::4, ::4]
    air, bright = np.percentile(sample, (5, 99))
    tissue = (sample > air + 0.15 * (bright - air)).mean(axis=(1, 2))
    widest_before = np.maximum.accumulate(tissue)
    widest_after = np.maximum.accumulate(tissue[::-1])[::-1]
    is_leg = tissue > 0.4 * tissue.max()
    leg_before_mm = np.cumsum(is_leg) * slice_mm
    leg_after_mm = leg_before_mm[-1] - leg_before_mm
    waist = (tissue < 0.5 * np.minimum(widest_before, widest_after)) & (
        np.minimum(leg_before_mm, leg_after_mm) > _LEG_MIN_WIDTH_MM
    )
    if waist.any():
        raise InputError(
            "The scan seems to hold two knees, which part near slice "
            f"{int(np.median(np.flatnonzero(waist))) + 1} of {len(voxels)}. Crop it to one knee, "
            "and open each in turn."
        )
