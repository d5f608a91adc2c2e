"""A joint surface laid flat as a picture, with the patient's right on the right in every one.

The femur is unrolled about the axis of its condyles, the tibia is seen from above and the patella
from behind. Flattening stretches the surface, so nothing is measured on these pictures.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from cartcore.anatomy.plates import Condyles
from cartcore.measure.morphometry.mesh import Floats, Mesh, dot, unit
from cartcore.measure.morphometry.thickness import Layer
from cartcore.segmentation import Cartilage, Mask

PIXEL_MM = 0.35
BORDER_MM = 3.0
CONDYLE_RADIUS_MM = 20.0


@dataclass(frozen=True, eq=False)
class FlatMap:
    """The `shown` vertices of a layer, at (down, right) pixel positions on a picture."""

    shown: Mask
    pixels: Floats
    areas_px: Floats
    shape: tuple[int, int]

    @classmethod
    def of(
        cls, layer: Layer, cartilage: Cartilage, condyles: Condyles | None, shown: Mask
    ) -> "FlatMap":
        flat = flatten(layer, cartilage, condyles)[0] / PIXEL_MM
        # A triangle across the seam of the unrolled femur would count as huge.
        areas_px = Mesh(np.pad(flat, ((0, 0), (0, 1))), layer.surface.triangles).areas_mm2
        areas_px = np.minimum(areas_px, 3 * layer.surface.areas_mm2 / PIXEL_MM**2)
        pixels = flat[shown] - flat[shown].min(axis=0) + BORDER_MM / PIXEL_MM
        rows, columns = np.ceil(pixels.max(axis=0) + BORDER_MM / PIXEL_MM).astype(int)
        return cls(shown, pixels, areas_px[shown] + 1e-6, (rows, columns))

    def spread(self, values: Floats | Mask, sigma_mm: float = 0.7) -> Floats:
        """Values times the local share of the picture that the surface covers."""
        picture = np.zeros(self.shape)
        np.add.at(
            picture, tuple(np.rint(self.pixels).astype(int).T), self.areas_px * values[self.shown]
        )
        return ndimage.gaussian_filter(picture, sigma_mm / PIXEL_MM)

    def mean(self, values: Floats | Mask, among: Mask, sigma_mm: float = 0.7) -> Floats:
        """The local mean of values over some of the vertices."""
        total = self.spread(values * among, sigma_mm)
        return total / np.maximum(self.spread(among, sigma_mm), 1e-9)


def outlines_mm(picture: Floats, level: float, within: Mask | None = None) -> Floats:
    """Contours as (down, right) points in one array, with a row of NaN after each."""
    lines = find_contours(picture, level, mask=within)
    pieces = [np.vstack([line[:-1:2], line[-1], [np.nan, np.nan]]) for line in lines]
    return np.vstack([np.empty((0, 2)), *pieces]) * PIXEL_MM


def borders_mm(shares: list[Floats], within: Mask) -> Floats:
    """The lines along which one region's share of the picture overtakes the others'."""
    lines = [
        outlines_mm(share - np.max(shares[:n] + shares[n + 1 :], axis=0), 0, within)
        for n, share in enumerate(shares[:-1])
    ]
    return np.vstack([np.empty((0, 2)), *lines])


def flatten(layer: Layer, cartilage: Cartilage, condyles: Condyles | None) -> tuple[Floats, Floats]:
    """Each vertex's (down, right) place in millimetres, and the cosine at which it is seen."""
    axes = condyles.axes if condyles else np.eye(3)
    across, down, back = axes @ layer.surface.vertices_mm.T
    normals = (layer.normals @ axes.T)[:, 1:]
    if cartilage is Cartilage.TIBIAL:
        return np.column_stack([back, across]), -normals[:, 0]
    if cartilage is Cartilage.PATELLAR:
        return np.column_stack([down, across]), normals[:, 1]
    weights = layer.surface.areas_mm2 * layer.joint
    side_on = np.column_stack([down, back])
    spokes = side_on - np.average(side_on - CONDYLE_RADIUS_MM * normals, 0, weights)
    radius_mm = np.average(np.linalg.norm(spokes, axis=1), weights=weights)
    around_mm = np.arctan2(spokes[:, 1], spokes[:, 0]) * radius_mm
    return np.column_stack([around_mm, across]), dot(unit(spokes), normals)
