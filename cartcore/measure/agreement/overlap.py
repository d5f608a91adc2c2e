"""How far two masks coincide: by their voxels, and by the distance between their surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from skimage.measure import marching_cubes

from cartcore.geometry import bounding_box
from cartcore.segmentation import Mask
from cartcore.series import Spacing
from cartcore.threads import thread_count


def dice(first: Mask, second: Mask) -> float:
    """Twice the shared voxels over the voxels of both. Two empty masks agree: their Dice is 1."""
    voxels = np.count_nonzero(first) + np.count_nonzero(second)
    return dice_of_counts(int(np.count_nonzero(first & second)), int(voxels))


def dice_of_counts(shared_voxels: int, voxels_of_both: int) -> float:
    return 2 * shared_voxels / voxels_of_both if voxels_of_both else 1.0


def overlap_error_percent(dice_value: float) -> float:
    """SKI10's volumetric overlap error: the share of the union that is not in both masks."""
    return 100 * (1 - dice_value / (2 - dice_value))


@dataclass(frozen=True)
class Distances:
    """From each piece of one surface to the other surface, with the piece's area as its weight."""

    distances_mm: NDArray[np.float64]
    areas_mm2: NDArray[np.float64]

    @classmethod
    def pooled(cls, parts: Sequence["Distances"]) -> "Distances":
        return cls(
            np.concatenate([part.distances_mm for part in parts]),
            np.concatenate([part.areas_mm2 for part in parts]),
        )

    def quantile_mm(self, fraction: float) -> float:
        return float(
            np.quantile(self.distances_mm, fraction, weights=self.areas_mm2, method="inverted_cdf")
        )


@dataclass(frozen=True)
class SurfaceDistances:
    """Both directions between two surfaces. If either mask is empty, the figures are NaN."""

    outward: Distances
    back: Distances

    @classmethod
    def pooled(cls, parts: Sequence["SurfaceDistances"]) -> "SurfaceDistances":
        return cls(
            Distances.pooled([part.outward for part in parts]),
            Distances.pooled([part.back for part in parts]),
        )

    @property
    def mean_mm(self) -> float:
        """The average symmetric surface distance."""
        both = Distances.pooled([self.outward, self.back])
        if not both.areas_mm2.size:
            return np.nan
        return float(np.average(both.distances_mm, weights=both.areas_mm2))

    @property
    def percentile_95_mm(self) -> float:
        """The larger of the two directions' 95th percentiles, known as HD95."""
        if not self.outward.areas_mm2.size:
            return np.nan
        return max(self.outward.quantile_mm(0.95), self.back.quantile_mm(0.95))


def surface_distances(
    first: Mask, second: Mask, spacing_mm: Spacing, *, within_slices: bool = False
) -> SurfaceDistances:
    """Distances between the marching-cubes surfaces of two masks (Nikolov et al. 2021).

    With `within_slices`, as for a tracing of scattered slices, they run between the outlines in
    each slice where both masks have one.
    """
    if within_slices:
        outlined = first.any(axis=(1, 2)) & second.any(axis=(1, 2))
        first, second = first[outlined], second[outlined]
    if not (first.any() and second.any()):
        nothing = Distances(np.empty(0), np.empty(0))
        return SurfaceDistances(nothing, nothing)

    box = bounding_box(first | second)
    cells = [_cell_codes(mask[box], within_slices) for mask in (first, second)]
    on_surface = [(codes != 0) & (codes != 255) for codes in cells]
    # Slices set farther apart than any slice is wide cannot hold each other's nearest point.
    step_mm = np.array([1e6 if within_slices else spacing_mm[0], *spacing_mm[1:]])
    pieces = [np.flatnonzero(surface) for surface in on_surface]
    points_mm = [np.transpose(np.unravel_index(at, cells[0].shape)) * step_mm for at in pieces]

    def from_surface(this: int, other: int) -> Distances:
        from scipy.spatial import KDTree

        apart = ~on_surface[other].ravel()[pieces[this]]
        tree = KDTree(points_mm[other], leafsize=24, balanced_tree=False, compact_nodes=False)
        distances_mm = np.zeros(apart.size)
        distances_mm[apart] = tree.query(points_mm[this][apart], workers=thread_count())[0]
        codes = cells[this].ravel()[pieces[this]]
        return Distances(distances_mm, _piece_areas_mm2(tuple(spacing_mm))[codes])

    return SurfaceDistances(from_surface(0, 1), from_surface(1, 0))


def _cell_codes(mask: Mask, within_slices: bool) -> NDArray[np.uint8]:
    """For each cell between 2 × 2 × 2 voxels, one bit for each corner that is inside."""
    inside = np.pad(mask, [(0, 0) if within_slices else (1, 1), (1, 1), (1, 1)]).view(np.uint8)
    pairs = inside[:, :, :-1] + 2 * inside[:, :, 1:]
    faces = pairs[:, :-1] + 4 * pairs[:, 1:]
    return faces + 16 * faces if within_slices else faces[:-1] + 16 * faces[1:]


@lru_cache(maxsize=8)
def _piece_areas_mm2(spacing_mm: tuple[float, ...]) -> NDArray[np.float64]:
    """The area of the surface within a cell, for each cell code."""
    return np.array(
        [
            np.linalg.norm(areas * np.prod(spacing_mm) / spacing_mm, axis=1).sum()
            for areas in _triangles()
        ]
    )


@lru_cache(maxsize=1)
def _triangles() -> list[NDArray[np.float64]]:
    """For each cell code, the area vectors of its triangles in a unit cell."""

    table = [np.zeros((0, 3))] * 256
    for code in range(1, 255):
        corners = (code >> np.arange(8) & 1).reshape(2, 2, 2)
        # A cell and its complement share one surface, whichever side is called inside.
        fewer = corners if corners.sum() <= 4 else 1 - corners
        vertices, faces, _, _ = marching_cubes(fewer, 0.5, method="lorensen")
        a, b, c = vertices[faces].transpose(1, 0, 2)
        table[code] = np.cross(b - a, c - a) / 2
    return table
