"""The thesis's five edge operators and Otsu's threshold, for every column at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.anatomy.regions import SearchRegion
from cartcore.anatomy.regions.search import DEPTH_STEP_MM
from cartcore.anatomy.regions.smoothing import smooth_along
from cartcore.methods.strips import Profiles

OPERATORS = ("sobel", "prewitt", "roberts", "laplacian", "zero-crossing")
_ZERO_CROSSING_SIGMA_MM = 0.35


@dataclass(frozen=True, eq=False)
class Edges:
    """An operator's response, and the edges in it, ordered by column and then by depth.

    `slopes` are in contrasts per millimetre, positive where brightness rises away from the bone.
    """

    response: Profiles
    columns: NDArray[np.intp]
    depths_mm: NDArray[np.float64]
    slopes: NDArray[np.float64]


def find_edges(region: SearchRegion, profiles: Profiles, operator: str) -> Edges:
    """Edges lie at the peaks of a gradient, or where a Laplacian changes sign."""
    before, after = region.along(-1), region.along(1)
    offset = 0.0
    if operator in ("sobel", "prewitt"):
        centre = 2 if operator == "sobel" else 1
        mean = (profiles[before] + centre * profiles + profiles[after]) / (centre + 2)
        response = slope = np.gradient(mean, DEPTH_STEP_MM, axis=1)
        turn = np.gradient(slope, axis=1)
    elif operator == "roberts":
        # The two diagonal differences add up to the slope between four samples.
        mean = (profiles + profiles[after]) / 2
        response = slope = np.diff(mean, axis=1, append=mean[:, -1:]) / DEPTH_STEP_MM
        turn, offset = np.gradient(slope, axis=1), 0.5
    else:
        slope = np.gradient(profiles, DEPTH_STEP_MM, axis=1)
        if operator == "zero-crossing":
            profiles = smooth_along(region, profiles, _ZERO_CROSSING_SIGMA_MM)
            profiles = ndimage.gaussian_filter1d(profiles, _ZERO_CROSSING_SIGMA_MM / DEPTH_STEP_MM)
        block = ndimage.uniform_filter1d(profiles[before] + profiles + profiles[after], 3) * 3
        response = turn = (block - 9 * profiles) / (3 * DEPTH_STEP_MM)

    convex = turn > 0
    steepest = (convex[:, :-1] != convex[:, 1:]) & (
        convex[:, :-1] == (slope[:, :-1] + slope[:, 1:] > 0)
    )
    flat = np.flatnonzero(steepest)
    columns = flat // steepest.shape[1]
    flat += columns
    turn, slope = turn.ravel(), slope.ravel()
    fraction = (turn[flat] / (turn[flat] - turn[flat + 1])).astype(np.float64)
    return Edges(
        np.asarray(response, dtype=np.float32),
        columns,
        (flat % profiles.shape[1] + fraction + offset) * DEPTH_STEP_MM,
        slope[flat] + fraction * (slope[flat + 1] - slope[flat]),
    )


def otsu_thresholds(profiles: Profiles) -> NDArray[np.float32]:
    """For each column the level that best splits its samples into a dark and a bright class."""
    ordered = np.sort(profiles, axis=1)
    count = ordered.shape[1]
    sums = np.cumsum(ordered, axis=1)
    dark = np.arange(1, count, dtype=np.float32)
    between = (sums[:, :-1] - dark / count * sums[:, -1:]) ** 2 / (dark * (count - dark))
    columns, split = np.arange(len(ordered)), between.argmax(axis=1)
    dark_sum = sums[columns, split]
    # Halfway between the class means: the same split, but it does not jump from sample to sample.
    return (dark_sum / dark[split] + (sums[:, -1] - dark_sum) / (count - dark[split])) / 2
