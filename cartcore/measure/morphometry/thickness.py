"""One cartilage as a layer on a surface: how thick it is at each point, and where it is missing.

Voxel faces are samples of the cartilage's two surfaces, each off by up to half a voxel but right
on average. Their heights above a smooth support, along its 3D normal, are averaged over about a
millimetre, which makes thickness finer than a voxel and needs no interpolation between slices.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cartcore.measure.areas import pixel_counts
from cartcore.measure.morphometry.denuded import find_denuded
from cartcore.measure.morphometry.mesh import Floats, Indices, Mesh, dot, unit
from cartcore.measure.morphometry.surfaces import (
    Lattice,
    bone_surface,
    box_around,
    middle_surface,
    terrace_free_sigma_mm,
)
from cartcore.segmentation import Cartilage, Mask, Segmentation

MARGIN_MM = 10.0
THICKEST_MM = 10.0
"""Cartilage further than this from its bone is a stray blob: it has volume but no thickness."""
SMALLEST_COVER_MM2 = 10.0
SMALLEST_HOLE_MM2 = 2.0
GOLDEN_RATIO = (1 + 5**0.5) / 2
ROUGH_MM = 4.0
"""Wide enough that the walls themselves hardly lower a first estimate of thickness."""
RESOLVED_VOXELS = 1.1
EDGE_ON_SHARE = 0.04
WALL_COSINE = 0.7
WALL_HEIGHT_MM = 0.1
OUTWARD = {
    Cartilage.FEMORAL: np.array([0.0, 1, 0]),
    Cartilage.TIBIAL: np.array([0.0, -1, 0]),
    Cartilage.PATELLAR: np.array([0.0, 0, 1]),
}


@dataclass(frozen=True, eq=False)
class Layer:
    """A cartilage, described at each vertex of the surface that it lies on.

    `surface` follows the cartilage's underside and goes on along the bone, which is `bone`
    where the map has one. Thickness is 0 outside `covered`. `joint` is tAB: `covered` and the
    bare bone within it. `volume_mm3` shares every voxel out to its nearest vertex.
    """

    surface: Mesh
    bone: Mesh | None
    normals: Floats
    thickness_mm: Floats
    volume_mm3: Floats
    cover: Floats
    """The covered share of each vertex's neighbourhood, which places the rim between vertices."""
    covered: Mask
    joint: Mask

    def transformed(self, rigid: Floats) -> "Layer":
        return replace(
            self,
            surface=self.surface.transformed(rigid),
            bone=self.bone and self.bone.transformed(rigid),
            normals=self.normals @ rigid[:3, :3].T,
        )


@dataclass(frozen=True, eq=False)
class _Faces:
    """Voxel faces over a support. `area_mm2` is the support's area that each stands for."""

    foot: Indices
    height_mm: Floats
    rounding_mm: Floats
    """How far the voxel grid alone can have moved the height."""
    area_mm2: Floats
    facing: Floats
    """The cosine between the support's normal and that of the smoothed cartilage."""

    def __getitem__(self, chosen: Mask) -> "_Faces":
        return _Faces(*(values[chosen] for values in vars(self).values()))


def measure_layer(segmentation: Segmentation, cartilage: Cartilage) -> Layer | None:
    """Describe one cartilage; None if it is too small to have a surface."""
    pixels = pixel_counts(segmentation, cartilage)
    if not pixels.any():
        return None
    # Meshing is not symmetric. So that a left and a right knee go through the same arithmetic,
    # each is measured whichever way round its profile across the slices sorts first.
    profile = np.trim_zeros(pixels).tolist()
    if profile <= profile[::-1]:
        return _measure(segmentation, cartilage)
    layer = _measure(replace(segmentation, labels=segmentation.labels[::-1]), cartilage)
    mirror = np.diag([-1.0, 1, 1, 1])
    mirror[0, 3] = (len(pixels) - 1) * segmentation.grid.spacing_mm[0]
    return layer and layer.transformed(mirror)


def _measure(segmentation: Segmentation, cartilage: Cartilage) -> Layer | None:
    spacing_mm = np.array(segmentation.grid.spacing_mm)
    whole = segmentation.mask(cartilage)
    box = box_around(whole, spacing_mm, MARGIN_MM)
    mask, lattice = whole[box], Lattice.over(box, spacing_mm)
    corner_mm = np.array([extent.start for extent in box]) * spacing_mm
    voxels_mm = corner_mm + _indices(mask) * spacing_mm
    # Spread through their slice, or a region's border would take or leave whole slices at once.
    voxels_mm[:, 0] += (np.arange(len(voxels_mm)) * GOLDEN_RATIO % 1 - 0.5) * spacing_mm[0]

    bone = bone_surface(
        segmentation.labels[box] == cartilage.bone_label, lattice, terrace_free_sigma_mm(spacing_mm)
    )
    if bone is not None and not _lies_on(bone, voxels_mm):
        bone = None
    support = bone or middle_surface(mask, box, spacing_mm, OUTWARD[cartilage])
    if support is None:
        return None

    sigma_mm = max(0.9, 0.5 * float(spacing_mm.max()))
    normals = unit(support.blur(support.normals * support.areas_mm2[:, None], 0.7))
    faces = _faces_over(support, normals, _without_pinholes(mask), lattice, corner_mm, spacing_mm)
    under, top = faces[faces.area_mm2 < 0], faces[faces.area_mm2 > 0]
    rough_mm = _level(support, top, 1, ROUGH_MM)[0] - _level(support, under, 1, ROUGH_MM)[0]
    resolved = _shows_walls(rough_mm, normals, spacing_mm)
    (floor_mm, deep_area_mm2), (ceiling_mm, top_area_mm2) = (
        _level(support, side, ~_on_wall(support, side, resolved, sigma_mm), sigma_mm)
        for side in (under, top)
    )
    reached = deep_area_mm2 > 0
    if not reached.any():
        return None
    surface = Mesh(
        support.vertices_mm + normals * _carried_on(support, floor_mm, deep_area_mm2)[:, None],
        support.triangles,
    )
    cover = deep_area_mm2 / np.maximum(support.blur(surface.areas_mm2, sigma_mm), 1e-9)
    gaps, gap_areas_mm2 = support.patches(cover <= 0.5)
    covered = (
        (gap_areas_mm2 < SMALLEST_HOLE_MM2)[gaps] & (top_area_mm2 > 0) & (ceiling_mm > floor_mm)
    )
    if surface.areas_mm2[covered].sum() < SMALLEST_COVER_MM2:
        return None
    voxel_mm3 = np.full(len(voxels_mm), segmentation.grid.voxel_volume_mm3)
    return Layer(
        surface=surface,
        bone=bone,
        normals=normals,
        thickness_mm=np.where(covered, ceiling_mm - floor_mm, 0.0),
        volume_mm3=support.gather(support.tree.query(voxels_mm, eps=0.05)[1], voxel_mm3),
        cover=cover,
        covered=covered,
        joint=covered | find_denuded(support, covered) if bone else covered,
    )


def _indices(mask: Mask) -> Indices:
    """`np.argwhere`, several times faster."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


def _lies_on(bone: Mesh, voxels_mm: Floats) -> bool:
    """Whether the bone runs under the cartilage. One drawn only in part is of no use."""
    distances_mm = bone.tree.query(voxels_mm[:: 1 + len(voxels_mm) // 2000])[0]
    return bool(np.mean(distances_mm < 0.7 * THICKEST_MM) > 0.85)


def _without_pinholes(mask: Mask) -> Mask:
    """Fill small cavities in each slice, whose faces would pass for a second layer."""
    filled = mask.copy()
    for image, box in zip(filled, map(ndimage.find_objects, mask.view(np.uint8)), strict=True):
        if box:
            spaces, count = ndimage.label(~np.pad(image[box[0]], 1))
            if count > 1:
                small = np.bincount(spaces.ravel()) < 0.1 * image.sum()
                image[box[0]] |= small[spaces[1:-1, 1:-1]] & (spaces[1:-1, 1:-1] > 1)
    return filled


def _faces_over(
    support: Mesh,
    normals: Floats,
    mask: Mask,
    lattice: Lattice,
    corner_mm: Floats,
    spacing_mm: Floats,
) -> _Faces:
    """The cartilage's voxel faces. Those that look at the support have a negative area."""
    points, directions = [], []
    for axis, step in enumerate(np.eye(3)):
        before = mask[(slice(None),) * axis + (slice(None, -1),)]
        indices = _indices(np.diff(mask, axis=axis))
        points.append(corner_mm + (indices + step / 2) * spacing_mm)
        directions.append(np.where(before[tuple(indices.T)], 1.0, -1.0)[:, None] * step)
    points_mm, outward = np.concatenate(points), np.concatenate(directions)
    distance_mm, foot = support.tree.query(points_mm, eps=0.05)
    normal = normals[foot]

    # The faces across each axis measure the same area; trust those across the finest axes most.
    trust = spacing_mm**-2.0
    face_mm2 = spacing_mm.prod() / spacing_mm
    area_mm2 = dot(outward * face_mm2 * trust, normal) / np.maximum(normal**2 @ trust, 1e-9)
    share = lattice.blur(mask, np.maximum(0.6, 0.4 * spacing_mm))
    slopes = [
        lattice.sample(np.gradient(share, step_mm, axis=axis), points_mm)
        for axis, step_mm in enumerate(lattice.step_mm)
    ]
    faces = _Faces(
        foot=foot,
        height_mm=dot(points_mm - support.vertices_mm[foot], normal),
        rounding_mm=np.abs(dot(outward * spacing_mm / 2, normal)),
        area_mm2=area_mm2,
        facing=-dot(unit(np.column_stack(slopes)), normal),
    )
    return faces[distance_mm < THICKEST_MM]


def _level(
    support: Mesh, faces: _Faces, weights: Floats | Mask | float, sigma_mm: float
) -> tuple[Floats, Floats]:
    """The faces' mean height, and their area, around each vertex."""
    area_mm2 = np.abs(faces.area_mm2, dtype=np.float64)
    area_mm2 *= weights
    sums = [support.gather(faces.foot, term) for term in (area_mm2 * faces.height_mm, area_mm2)]
    moment, area = support.blur(np.column_stack(sums), sigma_mm).T
    return moment / np.maximum(area, 1e-12), area


def _shows_walls(thickness_mm: Floats, normals: Floats, spacing_mm: Floats) -> Mask:
    """False where a layer about one slice thick lies along the slices: all its faces look steep."""
    coarsest = spacing_mm.argmax()
    thick = thickness_mm > RESOLVED_VOXELS * np.abs(normals[:, coarsest]) * spacing_mm[coarsest]
    crossings = (normals / spacing_mm) ** 2
    return thick | (crossings[:, coarsest] < EDGE_ON_SHARE * crossings.sum(axis=1))


def _on_wall(support: Mesh, faces: _Faces, resolved: Mask, sigma_mm: float) -> Mask:
    """Faces on the wall of a rim or a hole, which are both steep and sunken into the layer."""
    sign = np.sign(faces.area_mm2)
    steep = resolved[faces.foot] & (sign * faces.facing < WALL_COSINE)
    level_mm = _level(support, faces, np.where(steep, 0.02, 1), sigma_mm)[0]
    sunken_mm = sign * (level_mm[faces.foot] - faces.height_mm)
    return steep & (sunken_mm > WALL_HEIGHT_MM + faces.rounding_mm)


def _carried_on(support: Mesh, floor_mm: Floats, area_mm2: Floats) -> Floats:
    """The underside's height, continued smoothly over holes and past the rim."""
    moment, area = support.blur(np.column_stack([floor_mm * area_mm2, area_mm2]), 2.5).T
    typical_mm = moment.sum() / area.sum()
    around_mm = (moment + 0.01 * typical_mm) / (area + 0.01)
    return (floor_mm * area_mm2 + 0.03 * around_mm) / (area_mm2 + 0.03)
