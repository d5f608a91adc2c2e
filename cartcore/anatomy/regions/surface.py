"""The joint surface of each bone in each slice, as smooth curves with their normals."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.geometry import true_runs
from cartcore.segmentation import Cartilage, Labels, Mask

Vectors = NDArray[np.float64]
"""Shape (n, 2): (row, column) in millimetres from the centre of a slice's first pixel."""

POINT_STEP_MM = 0.5
_POSITION_SMOOTHING_MM = 1.0
_NORMAL_SMOOTHING_MM = 2.5
_CROP_MARGIN_MM = 8.0
_SHORTEST_MM = 3.0
_BRIDGED_MM = 5.0
_ARTICULAR_DEPTHS_MM = np.array([0.3, 0.8])
"""The locator may leave a skin of plain bone over the articular layer."""
_OVERHANG_MM = 1.5
"""The articular layer reaches round the rim and past the cartilage, so curves lose this much."""


@dataclass(frozen=True, eq=False)
class JointSurface:
    """One unbroken stretch of joint surface in one slice.

    Points lie `POINT_STEP_MM` apart and run anticlockwise round the bone as the slice is shown:
    from front to back under the femur, from back to front over the tibia. Normals have unit
    length and point out of the bone.
    """

    slice_index: int
    cartilage: Cartilage
    points_mm: Vectors
    normals: Vectors


def joint_surfaces(anatomy: Anatomy, trim_mm: float = _OVERHANG_MM) -> list[JointSurface]:
    """Every stretch of joint surface, less `trim_mm` at its ends, by slice and cartilage."""
    pixel_mm = np.array(anatomy.grid.spacing_mm[1:])
    margin = np.ceil(_CROP_MARGIN_MM / pixel_mm).astype(int)
    surfaces = []
    for index, (bones, articular) in enumerate(zip(anatomy.bones, anatomy.articular, strict=True)):
        flat = np.flatnonzero(articular)
        if not len(flat):
            continue
        owners = bones.ravel()[flat]
        for cartilage in Cartilage:
            pixels = np.divmod(flat[owners == cartilage.bone_label], bones.shape[1])
            if not len(pixels[0]):
                continue
            low = np.maximum(np.min(pixels, axis=1) - margin, 0)
            high = np.max(pixels, axis=1) + margin + 1
            bone = bones[low[0] : high[0], low[1] : high[1]] == cartilage.bone_label
            for outline in _outlines(bone):
                points, normals = _smoothed((outline + low) * pixel_mm)
                on_joint = _on_joint(
                    points / pixel_mm, normals / pixel_mm, bones, articular, cartilage
                )
                surfaces += [
                    JointSurface(index, cartilage, points[kept], normals[kept])
                    for kept in _stretches(on_joint, trim_mm)
                ]
    return surfaces


def _outlines(bone: Mask) -> Iterator[NDArray[np.float64]]:
    """Each piece's outer outline, in pixels, through the middles of its pixels' sides."""
    padded = np.zeros((bone.shape[0] + 2, bone.shape[1] + 2), dtype=bool)
    padded[1:-1, 1:-1] = bone
    unvisited = padded.copy()
    unvisited[:, 1:] &= ~padded[:, :-1]
    steps = np.empty((2 * padded.size, 4), dtype=np.int64)
    while unvisited.any():
        row, column = divmod(int(unvisited.argmax()), padded.shape[1])
        found = steps[: _follow_outline(padded, unvisited, row, column, steps)]
        outline = found[:, :2] - 1 + found[:, 2:] / 2
        encloses_bone = (outline * found[:, 2:]).sum() > 0
        if encloses_bone:
            yield outline


@njit(cache=True, nogil=True)
def _follow_outline(
    bone: Mask, unvisited: Mask, start_row: int, start_column: int, steps: NDArray[np.int64]
) -> int:
    """Walk the pixel sides between bone and background, starting on a pixel's left side.

    Writes each side's pixel and outward direction to `steps`, and returns their number.
    """
    row, column, out_row, out_column = start_row, start_column, 0, -1
    count = 0
    while True:
        steps[count, 0], steps[count, 1] = row, column
        steps[count, 2], steps[count, 3] = out_row, out_column
        count += 1
        if out_column == -1:
            unvisited[row, column] = False
        ahead_row, ahead_column = -out_column, out_row
        if not bone[row + ahead_row, column + ahead_column]:
            out_row, out_column = ahead_row, ahead_column
        elif bone[row + ahead_row + out_row, column + ahead_column + out_column]:
            row, column = row + ahead_row + out_row, column + ahead_column + out_column
            out_row, out_column = -ahead_row, -ahead_column
        else:
            row, column = row + ahead_row, column + ahead_column
        if row == start_row and column == start_column and out_column == -1:
            return count


def resample_closed(points_mm: Vectors, step_mm: float) -> Vectors:
    """Space a closed curve's points evenly."""
    closed = np.concatenate([points_mm, points_mm[:1]])
    arc_mm = np.append(0, np.cumsum(np.hypot(*(closed[1:] - closed[:-1]).T)))
    count = max(round(arc_mm[-1] / step_mm), 4)
    wanted = np.arange(count) * (arc_mm[-1] / count)
    return np.column_stack([np.interp(wanted, arc_mm, axis) for axis in closed.T])


def _smooth_closed(values: NDArray, sigma_steps: float) -> NDArray[np.float64]:
    return ndimage.correlate1d(values, _gaussian(sigma_steps), axis=0, output=float, mode="wrap")


@cache
def _gaussian(sigma_steps: float) -> NDArray[np.float64]:
    reach = round(3 * sigma_steps)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_steps) ** 2)
    return weights / weights.sum()


def _smoothed(outline_mm: Vectors) -> tuple[Vectors, Vectors]:
    """Evenly spaced points on a closed outline, and their outward normals."""
    # A staircase is longer than the curve that it stands for, so it is eased before it is measured.
    points = resample_closed(_smooth_closed(outline_mm, 1), POINT_STEP_MM)
    points = _smooth_closed(points, _POSITION_SMOOTHING_MM / POINT_STEP_MM)
    tangents = ndimage.correlate1d(points, [-1.0, 0.0, 1.0], axis=0, mode="wrap")
    tangents = _smooth_closed(tangents, _NORMAL_SMOOTHING_MM / POINT_STEP_MM)
    return points, tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]


def _on_joint(
    points: NDArray[np.float64],
    normals: NDArray[np.float64],
    bones: Labels,
    articular: Mask,
    cartilage: Cartilage,
) -> Mask:
    """Which points, in pixels, have articular bone under them. Short breaks are bridged."""
    last = np.array(bones.shape) - 1
    under = np.rint(points - _ARTICULAR_DEPTHS_MM[:, None, None] * normals).astype(np.intp)
    rows, columns = np.clip(under, 0, last).T
    found = (articular[rows, columns] & (bones[rows, columns] == cartilage.bone_label)).any(axis=1)
    found = ndimage.grey_closing(found, round(_BRIDGED_MM / POINT_STEP_MM) | 1, mode="wrap")
    return found & ((points > 0) & (points < last)).all(axis=1)


def _stretches(on_joint: Mask, trim_mm: float) -> Iterator[NDArray[np.intp]]:
    """The unbroken runs of a closed outline's points that face the joint."""
    order = (np.arange(len(on_joint)) + on_joint.argmin()) % len(on_joint)
    overhang = 0 if on_joint.all() else round(trim_mm / POINT_STEP_MM)
    for first, stop in true_runs(on_joint[order]):
        if (stop - first - 2 * overhang) * POINT_STEP_MM >= _SHORTEST_MM:
            yield order[first + overhang : stop - overhang]
