"""Rigid alignment of one bone in two scans, by iterated closest points (Chen and Medioni 1992)."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial.transform import Rotation

from cartcore.measure.morphometry.mesh import Floats, Mesh, dot
from cartcore.measure.morphometry.thickness import Layer
from cartcore.segmentation import Mask

SAMPLES = 2500
STARTING_FLEXIONS_DEGREES = (0, -20, 20)
"""A condyle is nearly round, so a knee that is bent otherwise may settle in the wrong place."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """`rigid` takes the moving surface onto the fixed one, leaving a median gap of `misfit_mm`."""

    rigid: Floats
    misfit_mm: float
    by_bone: bool


def align(fixed: Layer, moving: Layer) -> Alignment:
    """Align by the bones or, where either map has none, by the cartilage's underside."""
    by_bone = bool(fixed.bone and moving.bone)
    (target, usable), (source, chosen) = (_landmark(layer, by_bone) for layer in (fixed, moving))
    points_mm = source.vertices_mm[chosen]
    points_mm = points_mm[:: 1 + len(points_mm) // SAMPLES]
    fixed_centre, moving_centre = (
        np.average(layer.surface.vertices_mm, 0, layer.surface.areas_mm2 * layer.joint)
        for layer in (fixed, moving)
    )
    rough = []
    for degrees in STARTING_FLEXIONS_DEGREES:
        start = _rigid(np.radians([degrees, 0, 0]), moving_centre, fixed_centre - moving_centre)
        rough.append(_refine(target, usable, points_mm[::6], start))
    best, _ = min(rough, key=lambda result: result[1])
    return Alignment(*_refine(target, usable, points_mm, best), by_bone)


def _landmark(layer: Layer, by_bone: bool) -> tuple[Mesh, Mask]:
    mesh = layer.bone if by_bone and layer.bone else layer.surface
    usable = np.ones(len(mesh), dtype=bool) if by_bone else layer.covered.copy()
    # What lies past the end of a surface would otherwise be dragged onto its edge.
    usable[mesh.border_edges] = False
    return mesh, usable


def _rigid(rotation_vector: Floats, centre_mm: Floats, shift_mm: Floats) -> Floats:
    rigid = np.eye(4)
    rigid[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
    rigid[:3, 3] = centre_mm + shift_mm - rigid[:3, :3] @ centre_mm
    return rigid


def _refine(target: Mesh, usable: Mask, points_mm: Floats, rigid: Floats) -> tuple[Floats, float]:
    misfit_mm = np.inf
    for _ in range(40):
        points = apply_affine(rigid, points_mm)
        nearest = target.tree.query(points)[1]
        points, nearest = points[usable[nearest]], nearest[usable[nearest]]
        if not len(points):
            return rigid, np.inf
        normals = target.normals[nearest]
        gaps_mm = dot(target.vertices_mm[nearest] - points, normals)
        misfit_mm = float(np.median(np.abs(gaps_mm)))
        # Cauchy's weights let osteophytes and segmentation faults go unmatched.
        weights = 1 / (1 + (gaps_mm / (3 * misfit_mm + 0.05)) ** 2)
        centre_mm = points.mean(axis=0)
        effects = np.column_stack([np.cross(points - centre_mm, normals), normals])
        # The damping holds still whatever a surface leaves free, as a plane does a slide.
        damping = 1e-4 * len(points) * np.diag([400, 400, 400, 1, 1, 1])
        step = np.linalg.solve(
            (effects.T * weights) @ effects + damping, effects.T @ (weights * gaps_mm)
        )
        rigid = _rigid(step[:3], centre_mm, step[3:]) @ rigid
        if 30 * np.abs(step[:3]).max() + np.abs(step[3:]).max() < 0.01:
            break
    return rigid, misfit_mm
