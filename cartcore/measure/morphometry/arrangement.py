"""Putting the three cartilages in their anatomy: landmarks, bare bone, plates and side."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cartcore.anatomy import plates
from cartcore.anatomy.plates import HALVES, Condyles, Division
from cartcore.anatomy.side import SurfacePoints, side_votes
from cartcore.measure.morphometry.denuded import denuded_within_outline
from cartcore.measure.morphometry.flat import flatten
from cartcore.measure.morphometry.mesh import Floats
from cartcore.measure.morphometry.thickness import Layer
from cartcore.segmentation import Cartilage, Mask, Segmentation

SMALLEST_FIBULA_MM3 = 200.0
CONDYLE_START_MM = -5.0
"""A condyle's outline is drawn from a little in front of the notch."""


def arrange(
    segmentation: Segmentation, layers: Mapping[Cartilage, Layer], fibula: Mask | None
) -> tuple[dict[Cartilage, Layer], dict[Cartilage, Division], Condyles | None, dict[str, float]]:
    """Find the plates, take the wide gaps within them into tAB, and divide what results.

    Returns the completed layers, their divisions, the condyles and the votes for a side.
    """
    condyles = None
    if femur := layers.get(Cartilage.FEMORAL):
        surface = _joint_surface(femur, _plate_areas_mm2(femur))
        condyles = plates.find_condyles(surface.points_mm, surface.areas_mm2)
    middle_mm = _middle_mm(segmentation, condyles)

    completed, divisions, surfaces, plateaus = {}, {}, {}, None
    for cartilage, layer in layers.items():
        if layer.bone:
            flat_mm, facing = flatten(layer, cartilage, condyles)
            for plate in list(_convex_plates(cartilage, layer, condyles, middle_mm)):
                bare = denuded_within_outline(layer.bone, plate, flat_mm, facing)
                layer = replace(layer, joint=layer.joint | bare)
        areas_mm2 = _plate_areas_mm2(layer)
        completed[cartilage], surfaces[cartilage] = layer, _joint_surface(layer, areas_mm2)
        if division := _divide(cartilage, layer, areas_mm2, condyles, middle_mm):
            divisions[cartilage] = division
            if cartilage is Cartilage.TIBIAL:
                plateaus = Division(division.halves[areas_mm2 > 0], division.parts[areas_mm2 > 0])
    votes = side_votes(surfaces, condyles, plateaus, _fibula_mm(segmentation, fibula))
    return completed, divisions, condyles, votes


def _divide(
    cartilage: Cartilage,
    layer: Layer,
    areas_mm2: Floats,
    condyles: Condyles | None,
    middle_mm: float | None,
) -> Division | None:
    points_mm = layer.surface.vertices_mm
    if cartilage is Cartilage.PATELLAR:
        return plates.undivided(len(points_mm), "P")
    if cartilage is Cartilage.TIBIAL:
        return plates.divide_tibia(points_mm, areas_mm2, middle_mm)
    return plates.divide_femur(points_mm, areas_mm2, condyles) if condyles else None


def _convex_plates(
    cartilage: Cartilage, layer: Layer, condyles: Condyles | None, middle_mm: float | None
) -> Iterator[Mask]:
    areas_mm2 = _plate_areas_mm2(layer)
    chosen = areas_mm2 > 0
    if cartilage is Cartilage.PATELLAR:
        yield chosen
    elif division := _divide(cartilage, layer, areas_mm2, condyles, middle_mm):
        if cartilage is Cartilage.FEMORAL and condyles:
            across, _, back = condyles.local(layer.surface.vertices_mm).T
            across -= condyles.local(condyles.poles_mm)[:, 0].mean()
            chosen &= (back > CONDYLE_START_MM) & (np.abs(across) > plates.NOTCH_HALF_WIDTH_MM)
        yield from (chosen & (division.halves == half) for half in HALVES)


def _joint_surface(layer: Layer, areas_mm2: Floats) -> SurfacePoints:
    chosen = areas_mm2 > 0
    return SurfacePoints(
        layer.surface.vertices_mm[chosen], layer.normals[chosen], areas_mm2[chosen]
    )


def _plate_areas_mm2(layer: Layer) -> Floats:
    """Each vertex's share of the joint surface, without the islands that would shift landmarks."""
    patches, areas_mm2 = layer.surface.patches(layer.joint)
    return layer.surface.areas_mm2 * (areas_mm2 > 0.08 * areas_mm2.max())[patches]


def _middle_mm(segmentation: Segmentation, condyles: Condyles | None) -> float | None:
    """The knee's middle along the slices: at the notch, or else halfway across the tibia."""
    if condyles:
        return float(condyles.notch_mm[0])
    held = np.flatnonzero([(p == Cartilage.TIBIAL.bone_label).any() for p in segmentation.labels])
    step_mm = segmentation.grid.spacing_mm[0]
    if len(held) * step_mm < 1.2 * plates.WIDEST_PLATEAU_MM:
        return None
    return float(held.mean() * step_mm)


def _fibula_mm(segmentation: Segmentation, fibula: Mask | None) -> Floats | None:
    if fibula is None:
        return None
    voxels = np.flatnonzero(fibula)
    if len(voxels) * segmentation.grid.voxel_volume_mm3 < SMALLEST_FIBULA_MM3:
        return None
    return np.median(np.unravel_index(voxels, fibula.shape), axis=1) * segmentation.grid.spacing_mm
