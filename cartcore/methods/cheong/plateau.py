"""What the search region says of the tibial plateau in each slice."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import INSIDE_BONE_MM, SearchRegion
from cartcore.methods.cheong.outline import PIXEL_MM, Curve, front_to_back
from cartcore.methods.interface import Scene
from cartcore.methods.strips import region_of
from cartcore.parameters import Region
from cartcore.segmentation import Cartilage

_LEAST_FACING = 0.25  # of a normal's vertical part: steeper bone is a wall, not a plateau
_LONGEST_GAP_MM = 6.0
_LAYER_MM = 2.0
_SHADING_RANGE = (0.75, 1.35)


@dataclass(frozen=True, eq=False)
class Plateau:
    """The joint surfaces of the tibia's plates and of the femur above them, front to back."""

    plates: tuple[Curve, ...] = ()
    condyle: Curve | None = None
    levels: tuple[float, float] | None = None
    """Grey levels of marrow and of cartilage."""


def plateaus_of(scene: Scene) -> dict[int, Plateau]:
    """By slice index, for the slices in which the tibia has a joint surface."""
    region = region_of(replace(scene, region=Region.BAND))
    return scene.memo.value(
        "plateaus", None, lambda: _plateaus(region, region.sample(scene.series.voxels))
    )


def _plateaus(region: SearchRegion, profiles: NDArray[np.float32]) -> dict[int, Plateau]:
    places = (region.places_mm[:, 1] + 1j * region.places_mm[:, 0]) / PIXEL_MM
    downward = region.directions[:, 0]
    on_tibia = (region.labels == Cartilage.TIBIAL.label) & (downward < -_LEAST_FACING)
    on_femur = (region.labels == Cartilage.FEMORAL.label) & (downward > _LEAST_FACING)
    if not on_tibia.any():
        return {}
    above_mm = region.depths_mm - INSIDE_BONE_MM
    marrow = float(np.median(profiles[on_tibia][:, above_mm < -1]))
    layer = profiles[:, (above_mm > 0) & (above_mm <= _LAYER_MM)]
    # Averaged along the surface first, so that noise does not lift the peaks.
    peaks = (
        np.mean([layer[region.along(step)] for step in range(-2, 3)], axis=0).max(axis=1) - marrow
    )
    typical = float(np.median(peaks[on_tibia]))

    plateaus = {}
    for index in np.unique(region.slice_indices[on_tibia]):
        in_slice = region.slice_indices == index
        surface = front_to_back(places[in_slice & on_tibia])
        breaks = np.flatnonzero(np.diff(surface.real) > _LONGEST_GAP_MM / PIXEL_MM) + 1
        condyle = front_to_back(places[in_slice & on_femur])
        # Shading moves a slice's level a little. A greater change means bare bone or fluid.
        low, high = (typical * share for share in _SHADING_RANGE)
        contrast = min(max(float(np.median(peaks[in_slice & on_tibia])), low), high)
        plateaus[int(index)] = Plateau(
            tuple(np.split(surface, breaks)),
            condyle if len(condyle) else None,
            (marrow, marrow + contrast),
        )
    return plateaus
