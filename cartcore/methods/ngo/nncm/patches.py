"""What the classifier sees of a point: a 9 × 9 patch, and what lies between it and the bone."""

from typing import Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Indices
from cartcore.anatomy.regions.smoothing import smooth_across, smooth_along
from cartcore.methods.strips import Profiles, Strips, at_depth
from cartcore.tissues import Label

PATCH_SIDE = 9
PATCH_PIXELS = PATCH_SIDE**2

_ROWS_MM = (-3.0, -1.75, -1.0, -0.5, 0.0, 0.5, 1.0, 1.75, 3.0)
"""Dense at the centre, for the border; sparse further out, to reach the bone."""
_NEAR_COLUMNS, _FAR_COLUMNS = (-6, -3, -1, 0, 1, 3, 6), (-12, 12)
_NEAR_BLUR_MM, _FAR_BLUR_MM = 0.6, 3.0
"""The two far columns are broad means, which tell a hole from the cartilage around it."""
_FARTHEST_MM = 7.0
"""Beyond this, a bone or a rim is just far away."""
_BONE_EDGE_MM = 1.0
_FIRST_FACT = PATCH_PIXELS + 8 + 3
"""After the patch come the trail from the bone, and the plate's usual grey at three depths."""


class Patches(Protocol):
    def at(self, columns: Indices, depths: Indices) -> NDArray[np.float32]:
        """One row of inputs for each of these samples of the search region, the patch first."""


class StripPatches:
    """Cut from the straightened strips, so that the bone is always towards row 0."""

    def __init__(self, strips: Strips) -> None:
        region, clipped = strips.region, np.clip(strips.profiles, -1.0, 2.5)
        near, far = (
            smooth_across(region, smooth_along(region, clipped, blur_mm), blur_mm)
            for blur_mm in (_NEAR_BLUR_MM, _FAR_BLUR_MM)
        )
        self._greys = np.vstack([near, far])
        before, after = (len(region) + region.along(step) for step in _FAR_COLUMNS)
        self._beside = np.column_stack([before, *map(region.along, _NEAR_COLUMNS), after])
        self._rows = np.rint(np.array(_ROWS_MM) / DEPTH_STEP_MM).astype(np.intp)
        self._bones_mm = np.column_stack([region.surface_mm, region.facing_bone_mm])
        self._labels = region.labels
        self._usual = np.zeros((len(Label), len(region.depths_mm)), dtype=np.float32)
        for own in region.plates:
            self._usual[region.labels[own[0]]] = near[own].mean(axis=0)
        facts = np.broadcast_arrays(
            at_depth(near, region.surface_mm + 0.5),
            at_depth(near, region.surface_mm + 1.25),
            np.abs(region.directions[:, 0]),
            np.minimum(region.rim_mm / _FARTHEST_MM, 1),
            np.exp(-region.rim_mm),
            region.stretch - 1,
            region.labels == Label.TIBIAL_CARTILAGE,
            region.labels == Label.PATELLAR_CARTILAGE,
            strips.marrow,
            min(strips.scatter, 0.5),
            min(strips.fluid, 2.5),
            min(5 * strips.noise, 2),
            region.grid.spacing_mm[0] / _FARTHEST_MM,
        )
        self._facts = np.column_stack(facts).astype(np.float32)

    def at(self, columns: Indices, depths: Indices) -> NDArray[np.float32]:
        inputs = np.empty((len(columns), _FIRST_FACT + self._facts.shape[1]), dtype=np.float32)
        _cut(self._greys, self._beside, self._rows, columns, depths, inputs)
        _trail(self._greys, self._bones_mm, columns, depths, inputs[:, PATCH_PIXELS:])
        around = np.clip(depths[:, None] + self._rows[2:7:2], 0, self._usual.shape[1] - 1)
        inputs[:, _FIRST_FACT - 3 : _FIRST_FACT] = self._usual[self._labels[columns, None], around]
        inputs[:, _FIRST_FACT:] = self._facts[columns]
        return inputs


@njit(cache=True, nogil=True)
def _cut(
    greys: Profiles,
    beside: Indices,
    rows: Indices,
    columns: Indices,
    depths: Indices,
    inputs: NDArray[np.float32],
) -> None:
    for point, column in enumerate(columns):
        for row in range(PATCH_SIDE):
            depth = min(max(depths[point] + rows[row], 0), greys.shape[1] - 1)
            for side in range(PATCH_SIDE):
                inputs[point, row * PATCH_SIDE + side] = greys[beside[column, side], depth]


@njit(cache=True, nogil=True)
def _trail(
    greys: Profiles,
    bones_mm: NDArray[np.float64],
    columns: Indices,
    depths: Indices,
    inputs: NDArray[np.float32],
) -> None:
    """The distances to both bones, and the extremes met on the way from the point's own.

    A patch cannot tell the first bright layer from a second one beyond a faint line.
    """
    for point, column in enumerate(columns):
        grey, depth_mm = greys[column], depths[point] * DEPTH_STEP_MM
        brightest = dip = fall = rise = bend = slope = 0.0
        first = max(int(bones_mm[column, 0] / DEPTH_STEP_MM + 1.5), 1)
        for depth in range(first, min(depths[point] + 1, len(grey) - 1)):
            slope = (grey[depth + 1] - grey[depth - 1]) / (2 * DEPTH_STEP_MM)
            brightest = max(brightest, grey[depth])
            dip, fall = max(dip, brightest - grey[depth]), max(fall, -slope)
            if (depth - first) * DEPTH_STEP_MM >= _BONE_EDGE_MM:
                rise = max(rise, slope)
                bend = max(bend, (grey[depth + 1] + grey[depth - 1] - 2 * grey[depth]) * 5)
        own, facing = (bones_mm[column, 0] - depth_mm, bones_mm[column, 1] - depth_mm)
        distances = own / _FARTHEST_MM, min(facing / _FARTHEST_MM, 1.0)
        for place, value in enumerate((*distances, brightest, dip, fall, rise, bend, abs(slope))):
            inputs[point, place] = value
