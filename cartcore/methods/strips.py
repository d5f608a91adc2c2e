"""The search region's pictures, in units of the cartilage's own local contrast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.anatomy.regions import SearchRegion, search_region
from cartcore.anatomy.regions.search import COLUMN_STEP_MM, DEPTH_STEP_MM, Depths, Indices, Strip
from cartcore.anatomy.regions.smoothing import smooth_along
from cartcore.methods.interface import Scene
from cartcore.methods.shading import Brightness, cartilage_level

Profiles = NDArray[np.float32]
"""Shape (columns, depths)."""

_LAYER_REACH_MM = 4.0
_BRIGHTEST_MARROW = 0.8
_FLUID_QUANTILE = 0.98


@dataclass(frozen=True, eq=False)
class Strips:
    """The image along every column, scaled so that marrow is 0 and nearby cartilage about 1.

    `scatter` is how far, in those units, the cartilage's brightness typically strays from that,
    and `fluid` is the brightest layer near the bones. `marrow` is a share of cartilage's signal.
    In the scan's own units, cartilage is `typical` above `black`.
    """

    region: SearchRegion
    profiles: Profiles
    scatter: float = 0.0
    fluid: float = 0.0
    marrow: float = 0.0
    black: float = 0.0
    typical: float = 1.0

    @property
    def noise(self) -> float:
        """The usual difference between samples of marrow half a millimetre apart."""
        return float(np.median(np.abs(self.profiles[:, 3] - self.profiles[:, 1])))


def region_of(scene: Scene) -> SearchRegion:
    return scene.memo.value(
        ("region", scene.region), None, lambda: search_region(scene.anatomy, scene.region)
    )


def strips_of(scene: Scene) -> Strips:
    return scene.memo.value(
        ("strips", scene.region), None, lambda: strips_along(region_of(scene), scene.series.voxels)
    )


def at_depth(profiles: Profiles, depths_mm: Depths, columns: Indices | None = None) -> Depths:
    """The value at one depth in each column, or in each of `columns`, interpolated linearly."""
    position = np.clip(depths_mm / DEPTH_STEP_MM, 0, profiles.shape[1] - 1.001)
    index = position.astype(np.intp)
    flat = (np.arange(len(profiles)) if columns is None else columns) * profiles.shape[1] + index
    near = profiles.take(flat)
    return near + (position - index) * (profiles.take(flat + 1) - near)


def on_slice(region: SearchRegion, profiles: Profiles, strips: Sequence[Strip]) -> Profiles:
    """Bend the values of one slice's strips back onto its pixels; NaN where no column passes."""
    from scipy.spatial import KDTree  # slow to import, and off the main job's path

    picture = np.full(region.grid.shape[1:], np.nan, dtype=np.float32)
    pixel_mm = np.array(region.grid.spacing_mm[1:])
    for strip in strips:
        starts, directions = region.starts_mm[strip.columns], region.directions[strip.columns]
        samples = (starts + region.depths_mm[::2, None, None] * directions).reshape(-1, 2)
        covered = np.zeros(picture.shape, dtype=bool)
        covered[
            tuple(
                np.clip(np.rint(samples / pixel_mm).astype(int), 0, np.array(picture.shape) - 1).T
            )
        ] = True
        reach = 2 * np.ceil(COLUMN_STEP_MM / pixel_mm).astype(int) + 1
        pixels = np.argwhere(ndimage.maximum_filter(covered, reach))
        nearest = KDTree(samples).query(pixels * pixel_mm)[1] % len(starts)
        depths_mm = ((pixels * pixel_mm - starts[nearest]) * directions[nearest]).sum(axis=1)
        values = at_depth(profiles, depths_mm, nearest + strip.first)
        picture[tuple(pixels.T)] = np.fmax(picture[tuple(pixels.T)], values)
    return picture


def strips_along(region: SearchRegion, voxels: NDArray) -> Strips:
    profiles = region.sample(voxels)
    if not len(region):
        return Strips(region, profiles)
    in_bone = region.depths_mm < 1.0
    black = np.quantile(profiles[:, in_bone], 0.002)
    span = max(profiles.max() - black, np.float32(1e-30))
    profiles = (profiles - black) / span
    marrow = float(np.median(profiles[:, in_bone]))
    level, scatter = cartilage_level(region, _rough_brightness(region, profiles, marrow))
    profiles /= level.astype(np.float32)[:, None]
    marrow = min(float(np.median(profiles[:, in_bone])), _BRIGHTEST_MARROW)
    profiles = (profiles - marrow) / (1 - marrow)
    over_bone = [at_depth(profiles, region.surface_mm + past) for past in np.arange(1, 4.5, 0.5)]
    fluid = np.quantile(smooth_along(region, np.max(over_bone, axis=0), 1.0), _FLUID_QUANTILE)
    typical = float(span * np.median(level))
    return Strips(
        region, profiles, scatter / (1 - marrow), float(fluid), marrow, float(black), typical
    )


def _rough_brightness(region: SearchRegion, profiles: Profiles, marrow: float) -> Brightness:
    """Measure the first bright layer on the bone, from where it rises to where it first dims."""
    eased = smooth_along(region, profiles - np.float32(marrow), 1.0)
    first, last = np.searchsorted(region.depths_mm, (region.bone_from_mm, region.bone_to_mm))
    near_bone = eased[:, first : last + 1]
    peaks = near_bone.max(axis=1)
    typical = max(float(np.median(peaks)), 1e-6)
    start = first + (near_bone >= 0.4 * np.minimum(peaks, typical)[:, None]).argmax(axis=1)
    reach = np.arange(round(_LAYER_REACH_MM / DEPTH_STEP_MM) + 1)
    layer = eased.take(np.arange(len(region)) * eased.shape[1] + start + reach[:, None])
    highest = np.maximum.accumulate(layer)
    dims = layer < 0.88 * highest
    ends = dims.any(axis=0)
    end = np.where(ends, dims.argmax(axis=0), reach[-1])
    thickness_mm = end * DEPTH_STEP_MM
    middle_mm = region.depths_mm[start] + np.clip(0.45 * thickness_mm, 0.5, 1.2)
    middles, peaks = (
        np.log(np.maximum(each + marrow, 0.05 * typical), dtype=np.float64)
        for each in (at_depth(eased, middle_mm), highest[end, np.arange(len(region))])
    )
    # A thin layer is dimmed by blur, and one without an end is more than cartilage.
    weights = np.clip(thickness_mm - 0.7, 0.02, 1) * np.where(ends, 1, 0.3)
    return Brightness(middles, peaks, weights)
