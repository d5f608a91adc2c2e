"""The scan on the thesis's own scale of greys and pixels, which its constants are stated in."""

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import Indices
from cartcore.methods.ngo.nncm.patches import PATCH_SIDE
from cartcore.methods.strips import Strips

THESIS_PIXEL_MM = 0.3125
CARTILAGE_GREY = 115
"""The middle of the range, 80 to 150, that the thesis gives for its cartilage."""


def thesis_greys(strips: Strips, values: NDArray) -> NDArray[np.float32]:
    """One factor for the whole scan, which gives its typical cartilage `CARTILAGE_GREY`."""
    return ((values - strips.black) * (CARTILAGE_GREY / strips.typical)).astype(np.float32)


class SquarePatches:
    """9 × 9 of the thesis's pixels, cut upright from the slice."""

    def __init__(self, strips: Strips, voxels: NDArray) -> None:
        self._strips, self._voxels = strips, voxels
        ticks_mm = (np.arange(PATCH_SIDE) - PATCH_SIDE // 2) * THESIS_PIXEL_MM
        self._offsets = np.rint(strips.region.to_pixels(np.column_stack([ticks_mm] * 2))).astype(
            np.intp
        )

    def at(self, columns: Indices, depths: Indices) -> NDArray[np.float32]:
        region, (_, height, width) = self._strips.region, self._voxels.shape
        centres = np.rint(region.to_pixels(region.points_mm(columns, region.depths_mm[depths])))
        around = np.clip(
            centres.astype(np.intp)[:, None] + self._offsets, 0, (height - 1, width - 1)
        )
        rows = (region.slice_indices[columns, None] * height + around[..., 0]) * width
        flat = (rows[:, :, None] + around[:, None, :, 1]).reshape(len(columns), PATCH_SIDE**2)
        greys = np.minimum(thesis_greys(self._strips, self._voxels.take(flat)), 255)
        return np.asarray(greys / CARTILAGE_GREY, dtype=np.float32)
