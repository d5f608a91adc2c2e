"""Outlines of tibial cartilage: an upper and a lower border between two ends.

A point is the complex number column + i·row, counted in the paper's pixels whatever the scan's
own are, so that the paper's filters and steps keep their size in millimetres.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from cartcore.methods.interface import Points
from cartcore.segmentation import Mask
from cartcore.series import Spacing

PIXEL_MM = 0.3125
SHORTEST_PLATE_MM = 3.0

Curve = NDArray[np.complex128]

_LONGEST_HOLE_MM = 15.0
_STAIR_SMOOTHING_MM = 0.4


@dataclass(frozen=True, eq=False)
class PlateOutline:
    """Both borders run from the front end to the back end."""

    upper: Curve
    lower: Curve


def to_curve(points: Points, spacing_mm: Spacing) -> Curve:
    return points @ np.array([1j * spacing_mm[1], spacing_mm[2]]) / PIXEL_MM


def to_points(curve: Curve, spacing_mm: Spacing) -> Points:
    return np.column_stack([curve.imag / spacing_mm[1], curve.real / spacing_mm[2]]) * PIXEL_MM


def front_to_back(points: Curve) -> Curve:
    return np.sort(points)  # complex numbers sort by their real part first


def rows_at(curve: Curve, columns: NDArray, beyond: float | None = None) -> NDArray[np.float64]:
    """The curve's row at each column. Past its ends that is `beyond`, or else the end's row."""
    return np.interp(columns, np.maximum.accumulate(curve.real), curve.imag, beyond, beyond)


def along(curve: Curve, fractions: ArrayLike) -> Curve:
    """The points at these fractions of the curve's length."""
    lengths = np.append(0, np.cumsum(np.abs(np.diff(curve))))
    return np.interp(np.multiply(fractions, lengths[-1]), lengths, curve)


def outlines_of(mask: Mask, spacing_mm: Spacing) -> list[PlateOutline]:
    """The plates in one slice of a tracing. Across a hole the two borders run together."""
    columns = np.flatnonzero(mask.any(axis=0))
    breaks = np.flatnonzero(np.diff(columns) * spacing_mm[2] > _LONGEST_HOLE_MM) + 1
    outlines = []
    for covered in np.split(columns, breaks):
        if len(covered) * spacing_mm[2] < SHORTEST_PLATE_MM:
            continue
        spanned = np.arange(covered[0], covered[-1] + 1)
        bottoms = len(mask) - 0.5 - mask[::-1, covered].argmax(axis=0)
        lower = np.interp(spanned, covered, bottoms)
        borders = np.stack([lower - mask[:, spanned].sum(axis=0), lower])
        borders = ndimage.gaussian_filter1d(borders, _STAIR_SMOOTHING_MM / spacing_mm[2])
        ends = borders[:, [0, -1]].mean(axis=0)
        across = np.r_[spanned[0] - 0.5, spanned, spanned[-1] + 0.5]
        points = (np.column_stack([np.r_[ends[0], rows, ends[1]], across]) for rows in borders)
        outlines.append(PlateOutline(*(to_curve(border, spacing_mm) for border in points)))
    return outlines
