"""Which bare bone belongs to the joint surface, judged from the cartilage around it."""

import numpy as np
from scipy.spatial import ConvexHull

from cartcore.measure.morphometry.mesh import Floats, Mesh
from cartcore.segmentation import Mask

BAY_RADIUS_MM = 6.0
"""A bay in the rim is bare bone if a disc of this radius cannot enter it, as it can the notch."""
RAGGEDNESS_MM = 2.0
"""Bays too small to hold a disc of this radius are only a ragged rim."""
SMALLEST_PLATE_MM2 = 50.0
FLATTEST_PIT = 0.65
"""The length of a patch's mean normal is 1 if it is flat, and under this if it curls round."""
FACING_COSINE = 0.75


def find_denuded(bone: Mesh, covered: Mask) -> Mask:
    """The holes in the cartilage, and the narrow bays that are bitten out of its rim."""
    bays = np.zeros_like(covered)
    # Plate by plate, or the tibial spines would be a bay between the two plateaus.
    plates, areas_mm2 = bone.patches(covered)
    for plate in np.flatnonzero(areas_mm2 > SMALLEST_PLATE_MM2):
        far = np.isinf(bone.distance_mm(plates == plate, BAY_RADIUS_MM))
        far[bone.border_edges] = True
        bays |= np.isinf(bone.distance_mm(far, BAY_RADIUS_MM)) & ~covered
    bays = _broad(bone, bays)
    return bays | _enclosed(bone, covered | bays)


def denuded_within_outline(bone: Mesh, plate: Mask, flat_mm: Floats, facing: Floats) -> Mask:
    """The wide gaps in a plate that is convex when whole: a plateau, a condyle or the patella.

    `flat_mm` lays the bone flat, and `facing` is the cosine between each normal and that view.
    """
    if bone.areas_mm2[plate].sum() < SMALLEST_PLATE_MM2:
        return np.zeros_like(plate)
    sides = ConvexHull(flat_mm[plate], qhull_options="QJ").equations
    inside = (flat_mm @ sides[:, :2].T + sides[:, 2] < 0).all(axis=1)
    near = np.isfinite(bone.distance_mm(plate, 3 * BAY_RADIUS_MM))
    return _broad(bone, inside & near & (facing > FACING_COSINE) & ~plate)


def _broad(bone: Mesh, gaps: Mask) -> Mask:
    cores = gaps & np.isinf(bone.distance_mm(~gaps, RAGGEDNESS_MM))
    return gaps & np.isfinite(bone.distance_mm(cores, 1.5 * RAGGEDNESS_MM))


def _enclosed(bone: Mesh, fence: Mask) -> Mask:
    patches, areas_mm2 = bone.patches(~fence)
    is_hole = np.zeros(len(areas_mm2), dtype=bool)
    start, end = bone.edges.T
    is_hole[patches[end[fence[start]]]] = True
    is_hole[0] = is_hole[patches[bone.border_edges[:, 0]]] = False
    # The front of the patella is enclosed too, and so is a notch that stray cartilage bridges.
    facings = [np.bincount(patches, bone.areas_mm2 * normals) for normals in bone.normals.T]
    return (is_hole & (np.linalg.norm(facings, axis=0) >= FLATTEST_PIT * areas_mm2))[patches]
