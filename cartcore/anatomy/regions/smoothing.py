"""Means over neighbouring columns, along a strip and across slices."""

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import COLUMN_STEP_MM, Depths, SearchRegion


def smooth_along(region: SearchRegion, values: NDArray, sigma_mm: float) -> NDArray:
    """A nearly Gaussian mean over the neighbouring columns of the same strip."""
    variance = (sigma_mm / COLUMN_STEP_MM) ** 2
    reach = 1
    while variance > 1e-6:
        weight = min(variance / reach**2, 0.5) / 2
        values = _blend(values, region.along(-reach), region.along(reach), weight)
        variance -= 2 * weight * reach**2
        reach += 1
    return values


def smooth_across(region: SearchRegion, values: NDArray, sigma_mm: float) -> NDArray:
    """The same over matching columns of neighbouring slices, which count less when far apart."""
    variance = (sigma_mm / region.grid.spacing_mm[0]) ** 2
    before, after = region.across
    for _ in range(passes := min(int(np.ceil(2 * variance)), 12)):
        weight = min(variance / passes, 0.5) / 2
        values = _blend(values, before, after, weight)
    return values


def _blend(values: NDArray, before: NDArray, after: NDArray, weight: float) -> NDArray:
    blended = values.take(before, axis=0)
    blended += values.take(after, axis=0)
    blended *= weight
    blended += (1 - 2 * weight) * values
    return blended


def local_mean(
    region: SearchRegion, values: Depths, weights: NDArray, along_mm: float, across_mm: float
) -> Depths:
    """A weighted mean over nearby columns. Where those have no weight, values stay as they are."""
    sums = np.column_stack([values * weights, weights])
    total, weight = smooth_across(region, smooth_along(region, sums, along_mm), across_mm).T
    return (total + 1e-6 * values) / (weight + 1e-6)
