"""Laying the columns out: the `band` along the bone's normals, or the thesis's `box`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.regions.search import (
    COLUMN_STEP_MM,
    DEPTH_STEP_MM,
    INSIDE_BONE_MM,
    Depths,
    SearchRegion,
    Strip,
)
from cartcore.anatomy.regions.surface import JointSurface, Vectors, joint_surfaces
from cartcore.parameters import Region
from cartcore.series import Grid
from cartcore.tissues import Label

OUTSIDE_BONE_MM = 9.0
_BOX_OVERLAP_MM = 1.5
_BOX_SURFACE_DEPTH_MM = 9.0
_BONE_DOUBT_MM = 1.5
_DARK_LAYER_MM = 2.25
"""How far past the bone cartilage may first turn bright: its deep layer can be as dark as bone."""


def search_region(anatomy: Anatomy, kind: Region = Region.BAND) -> SearchRegion:
    """The `band` along the bones' normals, or the thesis's `box` scanned by columns and rows."""
    surfaces = joint_surfaces(anatomy)
    if Region(kind) is Region.BOX:
        boxes = [box for surface in surfaces for box in _boxes(surface)]
        return _assemble(kind, anatomy.grid, boxes, 0.0, INSIDE_BONE_MM + _BOX_SURFACE_DEPTH_MM)
    band = band_along(surfaces, anatomy.grid)
    return replace(band, facing_bone_mm=_facing_bone_mm(band, anatomy))


def band_along(surfaces: list[JointSurface], grid: Grid) -> SearchRegion:
    """Columns along the normals of these surfaces."""
    bands = [(each, each.points_mm - INSIDE_BONE_MM * each.normals) for each in surfaces]
    return _assemble(
        "band", grid, bands, INSIDE_BONE_MM - _BONE_DOUBT_MM, INSIDE_BONE_MM + _DARK_LAYER_MM
    )


def _assemble(
    kind: str,
    grid: Grid,
    parts: list[tuple[JointSurface, Vectors]],
    bone_from_mm: float,
    bone_to_mm: float,
) -> SearchRegion:
    """Join the strips, each given as a stretch of surface and the starts of its columns."""
    bounds = np.cumsum([0] + [len(starts) for _, starts in parts]).tolist()
    length_mm = bone_to_mm - _DARK_LAYER_MM + OUTSIDE_BONE_MM
    empty = [np.empty((0, 2))]
    return SearchRegion(
        kind=kind,
        grid=grid,
        strips=tuple(
            Strip(surface.slice_index, surface.cartilage, first, stop)
            for (surface, _), (first, stop) in zip(parts, pairwise(bounds), strict=True)
        ),
        depths_mm=np.arange(round(length_mm / DEPTH_STEP_MM) + 1, dtype=float) * DEPTH_STEP_MM,
        starts_mm=np.concatenate(empty + [starts for _, starts in parts]),
        directions=np.concatenate(empty + [surface.normals for surface, _ in parts]),
        places_mm=np.concatenate(empty + [surface.points_mm for surface, _ in parts]),
        bone_from_mm=bone_from_mm,
        bone_to_mm=bone_to_mm,
        facing_bone_mm=np.full(bounds[-1], np.inf),
    )


def _boxes(surface: JointSurface) -> Iterator[tuple[JointSurface, Vectors]]:
    """Upright rectangles over a surface: a new one wherever it turns or climbs too far."""
    upright = np.abs(surface.normals[:, 1]) > np.abs(surface.normals[:, 0])
    directions = np.sign(surface.normals) * np.column_stack([~upright, upright])
    turns = np.flatnonzero(np.diff(directions, axis=0).any(axis=1)) + 1
    overlap = round(_BOX_OVERLAP_MM / COLUMN_STEP_MM)
    pending = list(pairwise([0, *turns, len(directions)]))
    while pending:
        first, stop = pending.pop(0)
        direction = directions[first]
        sideways = direction[::-1] * (-1, 1)
        points = surface.points_mm[max(first - overlap, 0) : stop + overlap]
        heights, widths = points @ direction, points @ sideways
        if np.ptp(heights) > _BOX_SURFACE_DEPTH_MM - _BONE_DOUBT_MM:
            pending[:0] = [(first, (first + stop) // 2), ((first + stop) // 2, stop)]
            continue
        offsets = np.arange(widths.min(), widths.max() + 1e-6, COLUMN_STEP_MM)
        edge = offsets[:, None] * sideways
        places = (
            edge + np.interp(offsets, np.maximum.accumulate(widths), heights)[:, None] * direction
        )
        if len(offsets) > 1:
            box = replace(surface, points_mm=places, normals=np.tile(direction, (len(offsets), 1)))
            yield box, edge + (heights.min() - INSIDE_BONE_MM) * direction


def _facing_bone_mm(band: SearchRegion, anatomy: Anatomy) -> Depths:
    """How far along each column another bone starts, looking somewhat past the column's end."""
    depths_mm = np.arange(INSIDE_BONE_MM, band.depths_mm[-1] + 1, DEPTH_STEP_MM) + DEPTH_STEP_MM
    crossed = band.look_up(anatomy.bones, depths_mm)
    own_bone = np.array([tissue.bone for tissue in Label], np.uint8)[band.labels]
    is_other = (crossed != 0) & (crossed != own_bone[:, None])
    first_mm = depths_mm[is_other.argmax(axis=1)] - DEPTH_STEP_MM / 2
    return np.where(is_other.any(axis=1), first_mm, np.inf)
